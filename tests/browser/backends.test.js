// The backends' shared suite in a browser, and what encryption must keep of IndexedDB's ways.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { casesFor, storages } from '../support/backend-suite.js';
import { Profile, accessRows, startSite } from '../support/browser.js';
import { eventually } from '../support/helpers.js';

const files = { '/suite.js': readFileSync(new URL('../support/backend-suite.js', import.meta.url)) };
const KINDS = ['memory', 'indexeddb'];

async function setUp(t) {
  const [profile, site] = [await Profile.launch(t), await startSite(t, { files })];
  async function tab() {
    const page = await profile.open(site);
    await page.evaluate(async () => {
      Object.assign(window, await import('/suite.js'), await import('/settee/storage/storage.js'));
      const key = await crypto.subtle.importKey('raw', new Uint8Array(32), 'AES-GCM', false, [
        'encrypt',
        'decrypt',
      ]);
      const encryption = (window.encryption = (await import('/settee/encryption.js')).encrypted({ key }));
      window.openHidden = async () => void (window.db = await window.settee.open('test', { encryption }));
    });
    return page;
  }
  return { profile, site, tab };
}

test('every backend passes the suite', async (t) => {
  const { profile, tab } = await setUp(t);
  const page = await tab();
  const run = ([kinds, name, caseName]) => {
    const { RowStorage, settee, encryption } = window;
    return window.runCase(
      { ...settee, RowStorage },
      window.storages(RowStorage, kinds, encryption)[name](),
      caseName,
    );
  };
  for (const name of Object.keys(storages(undefined, KINDS)))
    for (const caseName of casesFor(name))
      await t.test(`${name}: ${caseName}`, () => page.evaluate(run, [KINDS, name, caseName]));
  assert.deepEqual(profile.errors, []);
});

test('encrypted rows reach another tab, and neither IndexedDB nor the channel shows a key', async (t) => {
  const { tab } = await setUp(t);
  const [reader, writer] = [await tab(), await tab()];
  await reader.evaluate(async () => {
    window.messages = [];
    window.channel = new BroadcastChannel('settee:test');
    window.channel.onmessage = ({ data }) => window.messages.push(data);
    await window.openHidden();
    (window.live = window.db.live.allDocs()).subscribe(() => {});
  });
  await writer.evaluate(async () => {
    await window.openHidden();
    window.db.subscribe(() => {});
    await window.db.put({ _id: 'secret in the log' });
    await window.db.put({ _id: 'secret in a page', text: 'x'.repeat(500_000) });
  });
  await eventually(() => reader.evaluate(() => window.live.getSnapshot()?.total_rows === 2));
  assert.deepEqual(new Set(await reader.evaluate(() => window.messages)), new Set([null, false]));
  const rows = await reader.evaluate(accessRows);
  assert.ok(rows.length > 5 && rows.every(([, bytes]) => !atob(bytes).includes('secret')));
});

test('an encrypted commit whose outcome is in doubt is applied exactly once', async (t) => {
  const { profile, tab } = await setUp(t);
  await profile.context.addInitScript(() => {
    const { transaction } = IDBDatabase.prototype;
    IDBDatabase.prototype.transaction = function (...args) {
      const made = transaction.apply(this, args);
      if (window.faults > 0 && args[1] === 'readwrite') {
        window.faults--;
        // The commit lands, and the page is told that it did not.
        made.addEventListener(
          'complete',
          (event) => (event.stopImmediatePropagation(), this.close(), made.onabort()),
        );
      }
      return made;
    };
  });
  const outcome = await (
    await tab()
  ).evaluate(async () => {
    await window.openHidden();
    const items = window.db.collection('c');
    await items.create({ _id: 'i', text: '' });
    // The first is a log row, and the second a flush.
    for (const text of ['a', 'b'.repeat(400_000)]) {
      window.faults = 1;
      await items.splice('i', ['text'], 0, 0, text);
    }
    return [(await items.get('i')).text.length, (await items.history('i')).length, window.faults];
  });
  assert.deepEqual(outcome, [400_001, 3, 0]);
});

test('a full quota and an eviction are named through encryption', async (t) => {
  const { profile, site, tab } = await setUp(t);
  const session = await profile.context.newCDPSession(await profile.open(site));
  await session.send('Storage.overrideQuotaForOrigin', { origin: site, quotaSize: 1_000_000 });
  const page = await tab();
  // Chromium counts a failed write against the quota until it has tidied its files, which takes any time.
  await page.exposeFunction('makeRoom', () =>
    session.send('Storage.overrideQuotaForOrigin', { origin: site }),
  );
  const outcomes = await page.evaluate(async () => {
    await window.openHidden();
    const { db } = window;
    const put = (doc) =>
      db.put(doc).then(
        ({ id }) => id,
        ({ name }) => name,
      );
    const found = [await put({ _id: 'large', text: 'x'.repeat(3_000_000) })];
    await window.makeRoom();
    found.push(await put({ _id: 'small' }));
    await new Promise((resolve) => (indexedDB.deleteDatabase('settee:test').onsuccess = resolve));
    return [...found, await put({ _id: 'lost' }), await put({ _id: 'afresh' }), (await db.info()).doc_count];
  });
  assert.deepEqual(outcomes, ['quota_exceeded', 'small', 'database_deleted', 'afresh', 1]);
});
