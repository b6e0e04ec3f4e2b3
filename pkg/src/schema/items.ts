// Stores the upgrades that reads would otherwise apply each time.
import { encodeOptions } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';
import type { Item } from '../types/items.js';
import { commit } from '../writes/commit.js';
import { type Shape, versionOf } from './shape.js';
import { upgradeEdit } from './write.js';

const UPGRADES_PER_COMMIT = 500;

/** Resolves to how many items of the scope had an old shape. */
export async function upgradeAll(
  connection: Connection,
  shape: Shape,
  collection: string,
  scope: string | undefined,
): Promise<number> {
  let count = 0;
  for (let after: string | undefined; ;) {
    const query = encodeOptions({ scope, after, limit: UPGRADES_PER_COMMIT });
    const stored = await connection.rows<Item>((engine) => engine.allItems(collection, query));
    if (stored.length === 0) return count;
    const edits = stored
      .filter((item) => versionOf(item) < shape.version)
      .map((item) => shape.upgrade(item))
      .filter((item) => !item._invalid)
      .map((item) => upgradeEdit(shape, collection, item));
    if (edits.length > 0) await commit(connection, { edits });
    count += edits.length;
    after = stored.at(-1)?._id;
  }
}
