// Asks the browser to keep the data, once there is work on the device that it could lose.
import type { Connection } from '../runtime/connection.js';

const yetToAsk = new WeakSet<Connection>();

/** @internal */
export function persistAtFirstWrite(connection: Connection): void {
  if (connection.storage === 'indexeddb') yetToAsk.add(connection);
}

/** @internal Nothing waits for the answer, since Firefox asks the user. Workers and insecure pages cannot ask. */
export function noteOwnWrite(connection: Connection): void {
  if (!yetToAsk.delete(connection)) return;
  const manager: Partial<StorageManager> | undefined = globalThis.navigator?.storage;
  manager?.persist?.().catch(() => {});
}
