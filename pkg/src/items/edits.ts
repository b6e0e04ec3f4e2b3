// Describes writes to items, for collections and transactions alike.
import { badRequest, notFound } from '../common/errors.js';
import { type Json, checkObject, checkText, toJson } from '../common/json.js';
import type { CreateOptions, Item, MemberPath, WriteOptions } from '../types/items.js';
import type { Edit, ResetEdit, SaveEdit, ValueEdit } from '../writes/edit.js';

/** The edit with copies of its value and options, so that the caller may change the originals at once. */
export function copyEdit<E extends Edit>(edit: E): E {
  const options = toJson({ ...edit, value: undefined }, 'options');
  return Object.assign(options as E, { value: toJson(edit.value, 'item'), isCopy: true });
}

export function createEdit(
  collection: string,
  fields: unknown,
  { id, scope, meta }: CreateOptions,
): ValueEdit {
  const value = checkObject(fields, 'item');
  return { action: 'create', collection, scope: scope ?? value._scope, id: id ?? value._id, meta, value };
}

/** The edit is a copy. `version` is the item's own array. */
export function saveEdit(
  collection: string,
  item: unknown,
  { scope, meta }: WriteOptions,
): { edit: SaveEdit & { id: string }; version: string[] } {
  const fields = checkObject(item, 'item');
  if (!Array.isArray(fields._version))
    throw badRequest('`save` needs the `_version` that the item was read with. A new item takes `create`.');
  const value = toJson(fields, 'item') as Item;
  const options = toJson({ scope: scope ?? value._scope, meta }, 'options');
  const id = checkText(value._id, 'id');
  return {
    edit: { action: 'save', collection, id, version: value._version, ...options, value, isCopy: true },
    version: fields._version as string[],
  };
}

export function resetEdit(
  collection: string,
  id: string,
  path: MemberPath,
  value: Json,
  options: WriteOptions,
): ResetEdit {
  if (value === undefined) throw badRequest('`reset` needs the value to set.', 'invalid_value');
  return { action: 'reset', collection, id, ...options, path, value };
}

export function noSuchItem(collection: string, id: string): Error {
  return notFound(`The item \`${id}\` of \`${collection}\` does not exist.`);
}
