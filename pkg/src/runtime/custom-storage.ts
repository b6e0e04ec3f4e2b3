// All that `open` knows of storage that JavaScript supplies. The rest is in `storage/`, which only its users download.
import type { SuppliedBackend } from '../generated/engine.js';
import type { DatabaseCipher } from './database-cipher.js';

/** Where the rows lie in the end, which decides whether tabs share a database's locks and its sync. */
export type StorageKind = 'indexeddb' | 'memory' | 'custom';

export interface AttachedBackend extends SuppliedBackend {
  /** Present if it encrypts its rows. */
  readonly cipher?: DatabaseCipher;
  /** `listener` is called when another connection has committed. */
  watch(listener: () => void): void;
  close(destroy: boolean): Promise<void>;
}

/** What the option `storage` takes besides the public names. */
export abstract class CustomStorage {
  abstract readonly kind: StorageKind;
  /** The engine has been loaded. */
  abstract attach(name: string): Promise<AttachedBackend>;
}
