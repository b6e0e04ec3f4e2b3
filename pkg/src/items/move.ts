// Moves an item to another scope.
import { hasName } from '../common/errors.js';
import { checkText } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { Connection } from '../runtime/connection.js';
import { readFile } from '../runtime/files.js';
import type { Item, MoveOptions } from '../types/items.js';
import type { ItemStore } from './item-store.js';
import { WRITE } from './options.js';

export async function moveItem(
  connection: Connection,
  store: ItemStore,
  id: string,
  options: MoveOptions,
): Promise<Item> {
  const { to, ...known } = knownOptions(options, { ...WRITE, to: true }, '`move`');
  const target = { collection: store.name, id: checkText(id, 'id'), scope: known.scope };
  const edit = { action: 'move', ...known, ...target, to: checkText(to, 'option `to`') } as const;
  const { item } = await store.write(edit).catch(async (error: unknown) => {
    if (!hasName(error, 'missing_stub')) throw error;
    // A server cannot copy a file between scopes, so those that a lazy sync left there must pass through here.
    const { _attachments = {} } = JSON.parse((await store.read(id, known)) ?? '{}') as Partial<Item>;
    for (const name of Object.keys(_attachments)) await readFile(connection, { ...target, name });
    return store.write(edit);
  });
  return item as Item;
}
