// Takes large files into the store a piece at a time, ahead of the commit that attaches them.
import { hasWebLocks } from '../common/web-locks.js';
import type { Connection } from './connection.js';

/** @internal As in `src/documents/content.rs`. */
export const MAX_WHOLE_BYTES = 4 * 2 ** 20;
/** @internal */
export const PIECE_BYTES = 720 * 2 ** 10;

/** Every write of a large file shares it, so whoever can have it alone knows that all spools are abandoned. */
const lockName = (connection: Connection) => `settee-spools:${connection.name}`;

/** @internal One large file. */
export interface Spool {
  add(piece: Uint8Array): Promise<void>;
  /** Resolves to the receipt that stands for the file's bytes. */
  finish(): Promise<Uint8Array>;
}

/** @internal The large files of one write. It keeps them until `release`, which must follow whatever happens. */
export class Spools {
  readonly #connection: Connection;
  readonly #names: string[] = [];
  #unlock: Promise<() => void> | undefined;
  #isReleased = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  open(): Spool {
    const name = this.#connection.use((engine) => engine.newId());
    let [count, length] = [0, 0];
    this.#names.push(name);
    return {
      add: async (piece) => {
        if (!this.#isReleased) await (this.#unlock ??= this.#lock());
        // Another file of the same write has failed, and nobody is left to release this one.
        if (this.#isReleased) throw new DOMException('The write has ended.', 'AbortError');
        length += piece.length;
        await this.#connection.call((engine) => engine.addToSpool(name, count++, piece));
      },
      finish: () => this.#connection.call((engine) => engine.finishSpool(name, length)),
    };
  }

  /** Frees what was not attached. If that fails, a later `compact` does it. */
  async release(): Promise<void> {
    this.#isReleased = true;
    for (const name of this.#names)
      await this.#connection.call((engine) => engine.releaseSpools(name)).catch(() => {});
    (await this.#unlock)?.();
  }

  #lock(): Promise<() => void> {
    return new Promise((grant) => {
      const hold = () => new Promise<void>((unlock) => grant(unlock));
      const processes = this.#connection.backend?.processes;
      if (processes) {
        const unlock = processes.request(lockName(this.#connection), 'shared', () => grant(unlock));
      } else if (hasWebLocks())
        navigator.locks.request(lockName(this.#connection), { mode: 'shared' }, hold).catch(hold);
      else void hold();
    });
  }
}

/** @internal */
export async function withSpools<T>(
  connection: Connection,
  work: (spools: Spools) => Promise<T>,
): Promise<T> {
  const spools = new Spools(connection);
  try {
    return await work(spools);
  } finally {
    await spools.release();
  }
}

/** @internal Frees the pieces of writes that were cut short, and of downloads that were given up. */
export function sweepSpools(connection: Connection): Promise<void> {
  const sweep = (isWriting?: boolean) =>
    connection.call((engine) => engine.releaseSpools(undefined, isWriting));
  const processes = connection.backend?.processes;
  if (processes) return processes.ifAvailable(lockName(connection), sweep);
  if (!hasWebLocks()) return sweep();
  return navigator.locks.request(lockName(connection), { ifAvailable: true }, (lock) => sweep(!lock));
}
