import { badRequest } from '../common/errors.js';
import { type Fields, type Json, checkText } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { refuseOptions } from '../documents/options.js';
import { type LiveDocuments, liveDocuments } from '../live/live-forms.js';
import { TIMELINE, timelineQuery } from '../query/collection-views.js';
import type { QuerySettings } from '../query/definitions.js';
import type { Index } from '../query/index-code.js';
import { readPage } from '../query/paging.js';
import { Queries } from '../query/queries.js';
import type { Connection } from '../runtime/connection.js';
import type { Shape } from '../schema/shape.js';
import { countPending, forgetPeer } from '../sync/backlog.js';
import { Sync } from '../sync/live.js';
import { syncOnce } from '../sync/once.js';
import type { Peer } from '../sync/peer.js';
import { type Refused, listRefused, retryRefused } from '../sync/refused.js';
import type { DatabaseTypes, FieldsOf, ViewOf } from '../types/definitions.js';
import type { Document } from '../types/documents.js';
import type { Problem, ScopeOptions } from '../types/items.js';
import type * as Query from '../types/queries.js';
import type { LoggedEvent, TimelineOptions } from '../types/streams.js';
import type { LiveSyncOptions, SyncOptions, SyncResult } from '../types/sync.js';
import { turnsOf } from '../writes/write-turns.js';
import { Collection } from './collection.js';
import { Stream } from './stream.js';
import { Transaction } from './transaction.js';
import { Upkeep } from './upkeep.js';

/** The result of `info`. */
export interface DatabaseInfo {
  db_name: string;
  /** Plain documents that are not deleted. */
  doc_count: number;
  doc_del_count: number;
  update_seq: number;
  storage: 'indexeddb' | 'memory';
}

/** The options of `compact`. */
export interface CompactOptions {
  /** Drops the overwritten values of items' changes that are older than this. They can then not be read or restored. */
  trimBefore?: Date | number;
}

/** An open database: plain documents, collections of items, and sync. `open` infers `Types` from its definitions. */
export class Database<Types extends DatabaseTypes = DatabaseTypes> extends Upkeep {
  /** The live forms of `get`, `allDocs`, `query`, `find` and `indexes`. */
  readonly live: LiveDocuments;
  readonly #connection: Connection;
  readonly #queries: Queries;
  readonly #shapes: Map<string, Shape | undefined>;
  readonly #collections = new Map<string, Collection<object>>();

  /** @internal */
  constructor(connection: Connection, queries: QuerySettings, shapes: Map<string, Shape | undefined>) {
    super(connection);
    this.#connection = connection;
    this.#queries = new Queries(connection, queries);
    this.#shapes = shapes;
    this.live = liveDocuments(connection, this);
  }

  /** The name that it was opened by. */
  get name(): string {
    return this.#connection.name;
  }

  /** @internal */
  get connection(): Connection {
    return this.#connection;
  }

  /** @internal */
  viewOf(collection: string, name: string): Index | undefined {
    return this.#queries.catalog.declaredView(collection, name);
  }

  /** The items of a collection that `open` defined, with the types of its definition. */
  collection<Name extends keyof Types['collections'] & string>(
    name: Name,
  ): Collection<FieldsOf<Types, Name>, ViewOf<Types, Name>>;
  /** The items of a collection. Any name will do; a definition in `open` is optional. */
  collection<T extends object = Fields>(name: string): Collection<T>;
  collection(name: string): unknown {
    if (checkText(name, "collection's name") === '')
      throw badRequest("A collection's name may not be empty.");
    if (!this.#collections.has(name))
      this.#collections.set(
        name,
        new Collection(this.#connection, this.#queries, name, this.#shapes.get(name)),
      );
    return this.#collections.get(name);
  }

  /** The events of one item of a collection. */
  stream<Value = Json>(collection: string, id: string, options?: ScopeOptions): Stream<Value> {
    const { scope = '' } = knownOptions(options, { scope: true }, '`stream`');
    return new Stream(this.#connection, { collection, scope, id });
  }

  /** The events of all the streams of a collection and scope, in time order. Its definition needs `timeline: true`. */
  async timeline<Value = Json>(collection: string, options?: TimelineOptions): Promise<LoggedEvent<Value>[]> {
    if (!this.viewOf(collection, TIMELINE))
      throw badRequest(`The collection "${collection}" must be defined with \`timeline: true\`.`);
    const { rows } = await this.collection(collection).query<LoggedEvent<Value>>(
      TIMELINE,
      timelineQuery(options),
    );
    return rows.map((row) => row.value);
  }

  /** Reads a view over plain documents, with CouchDB's parameters and reply. */
  async query<Value = Json, Key = Json, T extends object = Fields>(
    view: Types['view'],
    options?: Query.QueryOptions,
  ): Promise<Query.QueryResult<Value, Key, Document<T>>> {
    return this.#queries.query(undefined, view, options);
  }

  /** As `query`, and also gives the options for the next page. */
  async page<Value = Json, Key = Json, T extends object = Fields>(
    view: Types['view'],
    options: Query.PageOptions,
  ): Promise<Query.Page<Value, Key, Document<T>>> {
    return readPage((query) => this.query<Value, Key, T>(view, query), options);
  }

  /** Finds the plain documents that match a Mango selector. It needs no index. */
  async find<T extends object = Fields>(request: Query.FindRequest): Promise<Query.FindResult<Document<T>>> {
    return this.#queries.find(undefined, request);
  }

  /** Says how `find` would answer. */
  async explain(request: Query.FindRequest): Promise<Query.Explanation> {
    return this.#queries.explain(undefined, request);
  }

  /** Lists the views and Mango indexes, those of collections too, and how far each has got. */
  async indexes(): Promise<Query.IndexStatus[]> {
    return this.#queries.indexer.status();
  }

  /** Drops the stored indexes that this database was not opened with. `compact` does too. */
  async viewCleanup(): Promise<{ ok: true }> {
    await this.#queries.indexer.reclaim(true);
    return { ok: true };
  }

  /**
   * Runs `body`, then commits all that it wrote through its argument, or nothing if either fails. If another tab
   * changes what it read, it runs again.
   */
  async transaction<R>(body: (transaction: Transaction<Types>) => R | Promise<R>): Promise<R> {
    return Transaction.run(this, this.#connection, body);
  }

  /** Lists the change records that are kept but cannot be merged: malformed, from a later version, or waiting for another. */
  async problems(): Promise<Problem[]> {
    return this.#connection.rows((engine) => engine.problems());
  }

  /** Starts live sync, both ways. It retries until it is stopped or the database is closed. */
  sync(peer: Peer, options: LiveSyncOptions = {}): Sync {
    return new Sync(this.#connection, peer, options);
  }

  /** Pulls, then pushes. It rejects when the server cannot be reached or the login fails. */
  async syncOnce(peer: Peer, options: SyncOptions = {}): Promise<SyncResult> {
    return syncOnce(this.#connection, peer, options, 'both');
  }

  /** Copies the peer's changes here. */
  async pull(peer: Peer, options: SyncOptions = {}): Promise<SyncResult> {
    return syncOnce(this.#connection, peer, options, 'pull');
  }

  /** Sends this device's changes to the peer. */
  async push(peer: Peer, options: SyncOptions = {}): Promise<SyncResult> {
    return syncOnce(this.#connection, peer, options, 'push');
  }

  /** How many documents and items have writes that the peer has yet to confirm or refuse. It works offline. */
  async pending(peer: Peer, options: LiveSyncOptions = {}): Promise<number> {
    return countPending(this.#connection, peer, options);
  }

  /** Lists the writes that this peer, or else any, would not take. They stay until they are corrected, retried or discarded. */
  async refused(peer?: Peer, ...none: []): Promise<Refused[]> {
    refuseOptions(none, '`refused`');
    return listRefused(this.#connection, peer);
  }

  /** Queues all that this peer, or else any, has refused. Resolves to how many documents and items that is. */
  async retryRefused(peer?: Peer, ...none: []): Promise<number> {
    refuseOptions(none, '`retryRefused`');
    return retryRefused(this.#connection, peer);
  }

  /** Forgets a peer that is no longer used: its refusals end, and `evict` no longer waits for it. No data changes. */
  async forgetPeer(peer: Peer, ...none: []): Promise<void> {
    refuseOptions(none, '`forgetPeer`');
    return forgetPeer(this.#connection, peer);
  }

  /** Counts the plain documents, and gives the latest sequence number. */
  async info(): Promise<DatabaseInfo> {
    const { name, storage } = this.#connection;
    return { db_name: name, ...(await this.#connection.call((engine) => engine.info())), storage };
  }

  /** Frees old revisions of plain documents, and packs items' records. The next push completes it on the server. */
  async compact(options?: CompactOptions): Promise<{ ok: true }> {
    const { trimBefore = 0 } = knownOptions(options, { trimBefore: true }, '`compact`');
    if (!(Number(trimBefore) >= 0))
      throw badRequest('The option `trimBefore` must be a Date or a time in milliseconds.');
    await this.viewCleanup();
    await this.#connection.write((engine) => engine.compact(Number(trimBefore)));
    return { ok: true };
  }

  /** Stops its syncs and subscriptions, waits for the writes under way, and closes. */
  async close(): Promise<void> {
    const writing = turnsOf(this.#connection).drain();
    if (writing) await writing;
    await this.#connection.close(false);
  }

  /** Closes the database and deletes it from this device, unsent writes included. */
  async destroy(): Promise<{ ok: true }> {
    await this.#connection.close(true);
    return { ok: true };
  }
}
