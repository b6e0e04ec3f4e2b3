// Starts the engine on a storage. `open` adds the definitions, and the development server needs none.
import { badRequest, fromEngine } from '../common/errors.js';
import { checkObject, checkText, encodeOptions } from '../common/json.js';
import { mergeApprover } from '../documents/conflicts.js';
import { openEngine } from '../generated/engine.js';
import { compileRegex } from '../query/regex.js';
import { Connection } from '../runtime/connection.js';
import { type AttachedBackend, CustomStorage } from '../runtime/custom-storage.js';
import { checkEncryption } from '../runtime/device-encryption.js';
import { type FindWasm, loadEngine } from '../runtime/loader.js';
import { attend } from '../runtime/presence.js';
import type { StorageKind } from '../types/database.js';
import type { OpenOptions } from '../types/open-options.js';

export function checkDatabaseName(name: string): void {
  if (checkText(name, "database's name") === '') throw badRequest("A database's name may not be empty.");
}

/** @internal */
export async function connect(findWasm: FindWasm, name: string, options: OpenOptions): Promise<Connection> {
  checkDatabaseName(name);
  const {
    storage = 'indexeddb',
    encryption,
    durability,
    revsLimit,
    conflicts,
    collections = {},
  } = checkObject(options, 'options');
  const definitions = Object.entries(checkObject(collections, 'option `collections`'));
  const rules = definitions.map(([name, definition]) => [
    name,
    checkObject(checkObject(definition, 'collection').merge ?? {}, 'option `merge`'),
  ]);
  const approveMerge = typeof conflicts === 'function' ? mergeApprover(conflicts) : undefined;
  const plain = storage instanceof CustomStorage ? storage : undefined;
  const custom = encryption === undefined ? plain : checkEncryption(encryption).over(storage);
  const kind = plain?.kind ?? (storage as StorageKind);
  const settings = encodeOptions({
    storage: kind,
    durability,
    revsLimit,
    conflicts: approveMerge ? 'merge' : conflicts,
    rules: Object.fromEntries(rules) as unknown,
  });
  const instance = await loadEngine(findWasm);
  // A page in the back/forward cache would keep its keys through a sign-out.
  const presence = kind === 'indexeddb' ? attend(name, !encryption) : undefined;
  let backend: AttachedBackend | undefined;
  try {
    await presence?.ready;
    backend = await custom?.attach(name);
    const engine = await openEngine(name, settings, compileRegex, approveMerge, backend);
    return Object.assign(new Connection(engine, instance, name, kind, backend), { presence });
  } catch (thrown) {
    await backend?.close(false).catch(() => {});
    presence?.leave();
    throw fromEngine(thrown);
  }
}
