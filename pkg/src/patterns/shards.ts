// `settee/shards`: one collection, laid out by key over several databases or partitions.
import type { Collection } from '../api/collection.js';
import type { Database } from '../api/database.js';
import { checkFunction, checkName, wholeNumber } from '../common/checks.js';
import { badRequest, notFound } from '../common/errors.js';
import { compareIds } from '../common/ids.js';
import { type Fields, type Json, checkObject, checkText, isObject } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { Updater } from '../items/updater.js';
import { readPage } from '../query/paging.js';
import { connectionOf } from '../runtime/connection.js';
import type { EditOptions, Item, ListOptions, ReadOptions, WriteOptions } from '../types/items.js';
import type { Page, PageOptions, QueryOptions, QueryResult } from '../types/queries.js';
import { hash } from './hash.js';
import { gather } from './scatter-gather.js';

/** One place for items. A scope is a partition in a partitioned database. */
export interface Shard {
  database: Database;
  /** The default is the empty one. */
  scope?: string;
}

/** The layout. Every device must give the same, and it cannot change once items are stored. */
export interface ShardOptions {
  /** The shards, in a fixed order. */
  over: readonly (Database | Shard)[];
  /** Gives the key of an item's id. Items with one key lie together. The default is the id itself. */
  key?: (id: string) => string;
  /** For each hot key, how many shards its items are spread over. */
  spread?: Readonly<Record<string, number>>;
}

/** Narrows a read to the shards of one key. They may hold other keys too, so the range must still select it. */
export interface ShardKeyOptions {
  shardKey?: string;
}

/** The layout decides the scope. */
type Unscoped<Options> = Omit<Options, 'scope'>;

/** The collection checks the other names. */
function unscoped<Options extends object>(given: Options | undefined): Options {
  const options = checkObject(given ?? ({} as Options), 'options');
  if (options.scope !== undefined)
    throw badRequest('A sharded collection has no option `scope`: its layout decides that.');
  return options;
}

function toShards(over: unknown): Required<Shard>[] {
  const shards = Array.from(Array.isArray(over) ? over : [], (given: unknown) => {
    const isPair = isObject(given) && !connectionOf(given);
    const { database, scope = '' } = isPair
      ? knownOptions(given as Partial<Shard>, { database: true, scope: true }, 'A shard')
      : { database: given };
    if (!connectionOf(database))
      throw badRequest('Each shard must be an open database, or { database, scope }.');
    return { database: database as Database, scope: checkText(scope, 'scope') };
  });
  const isRepeated = (shard: Shard, index: number) =>
    shards
      .slice(0, index)
      .some(({ database, scope }) => database === shard.database && scope === shard.scope);
  if (shards.length === 0 || shards.some(isRepeated))
    throw badRequest('The option `over` must list one or more shards, each once.');
  return shards;
}

/** A collection whose items lie in several shards. Writes go to one, and reads gather from them all. */
export class ShardedCollection<T extends object = Fields> {
  /** @internal */
  readonly [Symbol.toStringTag] = 'ShardedCollection';
  readonly #name: string;
  readonly #shards: Required<Shard>[];
  readonly #key: (id: string) => string;
  readonly #spread: Map<string, number>;

  /** @internal */
  constructor(name: string, { over, key = (id) => id, spread = {} }: ShardOptions) {
    this.#name = checkName(name, "collection's name");
    this.#shards = toShards(over);
    this.#key = checkFunction(key, 'option `key`');
    this.#spread = new Map(Object.entries(checkObject(spread, 'option `spread`') as Record<string, number>));
    for (const count of this.#spread.values()) wholeNumber(count, 'spread', 1, this.#shards.length);
  }

  /** The shards that hold a key's items, one for each suffix. A device that needs only this key syncs only these. */
  shardsOf(key: string): Required<Shard>[] {
    const first = hash(checkText(key, 'key'));
    return Array.from({ length: this.#spread.get(key) ?? 1 }, (_, suffix) => ({
      ...(this.#shards[(first + suffix) % this.#shards.length] as Required<Shard>),
    }));
  }

  /** The shard of one item, for what this class has no method for. */
  locate(id: string): Required<Shard> {
    const shards = this.shardsOf(this.#key(checkText(id, 'id')));
    return shards[hash(id) % shards.length] as Required<Shard>;
  }

  /** Creates an item. It needs an `_id`, which decides where it lies. */
  async create(fields: T & { _id: string }, options: Unscoped<WriteOptions> = {}): Promise<Item<T>> {
    const [items, scope] = this.#route(checkObject(fields, 'item')._id);
    await this.#checkLayout(fields._id);
    return items.create(fields, { ...unscoped(options), scope });
  }

  /** As `Collection.get`. */
  async get(id: string, options?: Unscoped<ReadOptions>): Promise<Item<T> | undefined> {
    const [items, scope] = this.#route(id);
    const item = await items.get(id, { ...unscoped(options), scope });
    if (!item) await this.#checkLayout(id);
    return item;
  }

  /** As `Collection.update`. */
  async update(id: string, change: Updater<T>, options?: Unscoped<EditOptions>): Promise<Item<T>> {
    const [items, scope] = this.#route(id);
    return items.update(id, change, { ...unscoped(options), scope });
  }

  /** As `Collection.save`. */
  async save(item: Item<T>, options?: Unscoped<WriteOptions>): Promise<Item<T>> {
    const [items, scope] = this.#route(checkObject(item, 'item')._id);
    return items.save(item, { ...unscoped(options), scope });
  }

  /** As `Collection.remove`. */
  async remove(id: string, options?: Unscoped<EditOptions>): Promise<void> {
    const [items, scope] = this.#route(id);
    await items.remove(id, { ...unscoped(options), scope });
  }

  /** Lists the items of all shards, by id. */
  async all(given: Unscoped<ListOptions> & ShardKeyOptions = {}): Promise<Item<T>[]> {
    const { shardKey, ...options } = unscoped(given);
    const lists = await this.#each(shardKey, (items, scope) => items.all({ ...options, scope }));
    return lists
      .flat()
      .sort((left, right) => compareIds(left._id, right._id) * (options.descending ? -1 : 1))
      .slice(0, options.limit);
  }

  /** Reads a view from all shards, with the rows in order and the reductions combined. It fails if any shard does. */
  async query<Value = Json, Key = Json>(
    name: string,
    given: QueryOptions & ShardKeyOptions = {},
  ): Promise<QueryResult<Value, Key, Item<T>>> {
    const { shardKey, ...options } = unscoped(given);
    const view = this.#shards[0]?.database.viewOf(this.#name, name);
    if (!view) throw notFound(`There is no view "${name}" in "${this.#name}".`);
    const ask = (query: QueryOptions) =>
      this.#each(shardKey, (items, scope) => items.query(name, { ...query, scope }));
    const result = await gather(view, ask, options);
    // A row may link to an item in another shard.
    for (const row of result.rows)
      if (row.doc === null && isObject(row.value) && typeof row.value._id === 'string' && row.value._id)
        row.doc = (await this.get(row.value._id)) ?? null;
    return result as QueryResult<Value, Key, Item<T>>;
  }

  /** As `query`, and also gives the options for the next page. */
  async page<Value = Json, Key = Json>(
    name: string,
    options: PageOptions & ShardKeyOptions,
  ): Promise<Page<Value, Key, Item<T>, PageOptions & ShardKeyOptions>> {
    return readPage((query) => this.query<Value, Key>(name, query), options);
  }

  /** A device with another layout would have put the item elsewhere, and it must not pass for absent. */
  async #checkLayout(id: string): Promise<void> {
    const home = this.locate(id);
    const others = this.#shards.filter(
      ({ database, scope }) => database !== home.database || scope !== home.scope,
    );
    const found = await Promise.all(
      others.map(({ database, scope }) => database.collection(this.#name).get(id, { scope })),
    );
    if (found.some(Boolean))
      throw badRequest(
        `The item \`${id}\` lies in another shard than this layout gives. Every device must give the same layout.`,
      );
  }

  #route(id: string): [Collection<T>, string] {
    const { database, scope } = this.locate(id);
    return [database.collection<T>(this.#name), scope];
  }

  #each<R>(key: string | undefined, read: (items: Collection<T>, scope: string) => Promise<R>): Promise<R[]> {
    const shards = key === undefined ? this.#shards : this.shardsOf(key);
    return Promise.all(shards.map(({ database, scope }) => read(database.collection<T>(this.#name), scope)));
  }
}

/** Lays a collection out over shards. Each database must have been opened with the same definition of it. */
export function shards<T extends object = Fields>(
  collection: string,
  options: ShardOptions,
): ShardedCollection<T> {
  return new ShardedCollection(
    collection,
    knownOptions(options, { over: true, key: true, spread: true }, '`shards`'),
  );
}
