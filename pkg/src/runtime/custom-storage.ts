// All that the core knows of storage that JavaScript supplies. The rest is in `storage/`, which only its users download.
import type { SuppliedBackend } from '../generated/engine.js';
import type { DatabaseStorage, StorageKind, StorageReport } from '../types/database.js';
import type { DatabaseCipher } from './database-cipher.js';

/** Stands in for Web Locks and BroadcastChannel, among the processes that have one database open. */
export interface Processes {
  /** Calls `granted` once it has the lock. Returns a function that leaves the queue, or gives the lock up. */
  request(name: string, mode: 'shared' | 'exclusive', granted: () => void): () => void;
  /** Runs `work` at once, with the lock if it is free. It is told whether another has it, if that can be known. */
  ifAvailable<T>(name: string, work: (isTaken?: boolean) => Promise<T>): Promise<T>;
  /** `connection` is the one that this belongs to. */
  openChannel<Message>(
    connection: object,
    listener: (message: Message) => void,
  ): { post(message: Message): void; close(): void };
}

export interface AttachedBackend extends SuppliedBackend {
  /** Present if it encrypts its rows. */
  readonly cipher?: DatabaseCipher;
  /** Equal for all connections to this database. Absent if each counts as separate. */
  readonly sharedName: string | undefined;
  readonly processes: Processes | undefined;
  /** `listener` is called when another connection has committed. */
  watch(listener: () => void): void;
  /** Calls that listener now, if it is due. */
  poll(): void;
  /** Says whether the app is waiting for other connections' commits. */
  keepAlive(isAwaited: boolean): void;
  estimate(): Promise<StorageReport | undefined>;
  close(destroy: boolean): Promise<void>;
}

/** What the option `storage` takes besides the names. */
export abstract class CustomStorage implements DatabaseStorage {
  abstract readonly kind: StorageKind;
  /** The engine has been loaded. */
  abstract attach(name: string): Promise<AttachedBackend>;
}
