// Reads the changes of a database on this device.
import type { Database } from '../../api/database.js';
import { ignore } from '../../common/errors.js';
import type { Fields } from '../../common/json.js';
import { isSameData } from '../../common/same-data.js';
import type { IsTouched } from '../../runtime/commit-report.js';
import type { Item, ItemChange, Version } from '../../types/items.js';
import { watchUntil } from '../watch.js';
import { activityOf } from './activity.js';
import type { LocalDocuments, Subject } from './checkpoint.js';
import type { Feed, FeedBatch } from './progress.js';
import {
  type Bookmark,
  type Details,
  type FindBookmarks,
  ROWS_PER_PAGE,
  type SubjectState,
  stateOf,
} from './subjects.js';

interface ItemRow {
  seq: number;
  scope: string;
  id: string;
  item?: Item;
  evicted?: boolean;
}

export function localDocuments(db: Database): LocalDocuments {
  return {
    readLocal: (name) => db.get(`_local/${name}`).catch(ignore('not_found')),
    write: (document) => db.put(document).catch(ignore('conflict')),
  };
}

function waiting(
  db: Database,
  isTouched: IsTouched,
  read: (since: number) => Promise<FeedBatch<SubjectState>>,
): Feed<SubjectState>['read'] {
  return async (since, wait, signal) => {
    if (since === 'now') return { rows: [], lastSeq: (await db.info()).update_seq, isEnd: true };
    let from = Number(since);
    const probe = async () => {
      const page = await read(from);
      from = Number(page.lastSeq);
      return page.isEnd && wait ? undefined : page;
    };
    return watchUntil(db.connection, isTouched, probe, signal);
  };
}

export function localDocumentFeed(db: Database, selector: Fields | undefined): Feed<SubjectState> {
  const current = async ({ id }: Subject) => stateOf({ id }, await db.get(id).catch(ignore('not_found')));
  return {
    reread: (subjects) => Promise.all(subjects.map(current)),
    read: waiting(
      db,
      (report) => report.touchesDocuments(),
      async (since) => {
        const { results, last_seq } = await db.changes({
          since,
          selector,
          limit: ROWS_PER_PAGE,
          include_docs: true,
        });
        const rows = results.map(({ id, seq, deleted, purged, doc }) =>
          purged ? { id, seq, purged } : { ...stateOf({ id }, deleted ? undefined : doc), seq },
        );
        return { rows, lastSeq: last_seq, isEnd: rows.length === 0 };
      },
    ),
  };
}

function inScope({ ...item }: Item, scope: string | undefined): Item {
  delete item._scope;
  return scope ? { ...item, _scope: scope } : item;
}

/** The item with its activity. A version that it has lost, as when an edit is discarded, gives all its changes. */
async function readSince(db: Database, subject: Subject, handled: Version): Promise<SubjectState> {
  const { collection = '', scope, id } = subject;
  const [items, unlessLost] = [db.collection(collection), ignore('version_unavailable')];
  const changesAfter = (version: Version) =>
    db.connection.rows<ItemChange>((engine) => engine.history(items.store.request(id, { scope, version })));
  for (;;) {
    const before = await items.get(id, { scope });
    const recent = await changesAfter(handled).catch(unlessLost);
    const [from, changes] = recent ? [handled, recent] : [[], await changesAfter([])];
    const doc = await items.get(id, { scope });
    // A write came in between, so the changes may not be those of either read.
    if (!isSameData(before?._version, doc?._version)) continue;
    const earlier =
      handled.length > 0 ? await items.get(id, { scope, version: handled }).catch(unlessLost) : undefined;
    // A read at a version follows an item that has moved.
    const previous = earlier && inScope(earlier, scope);
    const diff = recent && doc && (await items.diff(id, from, doc._version, { scope }).catch(unlessLost));
    return { ...stateOf(subject, doc), ...activityOf(doc, from, { changes, previous, diff }) };
  }
}

/** Gives a function that leaves out the items which only seem deleted for want of a key. Unlocking lists them again. */
function lockedFilter(db: Database, collection: string): (rows: ItemRow[]) => Promise<ItemRow[]> {
  const keyOf = ({ scope, id }: { scope: string; id: string }) => JSON.stringify([scope, id]);
  const isAbsent = ({ item, evicted }: ItemRow) => !item && !evicted;
  let [locked, knownUpTo] = [new Set<string>(), 0];
  return async (rows) => {
    if (rows.some((row) => isAbsent(row) && row.seq > knownUpTo)) {
      const [{ update_seq }, problems] = [await db.info(), await db.problems()];
      const own = problems.filter(
        (problem) => problem.kind === 'locked' && problem.collection === collection,
      );
      [locked, knownUpTo] = [new Set(own.map(keyOf)), update_seq];
    }
    // A removal that can be read counts, whatever else is locked.
    const isHidden = async (row: ItemRow) =>
      isAbsent(row) &&
      locked.has(keyOf(row)) &&
      (await db.collection(collection).history(row.id, { scope: row.scope })).length === 0;
    const hidden = await Promise.all(rows.map(isHidden));
    return rows.filter((_, index) => !hidden[index]);
  };
}

export function localItemFeed(
  db: Database,
  collection: string,
  details: Details,
  findBookmarks: FindBookmarks,
): Feed<SubjectState> {
  const [items, withoutLocked] = [db.collection(collection), lockedFilter(db, collection)];
  const describe = async (
    { id, scope, bookmark }: Subject & { bookmark?: Bookmark },
    read: () => Item | undefined | Promise<Item | undefined>,
  ): Promise<SubjectState> => {
    const subject = { id, collection, scope };
    const state = bookmark
      ? await readSince(db, subject, bookmark.handled ?? [])
      : stateOf(subject, await read());
    const info = details.info && (await items.info(id, { scope }));
    return {
      ...state,
      ...(details.events && { events: await db.stream(collection, id, { scope }).events() }),
      ...(info && { info }),
      bookmark,
    };
  };
  const current = (item: Subject) => describe(item, () => items.get(item.id, { scope: item.scope }));
  const toRow = async ({ seq, item, evicted, ...subject }: ItemRow & Subject) =>
    evicted
      ? { id: subject.id, collection, scope: subject.scope, seq, purged: true as const }
      : { ...(await describe(subject, () => item && items.store.present(item))), seq };
  return {
    reread: async (subjects) => Promise.all((await findBookmarks(subjects)).map(current)),
    read: waiting(
      db,
      (report) => report.touchesItems(collection),
      async (since) => {
        const rows = await db.connection.rows<ItemRow>((engine) =>
          engine.itemChanges(collection, since, ROWS_PER_PAGE),
        );
        const marked = await findBookmarks(
          (await withoutLocked(rows)).map((row) => ({ ...row, collection })),
        );
        return {
          rows: await Promise.all(marked.map(toRow)),
          lastSeq: rows.at(-1)?.seq ?? since,
          isEnd: rows.length === 0,
          remaining: rows.length < ROWS_PER_PAGE ? 0 : undefined,
        };
      },
    ),
  };
}
