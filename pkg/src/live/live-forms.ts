// The live forms of the reads of a database and of a collection.
import type { Collection } from '../api/collection.js';
import type { Database } from '../api/database.js';
import { ignore } from '../common/errors.js';
import type { Fields, Json } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';
import type { AllDocsOptions, AllDocsResult, Document, GetOptions } from '../types/documents.js';
import type { Item, ListOptions, ReadOptions, ScopeOptions } from '../types/items.js';
import type { FindRequest, FindResult, IndexStatus, QueryOptions, QueryResult } from '../types/queries.js';
import { type Live, LiveRead } from './live.js';

/** Reads of plain documents that follow local writes, sync and other tabs. */
export interface LiveDocuments {
  /** The value is undefined while the document is missing or deleted. */
  get<T extends object = Fields>(id: string, options?: GetOptions): Live<Document<T>>;
  /** The live form of `allDocs`. */
  allDocs<T extends object = Fields>(options?: AllDocsOptions): Live<AllDocsResult<T>>;
  /** The live form of `query`. */
  query<Value = Json, Key = Json, T extends object = Fields>(
    view: string,
    options?: QueryOptions,
  ): Live<QueryResult<Value, Key, Document<T>>>;
  /** The live form of `find`. */
  find<T extends object = Fields>(request: FindRequest): Live<FindResult<Document<T>>>;
  /** The progress of every view and index. */
  indexes(): Live<IndexStatus[]>;
}

/** Reads of items that follow local writes, sync and other tabs. */
export interface LiveItems<T extends object = Fields> {
  /** The value is undefined while there is no such item. */
  get(id: string, options?: ReadOptions): Live<Item<T>>;
  /** The live form of `all`. */
  all(options?: ListOptions): Live<Item<T>[]>;
  /** The live form of `query`. */
  query<Value = Json, Key = Json>(
    view: string,
    options?: QueryOptions & ScopeOptions,
  ): Live<QueryResult<Value, Key, Item<T>>>;
  /** The live form of `find`. */
  find(request: FindRequest & ScopeOptions): Live<FindResult<Item<T>>>;
}

/** @internal */
export function liveDocuments(
  connection: Connection,
  db: Pick<Database, 'get' | 'allDocs' | 'query' | 'find' | 'indexes'>,
): LiveDocuments {
  return {
    get: <T extends object>(id: string, options?: GetOptions) =>
      new LiveRead(connection, () => db.get<T>(id, options).catch(ignore('not_found'))),
    allDocs: (options) => new LiveRead(connection, () => db.allDocs(options)),
    query: (view, options) => new LiveRead(connection, () => db.query(view, options)),
    find: (request) => new LiveRead(connection, () => db.find(request)),
    indexes: () => new LiveRead(connection, () => db.indexes()),
  };
}

/** @internal */
export function liveItems<T extends object>(connection: Connection, items: Collection<T>): LiveItems<T> {
  return {
    get: (id, options) => new LiveRead(connection, () => items.get(id, options)),
    all: (options) => new LiveRead(connection, () => items.all(options)),
    query: (view, options) => new LiveRead(connection, () => items.query(view, options)),
    find: (request) => new LiveRead(connection, () => items.find(request)),
  };
}
