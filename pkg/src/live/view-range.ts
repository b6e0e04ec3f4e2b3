// What a change does to a view, and where its rows lie for one query. The map is run here, so the index need not be read.
import { compareIds } from '../common/ids.js';
import { type Fields, isObject } from '../common/json.js';
import type { Index } from '../query/index-code.js';
import type { QueryOptions } from '../types/queries.js';
import { collate } from './collation.js';
import type { Change } from './snapshot.js';

export interface Emission {
  /** The keys on each side. */
  before: unknown[];
  after: unknown[];
  /** The keys and values afterwards, in turn, as a JSON array. */
  text: string;
  hasSameRows: boolean;
  hasSameKeys: boolean;
}

export function emissionOf(change: Change, index: Index): Emission {
  return change.derive(index, () => {
    const [earlier, text] = [change.before, change.after].map((side, position) => {
      const info = index.identity.info ? change.infos[position] : undefined;
      if (!side) return '[]';
      return index.emittedBy(info ? `${side.slice(0, -1)},"_info":${JSON.stringify(info)}}` : side);
    });
    const [before, after] = [earlier, text].map((side) =>
      (JSON.parse(side as string) as unknown[]).filter((_, place) => place % 2 === 0),
    );
    const hasSameKeys = JSON.stringify(before) === JSON.stringify(after);
    return { before, after, text, hasSameRows: earlier === text, hasSameKeys } as Emission;
  });
}

/** Says whether a row is read before the range (-1), in it (0) or after it (1). It may be unsure. */
export type Zone = (key: unknown, id: string) => number;

export function zoneOf(options: QueryOptions): Zone {
  const direction = options.descending ? -1 : 1;
  const edge = (names: string[], docid: string | undefined) => {
    // The last that sets a bound counts.
    const bound = Object.entries(options)
      .filter(([name]) => names.includes(name))
      .at(-1);
    return (key: unknown, id: string) => {
      if (!bound) return undefined;
      const order = collate(key, bound[1]);
      return direction * (order === 0 && typeof docid === 'string' ? compareIds(id, docid) : order);
    };
  };
  const start = edge(['key', 'startkey', 'start_key'], options.startkey_docid ?? options.start_key_doc_id);
  const end = edge(['key', 'endkey', 'end_key'], options.endkey_docid ?? options.end_key_doc_id);
  const { keys, inclusive_end } = options;
  return (key, id) => {
    if (keys) return keys.some((wanted) => !collate(key, wanted)) ? NaN : 1;
    const fromStart = start(key, id) ?? 1;
    if (!(fromStart >= 0)) return Math.sign(fromStart);
    const fromEnd = end(key, id) ?? -1;
    return fromEnd < 0 ? 0 : fromEnd === 0 ? Number(inclusive_end === false) : Math.sign(fromEnd);
  };
}

/** The documents that rows include in place of their own. */
export class Links {
  readonly ids = new Set<string>();
  /** A compaction takes an old revision away, and is no change that a query sees. */
  hasRevision = false;

  /** Returns the id of the document that the row includes. */
  add({ id, value }: { id?: string; value: unknown }): string {
    const { _id, _rev } = isObject(value) ? value : ({} as Fields);
    this.hasRevision ||= typeof _rev === 'string';
    if (typeof _id !== 'string' || _id === id) return id as string;
    this.ids.add(_id);
    return _id;
  }
}
