// The engine's own backends, as JavaScript sees any other.
import { fromEngine } from '../common/errors.js';
import { openBuiltInBackend } from '../generated/engine.js';
import type { Backend } from './backend.js';
import { ownBackends } from './checked-backend.js';

function rethrow(thrown: unknown): never {
  throw fromEngine(thrown);
}

export async function openBuiltIn(name: string, kind: 'indexeddb' | 'memory'): Promise<Backend> {
  const backend = await openBuiltInBackend(name, kind === 'memory').catch(rethrow);
  const builtIn: Backend = {
    read: (ranges) => backend.read(ranges).catch(rethrow),
    commit: ({ head, manifestRow, logRow, deletes, puts, durability, racesLost }) =>
      backend
        .commit(head, manifestRow, logRow, deletes, puts, durability === 'strict', racesLost)
        .catch(rethrow),
    watch: (listener) => backend.watch(listener),
    recreate: () => backend.recreate().catch(rethrow),
    dropLeftovers: (isHeadOnly) => backend.dropLeftovers(isHeadOnly),
    destroy: () => backend.destroy().catch(rethrow),
    close: () => (backend.close(), backend.free()),
  };
  ownBackends.add(builtIn);
  return builtIn;
}
