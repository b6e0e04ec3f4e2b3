// An engine that fails in a browser gives up its locks and connections, and leaves the stored data whole.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, openTab, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';

/** Puts the names of the IndexedDB connections that are open in `window.connections`. It runs in a page. */
function countConnections() {
  const [{ open }, { close }] = [IDBFactory.prototype, IDBDatabase.prototype];
  window.connections = new Set();
  IDBFactory.prototype.open = function (...args) {
    const request = open.apply(this, args);
    request.addEventListener('success', () => window.connections.add(request.result));
    return request;
  };
  IDBDatabase.prototype.close = function () {
    window.connections.delete(this);
    close.call(this);
  };
}

test('after running out of memory, a tab holds nothing, and opens its data again', async (t) => {
  const [site, remote] = [await startSite(t), await createDatabase(t)];
  const profile = await Profile.launch(t, { args: ['--js-flags=--wasm-max-mem-pages=1024'] });
  await profile.context.addInitScript(countConnections);
  const page = await openTab(profile, site);
  const held = () =>
    page.evaluate(async () => [window.connections.size, (await navigator.locks.query()).held.length]);
  await page.evaluate(async (url) => {
    await window.db.put({ _id: 'kept' });
    await window.db.sync(url).settled();
  }, remote.url);
  assert.ok((await held()).every((count) => count > 0));

  const names = await page.evaluate(async () => {
    const opening = window.settee.open('new');
    // The request to open that one is now on its way.
    for (let turn = 0; turn < 50; turn++) await undefined;
    const calls = [opening, window.db.post({ text: 'x'.repeat(2 ** 25) })];
    const ended = [...(await Promise.allSettled(calls)), ...(await Promise.allSettled([window.db.close()]))];
    return ended.map(({ reason }) => reason?.name);
  });
  assert.deepEqual(names, Array(3).fill('engine_failed'));
  await eventually(async () => String(await held()) === '0,0');

  const counts = await page.evaluate(async () => {
    const opened = await Promise.all(['test', 'new'].map((name) => window.settee.open(name)));
    return Promise.all(opened.map(async (db) => (await db.post({}), (await db.info()).doc_count)));
  });
  assert.deepEqual([counts, profile.errors], [[2, 1], []]);
});

test('a failure between the rows of a commit stores none of them', async (t) => {
  const [site, profile] = [await startSite(t), await Profile.launch(t)];
  const page = await openTab(profile, site);
  const outcome = await page.evaluate(async () => {
    await window.db.put({ _id: 'kept' });
    const [Bytes, { put }] = [Uint8Array, IDBObjectStore.prototype];
    let rows = 0;
    // The copy of the row after the first finds no memory.
    IDBObjectStore.prototype.put = function (...args) {
      rows++;
      window.Uint8Array = function () {
        window.Uint8Array = Bytes;
        IDBObjectStore.prototype.put = put;
        throw new RangeError('Array buffer allocation failed');
      };
      return put.apply(this, args);
    };
    const docs = Array.from({ length: 5000 }, () => ({ text: crypto.randomUUID().repeat(20) }));
    const { name } = await window.db.bulkDocs(docs).catch((error) => error);
    const db = await window.settee.open('test');
    await db.put({ _id: 'later' });
    return [rows, name, (await db.info()).doc_count, await db.check()];
  });
  assert.deepEqual([outcome, profile.errors], [[1, 'engine_failed', 2, { ok: true, faults: [] }], []]);
});
