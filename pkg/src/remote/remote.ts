// A server's database as an object. It keeps no copy: each call asks the server.
import { checkFunction, checkName } from '../common/checks.js';
import { SetteeError, badRequest, hasName, ignore } from '../common/errors.js';
import { type Fields, type Json, checkObject, rejectUndefined } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { SERVER_OPTIONS, type ServerOptions, type ServerUrl } from '../couch/client.js';
import { RemoteDatabase } from '../couch/remote-database.js';
import { allDocsOptions, getOptions, rejectOptions } from '../documents/options.js';
import { findRequest, queryOptions } from '../query/options.js';
import { checkEndToEnd } from '../runtime/end-to-end.js';
import { toLog } from '../runtime/log.js';
import type { CollectionDefinitions, DatabaseTypes, FieldsOf, TypesFrom } from '../types/definitions.js';
import type * as Plain from '../types/documents.js';
import type { Document, DocumentMeta, Written } from '../types/documents.js';
import type { OpenOptions } from '../types/open-options.js';
import type * as Query from '../types/queries.js';
import type { Rules } from '../types/rules.js';
import type { Schema } from '../types/schema.js';
import type { CollectionTypos, Without } from '../types/typos.js';
import { RemoteCollection } from './collection.js';
import { getAttachment, getDocument, readRows, toOutgoing, viewPath, writeDocuments } from './documents.js';
import { ServerItems } from './server-items.js';

/** The options of `remote`. Each means what it does for `open` or for `sync`. */
export interface RemoteOptions<
  Schemas = Record<string, Schema>,
  Merges = Record<string, Rules>,
  Views = Record<string, Record<string, unknown>>,
>
  extends ServerOptions, Pick<OpenOptions, 'meta' | 'endToEnd' | 'log'> {
  /** The definitions that the app gives to `open`. Without its rules, a step of a counter is written as a plain value. */
  collections?: CollectionDefinitions<Schemas, Merges, Views>;
}

const OPTIONS: OptionNames<RemoteOptions> = {
  ...SERVER_OPTIONS,
  collections: true,
  meta: true,
  endToEnd: true,
  log: true,
};

/** CouchDB's own default of 25 would cut a result short in silence. */
const NO_LIMIT = 2 ** 28 - 1;
const MAX_UPSERTS = 25;

function refuseItemOptions(options: object, call: string): void {
  if ('scope' in options || 'scopes' in options)
    throw badRequest(`On a server, \`${call}\` reads plain documents, which have no scopes.`);
}

/** A database on a server: its items, merged as they are read, and its plain documents, views and Mango queries. */
export class Remote<Types extends DatabaseTypes = DatabaseTypes> {
  /** @internal */
  readonly [Symbol.toStringTag] = 'Remote';
  readonly #server: RemoteDatabase;
  readonly #items: ServerItems;

  /** @internal */
  constructor(url: ServerUrl, given: RemoteOptions | undefined) {
    const options = knownOptions(given, OPTIONS, '`remote`');
    const { collections, meta } = options;
    const log =
      options.log === undefined ? undefined : toLog(checkFunction(options.log, 'option `log`'), 'remote');
    this.#server = new RemoteDatabase(url, options, undefined, log);
    this.#items = new ServerItems(this.#server, {
      collections,
      meta,
      endToEnd: checkEndToEnd(options.endToEnd),
    });
  }

  /** The items of a collection that `remote` was given, with the types of its definition. */
  collection<Name extends keyof Types['collections'] & string>(
    name: Name,
  ): RemoteCollection<FieldsOf<Types, Name>>;
  /** The items of a collection. */
  collection<T extends object = Fields, Name extends string = string>(
    name: Name & Without<CollectionTypos<Types, Name>>,
  ): RemoteCollection<T>;
  collection(name: string): unknown {
    return new RemoteCollection(this.#items, checkName(name, "collection's name"));
  }

  /** Reads a plain document. It fails as `not_found` if there is none, or it is deleted. */
  async get<T extends object = Fields>(id: string, given?: Plain.GetOptions): Promise<Document<T>> {
    const options = getOptions(given);
    if ('open_revs' in options)
      throw badRequest('On a server, `get` has no option `open_revs`. Use `conflicts` and `rev`.');
    return (await getDocument(this.#server, id, options)) as Document<T>;
  }

  /** Creates or updates a document. An update must carry the current `_rev`, or it fails as `conflict`. */
  async put<T extends object>(document: T & DocumentMeta & { _id: string }, ...none: []): Promise<Written> {
    rejectOptions(none, '`put`');
    if ((checkObject(document, 'document')._id ?? undefined) === undefined)
      throw new SetteeError('missing_id', '`put` needs an `_id`; `post` makes one.', { status: 412 });
    return this.post(document);
  }

  /** As `put`, but makes an `_id` if there is none. */
  async post<T extends object>(document: T & DocumentMeta, ...none: []): Promise<Written> {
    rejectOptions(none, '`post`');
    const [result] = await writeDocuments(this.#server, [toOutgoing(document)]);
    if (result instanceof Error) throw result;
    return result as Written;
  }

  /** Deletes a document. */
  remove(document: { _id: string; _rev: string }): Promise<Written>;
  remove(id: string, rev: string): Promise<Written>;
  async remove(target: string | { _id: string; _rev: string }, ...rest: unknown[]): Promise<Written> {
    rejectOptions(rest.slice(typeof target === 'string' ? 1 : 0), '`remove`');
    const { _id, _rev } =
      typeof target === 'string' ? { _id: target, _rev: rest[0] as string } : checkObject(target, 'document');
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
    ) => (T & DocumentMeta) | false | Promise<(T & DocumentMeta) | false>,
  ): Promise<{ ok: true; id: string; rev: string | undefined; updated: boolean }> {
    checkFunction(change, 'second argument of `upsert`');
    for (let tries = 1; ; tries++) {
      const current = await this.get<T>(id).catch(ignore('not_found'));
      const _rev = current?._rev;
      const changed = await change(current ?? ({ _id: id } as Document<T>));
      if (changed === false) return { ok: true, id, rev: _rev, updated: false };
      try {
        return {
          ...(await this.put({ ...checkObject(changed, 'result of `upsert`'), _id: id, _rev })),
          updated: true,
        };
      } catch (error) {
        if (!hasName(error, 'conflict') || tries === MAX_UPSERTS) throw error;
      }
    }
  }

  /** Writes documents. One that conflicts or is refused gives an error in its place, and the rest are written. */
  async bulkDocs<T extends object>(
    documents: readonly (T & DocumentMeta)[],
    ...none: []
  ): Promise<(Written | Plain.NotWritten)[]> {
    knownOptions((none as unknown[])[0] as object, {}, '`bulkDocs`', {
      new_edits: 'Sync copies revisions as they are.',
    });
    if (!Array.isArray(documents)) throw badRequest('`bulkDocs` takes an array of documents.');
    return writeDocuments(this.#server, Array.from(documents, toOutgoing));
  }

  /** Downloads an attachment of a plain document. */
  async getAttachment(id: string, name: string, options?: { rev?: string }): Promise<Blob> {
    return getAttachment(this.#server, id, name, knownOptions(options, { rev: true }, '`getAttachment`').rev);
  }

  /** Lists documents by id. The records of items are among them, with ids that start with `~`. */
  async allDocs<T extends object = Fields>(options?: Plain.AllDocsOptions): Promise<Plain.AllDocsResult<T>> {
    return readRows(this.#server, '_all_docs', allDocsOptions(options));
  }

  /** Reads a view of a design document, which is named as `'design/view'`. */
  async query<Value = Json, Key = Json, T extends object = Fields>(
    view: `${string}/${string}`,
    given?: Query.QueryOptions,
  ): Promise<Query.QueryResult<Value, Key, Document<T>>> {
    const options = queryOptions(given, '`query`');
    refuseItemOptions(options, 'query');
    return readRows(this.#server, viewPath(view), options);
  }

  /** Finds the documents that match a Mango selector, by the server's indexes. It cannot see into items. */
  async find<T extends object = Fields>(given: Query.FindRequest): Promise<Query.FindResult<Document<T>>> {
    const request = findRequest(given, '`find`');
    refuseItemOptions(request, 'find');
    rejectUndefined(request.selector);
    const result = await this.#server.ask('_find', { limit: NO_LIMIT, ...request });
    if (!Array.isArray(result.docs))
      throw new SetteeError('bad_response', 'The reply did not come from CouchDB.');
    return result as unknown as Query.FindResult<Document<T>>;
  }
}

/** Gives access to the database at a URL. It makes no request until it is used, and needs no closing. */
export function remote<Schemas, Merges, Views>(
  url: ServerUrl,
  options?: RemoteOptions<Schemas, Merges, Views>,
): Remote<TypesFrom<Schemas, Merges, Views, unknown>> {
  return new Remote(url, options);
}
