// Makes what the core needs among connections out of the little that a backend's `sharing` has.
import type { Connection } from '../runtime/connection.js';
import type { AttachedBackend, Processes } from '../runtime/custom-storage.js';
import type { Sharing } from './backend.js';
import { openStoredChannel } from './stored-channel.js';

type TryLock = NonNullable<Sharing['tryLock']>;

/** About how long a job goes undone after the end of the process that had it. */
const LOCK_RETRY_MILLISECONDS = 100;

function processesWith(tryLock: TryLock, isEnded: () => boolean): Processes {
  return {
    request(name, mode, granted) {
      let isWithdrawn = false;
      let undo: (() => void) | undefined;
      const attempt = async () => {
        // Where no lock can be had, as in a read-only folder, every process does the job.
        const unlock = await Promise.resolve()
          .then(() => (isEnded() ? () => {} : tryLock(name, mode)))
          .catch(() => () => {});
        if (isWithdrawn) return unlock?.();
        undo = unlock;
        if (unlock) return granted();
        // Spread out, since two that ask at the same moment may both be refused.
        const timer = setTimeout(() => void attempt(), LOCK_RETRY_MILLISECONDS * (0.5 + Math.random()));
        undo = () => clearTimeout(timer);
      };
      void attempt();
      return () => {
        if (!isWithdrawn) undo?.();
        isWithdrawn = true;
      };
    },
    async ifAvailable(name, work) {
      let unlock;
      try {
        unlock = await tryLock(name, 'exclusive');
      } catch {
        return work();
      }
      return work(!unlock).finally(unlock);
    },
    openChannel: (connection, listener) => openStoredChannel(connection as Connection, listener),
  };
}

/** `end` is to be called once the backend is closed. */
export function shareThrough(
  sharing: Sharing | undefined,
): Pick<AttachedBackend, 'sharedName' | 'processes' | 'poll' | 'keepAlive'> & { end: () => void } {
  if (sharing && typeof sharing.id !== 'string') throw new TypeError('`sharing.id` must be a string.');
  let isEnded = false;
  // These two are hints, so their failure must not fail a call.
  const hint = (give: () => void) => {
    try {
      if (!isEnded) give();
    } catch {
      // A read or a commit meets the fault itself.
    }
  };
  return {
    // Marked, so that it is not the name of a database in IndexedDB.
    sharedName: sharing && `\0${sharing.id}`,
    processes: sharing?.tryLock && processesWith(sharing.tryLock.bind(sharing), () => isEnded),
    poll: () => hint(() => sharing?.poll?.()),
    keepAlive: (isAwaited) => hint(() => sharing?.keepAlive?.(isAwaited)),
    end: () => void (isEnded = true),
  };
}
