// Makes values for the option `storage` of `open`. This is internal: the package's own entry points build on it.
import { type AttachedBackend, CustomStorage } from '../runtime/custom-storage.js';
import type { StorageKind } from '../types/database.js';
import type { Awaitable, Backend } from './backend.js';
import { openBuiltIn } from './built-in.js';
import { CheckedBackend, withNamedErrors } from './checked-backend.js';
import { shareThrough } from './sharing.js';

export type { Backend, RowCommit, RowRange } from './backend.js';

type OpenBackend = (name: string) => Awaitable<Backend>;

async function closeOnFailure<T>(backend: CheckedBackend, step: () => Awaitable<T>): Promise<T> {
  try {
    return await withNamedErrors(step, 'storage_unavailable');
  } catch (error) {
    await backend.close().catch(() => {});
    throw error;
  }
}

export class RowStorage extends CustomStorage {
  readonly #open: OpenBackend;

  /** `open` makes a new connection to the database of that name, and creates no row. */
  constructor(
    open: OpenBackend,
    readonly kind: StorageKind = 'custom',
  ) {
    super();
    this.#open = open;
  }

  static from(storage: RowStorage | 'indexeddb' | 'memory'): RowStorage {
    return typeof storage === 'string'
      ? new RowStorage((name) => openBuiltIn(name, storage), storage)
      : storage;
  }

  async open(name: string): Promise<CheckedBackend> {
    return new CheckedBackend(await withNamedErrors(() => this.#open(name), 'storage_unavailable'));
  }

  async attach(name: string): Promise<AttachedBackend> {
    const backend = await this.open(name);
    // Watched before the engine reads anything, so that no commit falls in between.
    let hasMissed = false;
    let tell: () => unknown = () => (hasMissed = true);
    await closeOnFailure(backend, () => backend.watch(() => void tell()));
    const sharing = await closeOnFailure(backend, () => shareThrough(backend.sharing));
    return {
      ...sharing,
      async estimate() {
        const figures = await backend.estimate?.();
        return figures && { persisted: true, usage: figures.usage, quota: figures.quota };
      },
      read: (ranges) => backend.read(ranges),
      commit(head, manifestRow, logRow, deletes, puts, isStrict, racesLost) {
        const durability = isStrict ? 'strict' : 'relaxed';
        return backend.commit({
          head: head ?? undefined,
          logRow,
          deletes,
          puts,
          durability,
          manifestRow,
          racesLost,
        });
      },
      recreate: () => backend.recreate(),
      watch(listener) {
        tell = listener;
        if (hasMissed) listener();
      },
      close: (destroy) =>
        (destroy ? backend.destroy().finally(() => backend.close()) : backend.close()).finally(sharing.end),
    };
  }
}
