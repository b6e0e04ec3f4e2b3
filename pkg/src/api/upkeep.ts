import type { ImportSource } from '../backup/source.js';
import { type ExportOptions, type ImportResult, exportDatabase, importFile } from '../backup/transfer.js';
import { type SetteeError, callListener } from '../common/errors.js';
import { knownOptions } from '../common/known-options.js';
import { refuseOptions } from '../documents/options.js';
import type { Connection } from '../runtime/connection.js';
import { Documents } from './documents.js';

/** The browser's figures for the whole origin, in bytes. In memory they are undefined. */
export interface StorageReport {
  /** Whether the browser has promised not to evict the data. */
  persisted: boolean;
  usage: number | undefined;
  quota: number | undefined;
}

/** The calls that look after a database's data: copying it out and in, checking it, and keeping it on the device. */
export class Upkeep extends Documents {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    super(connection);
    this.#connection = connection;
  }

  /** Streams the database as JSON Lines, with history and files. Local documents are left out. */
  export(options?: ExportOptions): ReadableStream<Uint8Array<ArrayBuffer>> {
    return exportDatabase(this.#connection, knownOptions(options, { unsent: true }, '`export`'));
  }

  /** Adds an export, a JSON array, JSON Lines, a saved CouchDB reply, or another tool's dump. If any line is bad, nothing is written. */
  async import(source: ImportSource, ...none: []): Promise<ImportResult> {
    refuseOptions(none, '`import`');
    return importFile(this.#connection, source);
  }

  /** Reads everything from the disk, and checks it against its checksums and its indexes. */
  async check(): Promise<{ ok: boolean; faults: string[] }> {
    const faults = await this.#connection.call((engine) => engine.check());
    return { ok: faults.length === 0, faults };
  }

  /** Makes the merged items and every index afresh, from the documents and change records. */
  async rebuild(): Promise<void> {
    await this.#connection.call((engine) => engine.reclaimIndexes([], true));
    await this.#connection.write((engine) => engine.rebuild());
  }

  /** Asks the browser never to evict this origin's data, and resolves to whether it agrees. Call it from a page. */
  async persist(): Promise<boolean> {
    return (await this.#manager()?.persist?.()) ?? false;
  }

  /** Says how much is stored, and whether it is safe from eviction. */
  async storage(): Promise<StorageReport> {
    const [persisted = false, estimate] = await Promise.all([
      this.#manager()?.persisted?.(),
      this.#manager()?.estimate?.(),
    ]);
    return { persisted, usage: estimate?.usage, quota: estimate?.quota };
  }

  /**
   * Calls `listener` if the data is evicted or deleted while the database is open. It then carries on empty, and
   * sync pulls everything again. Returns a function that stops the listener.
   */
  onLost(listener: (error: SetteeError) => void): () => void {
    return this.#connection.observe({ lost: (error) => callListener(listener, error), closing() {} });
  }

  /** Pages that are not served securely have none, and workers cannot ask for persistence. */
  #manager(): Partial<StorageManager> | undefined {
    return this.#connection.use(() =>
      this.#connection.storage === 'indexeddb' ? navigator.storage : undefined,
    );
  }
}
