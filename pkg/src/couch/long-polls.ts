// Rations the requests that stay open to wait for changes.
//
// A browser opens six HTTP/1.1 connections to a host, for all its tabs. If waits held them all, nothing could upload.
import { hasWebLocks } from '../common/web-locks.js';

const LONG_POLLS_PER_HOST = 3;

/** The slots that this page holds. Where there are Web Locks, each is also a lock. */
const held = new Set<string>();
/** Origins that were last reached over HTTP/2 or 3. One that is not the page's shows it only with `Timing-Allow-Origin`. */
let multiplexed: Set<string> | undefined;

function watchProtocols(): Set<string> {
  const origins = new Set<string>();
  const note = ({ name, nextHopProtocol }: PerformanceResourceTiming) => {
    if (/^h[23]/.test(nextHopProtocol)) origins.add(new URL(name).origin);
    else if (nextHopProtocol) origins.delete(new URL(name).origin);
  };
  const observer = new PerformanceObserver((list) =>
    (list.getEntries() as PerformanceResourceTiming[]).forEach(note),
  );
  observer.observe({ type: 'resource', buffered: true });
  (observer.takeRecords() as PerformanceResourceTiming[]).forEach(note);
  return origins;
}

function tryLock(name: string): Promise<(() => void) | undefined> {
  return new Promise((resolve) => {
    const hold = (lock: Lock | null) => (lock ? new Promise<void>(resolve) : resolve(undefined));
    // Where locks are absent or forbidden, each page counts for itself.
    if (hasWebLocks())
      navigator.locks.request(name, { ifAvailable: true }, hold).catch(() => resolve(() => {}));
    else resolve(() => {});
  });
}

/** Resolves to a function that gives the slot back, or to undefined if all are taken. */
export async function reserveLongPoll(origin: string): Promise<(() => void) | undefined> {
  // Only browsers have the limit, and only HTTPS can lift it.
  const isLimited =
    'isSecureContext' in globalThis &&
    !(origin.startsWith('https:') && (multiplexed ??= watchProtocols()).has(origin));
  if (!isLimited) return () => {};
  for (let slot = 0; slot < LONG_POLLS_PER_HOST; slot++) {
    const name = `settee-wait:${slot}:${origin}`;
    if (held.has(name)) continue;
    held.add(name);
    const unlock = await tryLock(name);
    if (unlock) return () => (held.delete(name), unlock());
    held.delete(name);
  }
  return undefined;
}
