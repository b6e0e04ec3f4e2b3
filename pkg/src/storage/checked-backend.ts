// Stands between the engine and a backend, so that whatever the backend does ends as a result or a named error.
import { type ErrorName, SetteeError } from '../common/errors.js';
import { typeName } from '../common/realms.js';
import type { Awaitable, Backend, RowCommit, RowRange, Sharing } from './backend.js';

const NAMES = new Map<unknown, ErrorName>([
  ['QuotaExceededError', 'quota_exceeded'],
  ['quota_exceeded', 'quota_exceeded'],
  ['database_corrupt', 'database_corrupt'],
  ['database_deleted', 'database_deleted'],
  ['database_locked', 'database_locked'],
  ['read_only', 'read_only'],
  ['storage_unavailable', 'storage_unavailable'],
  ['unsupported_format', 'unsupported_format'],
]);

/** The engine reads the winner's commit after a refusal, and then asks for a later number. */
const MAX_REFUSALS_OF_ONE_NUMBER = 8;

function toNamedError(cause: unknown, fallback: ErrorName): SetteeError {
  try {
    if (cause instanceof SetteeError) return cause;
    const { name, message = cause } = Object(cause) as { name?: unknown; message?: unknown };
    return new SetteeError(NAMES.get(name) ?? fallback, `The storage failed: ${String(message)}`, { cause });
  } catch {
    return new SetteeError(fallback, 'The storage failed.', { cause });
  }
}

export async function withNamedErrors<T>(call: () => Awaitable<T>, fallback: ErrorName): Promise<T> {
  // Off the engine's stack, since a backend may call its listener at once.
  await Promise.resolve();
  try {
    return await call();
  } catch (cause) {
    throw toNamedError(cause, fallback);
  }
}

/** The package's own backends. Each row that they read is sound, and in a buffer that they never write again. */
export const ownBackends = new WeakSet<Backend>();

/** A copy, since its maker may use the buffer again. */
function checkRow(row: unknown): Uint8Array {
  if (ArrayBuffer.isView(row) && typeName(row) === 'Uint8Array') return new Uint8Array(row as Uint8Array);
  throw new TypeError('A row must be a Uint8Array.');
}

export class CheckedBackend implements Backend {
  readonly #backend: Backend;
  #isClosed = false;
  #refused = { logRow: 0, times: 0 };

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  get sharing(): Sharing | undefined {
    return this.#backend.sharing;
  }

  /** Undefined if the backend has none. */
  get estimate(): Backend['estimate'] {
    const estimate = this.#backend.estimate?.bind(this.#backend);
    return estimate && (() => this.#call(estimate));
  }

  read(ranges: RowRange[]): Promise<Uint8Array[]> {
    return this.#call(async () => {
      const rows: unknown = await this.#backend.read(ranges);
      if (ownBackends.has(this.#backend)) return rows as Uint8Array[];
      if (!Array.isArray(rows)) throw new TypeError('`read` must give an array of rows.');
      return Array.from(rows, checkRow);
    });
  }

  commit(changes: RowCommit): Promise<boolean> {
    const { logRow } = changes;
    return this.#call(async () => {
      const isCommitted: unknown = await this.#backend.commit(changes);
      if (typeof isCommitted !== 'boolean') throw new TypeError('`commit` must give true or false.');
      const earlier = this.#refused.logRow === logRow ? this.#refused.times : 0;
      this.#refused = { logRow, times: isCommitted ? 0 : earlier + 1 };
      if (this.#refused.times > MAX_REFUSALS_OF_ONE_NUMBER)
        throw new Error('It keeps refusing a commit, and shows none that came first.');
      return isCommitted;
    });
  }

  watch(listener: () => void): void {
    this.#backend.watch?.(() => void (this.#isClosed || listener()));
  }

  recreate(): Promise<void> {
    return this.#call(() => {
      if (this.#backend.recreate) return this.#backend.recreate();
      throw new SetteeError('database_deleted', 'The database was deleted while it was open.');
    });
  }

  /** It is only an effort, so it never fails. */
  dropLeftovers(isHeadOnly: boolean): Promise<void> {
    return this.#call(() => this.#backend.dropLeftovers?.(isHeadOnly)).catch(() => {});
  }

  destroy(): Promise<void> {
    return this.#call(() => this.#backend.destroy());
  }

  close(): Promise<void> {
    return this.#call(() => ((this.#isClosed = true), this.#backend.close()));
  }

  #call<T>(call: () => Awaitable<T>): Promise<T> {
    return withNamedErrors(() => {
      if (this.#isClosed) throw new SetteeError('database_closed', 'The database is closed.');
      return call();
    }, 'storage_error');
  }
}
