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

/** @internal Resolves to the ids that are off the device. An item stays while an editor has yet to store edits of it. */
export async function takeOff(
  connection: Connection,
  given: string[],
  where: CollectionScope & { wholeScope?: boolean },
): Promise<Set<string>> {
  const unsaved = connection.unsavedIds(where.collection, where.scope ?? '');
  const ids = given.filter((id) => !unsaved.has(id));
  const isGone = await connection.write((engine) => engine.evict(encodeOptions({ ...where, ids })));
  return new Set(ids.filter((_, index) => isGone[index]));
}

/** @internal */
export async function evict(
  connection: Connection,
  given: readonly string[],
  where: CollectionScope,
): Promise<Eviction> {
  const ids = checkIds(given);
  const gone = await takeOff(connection, ids, where);
  return { evicted: ids.filter((id) => gone.has(id)), kept: ids.filter((id) => !gone.has(id)) };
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
