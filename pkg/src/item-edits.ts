// Describes writes to items, for collections and transactions alike.
import { badRequest, notFound } from './errors.js';
import type { Item, WriteOptions } from './item-types.js';
import { checkObject } from './json.js';
import type { Edit } from './write.js';

/** Edits the draft in place. What it returns is ignored, unless that is a changed copy of the draft. */
export type Change<T extends object> = (draft: Item<T>) => unknown;

/** @internal */
export async function applyChange<T extends object>(draft: Item<T>, change: Change<T>): Promise<Item<T>> {
  const { _version } = draft;
  const result = (await change(draft)) as Item<T> | undefined;
  // `(draft) => (draft.tags = [])` returns an object too, so a copy is known by the draft's own version.
  return result?._version === _version ? result : draft;
}

/** @internal */
export function createEdit(
  collection: string,
  fields: unknown,
  { id, scope, meta }: WriteOptions & { id?: string },
): Edit {
  const value = checkObject(fields, 'item');
  return { action: 'create', collection, scope, id: id ?? value._id, meta, value };
}

/** @internal */
export function saveEdit(collection: string, item: unknown, { scope, meta }: WriteOptions): Edit {
  const value = checkObject(item, 'item');
  if (!Array.isArray(value._version))
    throw badRequest('`save` needs the `_version` that the item was read with. A new item takes `create`.');
  return {
    action: 'save',
    collection,
    scope: scope ?? value._scope,
    id: value._id,
    version: value._version,
    meta,
    value,
  };
}

/** @internal */
export function noSuchItem(collection: string, id: string): Error {
  return notFound(`The item \`${id}\` of \`${collection}\` does not exist.`);
}
