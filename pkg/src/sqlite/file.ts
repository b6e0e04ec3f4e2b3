// One connection to a SQLite file: its settings, its transactions, and waiting for other processes' locks.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { SetteeError, notFound } from '../common/errors.js';
import { type Handle, type Statement, loadDriver } from './driver.js';
import { isBusy, isFull, toNamedError } from './errors.js';

export interface FileSettings {
  path: string;
  readOnly: boolean;
  timeout: number;
  maxBytes: number | undefined;
}

/** The write-ahead log is cut back to this after a large commit. */
const LOG_BYTES_KEPT = 16 * 2 ** 20;
/** The file gives its free pages back once they are a quarter of it, so many at a time. */
const [FEWEST_PAGES_FREED, MAX_PAGES_FREED] = [256, 4096];
/** A busy writer leaves its lock for only moments, so the first second of a wait looks often. */
const pauseAfter = (waited: number) => (waited < 1000 ? 1 : 10);

function identityOf(path: string): string | undefined {
  const found = statSync(path, { bigint: true, throwIfNoEntry: false });
  return found && `${found.dev}:${found.ino}`;
}

/**
 * A connection that cannot write leaves the write-ahead log's two files behind. One that can removes them, but would
 * also move into the file any log that a crash has left.
 */
function mayTidyUp(path: string): boolean {
  return !existsSync(`${path}-wal`);
}

export class SqliteFile {
  /** With no symbolic links, so that it is the same in every process. */
  readonly path: string;
  readonly #handle: Handle;
  readonly #identity: string | undefined;
  readonly #statements = new Map<string, Statement>();
  #isStrict: boolean | undefined;

  constructor(readonly settings: FileSettings) {
    const [Driver, { path, readOnly }] = [loadDriver(), settings];
    if (readOnly && !existsSync(path)) throw notFound(`There is no file ${path}.`);
    try {
      this.#handle = new Driver(path, { readOnly: readOnly && !mayTidyUp(path) });
      if (readOnly) this.exec('PRAGMA query_only = ON');
    } catch (error) {
      throw toNamedError(error, path);
    }
    this.path = realpathSync(path);
    this.#identity = identityOf(this.path);
  }

  /** It reads the file, and so belongs inside `whenUnlocked`, as all that follows does. */
  configure(): void {
    // `erase`, trimming and encryption promise that old bytes are gone. Apple's disks need `fullfsync` to keep a commit.
    this.exec(
      `PRAGMA secure_delete = ON; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = ${LOG_BYTES_KEPT}`,
    );
    this.exec('PRAGMA cell_size_check = ON');
    const { maxBytes } = this.settings;
    if (maxBytes === undefined) return;
    const pages = Math.min(Math.floor(maxBytes / this.pragma('page_size')), 2 ** 31 - 1);
    this.exec(`PRAGMA max_page_count = ${pages}`);
  }

  exec(sql: string): void {
    this.#handle.exec(sql);
  }

  statement(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.#handle.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  pragma(name: string): number {
    return Number(this.statement(`PRAGMA ${name}`).get()?.[name]);
  }

  /** SQLite would go on writing to a file that has lost its name, and all of that would vanish at the end. */
  checkInPlace(): void {
    if (identityOf(this.path) !== this.#identity)
      throw new SetteeError(
        'database_deleted',
        `${this.path} was deleted, moved or replaced while it was open.`,
      );
  }

  /** Runs `work` until no lock is in its way. SQLite's own way to wait would stop the whole process meanwhile. */
  async whenUnlocked<T>(work: () => T): Promise<T> {
    for (const start = performance.now(); ;) {
      try {
        this.checkInPlace();
        return work();
      } catch (error) {
        const waited = performance.now() - start;
        if (!isBusy(error) || waited >= this.settings.timeout) throw toNamedError(error, this.path);
        await setTimeout(pauseAfter(waited));
      }
    }
  }

  /** All that `work` reads is of one moment. */
  reading<T>(work: () => T): T {
    return this.#transaction('BEGIN', work);
  }

  /** With `isStrict`, it is on the disk when this returns. `work` may run twice. */
  writing<T>(isStrict: boolean, work: () => T): T {
    if (this.settings.readOnly)
      throw new SetteeError('read_only', `${this.path} was opened with \`readOnly\`.`);
    if (isStrict !== this.#isStrict) this.exec(`PRAGMA synchronous = ${isStrict ? 'FULL' : 'NORMAL'}`);
    this.#isStrict = isStrict;
    try {
      return this.#transaction('BEGIN IMMEDIATE', work);
    } catch (error) {
      if (!isFull(error)) throw error;
      this.emptyLog();
      return this.#transaction('BEGIN IMMEDIATE', work);
    }
  }

  /** Moves the write-ahead log into the file. That frees its space, and drops its copies of deleted rows. */
  emptyLog(): boolean {
    return this.#tidy(() => this.statement('PRAGMA wal_checkpoint(TRUNCATE)').get()?.busy === 0) ?? false;
  }

  shrink(): void {
    this.#tidy(() => {
      const free = this.pragma('freelist_count');
      if (free >= FEWEST_PAGES_FREED && free * 4 >= this.pragma('page_count'))
        this.writing(false, () => this.exec(`PRAGMA incremental_vacuum(${MAX_PAGES_FREED})`));
    });
  }

  close(): void {
    this.#handle.close();
  }

  /** For upkeep, which a later time serves as well. */
  #tidy<T>(work: () => T): T | undefined {
    try {
      this.checkInPlace();
      return work();
    } catch {
      return undefined;
    }
  }

  #transaction<T>(begin: string, work: () => T): T {
    this.statement(begin).run();
    try {
      const result = work();
      this.statement('COMMIT').run();
      return result;
    } catch (error) {
      try {
        this.exec('ROLLBACK');
      } catch {
        // After some failures, SQLite has rolled back already.
      }
      throw error;
    }
  }
}
