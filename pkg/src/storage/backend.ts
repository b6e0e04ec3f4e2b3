// What a place that stores numbered rows must do. `docs/reference/backends.md` explains it.

/** A result, or a promise of it. */
export type Awaitable<T> = T | PromiseLike<T>;

/** The rows from the first number to the last, both included. Numbers are whole, from 0 to 2^53 - 1. */
export type RowRange = [first: number, last: number];

export const HEAD_ROW = 0;

/** The changes of one commit, and the two conditions on which they count. */
export interface RowCommit {
  /** The commit counts only if row 0 holds these bytes, or if they are undefined, is absent. */
  head: Uint8Array | undefined;
  /** It also counts only if this row is absent. */
  logRow: number;
  /** They are made before the puts. */
  deletes: RowRange[];
  /** Each adds or replaces a row. A commit that has none must not fail for want of space. */
  puts: [number: number, row: Uint8Array][];
  /** With `'strict'`, the commit is on disk before it is acknowledged. */
  durability: 'strict' | 'relaxed';
  /** A hint: this row is there for as long as the head has not moved on. */
  manifestRow: number;
  /** A hint: how many times in a row other connections have got in first. */
  racesLost: number;
}

/** One connection to a database's rows. An error named `QuotaExceededError` or `quota_exceeded` means that it is full. */
export interface Backend {
  /** The rows that exist in the ranges, all as of one moment, range by range. */
  read(ranges: RowRange[]): Awaitable<Uint8Array[]>;
  /** Makes all the changes and gives true, or makes none and gives false if a condition does not hold. */
  commit(changes: RowCommit): Awaitable<boolean>;
  /** Called once. Until it is closed, the backend calls `listener` when another connection may have committed. */
  watch?(listener: () => void): void;
  /** Lets the database start afresh after its rows have vanished. Without this, it closes as `database_deleted`. */
  recreate?(): Awaitable<void>;
  /** The bytes that are stored, and the most that can be, for `db.storage()`. */
  estimate?(): Awaitable<{ usage: number; quota?: number }>;
  /** @internal Has the place drop what it still keeps of rows that were replaced: all, or just the head. */
  dropLeftovers?(isHeadOnly: boolean): Awaitable<void>;
  /** Deletes every row. `close` follows. */
  destroy(): Awaitable<void>;
  /** Lets go of the connection, and of its locks. */
  close(): Awaitable<void>;
  /** Present if other connections can reach the same rows. */
  readonly sharing?: Sharing;
}

/** What keeps the connections to one database from doing the same work twice. The data is safe without it. */
export interface Sharing {
  /** The same for all connections to these rows, and for no others. */
  readonly id: string;
  /** Called before each call of the app. If another connection has committed, it calls the listener of `watch` at once. */
  poll?(): void;
  /** Told whether the app is waiting for others' commits, as a live read is. A process should not end meanwhile. */
  keepAlive?(isAwaited: boolean): void;
  /**
   * For connections in several processes, which Web Locks do not reach. Takes a lock of this database if it is free, and
   * gives a function that releases it. The end of the process must release it too.
   */
  tryLock?(name: string, mode: 'shared' | 'exclusive'): Awaitable<(() => void) | undefined>;
}
