import { SetteeError, badRequest, ignore } from '../common/errors.js';
import { type Fields, checkObject, checkText, encode, encodeOptions } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { readChanges } from '../documents/changes.js';
import {
  allDocsOptions,
  bulkGetOptions,
  changesOptions,
  getOptions,
  refuseOptions,
  subscribeOptions,
} from '../documents/options.js';
import { upsert } from '../documents/upsert.js';
import { subscribeToChanges } from '../live/subscription.js';
import { type Connection, parseReply, parseRows } from '../runtime/connection.js';
import { decodeFiles, readFile, toUpload } from '../runtime/files.js';
import type * as Types from '../types/documents.js';
import type { Document, DocumentMeta, FileData, Written } from '../types/documents.js';
import { commit } from '../writes/commit.js';
import { evict, refetch } from '../writes/eviction.js';
import { noteOwnWrite } from '../writes/persistence.js';

type Awaitable<T> = T | Promise<T>;

const MEDIA_TYPE = /^(application|audio|font|image|message|model|multipart|text|video)\/./i;

/** Whether the last arguments of `putAttachment` are `rev, data, type`, and not `data, type`. */
function startsWithRev([first, second, third]: unknown[]): boolean {
  if (first === undefined || first === null || third !== undefined) return true;
  if (typeof first !== 'string' || second === undefined) return false;
  // An empty string is no revision, or an empty file. Any other file has no hyphen before its first colon.
  return typeof second !== 'string' || (first === '' ? !MEDIA_TYPE.test(second) : /^[^:]*-/.test(first));
}

/** Plain documents with CouchDB's revision trees, under PouchDB's method names. */
export class Documents {
  /** @internal Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'Database';
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Creates or updates a document. An update must carry the current `_rev`, or it fails as `conflict`. */
  async put<T extends object>(document: T & DocumentMeta & { _id: string }, ...none: []): Promise<Written> {
    refuseOptions(none, '`put`');
    const fields = checkObject(document, 'document');
    const id: unknown = fields._id;
    if (id === undefined || id === null)
      throw new SetteeError('missing_id', '`put` needs an `_id`; `post` makes one.', { status: 412 });
    return this.post(fields);
  }

  /** As `put`, but makes an `_id` if there is none. Such ids sort by the time of their creation. */
  async post<T extends object>(document: T & DocumentMeta, ...none: []): Promise<Written> {
    refuseOptions(none, '`post`');
    return (await commit(this.#connection, { documents: [document] })).written[0] as Written;
  }

  /** Reads several revisions of a document: all its leaves, or those named. */
  get<T extends object = Fields>(
    id: string,
    options: Types.GetOptions & { open_revs: 'all' | string[] },
  ): Promise<Types.OpenRevision<T>[]>;
  /** Reads a document. It fails as `not_found` if there is none, or it is deleted. */
  get<T extends object = Fields>(id: string, options?: Types.GetOptions): Promise<Document<T>>;
  async get(id: string, given?: Types.GetOptions): Promise<unknown> {
    const options = given === undefined ? given : getOptions(given);
    const text = await this.#connection.call((engine) =>
      engine.get(checkText(id, 'id'), options && encodeOptions(options)),
    );
    const found = JSON.parse(text) as Fields | { ok?: unknown }[];
    if (options?.binary)
      (Array.isArray(found) ? found.map((revision) => revision.ok) : [found]).forEach(decodeFiles);
    return found;
  }

  /** Deletes a document, leaving a tombstone that syncs. */
  remove(document: { _id: string; _rev: string }): Promise<Written>;
  remove(id: string, rev: string): Promise<Written>;
  async remove(target: string | { _id: string; _rev: string }, ...rest: unknown[]): Promise<Written> {
    refuseOptions(rest.slice(typeof target === 'string' ? 1 : 0), '`remove`');
    const { _id, _rev } =
      typeof target === 'string'
        ? { _id: target, _rev: rest[0] as string | undefined }
        : checkObject(target, 'document');
    // With no revision it is a conflict if the document exists, and must not create a tombstone if not.
    if (_rev === undefined) await this.get(_id);
    return this.put({ _id, _rev, _deleted: true });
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
    if (typeof change !== 'function')
      throw badRequest('`upsert` takes a function that changes the document.');
    return upsert(this.#connection, this, id, change as (document: Fields) => unknown);
  }

  /**
   * Writes documents in one commit. One that conflicts gives an error in its place, and the rest are written; one
   * that is malformed fails them all. With `new_edits: false`, revisions are stored as given and only errors are listed.
   */
  async bulkDocs<T extends object>(
    documents: readonly (T & DocumentMeta)[] | { docs: readonly (T & DocumentMeta)[]; new_edits?: boolean },
    options?: { new_edits?: boolean },
  ): Promise<(Written | Types.NotWritten)[]> {
    const body = (
      Array.isArray(documents) ? { docs: documents } : checkObject(documents, 'argument')
    ) as Fields;
    if (!Array.isArray(body.docs)) throw badRequest('`bulkDocs` takes an array of documents.');
    const request = knownOptions<Fields>(body, { docs: true, new_edits: true }, '`bulkDocs`');
    const newEdits =
      knownOptions(options, { new_edits: true }, '`bulkDocs`').new_edits ?? request.new_edits ?? true;
    if (typeof newEdits !== 'boolean') throw badRequest('The option `new_edits` must be true or false.');
    const { written } = await commit(this.#connection, {
      documents: body.docs,
      newEdits,
      allOrNothing: false,
    });
    return newEdits ? written : written.filter((result) => result instanceof Error);
  }

  /** Reads many revisions at once. */
  async bulkGet<T extends object = Fields>(request: Types.BulkGetOptions): Promise<Types.BulkGetResult<T>> {
    const options = bulkGetOptions(request);
    const results = await this.#connection.rows<Types.BulkGetResult<T>['results'][number]>((engine) =>
      engine.bulkGet(encodeOptions(options)),
    );
    if (options.binary)
      results.forEach(({ docs }) => docs.forEach((found) => 'ok' in found && decodeFiles(found.ok)));
    return { results };
  }

  /** Lists documents by id. */
  async allDocs<T extends object = Fields>(options?: Types.AllDocsOptions): Promise<Types.AllDocsResult<T>> {
    const query = allDocsOptions(options);
    const pieces = await this.#connection.call((engine) => engine.allDocs(encodeOptions(query), true));
    const rows = parseRows<Types.AllDocsRow<T> | Types.Document<T>>(pieces).map((row): Types.AllDocsRow<T> =>
      '_id' in row ? { id: row._id, key: row._id, value: { rev: row._rev }, doc: row } : row,
    );
    if (query.binary) rows.forEach((row) => decodeFiles(row.doc));
    return { ...parseReply<Types.AllDocsResult<T>>(pieces), rows };
  }

  /** Says which of these revisions, by id, are not here. */
  async revsDiff(revisions: Record<string, string[]>): Promise<Types.RevsDiffResult> {
    return parseReply(
      await this.#connection.call((engine) => engine.revsDiff(encode(revisions, 'revisions'))),
    );
  }

  /** Lists the documents written after `since`, each once, in the order of their latest writes. */
  async changes<T extends object = Fields>(
    options?: Types.ChangesOptions<T>,
  ): Promise<Types.ChangesResult<T>> {
    return readChanges(this.#connection, changesOptions(options));
  }

  /** Calls `listener` for each change, whether made here, in another tab or by sync. Returns a function that stops it. */
  subscribe<T extends object = Fields>(
    listener: (change: Types.Change<T>) => void,
    options?: Types.SubscribeOptions<T>,
  ): () => void {
    if (typeof listener !== 'function')
      throw badRequest('`subscribe` takes a function first, and then its options.');
    return subscribeToChanges(this.#connection, listener, subscribeOptions(options));
  }

  /** Lists the documents whose concurrent revisions could not be merged. */
  async conflicts<T extends object = Fields>(...none: []): Promise<Types.DocumentConflict<T>[]> {
    refuseOptions(none, '`conflicts`');
    return this.#connection.rows((engine) => engine.conflicts());
  }

  /**
   * Settles a conflict in one commit. `choose` gets the revision that the versions share, or null if it is gone,
   * and the versions, winner first. It returns the document to keep, or null to delete it. It runs again if
   * another revision arrives meanwhile.
   */
  async resolve<T extends object = Fields>(
    id: string,
    choose: (base: Document<T> | null, versions: Document<T>[]) => Awaitable<(T & DocumentMeta) | null>,
  ): Promise<Written> {
    if (typeof choose !== 'function')
      throw badRequest('`resolve` takes a function that chooses the document.');
    for (;;) {
      const pieces = await this.#connection.call((engine) => engine.dispute(checkText(id, 'id')));
      const { base, versions } = parseReply<{ base: Document<T> | null; versions: Document<T>[] }>(pieces);
      const seen = versions.map((version) => version._rev);
      if (seen.length === 1) return { ok: true, id, rev: seen[0] as string };
      const chosen = await choose(base, versions);
      const result = encode(
        { ...(chosen === null ? { _deleted: true } : checkObject(chosen, 'result')), _id: id },
        'doc',
      );
      const rev = await this.#connection
        .write((engine) => engine.resolve(seen, result))
        .catch(ignore('conflict'));
      if (rev) return { ok: true, id, rev };
    }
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
  async putAttachment(id: string, name: string, ...rest: unknown[]): Promise<Written> {
    const [given, data, type] = startsWithRev(rest) ? rest : [undefined, ...rest];
    const rev = checkText(given ?? '', 'revision') || undefined;
    const file = await toUpload(0, name, data, type);
    const change = this.#connection.write((engine) =>
      engine.changeAttachment(checkText(id, 'id'), rev, name, file),
    );
    return { ok: true, id, rev: await change.finally(() => noteOwnWrite(this.#connection)) };
  }

  /** Reads an attachment. One that a lazy sync left on the server is downloaded and kept. */
  async getAttachment(id: string, name: string, options?: { rev?: string }): Promise<Blob> {
    return readFile(this.#connection, {
      id,
      name,
      ...knownOptions(options, { rev: true }, '`getAttachment`'),
    });
  }

  /** Makes a revision without the attachment. */
  async removeAttachment(id: string, name: string, rev: string): Promise<Written> {
    const args = [checkText(id, 'id'), checkText(rev, 'revision'), checkText(name, 'file name')] as const;
    return { ok: true, id, rev: await this.#connection.write((engine) => engine.changeAttachment(...args)) };
  }

  /** Removes a leaf revision, or the whole document, as if it had never been here. Unsent edits go too. No peer is told. */
  async purge(id: string, rev?: string): Promise<{ ok: true; deletedRevs: string[] }> {
    const removed = await this.#connection.write((engine) =>
      engine.purge(checkText(id, 'id'), rev === undefined ? rev : checkText(rev, 'revision')),
    );
    return { ok: true, deletedRevs: JSON.parse(removed) as string[] };
  }

  /** Frees the space of documents that every server has. The rest stay. No peer is told. */
  async evict(ids: readonly string[], ...none: []): Promise<Types.Eviction> {
    refuseOptions(none, '`evict`');
    return evict(this.#connection, ids, {});
  }

  /** Has sync fetch evicted documents again: these, or all. Resolves to the ids that the next pull will ask for. */
  async refetch(ids?: readonly string[], ...none: []): Promise<string[]> {
    refuseOptions(none, '`refetch`');
    return refetch(this.#connection, ids, {});
  }
}
