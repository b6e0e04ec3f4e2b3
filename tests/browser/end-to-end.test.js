// A page that is encrypted end to end, beside a tab and a service worker that lack the option.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/lib/process.js';
import { Profile, openTab, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { leaked, makeKey, member, requestsOf } from '../support/end-to-end.js';
import { eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';
import { bundle } from './support/bundle.js';

const WORKER = `
import { init, open } from 'settee/slim';
init('/settee.wasm');
addEventListener('message', (event) => {
  const sync = async () => (await open('test')).syncOnce(event.data);
  event.waitUntil(sync().then(() => 'synced', (error) => error.name).then((name) => event.source.postMessage(name)));
});`;

test('neither another tab nor a service worker sends plain text', async (t) => {
  const remote = await createDatabase(t);
  const [proxy, raw] = [await Proxy.start(t, remote), Array.from({ length: 32 }, (_, n) => n)];
  const files = {
    '/sw.js': await bundle(WORKER, { format: 'iife' }),
    '/settee.wasm': readFileSync(join(root, 'pkg/dist/settee.wasm')),
  };
  const [site, profile] = [await startSite(t, { files }), await Profile.launch(t)];
  const other = await openTab(profile, site);
  await other.evaluate((url) => (window.sync = window.db.sync(url)).settled(), proxy.url);

  const page = await profile.open(site);
  await page.evaluate(async (raw) => {
    const { endToEnd } = await import('/settee/encryption.js');
    const key = await crypto.subtle.importKey('raw', new Uint8Array(raw), 'AES-GCM', false, [
      'encrypt',
      'decrypt',
    ]);
    window.db = await window.settee.open('test', { endToEnd: endToEnd(() => [key]) });
    await window.db.collection('notes').create({ _id: 'n1', title: 'From the page' });
    await window.db.collection('notes').putAttachment('n1', 'plan', new Blob(['The plan of the roof']));
  }, raw);
  await other.evaluate(() => window.db.collection('notes').create({ _id: 'n2', title: 'From another tab' }));
  await eventually(() => other.evaluate(() => window.sync.status.error?.name === 'wrong_key'));
  const answer = await page.evaluate(async (url) => {
    await navigator.serviceWorker.register('/sw.js');
    (await navigator.serviceWorker.ready).active.postMessage(url);
    return new Promise((resolve) => (navigator.serviceWorker.onmessage = ({ data }) => resolve(data)));
  }, proxy.url);
  assert.deepEqual([answer, await remote.ids()], ['wrong_key', []]);

  // The tab without keys leads a sync of its own, and does not hold this one up.
  await page.evaluate((url) => window.db.sync(url).settled(), proxy.url);
  assert.deepEqual(
    leaked(['From the page', 'From another tab', 'The plan of the roof'], requestsOf(proxy)),
    [],
  );
  const { db, notes } = await member(t, { '': [await makeKey(Buffer.from(raw))] });
  await db.pull(remote.url);
  assert.deepEqual(
    (await notes.all()).map(({ title }) => title),
    ['From the page', 'From another tab'],
  );
  assert.equal(await (await notes.getAttachment('n1', 'plan')).text(), 'The plan of the roof');
  assert.deepEqual(profile.errors, []);
});
