// Reads and writes one text of an item for its handle, and follows the item when it moves.
import { type Json, toJson } from '../common/json.js';
import type { ItemStore } from '../items/item-store.js';
import { parseReply, parseRows } from '../runtime/chunked-reply.js';
import type { CommitReport } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import { versionOf } from '../schema/shape.js';
import { commitShaped, upgradeEdit } from '../schema/write.js';
import type { Item, ItemAddress, MemberPath } from '../types/items.js';
import type { TextOptions } from '../types/text.js';
import type { Edit, Stroke, TypeEdit } from '../writes/edit.js';
import { itemKey, locksOf } from '../writes/locks.js';
import { inChanges } from './batches.js';
import type { LayoutRow } from './replica.js';

/** As `src/items/text.rs` writes it. */
interface Reply {
  scope: string;
  removed: boolean;
  /** The path with a key for each row, which stays with the row wherever that moves. */
  keys?: MemberPath;
  path?: MemberPath;
  edition?: [instance: number, edits: number];
  isWhole?: boolean;
}

export interface Reading {
  removed: boolean;
  /** Absent if nothing is left of the item. */
  rows?: LayoutRow[];
  isWhole?: boolean;
}

export class StoredText {
  scope: string;
  readonly #store: ItemStore;
  readonly #id: string;
  readonly #meta: Json | undefined;
  #keys: MemberPath;
  #path: MemberPath;
  #edition: Reply['edition'];
  #needsWhole = false;
  /** Whether the item may be stored in an older shape than the app's. */
  #mayNeedUpgrade: boolean;

  constructor(
    readonly connection: Connection,
    store: ItemStore,
    id: string,
    path: MemberPath,
    options: TextOptions,
  ) {
    ({ scope: this.scope = '', meta: this.#meta } = toJson(options, 'options'));
    [this.#store, this.#id, this.#mayNeedUpgrade] = [store, id, Boolean(store.shape?.version)];
    this.#keys = this.#path = toJson(path, 'path');
  }

  get address(): ItemAddress {
    return { collection: this.#store.name, scope: this.scope, id: this.#id };
  }

  isTouchedBy(report: CommitReport): boolean {
    return report.touchesItems(this.#store.name) && report.touchesItemAnywhere(this.#store.name, this.#id);
  }

  readWholeNext(): void {
    this.#needsWhole = true;
  }

  /** Gives what has changed since the last read. */
  async read(): Promise<Reading> {
    if (this.#needsWhole) [this.#edition, this.#needsWhole] = [undefined, false];
    const edits = JSON.stringify([...(this.#mayNeedUpgrade ? await this.#upgrade() : []), this.#edit([])]);
    const [instance = 0, count = 0] = this.#edition ?? [];
    const chunks = await this.connection.call((engine) => engine.readText(edits, instance, count));
    const { scope, removed, keys, path, edition, isWhole } = parseReply<Reply>(chunks);
    [this.scope, this.#edition] = [scope, edition];
    if (!keys || !path) return { removed };
    [this.#keys, this.#path] = [keys, path];
    return { removed, rows: parseRows(chunks), isWhole };
  }

  /** Runs a task in its turn among this page's writes to the item. */
  inTurn(task: () => Promise<void>): Promise<void> {
    return locksOf(this.connection).exclusive(itemKey(this.#store.name, this.scope, this.#id), task);
  }

  /** Stores the strokes in one commit. `text` is what they lead to, which a schema judges. */
  async write(strokes: Stroke[], text: () => string): Promise<void> {
    const { shape } = this.#store;
    const value = shape && text();
    const edits = inChanges(strokes).map((part) => this.#edit(part));
    if (edits[0]) edits[0].result = () => ({ path: this.#path, text: value as string });
    await commitShaped(this.connection, () => shape, { edits });
  }

  #edit(strokes: Stroke[]): TypeEdit {
    return { action: 'type', ...this.address, path: this.#keys, meta: this.#meta, strokes, isCopy: true };
  }

  /** The edit that the first write will make before its own, so that a read can show the text as it will be then. */
  async #upgrade(): Promise<Edit[]> {
    const { shape, name } = this.#store;
    const text = await this.#store.read(this.#id, { scope: this.scope });
    if (!shape || !text) return [];
    const stored = JSON.parse(text) as Item;
    this.#mayNeedUpgrade = versionOf(stored) < shape.version;
    const item = shape.upgrade(stored);
    return this.#mayNeedUpgrade && !item._invalid ? [upgradeEdit(shape, name, item)] : [];
  }
}
