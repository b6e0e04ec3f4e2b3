// Reads and writes single items of one collection, through its shape if it has one, and each write under its lock.
import { checkText, encodeOptions, toJson } from '../common/json.js';
import type { Upload } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';
import type { Shape } from '../schema/shape.js';
import { commitShaped } from '../schema/write.js';
import type { EditOptions, Item, ReadOptions, WriteOptions } from '../types/items.js';
import { retryIfOvertaken } from '../writes/attempts.js';
import type { EditResult } from '../writes/commit.js';
import type { Edit, SaveEdit } from '../writes/edit.js';
import { type WriteLocks, itemKey, locksOf } from '../writes/locks.js';
import { copyEdit, noSuchItem, saveEdit } from './edits.js';
import { Forms, handOut } from './forms.js';
import { applyChange } from './updater.js';

export class ItemStore {
  readonly forms = new Forms();
  readonly #connection: Connection;
  readonly #locks: WriteLocks;

  constructor(
    connection: Connection,
    readonly name: string,
    /** Present if the collection has a schema or upgrades. */
    readonly shape: Shape | undefined,
  ) {
    this.#connection = connection;
    this.#locks = locksOf(connection);
  }

  get connection(): Connection {
    return this.#connection;
  }

  request(id: string, { scope, version }: ReadOptions): string {
    return encodeOptions({ collection: this.name, scope, id: checkText(id, 'id'), version });
  }

  /** The item's JSON, as it is stored. */
  read(id: string, options: ReadOptions): Promise<string | undefined> {
    return this.#connection.call((engine) => engine.getItem(this.request(id, options)));
  }

  /** A stored item as the app gets it. */
  present(stored: Item): Item | Promise<Item> {
    return this.shape ? this.shape.present(stored).then(handOut) : handOut(stored);
  }

  /** Commits new items. They take no lock, since they come by the thousand. */
  async createMany(edits: Edit[]): Promise<EditResult<Item>[]> {
    return this.#commit(this.shape ? edits.map(copyEdit) : edits);
  }

  /** Commits an edit that needs no read. */
  async write(given: Edit, file?: Upload): Promise<EditResult<Item>> {
    if (typeof given.id !== 'string') return (await this.createMany([given]))[0] as EditResult<Item>;
    const [key, edit] = [itemKey(this.name, given.scope, given.id), copyEdit(given)];
    const write = () => this.#commitOne(edit, file);
    // A schema's check takes time, and must not change the order.
    return this.shape ? this.#locks.exclusive(key, write) : this.#locks.shared(key, write);
  }

  /** Commits several edits of one item together, and gives the result of the last. */
  async writeInTurn({ scope, id }: { scope?: string; id: string }, given: Edit[]): Promise<EditResult<Item>> {
    const [key, edits] = [itemKey(this.name, scope, checkText(id, 'id')), given.map(copyEdit)];
    return this.#locks.exclusive(key, async () => (await this.#commit(edits)).at(-1) as EditResult<Item>);
  }

  async save(item: object, options: WriteOptions): Promise<Item> {
    const { edit, version } = saveEdit(this.name, item, options);
    const key = itemKey(this.name, edit.scope, edit.id);
    const save = this.forms.begin(key, item, version, edit.value);
    return this.#locks.exclusive(key, async () => {
      const edited = await this.#commitOne({ ...edit, ...save.members() });
      save.succeed(edited);
      return this.#saved(edit.id, edited);
    });
  }

  async update(id: string, change: unknown, given: EditOptions): Promise<Item> {
    const options = toJson(given, 'options');
    return this.#locks.exclusive(itemKey(this.name, options.scope, checkText(id, 'id')), (lock) =>
      retryIfOvertaken(async (attempt) => {
        const text = await this.read(id, options);
        if (text === undefined) throw noSuchItem(this.name, id);
        const parse = () => JSON.parse(text) as Item;
        const draft = this.shape ? await this.shape.present(parse()) : parse();
        const original = () => ({ ...(this.shape?.upgrade(parse()) ?? parse()), ...flags });
        const flags = draft._invalid && { _invalid: draft._invalid };
        const { value, origins } = await applyChange(draft, original, change, lock);
        // An edit of a version that the app has named is never out of date.
        attempt.overtaking = lock.overtaking();
        const guard = options.version ? undefined : attempt.overtaking || attempt.isLast ? 'merge' : 'latest';
        const target = { collection: this.name, id, ...options, version: value._version };
        const edit: SaveEdit = { action: 'save', ...target, value, origins, guard, isCopy: true };
        return this.#saved(id, await this.#commitOne(edit));
      }),
    );
  }

  /** An item that was removed since, and that a save leaves unchanged, stays removed. */
  #saved(id: string, { item }: EditResult<Item>): Item {
    if (!item) throw noSuchItem(this.name, id);
    return item;
  }

  async #commitOne(edit: Edit, file?: Upload): Promise<EditResult<Item>> {
    return (await this.#commit([edit], file && new Map([[edit, file]])))[0] as EditResult<Item>;
  }

  async #commit(edits: Edit[], files?: Map<Edit, Upload>): Promise<EditResult<Item>[]> {
    const edited = await commitShaped(this.#connection, () => this.shape, { edits, files });
    for (const result of edited) {
      const item = result.item && this.present(result.item);
      result.item = item instanceof Promise ? await item : item;
    }
    return edited;
  }
}
