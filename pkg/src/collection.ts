import type { Connection } from './connection.js';
import type { Eviction } from './document-types.js';
import { badRequest } from './errors.js';
import { type FileData, readFile, toUpload } from './files.js';
import { type Change, applyChange, createEdit, noSuchItem, saveEdit } from './item-edits.js';
import type * as Types from './item-types.js';
import type { Item } from './item-types.js';
import { type Fields, type Json, checkText, encodeOptions } from './json.js';
import { type LiveItems, liveItems } from './query/live-forms.js';
import { readPage } from './query/paging.js';
import type { Queries } from './query/queries.js';
import type * as Query from './query/types.js';
import { ShapedItems } from './schema/items.js';
import type { Shape } from './schema/shape.js';
import { Turns } from './turns.js';
import { type Edit, type Edited, commit, evict } from './write.js';

/** Items that several devices can edit at once. Every edit is kept, and concurrent ones merge. `View` names its views. */
export class Collection<T extends object = Fields, View extends string = string> {
  /** The live forms of `get`, `all`, `query` and `find`. */
  readonly live: LiveItems<T>;
  /** @internal Present if it has a schema or upgrades. */
  readonly shaped: ShapedItems | undefined;
  readonly #connection: Connection;
  readonly #queries: Queries;
  readonly #updates = new Turns();

  /** @internal */
  constructor(
    connection: Connection,
    queries: Queries,
    /** The name that it was asked for by. */
    readonly name: string,
    shape: Shape | undefined,
  ) {
    this.shaped = shape && new ShapedItems(connection, name, shape);
    this.#connection = connection;
    this.#queries = queries;
    this.live = liveItems(connection, this);
  }

  /** Creates an item, under a new id unless one is given. It fails as `conflict` if the item exists here. */
  async create(
    fields: T & { _id?: string },
    options: Types.WriteOptions & { id?: string } = {},
  ): Promise<Item<T>> {
    return (await this.#commit(createEdit(this.name, fields, options))).item as Item<T>;
  }

  /** Creates items in one commit: all of them, or none. */
  async createMany(
    items: readonly (T & { _id?: string })[],
    options: Types.WriteOptions = {},
  ): Promise<Item<T>[]> {
    if (!Array.isArray(items)) throw badRequest('`createMany` takes an array of items.');
    const edits = Array.from(items, (fields) =>
      createEdit(this.name, fields, { scope: options.scope, meta: options.meta }),
    );
    return (await this.#commitAll(edits)).map(({ item }) => item as Item<T>);
  }

  /**
   * Creates an item with default content, unless it has ever existed here. Devices that seed the same content
   * make the same change, and any real edit beats it.
   */
  async seed(id: string, fields: T, options: Types.ScopeOptions = {}): Promise<Item<T> | undefined> {
    return (
      (await this.#commit({ ...createEdit(this.name, fields, { id, scope: options.scope }), action: 'seed' }))
        .item ?? undefined
    );
  }

  /** Reads an item. Resolves to undefined if there is none. */
  async get(id: string, options: Types.ReadOptions = {}): Promise<Item<T> | undefined> {
    const text = await this.#connection.call((engine) => engine.getItem(this.#request(id, options)));
    return text === undefined ? undefined : this.#present(JSON.parse(text) as Item<T>);
  }

  /** Lists the items of one scope, by id. */
  async all(options?: Types.ListOptions): Promise<Item<T>[]> {
    return this.#presentAll(
      await this.#connection.rows((engine) => engine.allItems(this.name, encodeOptions(options))),
    );
  }

  /** Reads a view over the merged items of one scope, with CouchDB's parameters and reply. */
  async query<Value = Json, Key = Json>(
    view: View,
    options?: Query.QueryOptions & Types.ScopeOptions,
  ): Promise<Query.QueryResult<Value, Key, Item<T>>> {
    const result = await this.#queries.query<Value, Key, Item<T>>(this.name, view, options);
    if (this.shaped) for (const row of result.rows) if (row.doc) row.doc = await this.#present(row.doc);
    return result;
  }

  /** As `query`, and also gives the options for the next page. */
  async page<Value = Json, Key = Json>(
    view: View,
    options: Query.PageOptions & Types.ScopeOptions,
  ): Promise<Query.Page<Value, Key, Item<T>, Query.PageOptions & Types.ScopeOptions>> {
    return readPage((query) => this.query<Value, Key>(view, query), options);
  }

  /** Finds the items of one scope that match a Mango selector. It needs no index. */
  async find(request: Query.FindRequest & Types.ScopeOptions): Promise<Query.FindResult<Item<T>>> {
    const result = await this.#queries.find<Item<T>>(this.name, request);
    // Part of an item can be neither upgraded nor checked.
    return request.fields ? result : { ...result, docs: await this.#presentAll(result.docs) };
  }

  /** Says how `find` would answer. */
  async explain(request: Query.FindRequest & Types.ScopeOptions): Promise<Query.Explanation> {
    return this.#queries.explain(this.name, request);
  }

  /** Gives `change` a copy of the item to edit, and records the difference. */
  async update(id: string, change: Change<T>, options: Types.EditOptions = {}): Promise<Item<T>> {
    return this.#updates.take(this.#request(id, { scope: options.scope }), async () => {
      const draft = await this.get(id, options);
      if (!draft) throw noSuchItem(this.name, id);
      const { _version } = draft;
      return this.save(
        { ...(await applyChange(draft, change)), _id: id, _version },
        { ...options, scope: options.scope ?? '' },
      );
    });
  }

  /** Records the difference between this item and its `_version`. Edits made since that version are kept. */
  async save(item: Item<T>, options: Types.WriteOptions = {}): Promise<Item<T>> {
    const edit = saveEdit(this.name, item, options);
    // An item that was removed since, and that this leaves unchanged, stays removed.
    const { item: saved } = await this.#commit(edit);
    if (!saved) throw noSuchItem(this.name, item._id);
    return saved;
  }

  /**
   * Replaces `deleteCount` UTF-16 units of a text, from `index`. In `path`, an array takes an index or a row's id.
   * Resolves to the change's id, or to undefined if it changes nothing.
   */
  async splice(
    id: string,
    path: readonly (string | number | [string])[],
    index: number,
    deleteCount: number,
    text = '',
    options: Types.EditOptions = {},
  ): Promise<string | undefined> {
    return (await this.#edit('splice', id, options, { path, index, deleteCount, text })).change ?? undefined;
  }

  /** Removes an item. Its history stays, and a concurrent edit brings it back whole. */
  async remove(id: string, options: Types.EditOptions = {}): Promise<void> {
    await this.#edit('remove', id, options);
  }

  /** Lists the item's changes, oldest first, in the same order on every device. */
  async history(id: string, options: Types.ScopeOptions = {}): Promise<Types.ItemChange[]> {
    return this.#connection.rows((engine) => engine.history(this.#request(id, options)));
  }

  /** Undoes one change and keeps all later work. Resolves to the item, or to undefined if that removes it. */
  async cancel(id: string, changeId: string, options: Types.WriteOptions = {}): Promise<Item<T> | undefined> {
    return (await this.#edit('cancel', id, options, { change: changeId })).item ?? undefined;
  }

  /** Makes the item what it was at a version, by a new change. */
  async restore(
    id: string,
    version: Types.Version,
    options: Types.WriteOptions = {},
  ): Promise<Item<T> | undefined> {
    return (await this.#edit('restore', id, options, { to: version })).item ?? undefined;
  }

  /** Lists the values that lost to a concurrent write. */
  async conflicts(id: string, options: Types.ScopeOptions = {}): Promise<Types.ItemConflict[]> {
    return this.#connection.rows((engine) => engine.itemConflicts(this.#request(id, options)));
  }

  /** Destroys an item with its history and files, on every device, for ever. Its id cannot be used again. */
  async erase(id: string, options: Types.ScopeOptions = {}): Promise<void> {
    await this.#edit('erase', id, options);
  }

  /** Adds or replaces a file. Its bytes are sent once, however often the item changes. */
  async putAttachment(
    id: string,
    name: string,
    data: FileData,
    options: Types.WriteOptions & { type?: string } = {},
  ): Promise<Item<T>> {
    const file = await toUpload(0, name, data, options.type);
    const edit = {
      action: 'attach',
      collection: this.name,
      id,
      scope: options.scope,
      meta: options.meta,
      name,
      type: file.type,
    };
    return this.#present(
      (await commit<Item<T>>(this.#connection, { edits: [edit], file })).edited[0]?.item as Item<T>,
    );
  }

  /** Reads a file. One that a lazy sync left on the server is downloaded and kept. */
  async getAttachment(id: string, name: string, options: Types.ReadOptions = {}): Promise<Blob> {
    return readFile(this.#connection, {
      collection: this.name,
      id,
      name,
      scope: options.scope,
      version: options.version,
    });
  }

  /** Takes a file off the item. Its bytes stay in the history until the item is erased. */
  async removeAttachment(id: string, name: string, options: Types.WriteOptions = {}): Promise<Item<T>> {
    return (await this.#edit('detach', id, options, { name })).item as Item<T>;
  }

  /** Frees the space of items that a server holds. Those with anything unsent stay. No peer is told. */
  async evict(ids: readonly string[], options: Types.ScopeOptions = {}): Promise<Eviction> {
    return evict(this.#connection, ids, { collection: this.name, scope: options.scope });
  }

  /** Stores the upgrade of each item of one scope that has an old shape, so that `find` sees the new one. Resolves to how many. */
  async upgradeAll({ scope }: Types.ScopeOptions = {}): Promise<number> {
    return this.shaped?.upgradeAll(scope) ?? 0;
  }

  #present(item: Item<T>): Item<T> | Promise<Item<T>> {
    return this.shaped ? (this.shaped.shape.present(item as Item) as Promise<Item<T>>) : item;
  }

  async #presentAll(items: Item<T>[]): Promise<Item<T>[]> {
    return this.shaped ? Promise.all(items.map(async (item) => this.#present(item))) : items;
  }

  #request(id: string, { scope, version }: Types.ReadOptions): string {
    return encodeOptions({ collection: this.name, scope, id: checkText(id, 'id'), version });
  }

  #edit(
    action: string,
    id: string,
    { scope, meta, version }: Types.EditOptions,
    details: Fields = {},
  ): Promise<Edited<Item<T>>> {
    return this.#commit({ action, collection: this.name, scope, id, meta, version, ...details });
  }

  async #commit(edit: Edit): Promise<Edited<Item<T>>> {
    return (await this.#commitAll([edit]))[0] as Edited<Item<T>>;
  }

  async #commitAll(edits: Edit[]): Promise<Edited<Item<T>>[]> {
    if (this.shaped) return (await this.shaped.commit(edits)) as Edited<Item<T>>[];
    return (await commit<Item<T>>(this.#connection, { edits })).edited;
  }
}
