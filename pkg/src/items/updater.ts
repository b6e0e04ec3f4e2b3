// Runs the callback of an `update`, and works out what it meant.
import { badRequest } from '../common/errors.js';
import { type Fields, checkObject, isObject, toJson } from '../common/json.js';
import { isRootPrototype } from '../common/realms.js';
import { isSameData } from '../common/same-data.js';
import type { Item } from '../types/items.js';
import type { WriteLock } from '../writes/locks.js';
import { type Origins, layoutOf, originsOf } from '../writes/origins.js';

/** Edits the draft in place, or returns a changed copy of it. */
export type Updater<T extends object> = (draft: Item<T>) => unknown;

/** Origins count towards the engine's limit on values. Past some 50,000 rows, ids and content must do. */
const MAX_ORIGINS_LENGTH = 300_000;

/** @internal */
export function holds(container: unknown, part: object): boolean {
  if (typeof container !== 'object' || container === null) return false;
  return container === part || Object.values(container).some((member) => holds(member, part));
}

/** A copy has the draft's version. One that has none is known by its id. */
function isCopy({ _id, _version }: Fields, original: Item): boolean {
  if (_version === undefined) return _id === original._id;
  return Array.isArray(_version) && _version.join() === original._version.join();
}

/** `(draft) => (draft.site = {})` returns an object too, so not every result is the new item. */
function meantBy(result: object, draft: Item, original: Item, lock: WriteLock): Fields {
  const isChanged = (item: unknown) => !isSameData(toJson(item, 'item'), original);
  if ('_version' in result || '_id' in result) {
    const copy = checkObject(result, 'result');
    if (isCopy(copy, original)) return isChanged(copy) ? copy : draft;
  }
  // The result of a write that the callback made is no attempt at a new item.
  const isStray = isRootPrototype(Object.getPrototypeOf(result) as object | null) && !lock.overtaking();
  if (!isStray || isChanged(draft) || holds(draft, result)) return draft;
  throw badRequest(
    'The callback of `update` left its draft unchanged, and returned an object that is no copy of it. ' +
      'Change the draft, or return `{ ...draft, ...changes }`.',
  );
}

/** @internal Resolves to a copy of the new item. `original` gives the draft as it was, and is seldom needed. */
export async function applyChange(
  draft: Item,
  original: () => Item,
  change: unknown,
  lock: WriteLock,
): Promise<{ value: Item; origins: Origins | undefined }> {
  if (typeof change !== 'function') throw badRequest('`update` takes a function that changes the item.');
  const [{ _id, _scope = '' }, _version, layout] = [draft, [...draft._version], layoutOf(draft)];
  const result = await lock.during(() => (change as Updater<Fields>)(draft));
  const meant = result === draft || !isObject(result) ? draft : meantBy(result, draft, original(), lock);
  const value = toJson(meant, 'item');
  if ((value._id ?? _id) !== _id || (value._scope ?? _scope) !== _scope)
    throw badRequest(
      "`update` cannot change an item's `_id` or `_scope`. `move` changes its scope, and `create` makes a copy.",
    );
  const origins = originsOf(meant, layout);
  return {
    value: Object.assign(value, { _id, _version }, _scope ? { _scope } : {}),
    origins: origins && JSON.stringify(origins).length <= MAX_ORIGINS_LENGTH ? origins : undefined,
  };
}
