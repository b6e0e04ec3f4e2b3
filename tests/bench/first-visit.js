// The time from navigation to the first write, for a visitor with an empty cache on a slow network.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { root } from '../../scripts/lib/process.js';
import { startSite } from '../support/browser.js';

/** 1.6 Mbit/s down and 750 kbit/s up, in bytes, with 150 ms before each reply. */
const NETWORK = { offline: false, latency: 150, downloadThroughput: 200_000, uploadThroughput: 93_750 };
const PRELOAD = '<link rel="preload" href="/settee.wasm" as="fetch">';

/** The least that an app imports to write. */
const OPENERS = {
  Settee: "import { open } from 'settee'; const db = await open('first');",
  'PouchDB idb': "import PouchDB from 'pouchdb-browser'; const db = new PouchDB('first');",
};
const WRITE = `await db.put({ _id: 'a', title: 'Roof' });
  const writtenAt = performance.now();
  window.result = { writtenAt, title: (await db.get('a')).title };`;

/** Each visit is to a site of its own, and so finds nothing cached or stored. */
async function visit({ profile, context }, script, head) {
  const plain = {
    '/': `<!doctype html><link rel="icon" href="data:,">${head}<script type="module" src="/main.js"></script>`,
    '/main.js': script,
    '/settee.wasm': readFileSync(join(root, 'pkg/dist/settee.wasm')),
  };
  const files = Object.fromEntries(
    Object.entries(plain).map(([path, body]) => [path, gzipSync(body, { level: 9 })]),
  );
  const requests = [];
  const site = await startSite(context, {
    files,
    csp: '',
    headers: { 'content-encoding': 'gzip' },
    requests,
  });
  const page = await profile.context.newPage();
  const devTools = await profile.context.newCDPSession(page);
  await devTools.send('Network.enable');
  await devTools.send('Network.emulateNetworkConditions', NETWORK);
  await page.goto(site);
  const { writtenAt, title } = await (await page.waitForFunction(() => window.result)).jsonValue();
  await page.close();
  if (title !== 'Roof' || new Set(requests).size !== requests.length)
    throw new Error(`Wrong result for the first visit, which asked for ${requests.join(', ')}`);
  return writtenAt;
}

export async function firstVisit(browser) {
  const script = await browser.bundle(OPENERS[browser.name] + WRITE);
  const firstWrite = await visit(browser, script, '');
  return browser.name === 'Settee'
    ? { firstWrite, preloadedWrite: await visit(browser, script, PRELOAD) }
    : { firstWrite };
}
