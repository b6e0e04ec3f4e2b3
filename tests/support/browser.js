// Real Chromium with profiles on disk, and a site that serves the built package.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { root } from '../../scripts/lib/process.js';
import { ensureChromium } from '../../scripts/lib/tools.js';

const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.wasm': 'application/wasm' };
const PAGE = {
  '/': '<!doctype html><title>Settee</title><script type="module" src="/main.js"></script>',
  '/main.js': "import * as settee from '/settee/index.js'; window.settee = settee;",
};

/**
 * Serves the package under /settee/, and a page that has it as `window.settee`. `files` adds more, by path.
 * Resolves to the site's URL. Every page has the strictest policy that Settee supports, unless `csp` says otherwise.
 * `headers` go on every reply, `redirects` leads from paths to URLs, and `requests` collects the path of each request.
 */
export async function startSite(t, options = {}) {
  const { files = {}, csp = "script-src 'self' 'wasm-unsafe-eval'", redirects = {}, requests } = options;
  const server = createServer(async (request, response) => {
    requests?.push(request.url);
    const { pathname } = new URL(request.url, 'http://127.0.0.1');
    if (redirects[pathname]) return void response.writeHead(302, { location: redirects[pathname] }).end();
    const built = () =>
      readFile(join(root, 'pkg/dist', pathname.slice('/settee/'.length))).catch(() => undefined);
    const body =
      files[pathname] ?? PAGE[pathname] ?? (pathname.startsWith('/settee/') ? await built() : undefined);
    const headers = {
      'content-type': TYPES[extname(pathname)] ?? 'text/html',
      'cache-control': 'max-age=3600',
      ...options.headers,
    };
    response
      .writeHead(body === undefined ? 404 : 200, {
        ...headers,
        ...(csp && { 'content-security-policy': csp }),
      })
      .end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** One browser profile. It is on disk, because incognito contexts keep IndexedDB in memory. */
export class Profile {
  /** What pages threw without catching it. */
  errors = [];

  /** `options` go to Playwright's `launchPersistentContext`. */
  static async launch(t, options = {}) {
    const profile = new Profile();
    profile.folder = mkdtempSync(join(tmpdir(), 'settee-profile-'));
    profile.options = options;
    t.after(() => profile.remove());
    await profile.start();
    return profile;
  }

  async start() {
    const args = [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      ...(this.options.args ?? []),
    ];
    this.context = await chromium.launchPersistentContext(this.folder, {
      ...this.options,
      executablePath: ensureChromium(),
      args,
    });
    this.context.setDefaultTimeout(90_000);
    this.context.on('weberror', (event) => this.errors.push(event.error()));
  }

  async restart() {
    await this.context.close();
    await this.start();
  }

  /** Ends the browser's processes without warning, and starts it again. */
  async crash() {
    const session = await this.context.browser().newBrowserCDPSession();
    const { processInfo } = await session.send('SystemInfo.getProcessInfo');
    const closed = new Promise((resolve) => this.context.once('close', resolve));
    // Playwright starts it as the leader of a process group of its own.
    process.kill(-processInfo.find(({ type }) => type === 'browser').id, 'SIGKILL');
    await closed;
    await this.start();
  }

  /** Opens a new tab. */
  async open(url) {
    const page = await this.context.newPage();
    await page.goto(url);
    return page;
  }

  /** Brings forward the browser's own retry, which is minutes away. The service worker starts cold. */
  async fireBackgroundSync(origin) {
    const devTools = await this.context.newCDPSession(await this.context.newPage());
    const registered = new Promise((resolve) =>
      devTools.on('ServiceWorker.workerRegistrationUpdated', ({ registrations }) =>
        registrations.filter(({ scopeURL }) => scopeURL.endsWith('/')).forEach(resolve),
      ),
    );
    await devTools.send('ServiceWorker.enable');
    const { registrationId } = await registered;
    await devTools.send('ServiceWorker.stopAllWorkers');
    await devTools.send('ServiceWorker.dispatchSyncEvent', {
      origin,
      registrationId,
      tag: 'settee',
      lastChance: false,
    });
  }

  async remove() {
    await this.context.close();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Opens a tab with the database `test` as `window.db`. */
export async function openTab(profile, site, options) {
  const page = await profile.open(site);
  await page.evaluate(
    async (options) => void (window.db = await window.settee.open('test', options)),
    options,
  );
  return page;
}

/** Run as an init script, it puts the engine's memory in `window.wasmMemory`. */
export function exposeWasmMemory() {
  const instantiate = WebAssembly.instantiateStreaming;
  WebAssembly.instantiateStreaming = async (...args) => {
    const result = await instantiate(...args);
    window.wasmMemory = result.instance.exports.memory;
    return result;
  };
}

/** Reads the database's rows as `[number, base64]`, after writing any that are given. It runs in a page. */
export async function accessRows(written = []) {
  const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
  const opening = indexedDB.open('settee:test');
  opening.onupgradeneeded = () => opening.result.createObjectStore('rows');
  const database = await done(opening);
  const rows = database.transaction('rows', 'readwrite').objectStore('rows');
  for (const [number, bytes] of written)
    rows.put(
      Uint8Array.from(atob(bytes), (letter) => letter.charCodeAt(0)),
      number,
    );
  const [numbers, values] = await Promise.all([done(rows.getAllKeys()), done(rows.getAll())]);
  database.close();
  return numbers.map((number, index) => [
    number,
    btoa(Array.from(values[index], (byte) => String.fromCharCode(byte)).join('')),
  ]);
}
