// The options and results of the calls that concern a whole database.

/** Where a database's data lies. */
export type StorageKind = 'indexeddb' | 'memory' | 'sqlite' | 'custom';

/** A value for the option `storage`, as `sqlite` from `settee/sqlite` and `customStorage` from `settee/storage` give. */
export interface DatabaseStorage {
  readonly kind: StorageKind;
}

/** The result of `info`. */
export interface DatabaseInfo {
  db_name: string;
  /** Plain documents that are not deleted. */
  doc_count: number;
  doc_del_count: number;
  update_seq: number;
  storage: StorageKind;
  /** Present if it is encrypted on the device. It is `'partly'` while a full disk keeps some older data plain. */
  encrypted?: true | 'partly';
  /** By name, over all scopes. */
  collections: Record<string, CollectionTotals>;
}

/** What one collection has on this device. */
export interface CollectionTotals {
  /** Removed items do not count. */
  items: number;
  /** The size of its history and files, those of removed items included, before the storage compresses them. */
  bytes: number;
}

/** The options of `compact`. */
export interface CompactOptions {
  /** Drops the overwritten values of items' changes that are older than this. They can then not be read or restored. */
  trimBefore?: Date | number;
}

/** The browser's figures for the whole origin, or those of a SQLite file, in bytes. In memory they are undefined. */
export interface StorageReport {
  /** Whether the browser has promised not to evict the data. */
  persisted: boolean;
  usage: number | undefined;
  quota: number | undefined;
}
