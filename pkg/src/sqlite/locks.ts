// Named locks among processes. Each is SQLite's lock on an empty file, which the system releases when its holder dies.
// The files stay: deleting one would let two processes each lock a file of that name.
import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Handle, loadDriver } from './driver.js';
import { isBusy } from './errors.js';

const TAKE = {
  shared: 'BEGIN; SELECT 1 FROM sqlite_schema',
  exclusive: 'PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE',
};

export class FileLocks {
  readonly #folder: string;
  readonly #database: number;
  readonly #held = new Set<Handle>();

  constructor(path: string, database: number) {
    this.#folder = `${path}-locks`;
    this.#database = database;
  }

  tryLock(name: string, mode: keyof typeof TAKE): (() => void) | undefined {
    mkdirSync(this.#folder, { recursive: true });
    const digest = createHash('sha256').update(name).digest('hex').slice(0, 32);
    const handle = new (loadDriver())(join(this.#folder, `${this.#database}-${digest}`), { readOnly: false });
    try {
      handle.exec(TAKE[mode]);
    } catch (error) {
      handle.close();
      if (isBusy(error)) return undefined;
      throw error;
    }
    this.#held.add(handle);
    return () => void (this.#held.delete(handle) && handle.close());
  }

  releaseAll(): void {
    for (const handle of this.#held) handle.close();
    this.#held.clear();
  }
}
