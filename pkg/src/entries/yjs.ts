// Keeps a Yjs document in an item, for rich-text editors that have a Yjs binding.
import * as Y from 'yjs';
import type { Collection } from '../api/collection.js';
import { checkFlag, checkFunction } from '../common/checks.js';
import { badRequest } from '../common/errors.js';
import { checkText, toJson } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { noSuchItem } from '../items/edits.js';
import { connectionOf } from '../runtime/connection.js';
import type { WriteOptions } from '../types/items.js';
import { itemKey, locksOf } from '../writes/locks.js';
import { Copy } from '../yjs/copy.js';
import { Deltas } from '../yjs/deltas.js';
import { Provider } from '../yjs/provider.js';

export { plainText } from '../yjs/plain-text.js';
export type { Provider, ProviderStatus } from '../yjs/provider.js';

/** The options of `connect`. `meta` is stored with all that the provider writes. */
export interface ConnectOptions<T extends object = object> extends WriteOptions {
  /** Gives members to keep in the item, such as the document's plain text. They are written when the editing pauses. */
  copy?: (doc: Y.Doc) => Partial<T>;
  /** Follows the item, and stores nothing. It suits a user whose writes the server would refuse. */
  readOnly?: boolean;
}

const MAX_NAME_LENGTH = 200;

/**
 * Loads the document `name` of an item into `doc`, and keeps the two in step until the provider is closed. What `doc`
 * holds already is stored too. It fails as `not_found` if the item is not there.
 */
export async function connect<T extends object, View extends string, Checked>(
  collection: Collection<T, View, Checked>,
  id: string,
  name: string,
  doc: Y.Doc,
  options?: ConnectOptions<NoInfer<T>>,
): Promise<Provider> {
  const items = collection as unknown as Collection;
  const connection = connectionOf((items as Collection | undefined)?.store);
  if (!connection) throw badRequest('`connect` takes a collection, as `db.collection(name)` gives.');
  if (checkText(name, 'name') === '' || name.length > MAX_NAME_LENGTH)
    throw badRequest(`The document's name must have 1 to ${MAX_NAME_LENGTH} characters.`);
  if (!(doc instanceof Y.Doc))
    throw badRequest('`connect` takes a Y.Doc. If this is one, the app has loaded two copies of Yjs.');
  const names = { scope: true, meta: true, copy: true, readOnly: true } as const;
  const { copy, readOnly = false, ...rest } = knownOptions(options, names, '`connect`');
  if (copy !== undefined) checkFunction(copy, 'option `copy`');
  checkFlag(readOnly, 'readOnly');
  const target = toJson(rest, 'options');

  const deltas = new Deltas(connection, items.name, checkText(id, 'id'), name, target);
  const copier = copy && !readOnly ? new Copy(items, deltas, () => copy(doc), target.meta) : undefined;
  const provider = new Provider(doc, deltas, copier, readOnly);
  // The writes that were called before it, such as the item's `create`, come first.
  await locksOf(connection).exclusive(itemKey(items.name, deltas.scope, id), async () => {});
  await provider.start(async () => {
    if (!(await items.store.read(id, { scope: deltas.scope }))) throw noSuchItem(items.name, id);
    if (doc.isDestroyed) throw badRequest('The Y.Doc has been destroyed.');
  });
  return provider;
}
