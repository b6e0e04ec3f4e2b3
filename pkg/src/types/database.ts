// The options and results of the calls that concern a whole database.

/** The result of `info`. */
export interface DatabaseInfo {
  db_name: string;
  /** Plain documents that are not deleted. */
  doc_count: number;
  doc_del_count: number;
  update_seq: number;
  storage: 'indexeddb' | 'memory';
  /** Present if it is encrypted on the device. It is `'partly'` while a full disk keeps some older data plain. */
  encrypted?: true | 'partly';
}

/** The options of `compact`. */
export interface CompactOptions {
  /** Drops the overwritten values of items' changes that are older than this. They can then not be read or restored. */
  trimBefore?: Date | number;
}

/** The browser's figures for the whole origin, in bytes. In memory they are undefined. */
export interface StorageReport {
  /** Whether the browser has promised not to evict the data. */
  persisted: boolean;
  usage: number | undefined;
  quota: number | undefined;
}
