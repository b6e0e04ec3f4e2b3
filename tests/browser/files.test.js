import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { Profile, exposeWasmMemory, openTab, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { LARGE, PIECE } from '../support/files.js';
import { device } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

/** Run as an init script. */
function addHelpers() {
  window.noise = (size) => {
    const bytes = new Uint8Array(size);
    for (let at = 0; at < size; at += 65536) crypto.getRandomValues(bytes.subarray(at, at + 65536));
    return new Blob([bytes]);
  };
  window.hashOf = async (blob) =>
    new Uint8Array(await crypto.subtle.digest('SHA-256', await blob.arrayBuffer())).join();
  /** Resolves once half of a file is stored. `window.finish` lets the rest follow. */
  window.writeHalf = (size) =>
    new Promise((halfway) => {
      const file = (window.file = window.noise(size));
      const gate = new Promise((resolve) => (window.finish = resolve));
      file.slice = (start, end) => {
        const piece = Blob.prototype.slice.call(file, start, end);
        const arrayBuffer = () => (halfway(), gate.then(() => Blob.prototype.arrayBuffer.call(piece)));
        return start < size / 2 ? piece : Object.assign(piece, { arrayBuffer });
      };
      window.writing = window.db.collection('items').putAttachment('a', 'f', file);
    });
  window.storedBytes = async () => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await done(indexedDB.open('settee:test'));
    const rows = await done(
      database
        .transaction('rows')
        .objectStore('rows')
        .getAll(IDBKeyRange.upperBound(2 ** 46)),
    );
    database.close();
    return rows.reduce((sum, row) => sum + row.length, 0);
  };
}

async function setUp(t) {
  const [site, profile] = [await startSite(t), await Profile.launch(t)];
  const newTab = async () => {
    for (const script of [addHelpers, exposeWasmMemory]) await profile.context.addInitScript(script);
    return openTab(profile, site);
  };
  const page = await newTab();
  await page.evaluate(() => window.db.collection('items').create({ _id: 'a' }));
  return { profile, page, newTab };
}

test('compacting in another tab spares a write that is under way, and frees one that was cut short', async (t) => {
  const { page, newTab } = await setUp(t);
  const other = await newTab();
  const compact = () =>
    other.evaluate(() => window.db.compact({ trimBefore: Date.now() }).then(window.storedBytes));
  await page.evaluate((size) => window.writeHalf(size), LARGE);
  assert.ok((await compact()) > 3 * PIECE);
  const [written, read] = await page.evaluate(async () => {
    window.finish();
    await window.writing;
    const items = window.db.collection('items');
    const hashes = await Promise.all([window.file, await items.getAttachment('a', 'f')].map(window.hashOf));
    await items.removeAttachment('a', 'f');
    return hashes;
  });
  assert.equal(read, written);

  await page.evaluate((size) => window.writeHalf(size), LARGE);
  await page.close();
  await other.waitForFunction(() => navigator.locks.request('settee-spools:test', () => true));
  assert.deepEqual(
    await other.evaluate(async () => (await window.db.collection('items').get('a'))._attachments),
    {},
  );
  assert.ok((await compact()) < 50_000);
});

test('a download from another origin resumes after the browser has restarted', async (t) => {
  const [{ profile, page, newTab }, remote, db] = [await setUp(t), await createDatabase(t), await device(t)];
  const [proxy, bytes] = [await Proxy.start(t, remote), randomBytes(LARGE)];
  await db.putAttachment('d', 'f', bytes, 'video/mp4');
  await db.push(remote.url);
  const isFile = ({ path }) => path.includes('/d/f?');
  proxy.fault = (request) =>
    isFile(request) ? (request.headers.range ? 'lose-request' : { breakAfter: LARGE - 500 }) : undefined;
  assert.equal(
    await page.evaluate((url) => window.db.pull(url).catch(({ name }) => name), proxy.url),
    'unreachable',
  );

  await profile.restart();
  [proxy.fault, proxy.requests.length] = [() => undefined, 0];
  const pull = (url) =>
    window.db
      .pull(url)
      .then(() => window.db.getAttachment('d', 'f'))
      .then(window.hashOf);
  const hash = await (await newTab()).evaluate(pull, proxy.url);
  assert.equal(hash, new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)).join());
  assert.ok(proxy.requests.find(isFile).received < LARGE);
});

test('the engine never holds a large file whole', async (t) => {
  const [{ page }, remote, size] = [await setUp(t), await createDatabase(t), 24e6];
  const { hashes, memory } = await page.evaluate(
    async ([url, size]) => {
      const [{ db, settee }, files] = [window, [window.noise(size), window.noise(size)]];
      await db.collection('items').putAttachment('a', 'f', files[0]);
      await db.putAttachment('d', 'f', files[1]);
      await db.push(url);
      const [pulled, imported] = [await settee.open('pulled'), await settee.open('imported')];
      await pulled.pull(url);
      await imported.import(pulled.export());
      files.push(
        await imported.collection('items').getAttachment('a', 'f'),
        await imported.getAttachment('d', 'f'),
      );
      await imported.check();
      return {
        hashes: await Promise.all(files.map(window.hashOf)),
        memory: window.wasmMemory.buffer.byteLength,
      };
    },
    [remote.url, size],
  );
  assert.deepEqual(hashes.slice(2), hashes.slice(0, 2));
  assert.ok(memory < size, `${memory} bytes`);
});
