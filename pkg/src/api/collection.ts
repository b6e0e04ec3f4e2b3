import { badRequest } from '../common/errors.js';
import { type Fields, type Json, checkText, encodeOptions } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { listRemoved, readDiff, readInfo, readItemChanges } from '../items/activity.js';
import { createEdit, resetEdit } from '../items/edits.js';
import { ItemStore } from '../items/item-store.js';
import { moveItem } from '../items/move.js';
import { ATTACH, CREATE, EDIT, LIST, READ, SCOPE, UNDELETE, WRITE } from '../items/options.js';
import type { Updater } from '../items/updater.js';
import { liveActivity, liveTrash } from '../live/activity.js';
import { onItem } from '../live/dependencies.js';
import { liveAll, liveFind, livePage, liveQuery, liveSearch } from '../live/lists.js';
import { LiveRead } from '../live/live-read.js';
import { upgradeCode } from '../query/collection-views.js';
import { createIndex, deleteIndex, getIndexes } from '../query/index-calls.js';
import { readPage } from '../query/paging.js';
import type { Queries } from '../query/queries.js';
import type { Connection } from '../runtime/connection.js';
import { readFile, toUpload } from '../runtime/files.js';
import { withSpools } from '../runtime/spools.js';
import { upgradeAll } from '../schema/items.js';
import type { Shape } from '../schema/shape.js';
import { strandedEdits } from '../schema/stranded.js';
import { openText } from '../text/handle.js';
import type * as Activity from '../types/activity.js';
import type { Eviction, FileData } from '../types/documents.js';
import type * as Types from '../types/items.js';
import type { Item } from '../types/items.js';
import type { LiveItems } from '../types/live.js';
import type * as Query from '../types/queries.js';
import type { SearchHit, SearchOptions } from '../types/search.js';
import type { TextHandle, TextOptions } from '../types/text.js';
import type { CheckedFind, PathTypos, SortPart, Without } from '../types/typos.js';
import type { EditResult } from '../writes/commit.js';
import type { Edit } from '../writes/edit.js';
import { evict, refetch } from '../writes/eviction.js';

/**
 * Items that several devices can edit at once. Every edit is kept, and concurrent ones merge. `View` names its views,
 * and the names of fields are checked against `Checked` if that is known.
 */
export class Collection<T extends object = Fields, View extends string = string, Checked = unknown> {
  /** The live forms of its reads. */
  readonly live: LiveItems<T, View, Checked>;
  /** @internal Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'Collection';
  /** @internal */
  readonly store: ItemStore;
  readonly #connection: Connection;
  readonly #queries: Queries;

  /** @internal */
  constructor(
    connection: Connection,
    queries: Queries,
    /** The name that it was asked for by. */
    readonly name: string,
    shape: Shape | undefined,
  ) {
    this.store = new ItemStore(connection, name, shape);
    this.#connection = connection;
    this.#queries = queries;
    this.live = {
      get: (id, options) =>
        new LiveRead(
          connection,
          () => this.get(id, options),
          () => onItem(name, id, options),
        ),
      ...liveActivity<T>(connection, this),
      all: (options) =>
        options?.removed
          ? liveTrash<T>(connection, this, options)
          : liveAll(connection, name, options, () => this.all(options)),
      query: (view, options) =>
        liveQuery(connection, name, view, options, () => this.query(view as string as View, options)),
      page: (view, options) => livePage(connection, name, view, options, (grown) => this.page(view, grown)),
      find: (request) => liveFind(connection, name, request, () => this.find(request)),
      search: (text, options) => liveSearch(connection, name, options, () => this.search(text, options)),
    };
  }

  /** Creates an item, under a new id unless one is given. It fails as `conflict` if the item exists here. */
  async create(fields: T & { _id?: string }, options?: Types.CreateOptions): Promise<Item<T>> {
    const edit = createEdit(this.name, fields, knownOptions(options, CREATE, '`create`'));
    return (await this.#write(edit)).item as Item<T>;
  }

  /** Creates items in one commit: all of them, or none. */
  async createMany(
    items: readonly (T & { _id?: string })[],
    options?: Types.WriteOptions,
  ): Promise<Item<T>[]> {
    if (!Array.isArray(items)) throw badRequest('`createMany` takes an array of items.');
    const known = knownOptions(options, WRITE, '`createMany`');
    const edits = Array.from(items, (fields) => createEdit(this.name, fields, known));
    return (await this.store.createMany(edits)).map(({ item }) => item as Item<T>);
  }

  /**
   * Creates an item with default content, unless it has ever existed here. Devices that seed the same content
   * make the same change, and any real edit beats it.
   */
  async seed(id: string, fields: T, options?: Types.ScopeOptions): Promise<Item<T> | undefined> {
    const edit = createEdit(this.name, fields, { ...knownOptions(options, SCOPE, '`seed`'), id });
    return (await this.#write({ ...edit, action: 'seed' })).item ?? undefined;
  }

  /** Reads an item. Resolves to undefined if there is none. */
  async get(id: string, options?: Types.ReadOptions): Promise<Item<T> | undefined> {
    const text = await this.store.read(id, knownOptions(options, READ, '`get`'));
    return text === undefined ? undefined : (this.store.present(JSON.parse(text) as Item) as Item<T>);
  }

  /** Lists the items of one scope, or of `scopes`, by id. */
  async all(options?: Types.ListOptions): Promise<Item<T>[]> {
    const known = knownOptions(options, LIST, '`all`');
    if ((known.removed ?? false) !== false)
      return this.#presentAll(await listRemoved<T>(this.#connection, this.name, known));
    if (known.scopes !== undefined) return this.#presentAll(await this.#queries.list(this.name, known));
    const query = encodeOptions(known);
    return this.#presentAll(await this.#connection.rows((engine) => engine.allItems(this.name, query)));
  }

  /** Reads a view over the merged items of one scope or of `scopes`, with CouchDB's parameters and reply. */
  async query<Value = Json, Key = Json>(
    view: View,
    options?: Query.QueryOptions & Types.ScopesOptions,
  ): Promise<Query.QueryResult<Value, Key, Item<T>>> {
    const result = await this.#queries.query<Value, Key, Item<T>>(this.name, view, options);
    const rows = result.rows.filter((row) => row.doc);
    const items = await this.#presentAll(rows.map((row) => row.doc as Item<T>));
    rows.forEach((row, index) => (row.doc = items[index]));
    return result;
  }

  /** As `query`, and also gives the options for the next page. */
  async page<Value = Json, Key = Json>(
    view: View,
    options: Query.PageOptions & Types.ScopesOptions,
  ): Promise<Query.Page<Value, Key, Item<T>, Query.PageOptions & Types.ScopesOptions>> {
    return readPage((query) => this.query<Value, Key>(view, query), options);
  }

  /** Finds the items of one scope, or of `scopes`, that match a Mango selector. It needs no index. */
  async find<
    const Given extends Query.Selector,
    const Sorted extends SortPart = never,
    const Named extends string = never,
  >(request: CheckedFind<Checked, Given, Sorted, Named>): Promise<Query.FindResult<Item<T>>> {
    const result = await this.#queries.find<Item<T>>(this.name, request);
    // Part of an item can be neither upgraded nor checked.
    return request.fields ? result : { ...result, docs: await this.#presentAll(result.docs) };
  }

  /** Finds the items that have the words of `text`, best first. The collection needs the option `search`. */
  async search(text: string, options?: SearchOptions & Types.ScopesOptions): Promise<SearchHit<T>[]> {
    const hits = await this.#queries.search(this.name, text, options);
    const items = await this.#presentAll(hits.map(({ doc }) => doc as object as Item<T>));
    return hits.map(({ score, matches }, index) => ({ item: items[index] as Item<T>, score, matches }));
  }

  /** Says how `find` would answer. */
  async explain<
    const Given extends Query.Selector,
    const Sorted extends SortPart = never,
    const Named extends string = never,
  >(request: CheckedFind<Checked, Given, Sorted, Named>): Promise<Query.Explanation> {
    return this.#queries.explain(this.name, request);
  }

  /** Adds a Mango index over the items, and builds it. It stays on this device until it is deleted. */
  async createIndex(request: Query.CreateIndexRequest): Promise<Query.CreateIndexResult> {
    return createIndex(this.#connection, this.#queries, this.name, request);
  }

  /** Lists the Mango indexes over the items. */
  async getIndexes(): Promise<Query.IndexList> {
    return getIndexes(this.#queries, this.name);
  }

  /** Deletes an index that `createIndex` made. */
  async deleteIndex(index: Query.IndexName): Promise<{ ok: true }> {
    return deleteIndex(this.#connection, this.#queries, this.name, index);
  }

  /**
   * Gives `change` a copy of the item to edit, and records the difference. If another tab writes the item meanwhile,
   * `change` runs again.
   */
  async update(id: string, change: Updater<T>, options?: Types.EditOptions): Promise<Item<T>> {
    return (await this.store.update(id, change, knownOptions(options, EDIT, '`update`'))) as Item<T>;
  }

  /**
   * Records the difference between this item and its `_version`. Edits made since that version are kept, and saving
   * from one read again continues from the earlier save.
   */
  async save(item: Item<T>, options?: Types.WriteOptions): Promise<Item<T>> {
    return (await this.store.save(item, knownOptions(options, WRITE, '`save`'))) as Item<T>;
  }

  /**
   * Replaces `deleteCount` UTF-16 units of a text, from `index`. In `path`, an array takes an index or a row's id.
   * Resolves to the change's id, or to undefined if it changes nothing.
   */
  async splice<const Path extends Types.MemberPath>(
    id: string,
    path: Path & Without<PathTypos<Checked, Path, string>>,
    index: number,
    deleteCount: number,
    text = '',
    options?: Types.EditOptions,
  ): Promise<string | undefined> {
    const target = { collection: this.name, id, ...knownOptions(options, EDIT, '`splice`') };
    return (
      (await this.#write({ action: 'splice', ...target, path, index, deleteCount, text })).change ?? undefined
    );
  }

  /** Opens a text for an editor, which then edits it synchronously and hears of others' edits. Close it when done. */
  text<const Path extends Types.MemberPath>(
    id: string,
    path: Path & Without<PathTypos<Checked, Path, string>>,
    options?: TextOptions,
  ): Promise<TextHandle> {
    return openText(this.#connection, this.store, id, path, options);
  }

  /** Sets the member at `path` outright. For a counter that is no step, so two devices that reset it to 0 get 0. */
  async reset<const Path extends Types.MemberPath>(
    id: string,
    path: Path & Without<PathTypos<Checked, Path>>,
    value: Json,
    options?: Types.WriteOptions,
  ): Promise<Item<T>> {
    const edit = resetEdit(this.name, id, path, value, knownOptions(options, WRITE, '`reset`'));
    return (await this.#write(edit)).item as Item<T>;
  }

  /** Removes an item. Its history stays, and a concurrent edit brings it back whole. */
  async remove(id: string, options?: Types.EditOptions): Promise<void> {
    await this.#write({
      action: 'remove',
      collection: this.name,
      id,
      ...knownOptions(options, EDIT, '`remove`'),
    });
  }

  /**
   * Brings a removed item back as it was, with its files. Edits that arrive later merge with it. An item that is there
   * is left alone.
   */
  async undelete(id: string, options?: Types.UndeleteOptions): Promise<Item<T>> {
    const target = { collection: this.name, id, ...knownOptions(options, UNDELETE, '`undelete`') };
    return (await this.#write({ action: 'undelete', ...target })).item as Item<T>;
  }

  /** Says when an item was made and last changed, and by whom. For a removed one, the last change is its removal. */
  info(id: string, options?: Types.ScopeOptions): Promise<Activity.ItemInfo | undefined>;
  /** The same for many items of one scope, in one read. */
  info(ids: readonly string[], options?: Types.ScopeOptions): Promise<(Activity.ItemInfo | undefined)[]>;
  info(ids: string | readonly string[], options?: Types.ScopeOptions): Promise<unknown> {
    return readInfo(this.#connection, this.name, ids, options);
  }

  /** Lists the items that have changed on this device after `since`, each once, in the order of their latest changes. */
  changes(options?: Activity.ItemChangesOptions): Promise<Activity.ItemChangesResult<T>> {
    return readItemChanges(this.#connection, this.store, options) as Promise<Activity.ItemChangesResult<T>>;
  }

  /** Lists what differs between two versions of an item. Without `to`, the second is the latest. */
  diff(
    id: string,
    from: Types.Version,
    to?: Types.Version,
    options?: Types.ScopeOptions,
  ): Promise<Activity.Difference[]> {
    const { shape } = this.store;
    const upgrade = shape?.version ? upgradeCode(shape) : undefined;
    return readDiff(this.#connection, { collection: this.name, id, from, to }, options, upgrade);
  }

  /**
   * Moves an item to another scope, with its history and files. Edits that other devices make in the old scope follow
   * it. It fails as `conflict` if another item has its id there.
   */
  async move(id: string, options: Types.MoveOptions): Promise<Item<T>> {
    return (await moveItem(this.#connection, this.store, id, options)) as Item<T>;
  }

  /** Lists the item's changes, oldest first, in the same order on every device. */
  async history(id: string, options?: Types.ScopeOptions): Promise<Types.ItemChange[]> {
    const request = this.store.request(id, knownOptions(options, SCOPE, '`history`'));
    return this.#connection.rows((engine) => engine.history(request));
  }

  /**
   * Undoes a change and keeps all later work. A list of changes, oldest first, is undone in one commit. Resolves to the
   * item, or to undefined if that removes it.
   */
  async cancel(
    id: string,
    changeIds: string | readonly string[],
    options?: Types.WriteOptions,
  ): Promise<Item<T> | undefined> {
    const target = { collection: this.name, id, ...knownOptions(options, WRITE, '`cancel`') };
    const newestFirst = [changeIds].flat().reverse();
    if (newestFirst.length === 0)
      throw badRequest('`cancel` takes the id of a change, or a list of at least one.');
    const edits = newestFirst.map((change): Edit => ({ action: 'cancel', ...target, change }));
    return ((await this.store.writeInTurn(target, edits)).item as Item<T> | null) ?? undefined;
  }

  /** Makes the item what it was at a version, by a new change. */
  async restore(
    id: string,
    version: Types.Version,
    options?: Types.WriteOptions,
  ): Promise<Item<T> | undefined> {
    const target = { collection: this.name, id, ...knownOptions(options, WRITE, '`restore`') };
    return (await this.#write({ action: 'restore', ...target, to: version })).item ?? undefined;
  }

  /** Lists the values that lost to a concurrent write, or to an upgrade that took their member away. */
  async conflicts(id: string, options?: Types.ScopeOptions): Promise<Types.ItemConflict[]> {
    const known = knownOptions(options, SCOPE, '`conflicts`');
    const request = this.store.request(id, known);
    const conflicts = await this.#connection.rows<Types.ItemConflict>((engine) =>
      engine.itemConflicts(request),
    );
    const { shape } = this.store;
    const stored = shape?.version && (await this.store.read(id, known));
    if (!stored) return conflicts;
    return [...conflicts, ...strandedEdits(shape, JSON.parse(stored) as Item, await this.history(id, known))];
  }

  /**
   * Destroys an item with its history and files, on every device, for ever. Its id cannot be used again. It fails as
   * `not_found` if this device has never had the item in that scope.
   */
  async erase(id: string, options?: Types.ScopeOptions): Promise<void> {
    await this.#write({
      action: 'erase',
      collection: this.name,
      id,
      ...knownOptions(options, SCOPE, '`erase`'),
    });
  }

  /** Adds or replaces a file. Its bytes are sent once, however often the item changes. */
  async putAttachment(
    id: string,
    name: string,
    data: FileData,
    options?: Types.AttachOptions,
  ): Promise<Item<T>> {
    const { type, ...known } = knownOptions(options, ATTACH, '`putAttachment`');
    const target = { collection: this.name, id: checkText(id, 'id'), ...known };
    return withSpools(this.#connection, async (spools) => {
      const file = await toUpload(spools, 0, name, data, type);
      return (await this.store.write({ action: 'attach', ...target, name, type: file.type }, file))
        .item as Item<T>;
    });
  }

  /** Reads a file. One that a lazy sync left on the server is downloaded and kept. */
  async getAttachment(id: string, name: string, options?: Types.ReadOptions): Promise<Blob> {
    const known = knownOptions(options, READ, '`getAttachment`');
    return readFile(this.#connection, { collection: this.name, id, name, ...known });
  }

  /** Takes a file off the item. Its bytes stay in the history until that is trimmed, or the item is erased. */
  async removeAttachment(id: string, name: string, options?: Types.WriteOptions): Promise<Item<T>> {
    const target = { collection: this.name, id, ...knownOptions(options, WRITE, '`removeAttachment`') };
    return (await this.#write({ action: 'detach', ...target, name })).item as Item<T>;
  }

  /** Frees the space of items that every server has. The rest stay. No peer is told. */
  async evict(ids: readonly string[], options?: Types.ScopeOptions): Promise<Eviction> {
    const { scope } = knownOptions(options, SCOPE, '`evict`');
    return evict(this.#connection, ids, { collection: this.name, scope });
  }

  /** Has sync fetch evicted items of one scope again: these, or all. Resolves to the ids that the next pull will ask for. */
  async refetch(ids?: readonly string[], options?: Types.ScopeOptions): Promise<string[]> {
    const { scope } = knownOptions(options, SCOPE, '`refetch`');
    return refetch(this.#connection, ids, { collection: this.name, scope });
  }

  /** Stores the upgrade of each item of one scope that has an old shape. Resolves to how many. */
  async upgradeAll(options?: Types.ScopeOptions): Promise<number> {
    const [{ scope }, { shape }] = [knownOptions(options, SCOPE, '`upgradeAll`'), this.store];
    return shape ? upgradeAll(this.#connection, shape, this.name, scope) : 0;
  }

  async #presentAll(stored: Item<T>[]): Promise<Item<T>[]> {
    const items = stored.map((item) => this.store.present(item as Item));
    return (this.store.shape ? await Promise.all(items as Promise<Item>[]) : items) as Item<T>[];
  }

  #write(edit: Edit): Promise<EditResult<Item<T>>> {
    return this.store.write(edit) as Promise<EditResult<Item<T>>>;
  }
}
