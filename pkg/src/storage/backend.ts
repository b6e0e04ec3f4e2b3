// What a place that stores numbered rows must do. `docs/storage.md` explains it.

export type Awaitable<T> = T | PromiseLike<T>;

/** The rows from the first number to the last, both included. Numbers are whole, from 0 to 2^53 - 1. */
export type RowRange = [first: number, last: number];

export const HEAD_ROW = 0;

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
  /** Deletes every row. `close` follows. */
  destroy(): Awaitable<void>;
  close(): Awaitable<void>;
}
