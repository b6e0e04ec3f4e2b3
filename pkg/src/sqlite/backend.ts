// One database's rows in a SQLite file.
import { statfsSync } from 'node:fs';
import { clearTimeout, setTimeout } from 'node:timers';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { type Backend, HEAD_ROW, type RowCommit, type RowRange, type Sharing } from '../storage/backend.js';
import { type Entry, findOrCreate } from './catalog.js';
import { damaged } from './errors.js';
import { type FileSettings, SqliteFile } from './file.js';
import { FileLocks } from './locks.js';
import { LONGEST_TURN, Turns } from './turns.js';
import { Watcher } from './watcher.js';

/** After so many milliseconds with no more deletions, the write-ahead log is emptied of the deleted rows. */
const LULL = 1000;

const isSame = (left: Uint8Array | undefined, right: Uint8Array | undefined) =>
  left && right ? Buffer.compare(left, right) === 0 : left === right;

export class SqliteBackend implements Backend {
  readonly sharing: Sharing;
  readonly #file: SqliteFile;
  readonly #sql: Record<'select' | 'put' | 'delete' | 'clear' | 'readLast' | 'noteLast', string>;
  readonly #turns: Turns;
  readonly #locks: FileLocks;
  #watcher: Watcher | undefined;
  #lull: NodeJS.Timeout | undefined;

  static async open(settings: FileSettings, name: string): Promise<SqliteBackend> {
    const file = new SqliteFile(settings);
    try {
      return new SqliteBackend(
        file,
        await file.whenUnlocked(() => (file.configure(), findOrCreate(file, name))),
      );
    } catch (error) {
      file.close();
      throw error;
    }
  }

  private constructor(file: SqliteFile, { id, table }: Entry) {
    this.#file = file;
    this.#sql = {
      select: `SELECT number, bytes FROM ${table} WHERE number BETWEEN ? AND ? ORDER BY number`,
      put: `INSERT OR REPLACE INTO ${table} VALUES (?, ?)`,
      delete: `DELETE FROM ${table} WHERE number BETWEEN ? AND ?`,
      clear: `DELETE FROM ${table}`,
      readLast: `SELECT last_row FROM databases WHERE id = ${id}`,
      noteLast: `UPDATE databases SET last_row = (SELECT max(number) FROM ${table}) WHERE id = ${id}`,
    };
    this.#turns = new Turns(file, id);
    this.#locks = new FileLocks(file.path, id);
    this.sharing = {
      id: `sqlite:${id}:${file.path}`,
      poll: () => this.#watcher?.poll(),
      keepAlive: (isAwaited) => this.#watcher?.keepAlive(isAwaited),
      // A reader must not take a job from those who can save its progress.
      ...(!file.settings.readOnly && { tryLock: (name, mode) => this.#locks.tryLock(name, mode) }),
    };
  }

  read(ranges: RowRange[]): Promise<Uint8Array[]> {
    return this.#file.whenUnlocked(() => this.#file.reading(() => this.#rows(ranges)));
  }

  async commit(changes: RowCommit): Promise<boolean> {
    const [file, isStrict, start] = [this.#file, changes.durability === 'strict', performance.now()];
    const attempt = () =>
      this.#turns.take() || performance.now() - start > LONGEST_TURN ? this.#apply(changes) : undefined;
    let isCommitted: boolean | undefined;
    while ((isCommitted = await file.whenUnlocked(() => file.writing(isStrict, attempt))) === undefined)
      await sleep(1);
    if (isCommitted) this.#afterCommit(changes.deletes.length > 0);
    // SQLite answers at once, so a loop of writes would keep the process from all else. What comes in meanwhile shares
    // the next commit.
    if (isCommitted) await setImmediate();
    return isCommitted;
  }

  watch(listener: () => void): void {
    this.#watcher = new Watcher(this.#file, listener);
  }

  estimate(): Promise<{ usage: number; quota: number }> {
    const file = this.#file;
    return file.whenUnlocked(() => {
      const [usage, disk] = [file.pragma('page_count') * file.pragma('page_size'), statfsSync(file.path)];
      return { usage, quota: Math.min(usage + disk.bavail * disk.bsize, file.settings.maxBytes ?? Infinity) };
    });
  }

  async destroy(): Promise<void> {
    const file = this.#file;
    await file.whenUnlocked(() =>
      file.writing(true, () =>
        file.exec(`${this.#sql.clear}; ${this.#sql.noteLast}; PRAGMA incremental_vacuum`),
      ),
    );
    this.#afterCommit(true);
  }

  close(): void {
    clearTimeout(this.#lull);
    if (this.#lull) this.#file.emptyLog();
    this.#watcher?.stop();
    this.#locks.releaseAll();
    this.#file.close();
  }

  /** A damaged page can hide rows with no error. Without the head or the last, a database would look new, or older. */
  #rows(ranges: RowRange[]): Uint8Array[] {
    const [file, sql] = [this.#file, this.#sql];
    const found = ranges.flatMap((range) => file.statement(sql.select).all(...range));
    const last = file.statement(sql.readLast).get()?.last_row;
    const isMissing = (wanted: number) =>
      ranges.some(([from, to]) => from <= wanted && wanted <= to) &&
      !found.some(({ number }) => number === wanted);
    if (last !== null && (typeof last !== 'number' || [HEAD_ROW, last].some(isMissing)))
      throw damaged(file.path, 'rows are missing');
    // What is not bytes is given as a row that fails its checksum, and so spoils no other.
    return found.map(({ bytes }) => (ArrayBuffer.isView(bytes) ? bytes : new Uint8Array(16)));
  }

  #apply({ head, logRow, deletes, puts, racesLost }: RowCommit): boolean {
    const [storedHead, taken] = [HEAD_ROW, logRow].map((number) => this.#rows([[number, number]])[0]);
    if (!isSame(storedHead, head) || taken) {
      this.#turns.lose(racesLost);
      return false;
    }
    for (const range of deletes) this.#file.statement(this.#sql.delete).run(...range);
    for (const put of puts) this.#file.statement(this.#sql.put).run(...put);
    this.#file.statement(this.#sql.noteLast).run();
    return true;
  }

  #afterCommit(hasDeleted: boolean): void {
    if (hasDeleted) {
      this.#file.shrink();
      clearTimeout(this.#lull);
      this.#lull = setTimeout(() => this.#file.emptyLog() && (this.#lull = undefined), LULL).unref();
    }
    this.#watcher?.tellNeighbours();
  }
}
