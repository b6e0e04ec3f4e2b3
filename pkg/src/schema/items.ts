import type { Connection } from '../connection.js';
import type { Item } from '../item-types.js';
import { encodeOptions } from '../json.js';
import { Turns } from '../turns.js';
import { type Edit, type Edited, commit } from '../write.js';
import { type Shape, versionOf } from './shape.js';
import { commitShaped, detach, upgradeEdit } from './write.js';

const UPGRADES_PER_COMMIT = 500;

/** The writes of a collection that has a schema or upgrades. */
export class ShapedItems {
  readonly #connection: Connection;
  readonly #collection: string;
  /** Checking takes time, and must not change the order of the writes to one item. */
  readonly #turns = new Turns();

  constructor(
    connection: Connection,
    collection: string,
    readonly shape: Shape,
  ) {
    this.#connection = connection;
    this.#collection = collection;
  }

  async commit(given: Edit[]): Promise<Edited<Item>[]> {
    const edits = given.map(detach);
    const write = () => commitShaped(this.#connection, () => this.shape, { edits });
    const [{ scope = '', id } = {} as Edit] = edits;
    const edited = await (id === undefined ? write() : this.#turns.take(JSON.stringify([scope, id]), write));
    return Promise.all(
      edited.map(async ({ change, item }) => ({ change, item: item && (await this.shape.present(item)) })),
    );
  }

  async upgradeAll(scope: string | undefined): Promise<number> {
    let count = 0;
    for (let after: string | undefined; ;) {
      const query = encodeOptions({ scope, after, limit: UPGRADES_PER_COMMIT });
      const stored = await this.#connection.rows<Item>((engine) => engine.allItems(this.#collection, query));
      if (stored.length === 0) return count;
      const edits = stored
        .filter((item) => versionOf(item) < this.shape.version)
        .map((item) => this.shape.upgrade(item))
        .filter((item) => !item._invalid)
        .map((item) => upgradeEdit(this.shape, this.#collection, item));
      if (edits.length > 0) await commit(this.#connection, { edits });
      count += edits.length;
      after = stored.at(-1)?._id;
    }
  }
}
