import type { ImportSource } from '../backup/source.js';
import {
  type ExportOptions,
  type ImportOptions,
  type ImportResult,
  exportDatabase,
  importFile,
} from '../backup/transfer.js';
import { type SetteeError, badRequest, callListener, ignore } from '../common/errors.js';
import { type Fields, type Json, checkText } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { putAttachment, removeAttachment } from '../documents/attachments.js';
import { readChanges } from '../documents/changes.js';
import { resolveConflict } from '../documents/conflicts.js';
import { changesOptions, rejectOptions } from '../documents/options.js';
import { allDocs, bulkGet, getDocument, revsDiff } from '../documents/read.js';
import { upsert } from '../documents/upsert.js';
import { bulkDocs, postDocument, purge, putDocument, removeDocument } from '../documents/write.js';
import { forgetScopes, listNames } from '../items/inventory.js';
import { onDocuments, onIndexes } from '../live/dependencies.js';
import { Hub, hubOf } from '../live/hub.js';
import { liveAllDocs, liveFind, livePage, liveQuery, liveSearch } from '../live/lists.js';
import { LiveRead } from '../live/live-read.js';
import { subscribeToChanges } from '../live/subscription.js';
import { TIMELINE, timelineQuery } from '../query/collection-views.js';
import type { QuerySettings } from '../query/definitions.js';
import { createIndex, deleteIndex, getIndexes } from '../query/index-calls.js';
import type { Index } from '../query/index-code.js';
import { readPage } from '../query/paging.js';
import { Queries } from '../query/queries.js';
import type { Connection } from '../runtime/connection.js';
import { checkEncryption } from '../runtime/device-encryption.js';
import { readFile } from '../runtime/files.js';
import { sweepSpools } from '../runtime/spools.js';
import type { Shape } from '../schema/shape.js';
import { countPending, forgetPeer, listUnsent } from '../sync/backlog.js';
import { Sync } from '../sync/live-sync.js';
import { syncOnce } from '../sync/once.js';
import type { Peer } from '../sync/peer.js';
import { type Refused, listRefused, retryRefused } from '../sync/refused.js';
import type { Unsent } from '../types/activity.js';
import type { CompactOptions, DatabaseInfo, StorageReport } from '../types/database.js';
import type { DatabaseTypes, FieldsOf, ShapeOf, ViewOf } from '../types/definitions.js';
import type * as Plain from '../types/documents.js';
import type { Document, DocumentMeta, FileData, Written } from '../types/documents.js';
import type { Encryption } from '../types/encryption.js';
import type { Problem, ScopeEviction, ScopeOptions } from '../types/items.js';
import type { Live, LiveDocuments } from '../types/live.js';
import type * as Query from '../types/queries.js';
import type { DocumentHit, SearchOptions } from '../types/search.js';
import type { LoggedEvent, TimelineOptions } from '../types/streams.js';
import type { LiveSyncOptions, SyncOptions, SyncResult } from '../types/sync.js';
import type { CollectionTypos, Without } from '../types/typos.js';
import { evict, refetch } from '../writes/eviction.js';
import { locksOf } from '../writes/locks.js';
import { requestPersistence, storageReport } from '../writes/persistence.js';
import { Collection } from './collection.js';
import { type DatabaseRead, type ItemReaders, compute } from './reader.js';
import { Stream } from './stream.js';
import { Transaction } from './transaction.js';

type Awaitable<T> = T | Promise<T>;

/** The reading calls of a database, on one snapshot. */
export type Reader<Types extends DatabaseTypes = DatabaseTypes> = Pick<Database<Types>, DatabaseRead> &
  ItemReaders<Types>;

/** The reads of a database that stay current. */
export interface LiveDatabase<Types extends DatabaseTypes = DatabaseTypes> extends LiveDocuments<
  Types['view']
> {
  /**
   * Runs `body` on one snapshot, and again whenever something that it read through its argument is different. It may
   * run more than once for one value, so it should have no other effect.
   */
  compute<T>(body: (read: Reader<Types>) => Awaitable<T>): Live<T>;
  /** The live form of `unsent`. */
  unsent(peer: Peer, options?: LiveSyncOptions): Live<Unsent[]>;
}

/**
 * An open database: plain documents under PouchDB's method names, collections of items, and sync. `open` infers
 * `Types` from its definitions.
 */
export class Database<Types extends DatabaseTypes = DatabaseTypes> {
  /** The live forms of its reads, and `compute`. */
  readonly live: LiveDatabase<Types>;
  /** @internal Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'Database';
  readonly #connection: Connection;
  readonly #queries: Queries;
  readonly #shapes: Map<string, Shape | undefined>;
  readonly #collections = new Map<string, Collection<object>>();

  /** @internal */
  constructor(connection: Connection, queries: QuerySettings, shapes: Map<string, Shape | undefined>) {
    this.#connection = connection;
    this.#queries = new Queries(connection, queries, connection.origin && hubOf(connection.origin).queries);
    new Hub(connection, this.#queries, (pinned) => new Database(pinned, queries, shapes));
    this.#shapes = shapes;
    this.live = {
      get: <T extends object>(id: string, options?: Plain.GetOptions) =>
        new LiveRead(
          connection,
          () => this.get<T>(id, options).catch(ignore('not_found')),
          () => onDocuments([id]),
        ),
      allDocs: (options) => liveAllDocs(connection, options, () => this.allDocs(options)),
      query: (view, options) =>
        liveQuery(connection, undefined, view, options, () => this.query(view, options)),
      page: (view, options) =>
        livePage(connection, undefined, view, options, (grown) => this.page(view, grown)),
      find: (request) => liveFind(connection, undefined, request, () => this.find(request)),
      compute: (body) => compute(connection, this, body),
      search: (text, options) =>
        liveSearch(connection, undefined, undefined, () => this.search(text, options)),
      indexes: () =>
        new LiveRead(
          connection,
          () => this.indexes(),
          (statuses) => onIndexes(statuses, this.#queries.catalog),
        ),
      unsent: (peer, options) =>
        new LiveRead(
          connection,
          () => this.unsent(peer, options),
          () => (report) => report.touchesSync,
        ),
    };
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

  /** Creates or updates a document. An update must carry the current `_rev`, or it fails as `conflict`. */
  async put<T extends object>(document: T & DocumentMeta & { _id: string }, ...none: []): Promise<Written> {
    rejectOptions(none, '`put`');
    return putDocument(this.#connection, document);
  }

  /** As `put`, but makes an `_id` if there is none. Such ids sort by the time of their creation. */
  async post<T extends object>(document: T & DocumentMeta, ...none: []): Promise<Written> {
    rejectOptions(none, '`post`');
    return postDocument(this.#connection, document);
  }

  /** Reads several revisions of a document: all its leaves, or those named. */
  get<T extends object = Fields>(
    id: string,
    options: Plain.GetOptions & { open_revs: 'all' | string[] },
  ): Promise<Plain.OpenRevision<T>[]>;
  /** Reads a document. It fails as `not_found` if there is none, or it is deleted. */
  get<T extends object = Fields>(id: string, options?: Plain.GetOptions): Promise<Document<T>>;
  get(id: string, options?: Plain.GetOptions): Promise<unknown> {
    return getDocument(this.#connection, id, options);
  }

  /** Deletes a document, leaving a tombstone that syncs. */
  remove(document: { _id: string; _rev: string }): Promise<Written>;
  remove(id: string, rev: string): Promise<Written>;
  remove(target: string | { _id: string; _rev: string }, ...rest: unknown[]): Promise<Written> {
    return removeDocument(this.#connection, target, rest);
  }

  /**
   * Reads a document, changes it and writes it, again if someone else wrote first. A new document is given as
   * `{ _id }`. `change` returns the document to write, or false to write nothing.
   */
  async upsert<T extends object = Fields>(
    id: string,
    change: (
      document: Partial<T> & DocumentMeta & { _id: string },
    ) => Awaitable<(T & DocumentMeta) | false | null | undefined>,
  ): Promise<{ ok: true; id: string; rev: string | undefined; updated: boolean }> {
    return upsert(this.#connection, id, change as (document: Fields) => unknown);
  }

  /**
   * Writes documents in one commit. One that conflicts gives an error in its place, and the rest are written; one
   * that is malformed fails them all. With `new_edits: false`, revisions are stored as given and only errors are listed.
   */
  bulkDocs<T extends object>(
    documents: readonly (T & DocumentMeta)[] | { docs: readonly (T & DocumentMeta)[]; new_edits?: boolean },
    options?: { new_edits?: boolean },
  ): Promise<(Written | Plain.NotWritten)[]> {
    return bulkDocs(this.#connection, documents, options);
  }

  /** Reads many revisions at once. */
  bulkGet<T extends object = Fields>(request: Plain.BulkGetOptions): Promise<Plain.BulkGetResult<T>> {
    return bulkGet(this.#connection, request);
  }

  /** Lists documents by id. */
  allDocs<T extends object = Fields>(options?: Plain.AllDocsOptions): Promise<Plain.AllDocsResult<T>> {
    return allDocs(this.#connection, options);
  }

  /** Says which of these revisions, by id, are not here. */
  revsDiff(revisions: Record<string, string[]>): Promise<Plain.RevsDiffResult> {
    return revsDiff(this.#connection, revisions);
  }

  /** Lists the documents written after `since`, each once, in the order of their latest writes. */
  async changes<T extends object = Fields>(
    options?: Plain.ChangesOptions<T>,
  ): Promise<Plain.ChangesResult<T>> {
    return readChanges(this.#connection, changesOptions(options));
  }

  /** Calls `listener` for each change, whether made here, in another tab or by sync. Returns a function that stops it. */
  subscribe<T extends object = Fields>(
    listener: (change: Plain.Change<T>) => void,
    options?: Plain.SubscribeOptions<T>,
  ): () => void {
    return subscribeToChanges(this.#connection, listener, options);
  }

  /** Lists the documents whose concurrent revisions could not be merged. */
  async conflicts<T extends object = Fields>(...none: []): Promise<Plain.DocumentConflict<T>[]> {
    rejectOptions(none, '`conflicts`');
    return this.#connection.rows((engine) => engine.conflicts());
  }

  /**
   * Settles a conflict in one commit. `choose` gets the revision that the versions share, or null if it is gone,
   * and the versions, winner first. It returns the document to keep, or null to delete it. It runs again if
   * another revision arrives meanwhile.
   */
  resolve<T extends object = Fields>(
    id: string,
    choose: (base: Document<T> | null, versions: Document<T>[]) => Awaitable<(T & DocumentMeta) | null>,
  ): Promise<Written> {
    return resolveConflict(this.#connection, id, choose);
  }

  /** Attaches a file to a document, creating the document if no `rev` is given. */
  putAttachment(
    id: string,
    name: string,
    rev: string | undefined,
    data: FileData,
    type?: string,
  ): Promise<Written>;
  putAttachment(id: string, name: string, data: FileData, type?: string): Promise<Written>;
  putAttachment(id: string, name: string, ...rest: unknown[]): Promise<Written> {
    return putAttachment(this.#connection, id, name, rest);
  }

  /** Reads an attachment. One that a lazy sync left on the server is downloaded and kept. */
  async getAttachment(id: string, name: string, options?: { rev?: string }): Promise<Blob> {
    const { rev } = knownOptions(options, { rev: true }, '`getAttachment`');
    return readFile(this.#connection, { id, name, rev });
  }

  /** Makes a revision without the attachment. */
  removeAttachment(id: string, name: string, rev: string): Promise<Written> {
    return removeAttachment(this.#connection, id, name, rev);
  }

  /** Removes a leaf revision, or the whole document, as if it had never been here. Unsent edits go too. No peer is told. */
  async purge(id: string, rev?: string): Promise<{ ok: true; deletedRevs: string[] }> {
    return { ok: true, deletedRevs: await purge(this.#connection, id, rev) };
  }

  /** Frees the space of documents that every server has. The rest stay. No peer is told. */
  async evict(ids: readonly string[], ...none: []): Promise<Plain.Eviction> {
    rejectOptions(none, '`evict`');
    return evict(this.#connection, ids, {});
  }

  /** Has sync fetch evicted documents again: these, or all. Resolves to the ids that the next pull will ask for. */
  async refetch(ids?: readonly string[], ...none: []): Promise<string[]> {
    rejectOptions(none, '`refetch`');
    return refetch(this.#connection, ids, {});
  }

  /** The items of a collection that `open` defined, with the types of its definition. */
  collection<Name extends keyof Types['collections'] & string>(
    name: Name,
  ): Collection<FieldsOf<Types, Name>, ViewOf<Types, Name>, ShapeOf<Types, Name>>;
  /** The items of a collection. A definition is optional, but a near miss of a name with a schema needs `T`. */
  collection<T extends object = Fields, Name extends string = string>(
    name: Name & Without<CollectionTypos<Types, Name>>,
  ): Collection<T>;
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

  /** The names of the collections that have items on this device, in order. */
  async collections(...none: []): Promise<string[]> {
    rejectOptions(none, '`collections`');
    return listNames(this.#connection, 'collection');
  }

  /** The scopes that have items on this device, in order. */
  async scopes(...none: []): Promise<string[]> {
    rejectOptions(none, '`scopes`');
    return listNames(this.#connection, 'scope');
  }

  /** Evicts the items of these scopes, but for those that a server lacks. A sync that names a scope brings it back. */
  async forget(options: { scopes: readonly string[] }): Promise<ScopeEviction> {
    return forgetScopes(this.#connection, options);
  }

  /** The events of one item of a collection. */
  stream<Value = Json, Name extends string = string>(
    collection: Name & Without<CollectionTypos<Types, Name>>,
    id: string,
    options?: ScopeOptions,
  ): Stream<Value> {
    const { scope = '' } = knownOptions(options, { scope: true }, '`stream`');
    return new Stream(this.#connection, { collection, scope, id });
  }

  /** The events of all the streams of a collection and scope, in time order. Its definition needs `timeline: true`. */
  async timeline<Value = Json, Name extends string = string>(
    collection: Name & Without<CollectionTypos<Types, Name>>,
    options?: TimelineOptions,
  ): Promise<LoggedEvent<Value>[]> {
    if (!this.viewOf(collection, TIMELINE))
      throw badRequest(`The collection "${collection}" must be defined with \`timeline: true\`.`);
    const { rows } = await this.collection<Fields>(collection).query<LoggedEvent<Value>>(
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

  /** Finds the plain documents that have the words of `text`, best first. `open` needs the option `search`. */
  async search<T extends object = Fields>(text: string, options?: SearchOptions): Promise<DocumentHit<T>[]> {
    return (await this.#queries.search(undefined, text, options)) as DocumentHit<T>[];
  }

  /** Says how `find` would answer. */
  async explain(request: Query.FindRequest): Promise<Query.Explanation> {
    return this.#queries.explain(undefined, request);
  }

  /** Adds a Mango index over plain documents, and builds it. It stays on this device until it is deleted. */
  async createIndex(request: Query.CreateIndexRequest): Promise<Query.CreateIndexResult> {
    return createIndex(this.#connection, this.#queries, undefined, request);
  }

  /** Lists the Mango indexes over plain documents. */
  async getIndexes(): Promise<Query.IndexList> {
    return getIndexes(this.#queries, undefined);
  }

  /** Deletes an index that `createIndex` made. */
  async deleteIndex(index: Query.IndexName): Promise<{ ok: true }> {
    return deleteIndex(this.#connection, this.#queries, undefined, index);
  }

  /** Lists the views and Mango indexes, those of collections too, and how far each has got. */
  async indexes(): Promise<Query.IndexStatus[]> {
    return this.#queries.indexer.status();
  }

  /** Drops the stored indexes that neither `open` nor `createIndex` was given. `compact` does too. */
  async viewCleanup(): Promise<{ ok: true }> {
    await this.#queries.indexer.reclaim(true);
    return { ok: true };
  }

  /**
   * Runs `body`, then commits all that it wrote through its argument, or nothing if either fails. If another tab
   * changes what it read, it runs again.
   */
  async transaction<R>(body: (transaction: Transaction<Types>) => R | Promise<R>): Promise<R> {
    return Transaction.run(this.#connection, (name) => this.collection(name).store, body);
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

  /** Lists the documents and items that `pending` counts. */
  async unsent(peer: Peer, options: LiveSyncOptions = {}): Promise<Unsent[]> {
    return listUnsent(this.#connection, peer, options);
  }

  /** Lists the writes that this peer, or else any, would not take. They stay until they are corrected, retried or discarded. */
  async refused(peer?: Peer, ...none: []): Promise<Refused[]> {
    rejectOptions(none, '`refused`');
    return listRefused(this.#connection, peer);
  }

  /** Queues all that this peer, or else any, has refused. Resolves to how many documents and items that is. */
  async retryRefused(peer?: Peer, ...none: []): Promise<number> {
    rejectOptions(none, '`retryRefused`');
    return retryRefused(this.#connection, peer);
  }

  /** Forgets a peer that is no longer used: its refusals end, and `evict` no longer waits for it. No data changes. */
  async forgetPeer(peer: Peer, ...none: []): Promise<void> {
    rejectOptions(none, '`forgetPeer`');
    return forgetPeer(this.#connection, peer);
  }

  /** Counts the plain documents, and the items and bytes of each collection, and gives the latest sequence number. */
  async info(): Promise<DatabaseInfo> {
    const [counts, totals] = await this.#connection.call((engine) =>
      Promise.all([engine.info(), engine.totals()]),
    );
    const collections = JSON.parse(totals) as DatabaseInfo['collections'];
    const { cipher, storage } = this.#connection;
    return {
      db_name: this.name,
      ...counts,
      storage,
      collections,
      ...(cipher && { encrypted: !cipher.isPartial || 'partly' }),
    };
  }

  /** Frees old revisions of plain documents, and packs items' records. The next push completes it on the server. */
  async compact(options?: CompactOptions): Promise<{ ok: true }> {
    const { trimBefore = 0 } = knownOptions(options, { trimBefore: true }, '`compact`');
    if (!(Number(trimBefore) >= 0))
      throw badRequest('The option `trimBefore` must be a Date or a time in milliseconds.');
    await this.viewCleanup();
    await this.#queries.indexer.compact();
    await sweepSpools(this.#connection);
    await this.#connection.write((engine) => engine.compact(Number(trimBefore)));
    return { ok: true };
  }

  /** Streams the database as JSON Lines, with history and files. Local documents are left out. That of an encrypted database is encrypted. */
  export(options?: ExportOptions): ReadableStream<Uint8Array<ArrayBuffer>> {
    return exportDatabase(
      this.#connection,
      knownOptions(options, { unsent: true, encryption: true }, '`export`'),
    );
  }

  /** Adds an export, a JSON array, JSON Lines, a saved CouchDB reply, or another tool's dump. If any line is bad, nothing is written. */
  async import(source: ImportSource, options?: ImportOptions): Promise<ImportResult> {
    return importFile(this.#connection, source, knownOptions(options, { encryption: true }, '`import`'));
  }

  /** Gives an encrypted database another passphrase or key. It rewrites no data, and open tabs carry on. */
  async rekey(next: Encryption, ...none: []): Promise<void> {
    rejectOptions(none, '`rekey`');
    const { cipher } = this.#connection;
    checkEncryption(next, 'The argument of `rekey`');
    if (!cipher)
      throw badRequest(
        'The database is not encrypted. To encrypt it, close it and open it with `encryption`.',
      );
    await this.#connection.call(() => cipher.rekey(next));
  }

  /** Reads everything from the disk, and checks it against its checksums and its indexes. */
  async check(): Promise<{ ok: boolean; faults: string[] }> {
    const faults = await this.#connection.call((engine) => engine.check());
    return { ok: faults.length === 0, faults };
  }

  /** Makes the merged items and every index afresh, from the documents and change records. */
  async rebuild(): Promise<void> {
    await this.#connection.call((engine) => engine.reclaimIndexes([], true));
    await this.#connection.write((engine) => engine.rebuild());
  }

  /** Asks the browser never to evict this origin's data, and resolves to whether it agrees. Call it from a page. */
  persist(): Promise<boolean> {
    return requestPersistence(this.#connection);
  }

  /** Says how much is stored, and whether it is safe from eviction. */
  storage(): Promise<StorageReport> {
    return storageReport(this.#connection);
  }

  /**
   * Calls `listener` if the data is evicted or deleted while the database is open. It then carries on empty, and
   * sync pulls everything again. Returns a function that stops the listener.
   */
  onLost(listener: (error: SetteeError) => void): () => void {
    return this.#connection.observe({ lost: (error) => callListener(listener, error), closing() {} });
  }

  /** Stops its syncs and subscriptions, waits for the writes under way, and closes. */
  async close(): Promise<void> {
    const writing = [this.#connection.finish(), locksOf(this.#connection).drain() ?? []].flat();
    if (writing.length > 0) await Promise.allSettled(writing);
    await this.#connection.close(false);
  }

  /** Closes the database and deletes it from this device, unsent writes included. */
  async destroy(): Promise<{ ok: true }> {
    await this.#connection.close(true);
    return { ok: true };
  }
}
