// Asks the browser to keep the data: when the app says so, and once there is work on the device that it could lose.
import type { Connection } from '../runtime/connection.js';
import type { StorageReport } from '../types/database.js';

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

/** Pages that are not served securely have none, and workers cannot ask for persistence. */
function storageManager(connection: Connection): Partial<StorageManager> | undefined {
  return connection.use(() => (connection.storage === 'indexeddb' ? navigator.storage : undefined));
}

/** @internal */
export async function requestPersistence(connection: Connection): Promise<boolean> {
  return (await storageManager(connection)?.persist?.()) ?? (await storageReport(connection)).persisted;
}

/** @internal */
export async function storageReport(connection: Connection): Promise<StorageReport> {
  const manager = storageManager(connection);
  const own = await connection.backend?.estimate();
  if (own) return own;
  const [persisted = false, estimate] = await Promise.all([manager?.persisted?.(), manager?.estimate?.()]);
  return { persisted, usage: estimate?.usage, quota: estimate?.quota };
}
