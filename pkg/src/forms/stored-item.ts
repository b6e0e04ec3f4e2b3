// Reads and writes the item of a draft, and follows it when it moves.
import type { Collection } from '../api/collection.js';
import type { Json } from '../common/json.js';
import type { CommitReport } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import { commitShaped } from '../schema/write.js';
import type { Item, ItemAddress } from '../types/items.js';
import type { Edit } from '../writes/edit.js';
import { itemKey, locksOf } from '../writes/locks.js';
import type { Base, Save } from './field-edits.js';

export class StoredItem {
  readonly connection: Connection;
  meta: Json | undefined;
  readonly #collection: Collection;
  #scope: string;
  #last: Item | undefined;

  constructor(
    collection: Collection,
    readonly id: string,
    scope: string,
  ) {
    this.connection = collection.store.connection;
    [this.#collection, this.#scope] = [collection, scope];
  }

  get address(): ItemAddress {
    return { collection: this.#collection.name, scope: this.#scope, id: this.id };
  }

  isTouchedBy(report: CommitReport): boolean {
    return (
      report.touchesItems(this.#collection.name) && report.touchesItemAnywhere(this.#collection.name, this.id)
    );
  }

  async read(): Promise<Item | undefined> {
    const [{ id }, scope] = [this, this.#scope];
    const item = await this.#collection.get(id, { scope });
    if (item || !this.#last) return (this.#last = item);
    // A version is read wherever the item has gone.
    const earlier = await this.#collection.get(id, { scope, version: this.#last._version }).catch(() => {});
    if (!earlier || (earlier._scope ?? '') === scope) return undefined;
    this.#scope = earlier._scope ?? '';
    return this.read();
  }

  /** Runs a task in its turn among this page's writes to the item. */
  inTurn(task: () => Promise<void>): Promise<void> {
    return locksOf(this.connection).exclusive(itemKey(this.#collection.name, this.#scope, this.id), task);
  }

  /** Makes one commit. Resolves to what each save has said, as a base for further edits. */
  async write(saves: Save[]): Promise<Base[]> {
    const target = { ...this.address, meta: this.meta };
    const edits = saves.map(({ base, value }): Edit => {
      const version = base.item._version as string[] | undefined;
      if (!version) return { action: 'create', ...target, value };
      return {
        action: 'save',
        ...target,
        version,
        value: value as Item,
        base: base.isSent && JSON.stringify(base.item),
      };
    });
    const results = await commitShaped(this.connection, () => this.#collection.store.shape, { edits });
    return saves.map(({ value }, index) => {
      const change = results[index]?.change;
      return { item: change ? { ...value, _version: [change] } : value, isSent: true };
    });
  }
}
