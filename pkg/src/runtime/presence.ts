// Lets a sign-out reach every tab and worker that has a database open, and tell when all have closed it.
import { hasWebLocks } from '../common/web-locks.js';

/** That of a channel, on which any message asks for closing, and of a lock that the open connections share. */
export const presenceName = (database: string): string => `settee-open:${database}`;

export interface Presence {
  /** Resolves once no sign-out is under way. */
  ready: Promise<void>;
  /** Resolves when a sign-out asks this connection to close. */
  dismissed: Promise<void>;
  leave(): void;
}

/** A page that holds a lock cannot enter the back/forward cache. With `mayBeCached`, it lets go of it for that. */
export function attend(database: string, mayBeCached: boolean): Presence {
  const [name, leaving] = [presenceName(database), new AbortController()];
  const { signal } = leaving;
  let [dismiss, unlock] = [() => {}, () => {}];
  const lock = () =>
    new Promise<void>((grant) => {
      const held = new Promise<void>((resolve) => (unlock = resolve));
      const hold = () => (grant(), held);
      if (hasWebLocks()) navigator.locks.request(name, { mode: 'shared' }, hold).catch(hold);
      else grant();
    });
  const listen = () => {
    // Without channels the engine refuses to open, and says why.
    if (signal.aborted || !globalThis.BroadcastChannel) return;
    const channel = new BroadcastChannel(name);
    channel.onmessage = dismiss;
    signal.addEventListener('abort', () => channel.close());
  };
  if (mayBeCached && 'document' in globalThis) {
    addEventListener('pagehide', () => unlock(), { signal });
    addEventListener('pageshow', ({ persisted }) => void (persisted && lock()), { signal });
  }
  return {
    dismissed: new Promise((resolve) => (dismiss = resolve)),
    ready: lock().then(listen),
    leave: () => (leaving.abort(), unlock()),
  };
}
