// Uploads pending writes after the app has closed, through Background Sync. One half runs in the page.
import type { Database } from '../api/database.js';
import { knownOptions } from '../common/known-options.js';
import type { Sync } from '../sync/live-sync.js';
import { ONCE_OPTIONS, planOnce } from '../sync/options.js';
import type { SyncOptions } from '../types/sync.js';

const DEFAULT_TAG = 'settee';

/** TypeScript's libraries leave out Background Sync, which not every browser has. */
interface Registration extends ServiceWorkerRegistration {
  sync?: { register(tag: string): Promise<void> };
}

interface SyncEvent extends Event {
  tag: string;
  waitUntil(work: Promise<unknown>): void;
}

/** Pairs a page's request with a worker's handler. */
export interface BackgroundSyncTag {
  /** An app with several databases gives each its own. The default is `'settee'`. */
  tag?: string;
}

type Syncable = Pick<Database, 'pending' | 'syncOnce' | 'close'>;

/** The options of `handleBackgroundSync`. The rest are those of `syncOnce`. */
export interface BackgroundSyncOptions<Db> extends SyncOptions, BackgroundSyncTag {
  /** Opens the page's database, for which no views are needed. It is closed after each upload. */
  open: () => Promise<Db>;
  /** The server. A function is given the database, where the page may have left the address, and may give none. */
  url: string | URL | ((db: Db) => string | URL | undefined | Promise<string | URL | undefined>);
}

/**
 * In a page: asks for a Background Sync whenever writes are pending and the server is out of reach or the page is
 * hidden. Where the browser has none, the writes wait for the next visit. Returns a function that stops it.
 */
export function requestBackgroundSync(sync: Sync, options: BackgroundSyncTag = {}): () => void {
  const { tag = DEFAULT_TAG } = knownOptions(options, { tag: true }, '`requestBackgroundSync`');
  let wasNeeded = false;
  const register = async () => {
    const registration: Registration = await navigator.serviceWorker.ready;
    await registration.sync?.register(tag);
  };
  const check = () => {
    const { pending, state } = sync.status;
    const isNeeded = pending > 0 && (state === 'offline' || document.hidden);
    // It fails where there are no service workers, or the user has turned Background Sync off.
    if (isNeeded && !wasNeeded) register().catch(() => {});
    wasNeeded = isNeeded;
  };
  const unsubscribe = sync.subscribe(check);
  document.addEventListener('visibilitychange', check);
  return () => {
    unsubscribe();
    document.removeEventListener('visibilitychange', check);
  };
}

/**
 * In a service worker, at its top level: answers `requestBackgroundSync` by syncing once, if anything is still
 * pending. When that fails, the browser tries again later.
 */
export function handleBackgroundSync<Db extends Syncable>(given: BackgroundSyncOptions<Db>): void {
  const names = { ...ONCE_OPTIONS, tag: true, open: true, url: true } as const;
  const { tag = DEFAULT_TAG, open, url, ...options } = knownOptions(given, names, '`handleBackgroundSync`');
  // Checked now, since nobody would see it fail after the app has closed.
  planOnce(options, 'both');
  const upload = async () => {
    const db = await open();
    try {
      const peer = typeof url === 'function' ? await url(db) : url;
      // A bare push would leave conflicts in plain documents that pulling first merges away.
      if (peer && (await db.pending(peer, options)) > 0) await db.syncOnce(peer, options);
    } finally {
      await db.close();
    }
  };
  addEventListener('sync', (event) => {
    const request = event as SyncEvent;
    if (request.tag === tag) request.waitUntil(upload());
  });
}
