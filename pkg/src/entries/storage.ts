// Storage on a backend that the app supplies. `docs/reference/backends.md` explains it.
import { checkFunction } from '../common/checks.js';
import type { Awaitable, Backend } from '../storage/backend.js';
import { RowStorage } from '../storage/storage.js';
import type { DatabaseStorage } from '../types/database.js';

export type { Awaitable, Backend, RowCommit, RowRange, Sharing } from '../storage/backend.js';
export type { DatabaseStorage };

/** Makes a value for the option `storage`. Each `open` calls `connect` for a new connection to the database of that name. */
export function customStorage(connect: (name: string) => Awaitable<Backend>): DatabaseStorage {
  return new RowStorage(checkFunction(connect, 'argument of `customStorage`'));
}
