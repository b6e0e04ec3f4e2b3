// Asks the engine, and if an index turns out to be behind, lets it catch up and asks again.
import { badRequest } from '../common/errors.js';
import { encodeOptions, isObject } from '../common/json.js';
import { parseReply, parseRows } from '../runtime/chunked-reply.js';
import type { Connection } from '../runtime/connection.js';
import { decodeFiles } from '../runtime/files.js';
import type { ListOptions, ScopesOptions } from '../types/items.js';
import type { Explanation, FindRequest, FindResult, QueryOptions, QueryResult } from '../types/queries.js';
import type { DocumentHit, SearchOptions } from '../types/search.js';
import { Catalog, designId } from './catalog.js';
import { listRequest, tryAllScopes, withScopes } from './crossing.js';
import type { QuerySettings } from './definitions.js';
import type { Index } from './index-code.js';
import { Indexer } from './indexer.js';
import { findRequest, queryOptions, rejectForItems } from './options.js';

/** Whether to wait for the index, and whether to update it afterwards if not. */
function freshness({ update = true, stale }: QueryOptions): boolean | 'lazy' {
  if (stale === 'ok' || stale === 'update_after') return stale === 'ok' ? false : 'lazy';
  if (stale === undefined && (typeof update === 'boolean' || update === 'lazy')) return update;
  throw badRequest(
    "`update` must be true, false or 'lazy', and `stale` must be 'ok' or 'update_after'.",
    'query_parse_error',
  );
}

/** A schema's verdict may be async, so it comes only after the search, which would find nothing without a word. */
function rejectInvalidFlag(names: unknown): void {
  if (typeof names === 'string' && /^_invalid(\.|$)/.test(names))
    throw badRequest(
      '`find` cannot see `_invalid`. Filter its result, or that of `all`.',
      'invalid_field_name',
    );
  if (Array.isArray(names)) names.forEach(rejectInvalidFlag);
  else if (isObject(names))
    for (const [name, part] of Object.entries(names))
      rejectInvalidFlag(/^\$(and|or|nor|not)$/.test(name) ? part : name);
}

/** The index that `use_index` asks for. As in CouchDB, a design document's that is not here is no error. */
function chooseIndex(
  given: unknown,
  indexes: Index[],
  catalog: Catalog,
): { use_index?: unknown; warning?: string } {
  const names = typeof given === 'string' && given.startsWith('_design/') ? given.split('/').slice(1) : given;
  const name: unknown = Array.isArray(names) ? names.at(-1) : names;
  if (Array.isArray(names) && (names.length > 2 || names.some((name) => typeof name !== 'string')))
    throw badRequest(
      "The option `use_index` must be an index's name, or a design document's and an index's.",
    );
  if (typeof name !== 'string') return { use_index: name };
  const index =
    indexes.find(({ identity }) => identity.name === name) ??
    indexes.find((index) => catalog.ddocOf(index) === designId(name));
  if (index || !Array.isArray(names)) return { use_index: index?.identity.name ?? name };
  return { warning: `The index "${name}" was not used, because this database has none of that name.` };
}

/** With no collection, a method concerns plain documents. */
export class Queries {
  readonly catalog: Catalog;
  readonly indexer: Indexer;
  readonly #connection: Connection;
  readonly upgrades: QuerySettings['upgrades'];

  /** For a pinned connection, `origin` belongs to the one that it was taken from. */
  constructor(connection: Connection, settings: QuerySettings, origin?: Queries) {
    this.#connection = connection;
    this.upgrades = settings.upgrades;
    this.catalog = new Catalog(connection, settings, origin?.catalog);
    this.indexer = new Indexer(connection, this.catalog, settings, origin?.indexer);
  }

  async query<Value, Key, Doc>(
    collection: string | undefined,
    view: string,
    given?: QueryOptions,
  ): Promise<QueryResult<Value, Key, Doc>> {
    const options = withScopes(queryOptions(given, '`query`'));
    if (collection !== undefined) rejectForItems(options);
    return tryAllScopes(options, (asked) => this.#query<Value, Key, Doc>(collection, view, asked));
  }

  async #query<Value, Key, Doc>(
    collection: string | undefined,
    view: string,
    options: QueryOptions & ScopesOptions,
  ): Promise<QueryResult<Value, Key, Doc>> {
    const request = encodeOptions(options);
    const update = freshness(options);
    let index = await this.catalog.view(collection, view);
    const { used } = this.catalog.crossings;
    if (options.scopes === '*' && collection !== undefined) {
      index = index.crossing;
      // The background has not built it, so even a query that would not wait must do so once.
      if (update !== true && !used.has(index)) await this.indexer.catchUp(index);
      // The list of indexes grows, even if there is nothing to write.
      if (!used.has(index)) void (this.#connection.origin ?? this.#connection).reported();
      used.add(index);
    }
    let seq = update === true ? undefined : 0;
    for (;;) {
      const chunks = await this.indexer.run(index, (engine) => engine.query(index, request, seq));
      const reply = parseReply<{ behind?: string }>(chunks);
      if (reply.behind !== undefined) {
        seq = await this.indexer.catchUp(index);
        continue;
      }
      if (update === 'lazy') void this.indexer.catchUpQuietly(index);
      else if (update) this.indexer.finishAudit(index);
      const rows = parseRows<QueryResult<Value, Key, Doc>['rows'][number]>(chunks);
      if (options.binary) rows.forEach((row) => decodeFiles(row.doc));
      return { ...reply, rows };
    }
  }

  async find<Doc>(collection: string | undefined, request: FindRequest): Promise<FindResult<Doc>> {
    return this.#find(collection, findRequest(request, '`find`'));
  }

  /** Lists the items of several scopes. */
  async list<Doc>(collection: string, options: ListOptions): Promise<Doc[]> {
    return (await this.#find<Doc>(collection, listRequest(options))).docs;
  }

  #find<Doc>(collection: string | undefined, request: FindRequest): Promise<FindResult<Doc>> {
    return tryAllScopes(withScopes(request), (asked) => this.#findOnce<Doc>(collection, asked));
  }

  async #findOnce<Doc>(collection: string | undefined, request: FindRequest): Promise<FindResult<Doc>> {
    const { indexes, warning, ask } = await this.#prepare(collection, request);
    let seq: number | undefined;
    for (;;) {
      const chunks = await ask(seq, false);
      const reply = parseReply<{ behind?: string }>(chunks);
      if (reply.behind === undefined)
        return { docs: parseRows(chunks), ...reply, ...(warning && { warning }) };
      const index = indexes.find(({ identity }) => identity.name.toWellFormed() === reply.behind) as Index;
      if (index.identity.crossing) this.catalog.crossings.used.add(index);
      seq = await this.indexer.catchUp(index);
    }
  }

  async search(
    collection: string | undefined,
    text: string,
    options?: SearchOptions,
  ): Promise<DocumentHit[]> {
    for (const { identity, packed } of this.catalog.runnable)
      if (packed && identity.collection === collection)
        return packed.search(this.#connection, this.indexer, text, options);
    const owner = collection === undefined ? '`open`' : `The collection "${collection}"`;
    throw badRequest(`${owner} must be given \`search: searchable(fields)\`, from settee/search.`);
  }

  async explain(collection: string | undefined, request: FindRequest): Promise<Explanation> {
    const { ask } = await this.#prepare(collection, findRequest(request, '`explain`'));
    return parseReply(await ask(undefined, true));
  }

  async #prepare(collection: string | undefined, given: FindRequest) {
    const request = withScopes(given);
    // Copied before this first waits, so that the caller may change it at once.
    const copy = JSON.parse(encodeOptions({ use_index: request.use_index })) as FindRequest;
    const members = encodeOptions({ ...request, use_index: undefined });
    if (collection !== undefined) {
      rejectForItems(request);
      rejectInvalidFlag([request.selector, request.sort, request.fields]);
    }
    await this.indexer.refresh();
    const upgrade = this.upgrades.get(collection);
    let indexes = this.catalog.mangoIndexes(collection);
    const { use_index, warning } = chooseIndex(copy.use_index, indexes, this.catalog);
    if (request.scopes === '*' && collection !== undefined)
      indexes = [...indexes.map((index) => index.crossing), this.catalog.crossings.byId(collection)];
    const text =
      use_index === undefined ? members : encodeOptions({ ...(JSON.parse(members) as object), use_index });
    const ask = (seq: number | undefined, explain: boolean) =>
      this.#connection.call((engine) => engine.find(collection, upgrade, indexes, text, seq, explain));
    return { indexes, warning, ask };
  }
}
