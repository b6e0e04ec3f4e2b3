// Lists the scopes and collections that are on the device, and takes whole scopes off it.
import { badRequest } from '../common/errors.js';
import { compareIds } from '../common/ids.js';
import { encodeOptions } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { Connection } from '../runtime/connection.js';
import type { ItemAddress, ScopeEviction } from '../types/items.js';
import { takeOff } from '../writes/eviction.js';
import { scopesOf } from './scopes.js';

/** The engine holds all the items of one call in memory while it judges them. */
const ITEMS_PER_CALL = 500;

export async function listNames(connection: Connection, part: 'scope' | 'collection'): Promise<string[]> {
  const items = await connection.rows<ItemAddress>((engine) => engine.oneOfEachScope());
  return [...new Set(items.map((item) => item[part]))].sort(compareIds);
}

export async function forgetScopes(
  connection: Connection,
  options: { scopes: readonly string[] },
): Promise<ScopeEviction> {
  const known = knownOptions(options, { scopes: true }, '`forget`');
  if (!Array.isArray(known.scopes)) throw badRequest('`forget` needs the option `scopes`, as an array.');
  const request = encodeOptions({ scopes: scopesOf(known) });
  const items = await connection.rows<ItemAddress & { isEvicted: boolean }>((engine) =>
    engine.listScopes(request),
  );
  const result: ScopeEviction = { evicted: [], kept: [] };
  for (let start = 0; start < items.length;) {
    const { collection, scope } = items[start] as ItemAddress;
    const batch = items
      .slice(start, start + ITEMS_PER_CALL)
      .filter((item) => item.collection === collection && item.scope === scope);
    const ids = batch.map(({ id }) => id);
    const gone = await takeOff(connection, ids, { collection, scope, wholeScope: true });
    batch.forEach(({ id, isEvicted }) => {
      if (!gone.has(id)) result.kept.push({ collection, scope, id });
      else if (!isEvicted) result.evicted.push({ collection, scope, id });
    });
    start += batch.length;
  }
  return result;
}
