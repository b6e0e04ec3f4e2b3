// Takes documents and items off the device, and asks for them back.
import { badRequest } from '../common/errors.js';
import { checkText, encodeOptions } from '../common/json.js';
import type { Connection } from '../runtime/connection.js';
import type { Eviction } from '../types/documents.js';

/** Empty for plain documents. */
interface CollectionScope {
  collection?: string;
  scope?: string;
}

function checkIds(ids: readonly string[]): string[] {
  if (!Array.isArray(ids)) throw badRequest('The ids must be an array.');
  return Array.from(ids, (id) => checkText(id, 'id'));
}

/** @internal */
export async function evict(
  connection: Connection,
  given: readonly string[],
  where: CollectionScope,
): Promise<Eviction> {
  const ids = checkIds(given);
  const isGone = await connection.write((engine) => engine.evict(encodeOptions({ ...where, ids })));
  return { evicted: ids.filter((_, index) => isGone[index]), kept: ids.filter((_, index) => !isGone[index]) };
}

/** @internal */
export async function refetch(
  connection: Connection,
  given: readonly string[] | undefined,
  where: CollectionScope,
): Promise<string[]> {
  const { collection, scope = '' } = where;
  const ids =
    given === undefined
      ? await connection.rows<string>((engine) => engine.evicted(collection, checkText(scope, 'scope')))
      : checkIds(given);
  const isWanted = await connection.write((engine) => engine.refetch(encodeOptions({ ...where, ids })));
  return ids.filter((_, index) => isWanted[index]);
}
