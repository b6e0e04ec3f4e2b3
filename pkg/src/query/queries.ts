// Asks the engine, and if an index turns out to be behind, lets it catch up and asks again.
import { type Connection, parseReply, parseRows } from '../connection.js';
import { badRequest } from '../errors.js';
import { decodeFiles } from '../files.js';
import { checkObject, encodeOptions } from '../json.js';
import { Catalog } from './catalog.js';
import type { QuerySettings } from './definitions.js';
import type { Index } from './index-code.js';
import { Indexer } from './indexer.js';
import type { Explanation, FindRequest, FindResult, QueryOptions, QueryResult } from './types.js';

/** Whether to wait for the index, and whether to update it afterwards if not. */
function freshness({ update = true, stale }: QueryOptions): boolean | 'lazy' {
  if (stale === 'ok' || stale === 'update_after') return stale === 'ok' ? false : 'lazy';
  if (stale === undefined && (typeof update === 'boolean' || update === 'lazy')) return update;
  throw badRequest(
    "`update` must be true, false or 'lazy', and `stale` must be 'ok' or 'update_after'.",
    'query_parse_error',
  );
}

function encodeRequest(request: FindRequest): string {
  return encodeOptions(checkObject(request, 'request'));
}

/** With no collection, a method concerns plain documents. */
export class Queries {
  readonly catalog: Catalog;
  readonly indexer: Indexer;
  readonly #connection: Connection;

  constructor(connection: Connection, settings: QuerySettings) {
    this.#connection = connection;
    this.catalog = new Catalog(connection, settings);
    this.indexer = new Indexer(connection, this.catalog, settings);
  }

  async query<Value, Key, Doc>(
    collection: string | undefined,
    view: string,
    options: QueryOptions = {},
  ): Promise<QueryResult<Value, Key, Doc>> {
    const request = encodeOptions(checkObject(options, 'options'));
    const update = freshness(options);
    const index = await this.catalog.view(collection, view);
    let seq = update === true ? undefined : 0;
    for (;;) {
      const pieces = await this.indexer.run(index, (engine) => engine.query(index, request, seq));
      const reply = parseReply<{ behind?: string }>(pieces);
      if (reply.behind !== undefined) {
        seq = await this.indexer.catchUp(index);
        continue;
      }
      if (update === 'lazy') void this.indexer.catchUpQuietly(index);
      const rows = parseRows<QueryResult<Value, Key, Doc>['rows'][number]>(pieces);
      if (options.binary && collection === undefined) rows.forEach((row) => decodeFiles(row.doc));
      return { ...reply, rows };
    }
  }

  async find<Doc>(collection: string | undefined, request: FindRequest): Promise<FindResult<Doc>> {
    const text = encodeRequest(request);
    const indexes = this.catalog.mangoIndexes(collection);
    let seq: number | undefined;
    for (;;) {
      const pieces = await this.#connection.call((engine) =>
        engine.find(collection, indexes, text, seq, false),
      );
      const reply = parseReply<{ behind?: string }>(pieces);
      if (reply.behind === undefined) return { docs: parseRows(pieces), ...reply };
      seq = await this.indexer.catchUp(
        indexes.find(({ identity }) => identity.name.toWellFormed() === reply.behind) as Index,
      );
    }
  }

  async explain(collection: string | undefined, request: FindRequest): Promise<Explanation> {
    const text = encodeRequest(request);
    const indexes = this.catalog.mangoIndexes(collection);
    return parseReply(
      await this.#connection.call((engine) => engine.find(collection, indexes, text, undefined, true)),
    );
  }
}
