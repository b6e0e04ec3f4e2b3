import type { Collection } from '../api/collection.js';
import { badRequest } from '../common/errors.js';
import { contentOf } from '../common/file-data.js';
import { type Fields, type Json, checkObject, checkText, toJson } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { ATTACH, CREATE, EDIT, LIST, READ, SCOPE, UNDELETE, WRITE } from '../items/options.js';
import type { Updater } from '../items/updater.js';
import type { Difference, ItemInfo } from '../types/activity.js';
import type { FileData } from '../types/documents.js';
import type * as Types from '../types/items.js';
import type { Item } from '../types/items.js';
import { listItems } from './listing.js';
import type { ServerItems, Wanted, Writing } from './server-items.js';

/** A copy, since the call waits for the server before it uses them. */
function checked<Options extends object>(
  given: Options | undefined,
  names: OptionNames<Options>,
  call: string,
): Options {
  return toJson(knownOptions<Options>(given, names, `\`${call}\``), 'options');
}

/**
 * The items of one collection on a server. Each call means what it does on a device's collection, and a write resolves
 * once the server has it.
 */
export class RemoteCollection<T extends object = Fields> {
  /** @internal */
  readonly [Symbol.toStringTag] = 'RemoteCollection';
  readonly #source: ServerItems;

  /** @internal */
  constructor(
    source: ServerItems,
    /** The name that it was asked for by. */
    readonly name: string,
  ) {
    this.#source = source;
  }

  /** Reads an item. Resolves to undefined if there is none. */
  async get(id: string, given?: Types.ReadOptions): Promise<Item<T> | undefined> {
    const options = checked(given, READ, 'get');
    return this.#read(id, options, (items) => items.get(id, options));
  }

  /** Lists the items of one scope, or of `scopes`, by id. With a `limit`, it reads little more than it gives. */
  async all(options?: Types.ListOptions): Promise<Item<T>[]> {
    return (await listItems(this.#source, this.name, checked(options, LIST, 'all'))) as Item<T>[];
  }

  /** Lists the item's changes, oldest first. */
  async history(id: string, given?: Types.ScopeOptions): Promise<Types.ItemChange[]> {
    const options = checked(given, SCOPE, 'history');
    return this.#read(id, options, (items) => items.history(id, options));
  }

  /** Says when an item was made and last changed, and by whom. */
  async info(id: string, given?: Types.ScopeOptions): Promise<ItemInfo | undefined> {
    const options = checked(given, SCOPE, 'info');
    return this.#read(id, options, (items) => items.info(id, options));
  }

  /** Lists what differs between two versions of an item. Without `to`, the second is the latest. */
  async diff(
    id: string,
    from: Types.Version,
    to?: Types.Version,
    given?: Types.ScopeOptions,
  ): Promise<Difference[]> {
    const options = checked(given, SCOPE, 'diff');
    return this.#read(id, { ...options, version: to ?? from }, (items) => items.diff(id, from, to, options));
  }

  /** Lists the values that lost to a concurrent write. */
  async conflicts(id: string, given?: Types.ScopeOptions): Promise<Types.ItemConflict[]> {
    const options = checked(given, SCOPE, 'conflicts');
    return this.#read(id, options, (items) => items.conflicts(id, options));
  }

  /** Downloads a file. */
  async getAttachment(id: string, name: string, given?: Types.ReadOptions): Promise<Blob> {
    const options = checked(given, READ, 'getAttachment');
    return this.#read(id, options, (items) => items.getAttachment(id, name, options));
  }

  /** Creates an item, under a new id unless one is given. It fails as `conflict` if the server has the item. */
  async create(fields: T & { _id?: string }, given?: Types.CreateOptions): Promise<Item<T>> {
    const [value, options] = [toJson(checkObject(fields, 'item'), 'item'), checked(given, CREATE, 'create')];
    const item = this.#addressIn(value, options);
    return this.#source.write(item, async (writing) => {
      const created = await this.#items(writing).create(value, options);
      if (!item) await writing.include([this.#addressIn(created, {}) as Wanted], { areNew: true });
      return created;
    });
  }

  /** Creates many items in a few requests. If the server refuses one, the call fails, and the others may be stored. */
  async createMany(items: readonly (T & { _id?: string })[], given?: Types.WriteOptions): Promise<Item<T>[]> {
    if (!Array.isArray(items)) throw badRequest('`createMany` takes an array of items.');
    const values = Array.from(items as T[], (fields) => toJson(checkObject(fields, 'item'), 'item'));
    const options = checked(given, WRITE, 'createMany');
    const named = values.map((value) => this.#addressIn(value, options));
    return this.#source.write(undefined, async (writing) => {
      await writing.include(named.flatMap((item) => item ?? []));
      const created = await this.#items(writing).createMany(values, options);
      const others = created.flatMap((item, index) =>
        named[index] ? [] : (this.#addressIn(item, {}) ?? []),
      );
      await writing.include(others, { areNew: true });
      return created;
    });
  }

  /** Gives `change` a copy of the item to edit, and sends the difference. It merges with whatever others write meanwhile. */
  async update(id: string, change: Updater<T>, given?: Types.EditOptions): Promise<Item<T>> {
    if (typeof change !== 'function') throw badRequest('`update` takes a function that changes the item.');
    const options = checked(given, EDIT, 'update');
    return this.#write(id, options, (items, { lock }) =>
      items.update(id, (draft) => lock.during(() => change(draft)), options),
    );
  }

  /** Replaces `deleteCount` UTF-16 units of a text, from `index`. Resolves to the change's id, if it changes anything. */
  async splice(
    id: string,
    path: Types.MemberPath,
    index: number,
    deleteCount: number,
    text = '',
    given?: Types.EditOptions,
  ): Promise<string | undefined> {
    const [options, steps] = [checked(given, EDIT, 'splice'), toJson(path, 'path')];
    return this.#write(id, options, (items) => items.splice(id, steps, index, deleteCount, text, options));
  }

  /** Sets the member at `path` outright. For a counter that is no step. */
  async reset(id: string, path: Types.MemberPath, value: Json, given?: Types.WriteOptions): Promise<Item<T>> {
    const [options, steps, copy] = [
      checked(given, WRITE, 'reset'),
      toJson(path, 'path'),
      toJson(value, 'value'),
    ];
    return this.#write(id, options, (items) => items.reset(id, steps, copy, options));
  }

  /** Removes an item. Its history stays, and a concurrent edit brings it back whole. */
  async remove(id: string, given?: Types.EditOptions): Promise<void> {
    const options = checked(given, EDIT, 'remove');
    return this.#write(id, options, (items) => items.remove(id, options));
  }

  /** Brings a removed item back as it was. */
  async undelete(id: string, given?: Types.UndeleteOptions): Promise<Item<T>> {
    const options = checked(given, UNDELETE, 'undelete');
    return this.#write(id, options, (items) => items.undelete(id, options));
  }

  /** Makes the item what it was at a version, by a new change. */
  async restore(
    id: string,
    version: Types.Version,
    given?: Types.WriteOptions,
  ): Promise<Item<T> | undefined> {
    const options = checked(given, WRITE, 'restore');
    return this.#write(id, { ...options, version }, (items) => items.restore(id, version, options));
  }

  /** Undoes a change, or a list of them, and keeps all later work. */
  async cancel(
    id: string,
    changeIds: string | readonly string[],
    given?: Types.WriteOptions,
  ): Promise<Item<T> | undefined> {
    const options = checked(given, WRITE, 'cancel');
    return this.#write(id, { ...options, version: [changeIds].flat() }, (items) =>
      items.cancel(id, changeIds, options),
    );
  }

  /** Moves an item to another scope, with its history and files. */
  async move(id: string, given: Types.MoveOptions): Promise<Item<T>> {
    const options = checked<Types.MoveOptions>(given, { ...WRITE, to: true }, 'move');
    const target = this.#address(id, { scope: checkText(options.to, 'option `to`') });
    return this.#write(id, options, async (items, writing) => {
      await writing.include([target]);
      return items.move(id, options);
    });
  }

  /** Destroys an item with its history and files, for ever, also in the scopes that it was moved from. */
  async erase(id: string, given?: Types.ScopeOptions): Promise<void> {
    const options = checked(given, SCOPE, 'erase');
    return this.#write(id, options, async (items, writing) => {
      const moves = (await items.history(id, options)).flatMap(({ move }) =>
        move ? [move.from, move.to] : [],
      );
      const others = [...new Set(moves)].filter((scope) => scope !== (options.scope ?? ''));
      await writing.include(others.map((scope) => this.#address(id, { scope })));
      return items.erase(id, options);
    });
  }

  /** Adds or replaces a file. */
  async putAttachment(
    id: string,
    name: string,
    data: FileData,
    given?: Types.AttachOptions,
  ): Promise<Item<T>> {
    const options = checked(given, ATTACH, 'putAttachment');
    const { content, type } = contentOf(data);
    const typed = { ...options, type: options.type ?? type };
    return this.#write(id, options, (items) => items.putAttachment(id, name, content, typed));
  }

  /** Takes a file off the item. */
  async removeAttachment(id: string, name: string, given?: Types.WriteOptions): Promise<Item<T>> {
    const options = checked(given, WRITE, 'removeAttachment');
    return this.#write(id, options, (items) => items.removeAttachment(id, name, options));
  }

  #address(id: unknown, { scope = '', version }: { scope?: unknown; version?: unknown }): Wanted {
    return {
      collection: this.name,
      scope: checkText(scope ?? '', 'scope'),
      id: checkText(id, 'id'),
      version,
    };
  }

  /** Undefined for an item that is yet to get its id. */
  #addressIn(value: object, options: Types.CreateOptions): Wanted | undefined {
    const { _id, _scope } = value as Fields;
    const id = options.id ?? _id ?? undefined;
    return id === undefined ? undefined : this.#address(id, { scope: options.scope ?? _scope });
  }

  #items({ workspace }: Pick<Writing, 'workspace'>): Collection<T> {
    return workspace.collection(this.name) as Collection<object> as Collection<T>;
  }

  #read<R>(id: string, options: Types.ReadOptions, read: (items: Collection<T>) => Promise<R>): Promise<R> {
    return this.#source.read(this.#address(id, options), (workspace) => read(this.#items({ workspace })));
  }

  #write<R>(
    id: string,
    options: Types.ReadOptions,
    edit: (items: Collection<T>, writing: Writing) => Promise<R>,
  ): Promise<R> {
    return this.#source.write(this.#address(id, options), (writing) => edit(this.#items(writing), writing));
  }
}
