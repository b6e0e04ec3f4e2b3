// Walks through the items of one scope and collection on a server, in the order of their ids.
//
// The server sorts records, whose ids go on after the item's with a colon. So the records of `r1` come after those of
// `r10`, and a page is put in order by also looking at the ids that its last one starts with.
import { compareIds, joinId, rangeUnder } from '../common/ids.js';
import { type ItemId, parseRecordId, recordPrefix } from '../common/record-id.js';
import type { Document } from '../types/documents.js';
import type { ServerItems } from './server-items.js';

export interface Scan {
  collection: string;
  scope: string;
  prefix: string;
  /** The id to start from, which is among the results. */
  from: string | undefined;
  descending: boolean;
  recordsPerPage: number;
}

/** Ids that may be items, in order, with all the records that the server gave for them. */
export interface ScanPage {
  items: ItemId[];
  records: Document[];
}

/** After any text that can be an id. */
const END = '\u{10ffff}'.repeat(2);

/** Compares ids as they are written in a record's id. */
export function compareEscaped(left: string, right: string): number {
  return compareIds(joinId(left), joinId(right));
}

/** The id, and those of its beginnings whose records come after its own. */
function withBeginnings(id: string): string[] {
  const ends = [...id.matchAll(/[\0-:]/g)].map(({ index }) => index).filter((index) => index > 0);
  return [...ends.map((end) => id.slice(0, end)), id];
}

function rangeOf({ collection, scope, prefix, from, descending }: Scan): {
  startkey: string;
  endkey: string;
} {
  const first = recordPrefix({ scope, collection, id: prefix });
  const [startkey, endkey] = descending ? [first + END, first] : [first, first + END];
  const resumed = from === undefined ? startkey : recordPrefix({ scope, collection, id: from });
  const clamped = [first, resumed, first + END].sort(compareIds)[1] as string;
  return { startkey: clamped, endkey };
}

export async function* scanItems(source: ServerItems, scan: Scan): AsyncGenerator<ScanPage> {
  const { collection, scope, prefix, from, descending, recordsPerPage } = scan;
  const order = (left: string, right: string) => (descending ? -1 : 1) * compareEscaped(left, right);
  const itemOf = (id: string) => ({ collection, scope, id });
  /** The ids that are yet to be given out, each with its records if a page held them all. */
  const waiting = new Map<string, Document[] | undefined>();
  let last: string | undefined;
  const consider = (id: string, records?: Document[]) => {
    const isAhead = last === undefined ? from === undefined || order(id, from) >= 0 : order(id, last) > 0;
    if (isAhead && id.startsWith(prefix)) waiting.set(id, records ?? waiting.get(id));
  };
  for (const item of source.watermarks.itemsIn(collection)) if (item.scope === scope) consider(item.id);
  if (descending && from) withBeginnings(from).forEach((id) => consider(id));

  for (let { startkey, endkey } = rangeOf(scan), isEnd = false; !isEnd;) {
    const [documents = []] = await source.server.ranges([
      { startkey, endkey, descending, limit: recordsPerPage },
    ]);
    isEnd = documents.length < recordsPerPage;
    const groups = new Map<string, Document[]>();
    for (const document of documents) {
      const id = parseRecordId(document._id)?.id;
      if (id !== undefined) (groups.get(id) ?? groups.set(id, []).get(id))?.push(document);
    }
    // The page may have ended within the records of this one.
    const cut = isEnd ? undefined : [...groups.keys()].at(-1);
    for (const [id, records] of groups) consider(id, id === cut ? undefined : records);

    let isReady: (id: string) => boolean = () => isEnd;
    if (cut !== undefined && descending) {
      isReady = (id) => compareIds(`${joinId(id)}:`, `${joinId(cut)}:`) > 0 && !cut.startsWith(id);
    } else if (cut !== undefined) {
      const greatest = [...groups.keys()].sort(order).at(-1) as string;
      withBeginnings(greatest).forEach((id) => consider(id));
      isReady = (id) => order(id, greatest) <= 0;
    }
    const ids = [...waiting.keys()].filter(isReady).sort(order);
    const unread = await source.records(ids.filter((id) => !waiting.get(id)).map(itemOf));
    const records = [...ids.flatMap((id) => waiting.get(id) ?? []), ...unread];
    for (const id of ids) waiting.delete(id);
    last = ids.at(-1) ?? last;
    if (ids.length > 0) yield { items: ids.map(itemOf), records };

    const lastKey = documents.at(-1)?._id ?? '';
    const passed = cut !== undefined && rangeUnder(recordPrefix(itemOf(cut)));
    // The last may be a plain document, whose id lies among those of records.
    if (passed && lastKey.startsWith(passed.startkey))
      startkey = descending ? passed.startkey : passed.endkey;
    else startkey = descending ? lastKey : `${lastKey}\0`;
  }
}

/** The scopes that have any record, found by leaping from one to the next. */
export async function listScopes(source: ServerItems, collection: string): Promise<string[]> {
  const scopes = new Set(source.watermarks.itemsIn(collection).map(({ scope }) => scope));
  for (let startkey = '~'; ;) {
    const [[first] = []] = await source.server.ranges([{ startkey, endkey: `~${END}`, limit: 1 }]);
    if (!first) return [...scopes];
    const scope = parseRecordId(first._id)?.scope;
    if (scope !== undefined) scopes.add(scope);
    startkey = scope === undefined ? `${first._id}\0` : rangeUnder(`~${joinId(scope)}`).endkey;
  }
}
