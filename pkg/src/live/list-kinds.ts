// How `all`, `allDocs`, `query` and `find` are read in parts. Their options are plain JSON, without `skip` and `limit`.
import { compareIds } from '../common/ids.js';
import type { Fields } from '../common/json.js';
import { covers, scopesOf } from '../items/scopes.js';
import type { Index } from '../query/index-code.js';
import type { Queries } from '../query/queries.js';
import type { AllDocsOptions } from '../types/documents.js';
import type { ItemMeta, ListOptions, ScopesOptions } from '../types/items.js';
import type { FindRequest, QueryOptions, ViewRow } from '../types/queries.js';
import { collate, fieldReader } from './collation.js';
import { between, onSource } from './dependencies.js';
import { type Entry, type ListKind, type Place, unsure } from './live-list.js';
import { documentsOf } from './narrowing.js';
import { sieve } from './sieve.js';
import { type Change, type Snapshot, type Source, keyOf } from './snapshot.js';
import { Links, emissionOf, zoneOf } from './view-range.js';

type Address = Pick<ItemMeta, '_id' | '_scope'>;

function entryOf(scope: unknown, id: unknown, row: object): Entry {
  return {
    key: keyOf((scope ?? '') as string, id as string),
    row,
    text: JSON.stringify(row),
    place: undefined,
  };
}

const limited = (limit: number) => (limit < Infinity ? { limit } : {});
const rowOf = <Row>(entry: Entry) => JSON.parse(entry.text) as Row;
const lastRow = <Row>(held: Entry[]) => (held.length > 0 ? rowOf<Row>(held.at(-1) as Entry) : undefined);

/** A place is some values in the order of keys, an id, and perhaps a scope. `descending` is for each, up to the id. */
function ordering(descending: (boolean | undefined)[]): ListKind['compare'] {
  return (left, right) => {
    for (let part = 0; part < left.length; part++) {
      const order =
        part < descending.length - 1
          ? collate(left[part], right[part])
          : compareIds(left[part] as string, right[part] as string);
      if (order !== 0) return descending[Math.min(part, descending.length - 1)] ? -order : order;
    }
    return 0;
  };
}

export function itemList(collection: string, options: ListOptions): ListKind {
  const [scopes, { prefix, after, descending }] = [scopesOf(options), options];
  const compare = ordering([descending]);
  const placeOf = ({ _id, _scope }: Address) => [_id, _scope ?? ''];
  const start = typeof after === 'string' ? [after] : after && placeOf(after);
  const toEntry = (item: Fields) => entryOf(item._scope, item._id, item);
  const placesAfter = ({ scope, id, after: item }: Change) =>
    item &&
    covers(scopes, scope) &&
    id.startsWith(prefix ?? '') &&
    (!start || compare(start, [id, scope]) < 0)
      ? [[id, scope]]
      : [];
  return {
    source: collection,
    usesIndexes: scopes === '*',
    isTouched: onSource(collection, options),
    async read({ db }, limit, held) {
      const last = lastRow<Address>(held);
      const start = last && { after: options.scopes ? { _id: last._id, _scope: last._scope } : last._id };
      return (await db.collection(collection).all({ ...options, ...start, ...limited(limit) })).map(toEntry);
    },
    placeOf,
    compare,
    placesAfter,
    async load({ db }, changes) {
      const present = changes.filter((change) => placesAfter(change).length > 0);
      const items = await Promise.all(
        present.map(({ id, scope }) => db.collection(collection).get(id, { scope })),
      );
      return items.map((item) => toEntry(item as Fields));
    },
  };
}

export function documentList(options: AllDocsOptions, skip: number): ListKind {
  const { key, descending, inclusive_end, include_docs, conflicts } = options;
  const end = key ?? options.endkey ?? options.end_key;
  const isInRange = between(key ?? options.startkey ?? options.start_key, end, descending);
  const toEntry = (row: { key: string }) => entryOf('', row.key, row);
  const placesAfter = ({ id }: Change) =>
    isInRange(id, id) && !(inclusive_end === false && id === end) ? [[id]] : [];
  let reply = { total_rows: 0, offset: skip } as { total_rows: number; update_seq?: number };
  return {
    source: undefined,
    member: 'rows',
    isTouched: onSource(undefined, undefined),
    async read({ db }, limit, held) {
      const last = lastRow<{ key: string }>(held);
      const start = last && { startkey: last.key, skip: 1 };
      return (await db.allDocs({ ...options, ...start, ...limited(limit) })).rows.map(toEntry);
    },
    placeOf: (row: { key: string }) => [row.key],
    compare: ordering([descending]),
    placesAfter,
    async load({ db }, changes) {
      const keys = changes.filter((change) => placesAfter(change).length > 0).map(({ id }) => id);
      const { rows } = await db.allDocs({ keys, include_docs, conflicts });
      return rows.filter((row) => row.value && !row.value.deleted).map(toEntry);
    },
    recounts: ({ reports }) =>
      reports.some((report) => !report.leavesCounts(reply.total_rows, reply.update_seq)),
    async reply(snapshot) {
      const { doc_count, update_seq } = await snapshot.info;
      return (reply = { ...reply, total_rows: doc_count, ...(options.update_seq && { update_seq }) });
    },
  };
}

export function viewList(index: Index, options: QueryOptions & ScopesOptions, skip: number): ListKind {
  const { collection: source, name } = index.identity;
  const [scopes, zone, { include_docs, conflicts, descending }] = [
    scopesOf(options),
    zoneOf(options),
    options,
  ];
  const isTouched = onSource(source, options);
  const zoneOfRow = (key: unknown, id: string) => {
    const found = zone(key, id);
    return Number.isNaN(found) ? unsure() : found;
  };
  let [links, total, before] = [new Links(), 0, 0];

  async function include(snapshot: Snapshot, ids: string[], scopes: string[]): Promise<unknown[]> {
    if (source === undefined)
      return (await snapshot.db.allDocs({ keys: ids, include_docs, conflicts })).rows.map((row) => row.doc);
    const items = snapshot.db.collection(source);
    return Promise.all(ids.map((id, position) => items.get(id, { scope: scopes[position] })));
  }

  return {
    source,
    usesIndexes: true,
    member: 'rows',
    isTouched: (report) => isTouched(report) && (!links.hasRevision || unsure()),
    async read(snapshot, limit, held) {
      const request: Fields = { ...options, ...limited(limit) };
      const last = lastRow<ViewRow>(held);
      if (last) {
        const sharesPlace = ({ id, key }: ViewRow) => {
          const order = id === last.id ? collate(key, last.key) : 1;
          return Number.isNaN(order) ? unsure() : order === 0;
        };
        let skip = 1;
        while (skip < held.length && sharesPlace(rowOf(held.at(-1 - skip) as Entry))) skip++;
        // The last that sets a bound counts.
        delete request.startkey;
        Object.assign(request, { startkey: last.key, startkey_docid: last.id, skip });
      }
      const { rows, total_rows = 0, offset = 0 } = await snapshot.sourceOf(source).query(name, request);
      if (!last) [links, total, before] = [new Links(), total_rows, offset];
      if (include_docs) for (const row of rows) links.add(row);
      return rows.map((row) => entryOf(row.scope ?? options.scope, row.id, row));
    },
    placeOf: (row: ViewRow) => [row.key, row.id, row.scope ?? options.scope ?? ''],
    compare: ordering([descending, descending]),
    alters(change) {
      if (!covers(scopes, change.scope)) return false;
      if (links.ids.has(change.id)) unsure();
      return include_docs === true || !emissionOf(change, index).hasSameRows;
    },
    placesAfter(change) {
      const places: Place[] = [];
      for (const key of emissionOf(change, index).after)
        if (zoneOfRow(key, change.id) === 0) places.push([key, change.id, change.scope]);
      return places;
    },
    async load(snapshot, changes) {
      const found: [scope: string, row: { id: string; key: unknown; value: unknown; doc?: unknown }][] = [];
      for (const change of changes) {
        const [{ id, scope }, emitted] = [change, JSON.parse(emissionOf(change, index).text) as unknown[]];
        for (let at = 0; at < emitted.length; at += 2)
          if (zoneOfRow(emitted[at], id) === 0)
            found.push([
              scope,
              { id, ...(options.scopes && { scope }), key: emitted[at], value: emitted[at + 1] },
            ]);
      }
      if (include_docs) {
        const ids = found.map(([, row]) => links.add(row));
        if (links.hasRevision) unsure();
        const documents = await include(
          snapshot,
          ids,
          found.map(([scope]) => scope),
        );
        found.forEach(([, row], position) => (row.doc = documents[position] ?? null));
      }
      return found.map(([scope, row]) => entryOf(scope, row.id, row));
    },
    recounts(_, changes, apply) {
      let [added, addedBefore] = [0, 0];
      for (const change of changes) {
        const emission = covers(scopes, change.scope) && emissionOf(change, index);
        if (!emission || emission.hasSameKeys) continue;
        added += emission.after.length - emission.before.length;
        for (const key of emission.after) if (zoneOfRow(key, change.id) < 0) addedBefore++;
        for (const key of emission.before) if (zoneOfRow(key, change.id) < 0) addedBefore--;
      }
      if (apply) [total, before] = [total + added, before + addedBefore];
      return added !== 0 || addedBefore !== 0;
    },
    reply: () => ({ total_rows: total, offset: Math.min(before + skip, total) }),
  };
}

/** The fields before the id, and the direction of each and of the id. */
function sortOf({ sort }: FindRequest): { fields: string[]; descending: boolean[] } {
  const [fields, descending] = [[] as string[], [] as boolean[]];
  let isDescending = false;
  for (const part of sort ?? []) {
    const [field, direction] = typeof part === 'string' ? [part] : (Object.entries(part)[0] as string[]);
    isDescending = direction === 'desc';
    if (field === '_id') break;
    fields.push(field as string);
    descending.push(isDescending);
  }
  return { fields, descending: [...descending, isDescending] };
}

export function foundList(
  queries: Queries,
  source: Source,
  request: FindRequest & ScopesOptions,
  hasLimit: boolean,
): ListKind {
  const [scopes, mayMatch, { fields, descending }] = [
    scopesOf(request),
    sieve(request.selector),
    sortOf(request),
  ];
  const readers = fields.map(fieldReader);
  const placeOf = (document: Address): Place => [
    ...readers.map((read) => read(document)),
    document._id,
    document._scope ?? '',
  ];
  const find = (snapshot: Snapshot, changed: Partial<FindRequest>) =>
    snapshot.sourceOf(source).find({ ...request, ...changed });
  // Inside another selector, an empty one would match only an empty document.
  const conditions = Object.keys(request.selector).length > 0 ? [request.selector] : [];
  const among = (ids: unknown[], ...more: Fields[]) => ({
    selector: { $and: [{ _id: { $in: ids } }, ...more, ...conditions] },
    use_index: undefined,
  });
  let warning: string | undefined;
  let marked: { last: Entry | undefined; place: Place | undefined; bookmark: string | undefined } | undefined;

  async function entries(snapshot: Snapshot, changed: Partial<FindRequest>): Promise<Entry[]> {
    const { docs, ...reply } = await find(snapshot, changed);
    warning ??= reply.warning;
    if (!request.fields) return (docs as Address[]).map((doc) => entryOf(doc._scope, doc._id, doc));
    // The fields that were asked for need not say which documents these are, or why they come in this order.
    const placed = (await find(snapshot, { ...changed, fields: ['_id', '_scope', ...fields] }))
      .docs as Address[];
    return placed.map((doc, position) => ({
      ...entryOf(doc._scope, doc._id, docs[position] as object),
      place: placeOf(doc),
    }));
  }

  /** A search for that one row, which ends where it does. */
  function only(entry: Entry): Partial<FindRequest> {
    const [id, scope] = (entry.place ?? placeOf(rowOf(entry))).slice(-2);
    const _scope = scope ? { $eq: scope, $beginsWith: scope } : { $exists: false };
    return { ...among([id], { _scope }), limit: 1 };
  }

  async function bookmarkOf(snapshot: Snapshot, last: Entry | undefined): Promise<string | undefined> {
    if (marked && marked.last === last && marked.place === last?.place) return marked.bookmark;
    const { bookmark } = await find(snapshot, last ? only(last) : { ...among([]), limit: 0 });
    marked = { last, place: last?.place, bookmark };
    return bookmark;
  }

  return {
    source,
    usesIndexes: true,
    member: 'docs',
    isTouched: onSource(source, request),
    async read(snapshot, limit, held) {
      const start = held.length > 0 && { bookmark: await bookmarkOf(snapshot, held.at(-1)) };
      return entries(snapshot, { ...limited(limit), ...start });
    },
    placeOf,
    compare: ordering(descending),
    placesAfter(change) {
      const document = covers(scopes, change.scope) && documentsOf(change, queries, source)[1];
      const place = document && mayMatch(document) ? placeOf(document as Address) : undefined;
      return place && !place.includes(undefined) ? [place] : [];
    },
    async load(snapshot, changes) {
      const keys = new Set(changes.map(({ key }) => key));
      // Another scope may have an item of the same id.
      return (await entries(snapshot, among(changes.map(({ id }) => id)))).filter(({ key }) => keys.has(key));
    },
    reply: async (snapshot, last) => ({
      ...(hasLimit && { bookmark: await bookmarkOf(snapshot, last) }),
      ...(warning && { warning }),
    }),
  };
}
