// Starts the notes with no network, and uploads their pending writes after they have closed.
import { handleBackgroundSync } from 'settee/service-worker';
import { init, open } from 'settee/slim';
import { SETTINGS, databaseName, hasStaleCookie, readAccount } from '../notes/account/account';

declare const self: ServiceWorkerGlobalScope;
/** The build fills these in: the app's files, and a hash of their content. */
declare const FILES: string[];
declare const VERSION: string;

const CACHE_PREFIX = 'field-notes-';
const cacheName = CACHE_PREFIX + VERSION;

async function keepFiles(): Promise<void> {
  const cache = await caches.open(cacheName);
  await cache.addAll(FILES.map((file) => new Request(file, { cache: 'no-cache' })));
}

async function dropOldFiles(): Promise<void> {
  for (const name of await caches.keys())
    if (name.startsWith(CACHE_PREFIX) && name !== cacheName) await caches.delete(name);
}

async function load(url: string): Promise<Response> {
  return (await caches.match(url, { cacheName, ignoreSearch: true })) ?? fetch(url);
}

// A new version waits for the open pages to close, so that a script never meets another version's engine.
self.addEventListener('install', (event) => event.waitUntil(keepFiles()));
self.addEventListener('activate', (event) => event.waitUntil(dropOldFiles()));

const kept = new Set(FILES.map((file) => new URL(file, location.href).href));
self.addEventListener('fetch', (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (kept.has(origin + pathname)) event.respondWith(load(origin + pathname));
});

async function currentAccount() {
  await init(load('../assets/settee.wasm'));
  const settings = await open(SETTINGS);
  return readAccount(settings).finally(() => settings.close());
}

// Notes with a passphrase do not open here, and upload at the next visit.
handleBackgroundSync({
  auth: 'cookie',
  open: async () => open(databaseName((await currentAccount()).server)),
  // The user may have signed out since the page asked.
  async url(db) {
    const account = await currentAccount();
    const isCurrent = databaseName(account.server) === db.name && !hasStaleCookie(account);
    return isCurrent ? account.server?.url : undefined;
  },
});
