// What a transaction has read of one item, and the edits that it has gathered for it.
import { isSameData } from '../common/same-data.js';
import type { Upload } from '../generated/engine.js';
import { noSuchItem } from '../items/edits.js';
import { type PendingSave, handOut } from '../items/forms.js';
import type { ItemStore } from '../items/item-store.js';
import { applyChange } from '../items/updater.js';
import type { Connection } from '../runtime/connection.js';
import { versionOf } from '../schema/shape.js';
import { commitShaped, upgradeEdit } from '../schema/write.js';
import type { Item, UndeleteOptions, WriteOptions } from '../types/items.js';
import { asConflict } from '../writes/attempts.js';
import type { EditResult, Read } from '../writes/commit.js';
import type { Edit, ResetEdit, SaveEdit, ValueEdit } from '../writes/edit.js';
import type { WriteLock } from '../writes/locks.js';
import { type Origins, joinOrigins } from '../writes/origins.js';

export class PendingItem {
  readonly edits: Edit[] = [];
  readonly files = new Map<Edit, Upload>();
  readonly #connection: Connection;
  readonly #store: ItemStore;
  readonly #address: { collection: string; scope: string | undefined; id: string };
  readonly #saves: [PendingSave, Edit][] = [];
  /** The stored item, once it has been read. Null if there is none. */
  #stored: Item | null | undefined;
  /** What the edits make of it, unless only the engine can tell. The app gets copies. */
  #current: Item | null | undefined;
  /** The last edit, if its value is `#current`. A later value then takes its place, which keeps it one change. */
  #open: SaveEdit | ValueEdit | undefined;
  /** The edits whose value was made from what this transaction read. */
  readonly #updates = new Set<SaveEdit>();

  constructor(connection: Connection, store: ItemStore, scope: string | undefined, id: string) {
    this.#connection = connection;
    this.#store = store;
    this.#address = { collection: store.name, scope, id };
  }

  /** What must still be so at the commit. */
  reads(): Read[] {
    return this.#stored === undefined ? [] : [{ ...this.#address, version: this.#stored?._version }];
  }

  /** For when the read is known to be out of date: the edits then hold only if they merge with what came since. */
  mergeInstead(): void {
    for (const edit of this.#updates) edit.guard = 'merge';
  }

  async get(): Promise<Item | undefined> {
    const current = await this.#latest();
    return current ? this.#handOut(current) : undefined;
  }

  create(edit: ValueEdit): Item {
    const { id, scope } = this.#address;
    const value = { ...(edit.value as Item), _id: id, _version: [], _scope: scope };
    if (!scope) delete value._scope;
    this.#push(edit, value);
    this.#open = edit;
    return this.#handOut(value);
  }

  async update(change: unknown, { meta }: WriteOptions, lock: WriteLock): Promise<Item> {
    const before = await this.#existing();
    const { value, origins } = await applyChange(structuredClone(before), () => before, change, lock);
    if (before === this.#current) return this.#continue(value, meta, origins);
    // The callback has made another step on this item.
    const edit: SaveEdit = { ...this.#editFrom(before, value, meta, origins), guard: 'merge' };
    return this.#pushAndDryRun(edit).catch((thrown) => Promise.reject(asConflict(thrown, 'reentry')));
  }

  async save(given: SaveEdit, save: PendingSave): Promise<Item> {
    if (this.edits.at(-1)?.action === 'remove') throw noSuchItem(this.#store.name, this.#address.id);
    const edit = { ...given, ...save.members() };
    let result: Partial<EditResult<Item>> = {};
    if (this.#isMadeFromCurrent(edit, save)) this.#continue(edit.value, edit.meta, undefined, edit.form);
    else {
      this.#push(edit.value._version.length > 0 ? edit : { ...edit, version: undefined }, undefined);
      if (edit.form?.stated) result = { stated: (await this.#dryRun()).stated };
    }
    save.succeed(result);
    this.#saves.push([save, this.edits.at(-1) as Edit]);
    return handOut(structuredClone(edit.value), JSON.stringify(edit.value));
  }

  async reset(edit: ResetEdit): Promise<Item> {
    return this.#pushAndDryRun({ ...edit, base: JSON.stringify(await this.#existing()) });
  }

  async attach(file: Upload, { meta }: WriteOptions): Promise<Item> {
    await this.#existing();
    const edit: Edit = { action: 'attach', ...this.#address, meta, name: file.name, type: file.type };
    this.files.set(edit, file);
    return this.#pushAndDryRun(edit);
  }

  async detach(name: string, { meta }: WriteOptions): Promise<Item> {
    await this.#existing();
    return this.#pushAndDryRun({ action: 'detach', ...this.#address, meta, name });
  }

  remove({ meta }: WriteOptions): void {
    this.#push({ action: 'remove', ...this.#address, meta }, null);
  }

  async undelete({ meta, dropLostFiles }: UndeleteOptions): Promise<Item> {
    const item = await this.#pushAndDryRun({ action: 'undelete', ...this.#address, meta, dropLostFiles });
    const { shape, name } = this.#store;
    // Later steps find nothing stored to upgrade, and write in the present shape.
    if (!this.#stored && shape?.version && !item._invalid) {
      const { item: stored } = await this.#dryRun();
      if (versionOf(stored as Item) < shape.version)
        this.edits.push({ ...upgradeEdit(shape, name, item), version: undefined });
    }
    return item;
  }

  /** `changes` has what the commit made of each edit. Without it, nothing was committed. */
  end(changes?: Map<Edit, string | null | undefined>): void {
    const saves = this.#saves.splice(0);
    if (changes) for (const [save, edit] of saves) save.commit(changes.get(edit));
    else for (const [save] of saves.reverse()) save.rollBack();
  }

  #isMadeFromCurrent({ base, form, value }: SaveEdit, save: PendingSave): boolean {
    const current = this.#current;
    if (!current || !isSameData(value._version, current._version)) return false;
    // A deep copy with this version is most likely one of what the transaction has handed out.
    if (!save.isTraced) return true;
    return !form?.stated && (base ? isSameData(JSON.parse(base), current) : this.edits.length === 0);
  }

  /** Records a value that was made from `#current`. */
  #continue(value: Item, meta: unknown, origins: Origins | undefined, form?: SaveEdit['form']): Item {
    const open = this.#open;
    if (open) {
      Object.assign(open, { value, meta: meta ?? open.meta });
      if (open.action === 'save') open.origins = joinOrigins(open.origins, origins);
      this.#current = value;
    } else {
      const edit = this.#editFrom(this.#current as Item, value, meta, origins);
      edit.form = form && { isRead: true };
      this.#push(edit, value);
      this.#updates.add((this.#open = edit));
    }
    return this.#handOut(value);
  }

  /** An item that this transaction created has no version yet, and is edited as the commit finds it. */
  #editFrom(before: Item, value: Item, meta: unknown, origins: Origins | undefined): SaveEdit {
    const version = before._version.length > 0 ? before._version : undefined;
    const base = before === this.#stored ? undefined : JSON.stringify(before);
    return { action: 'save', ...this.#address, version, meta, value, origins, base, isCopy: true };
  }

  #push(edit: Edit, current: Item | null | undefined): void {
    this.edits.push(edit);
    this.#open = undefined;
    this.#current = current;
  }

  async #pushAndDryRun(edit: Edit): Promise<Item> {
    this.#push(edit, undefined);
    try {
      return this.#handOut(await this.#existing());
    } catch (thrown) {
      this.edits.pop();
      throw thrown;
    }
  }

  #handOut(item: Item): Item {
    return handOut(structuredClone(item), item === this.#stored ? undefined : JSON.stringify(item));
  }

  async #existing(): Promise<Item> {
    const current = await this.#latest();
    if (!current) throw noSuchItem(this.#store.name, this.#address.id);
    return current;
  }

  async #latest(): Promise<Item | null> {
    if (this.#current !== undefined) return this.#current;
    const isCreated = this.edits.some(({ action }) => action === 'create');
    if (this.#stored === undefined && !isCreated) {
      const text = await this.#store.read(this.#address.id, this.#address);
      this.#stored = text === undefined ? null : await this.#store.present(JSON.parse(text) as Item);
    }
    if (this.edits.length === 0) return (this.#current = this.#stored ?? null);
    const { item } = await this.#dryRun();
    const _version = (!isCreated && this.#stored?._version) || [];
    return (this.#current = item && { ...(await this.#store.present(item)), _version });
  }

  /** What the last edit would give, if the transaction were committed now. */
  async #dryRun(): Promise<EditResult<Item>> {
    const request = { edits: [...this.edits], files: this.files, isDryRun: true };
    return (await commitShaped(this.#connection, () => this.#store.shape, request)).at(
      -1,
    ) as EditResult<Item>;
  }
}
