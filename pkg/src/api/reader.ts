// The `read` that `live.compute` hands out. A reading call joins it by one line of a table, which says what it depends on.
import { badRequest } from '../common/errors.js';
import type { Fields, Json } from '../common/json.js';
import * as on from '../live/dependencies.js';
import { hubOf } from '../live/hub.js';
import { LiveCompute, type Track } from '../live/live-compute.js';
import { onFind, onQuery } from '../live/narrowing.js';
import type { Readable, Source } from '../live/snapshot.js';
import type { Queries } from '../query/queries.js';
import type { Connection } from '../runtime/connection.js';
import type { DatabaseTypes, FieldsOf, ShapeOf, ViewOf } from '../types/definitions.js';
import type { ScopeOptions } from '../types/items.js';
import type { Live } from '../types/live.js';
import type { CollectionTypos, Without } from '../types/typos.js';
import type { Collection } from './collection.js';
import type { Stream } from './stream.js';

/** A call that has been made, so its arguments are valid. For a stream, `name` is that of its collection. */
interface Made {
  args: [never, never, never, never];
  result: never;
  name: never;
  queries: Queries;
}

type Reads<Name extends string = string> = Record<Name, (made: Made) => on.Dependency>;

/** Only the names reach the public types. */
const table = <Name extends string>(reads: Reads<Name>) => reads as Record<Name, never>;

const QUERIES = table({
  query: ({ queries, name, args: [view, options], result }) => onQuery(queries, name, view, options, result),
  page: ({ queries, name, args: [view, options], result }) => onQuery(queries, name, view, options, result),
  find: ({ queries, name, args: [request] }) => onFind(queries, name, request),
  search: ({ name, args: [, options] }) => on.onSource(name, options),
  explain: () => on.onAnything,
  getIndexes: () => on.onAnything,
});

const DATABASE_READS = table({
  ...QUERIES,
  get: ({ args: [id] }) => on.onDocuments([id]),
  getAttachment: ({ args: [id] }) => on.onDocuments([id]),
  allDocs: ({ args: [options], result }) => on.onAllDocs(options, result),
  bulkGet: () => on.onAnything,
  revsDiff: () => on.onAnything,
  changes: () => on.onAnything,
  conflicts: () => on.onDocuments(undefined),
  timeline: ({ args: [collection, options] }) => on.onSource(collection, options),
  pending: () => (report) => report.touchesSync,
  unsent: () => (report) => report.touchesSync,
  problems: () => on.onAnything,
  info: () => on.onAnything,
  scopes: () => on.onAnything,
  collections: () => on.onAnything,
});

const COLLECTION_READS = table({
  ...QUERIES,
  get: ({ name, args: [id, options] }) => on.onItem(name, id, options),
  all: ({ name, args: [options], result }) => on.onItemList(name, options, result),
  info: ({ name, args: [ids, options] }) => on.onItems(name, [ids].flat(), options),
  changes: ({ name, args: [options] }) => on.onSource(name, options),
  diff: ({ name, args: [id, , , options] }) => on.onHistory(name, id, options),
  history: ({ name, args: [id, options] }) => on.onHistory(name, id, options),
  conflicts: ({ name, args: [id, options] }) => on.onHistory(name, id, options),
  getAttachment: ({ name, args: [id, , options] }) => on.onHistory(name, id, options),
});

const STREAM_READS = ['events', 'version', 'forks', 'state'] as const;

/** The names of a database's reading calls. */
export type DatabaseRead = keyof typeof DATABASE_READS;

/** The reading calls of a collection, on a snapshot. */
export type CollectionReader<
  T extends object = Fields,
  View extends string = string,
  Checked = unknown,
> = Pick<Collection<T, View, Checked>, keyof typeof COLLECTION_READS | 'name'>;

/** The reading calls of a stream, on a snapshot. */
export type StreamReader<Value = Json> = Pick<Stream<Value>, (typeof STREAM_READS)[number]>;

/** How a snapshot gives its collections and streams. */
export interface ItemReaders<Types extends DatabaseTypes> {
  /** A collection that `open` defined, with the types of its definition. */
  collection<Name extends keyof Types['collections'] & string>(
    name: Name,
  ): CollectionReader<FieldsOf<Types, Name>, ViewOf<Types, Name>, ShapeOf<Types, Name>>;
  /** Any collection. */
  collection<T extends object = Fields, Name extends string = string>(
    name: Name & Without<CollectionTypos<Types, Name>>,
  ): CollectionReader<T>;
  /** The events of one item. */
  stream<Value = Json, Name extends string = string>(
    collection: Name & Without<CollectionTypos<Types, Name>>,
    id: string,
    options?: ScopeOptions,
  ): StreamReader<Value>;
}

type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>;
type Owner = (db: Readable) => unknown;

/** @internal `db` checks the names of collections and streams. */
export function compute<T>(
  connection: Connection,
  db: Pick<ItemReaders<DatabaseTypes>, 'stream'> & { collection(name: string): unknown },
  body: (read: never) => T | Promise<T>,
): Live<T> {
  if (typeof body !== 'function') throw badRequest('`compute` takes a function.');
  const { queries } = hubOf(connection);
  const tracked = (track: Track, reads: Reads, source: Source, owner: Owner) =>
    Object.fromEntries(
      Object.entries(reads).map(([method, dependsOn]) => [
        method,
        (...args: unknown[]) =>
          track({
            source,
            args,
            isQuery: method in QUERIES,
            make: async (db, args) => (owner(db) as Methods)[method]?.(...args),
            dependsOn: (args, result) => dependsOn({ args, result, name: source, queries } as Made),
          }),
      ]),
    );
  return new LiveCompute(connection, (track) => {
    const collections = new Map<string, object>();
    const collection = (name: string) => {
      db.collection(name);
      if (!collections.has(name))
        collections.set(name, {
          name,
          ...tracked(track, COLLECTION_READS, name, (db) => db.collection(name)),
        });
      return collections.get(name);
    };
    const stream = (name: string, id: string, given?: ScopeOptions) => {
      db.stream(name, id, given);
      const options = { ...given };
      const reads = STREAM_READS.map((method) => [method, () => on.onHistory(name, id, options)] as const);
      const owner: Owner = (snapshot) => (snapshot as unknown as typeof db).stream(name, id, options);
      return tracked(track, Object.fromEntries(reads), name, owner);
    };
    return body({ ...tracked(track, DATABASE_READS, undefined, (db) => db), collection, stream } as never);
  });
}
