// Where the development server's databases lie: in memory, or in a SQLite file.
import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../api/connect.js';
import { SetteeError } from '../common/errors.js';
import { KeyedQueue } from '../common/queues.js';
import type { Connection } from '../runtime/connection.js';
import { findWasm } from '../runtime/wasm-file.js';
import { databasesIn } from '../sqlite/catalog.js';
import { loadDriver } from '../sqlite/driver.js';
import { fileSettings, sqlite } from '../sqlite/sqlite.js';

const FILE_NAME = 'databases.db';

function makeFolder(folder: string): string {
  try {
    mkdirSync(folder, { recursive: true });
    return realpathSync(folder);
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw new SetteeError('storage_unavailable', `${folder} cannot be made a folder (${code}).`, { cause });
  }
}

export class Shelf {
  /** PouchDB names its checkpoints after it, so it stays the same for as long as the data does. */
  readonly uuid: string;
  readonly #file: string | undefined;
  readonly #open = new Map<string, Connection>();
  /** A database is never opened twice, nor while it is being deleted. */
  readonly #turns = new KeyedQueue();
  #isClosed = false;

  /** A folder that cannot be used fails here, and not at the first request. */
  static async in(folder: string | undefined): Promise<Shelf> {
    if (folder !== undefined) loadDriver();
    const shelf = new Shelf(folder === undefined ? folder : join(makeFolder(folder), FILE_NAME));
    await shelf.names();
    return shelf;
  }

  private constructor(file: string | undefined) {
    this.#file = file;
    this.uuid = createHash('sha256')
      .update(file ?? randomUUID())
      .digest('hex')
      .slice(0, 32);
  }

  async names(): Promise<string[]> {
    return this.#file ? databasesIn(fileSettings(this.#file)) : [...this.#open.keys()].sort();
  }

  /** A database is created on first use, so that there is nothing to set up. */
  get(name: string): Promise<Connection> {
    return this.#turns.enqueue(name, () => this.#connect(name));
  }

  /** False if it was there already. */
  create(name: string): Promise<boolean> {
    return this.#turns.enqueue(name, async () => {
      if ((await this.names()).includes(name)) return false;
      await this.#connect(name);
      return true;
    });
  }

  /** False if there was none. */
  delete(name: string): Promise<boolean> {
    return this.#turns.enqueue(name, async () => {
      if (!(await this.names()).includes(name)) return false;
      await (await this.#connect(name)).close(true);
      return true;
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...this.#open.values()].map((connection) => connection.close(false)));
  }

  async #connect(name: string): Promise<Connection> {
    const open = this.#open.get(name);
    if (open) return open;
    const storage = this.#file ? sqlite(this.#file) : 'memory';
    const connection = await connect(findWasm, name, { storage, conflicts: 'keep' });
    // It also closes by itself, when another process deletes it.
    connection.observe({ closing: () => void this.#open.delete(name) });
    this.#open.set(name, connection);
    if (this.#isClosed) await connection.close(false);
    return connection;
  }
}
