import { badRequest, fromEngine } from '../common/errors.js';
import { knownOptions } from '../common/known-options.js';
import { openBuiltInBackend } from '../generated/engine.js';
import { CustomStorage } from '../runtime/custom-storage.js';
import { type FindWasm, loadEngine } from '../runtime/loader.js';
import { checkPlatform } from '../runtime/platform.js';
import type { OpenOptions } from '../types/open-options.js';
import { checkDatabaseName } from './connect.js';

/** Deletes a database from this device without opening it, so it needs no key. Unsent writes go too. */
export type Destroy = (name: string, options?: Pick<OpenOptions, 'storage'>) => Promise<void>;

export function destroyer(findWasm: FindWasm): Destroy {
  return async (name, options) => {
    checkPlatform();
    checkDatabaseName(name);
    const storage: unknown = knownOptions(options, { storage: true }, '`destroy`').storage ?? 'indexeddb';
    if (storage !== 'indexeddb' && storage !== 'memory' && !(storage instanceof CustomStorage))
      throw badRequest('The option `storage` must be one that `open` takes.');
    await loadEngine(findWasm);
    if (storage instanceof CustomStorage) return (await storage.attach(name)).close(true);
    try {
      const backend = await openBuiltInBackend(name, storage === 'memory');
      await backend.destroy().finally(() => backend.free());
    } catch (thrown) {
      throw fromEngine(thrown);
    }
  };
}
