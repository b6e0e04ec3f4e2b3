// Encryption on the device in a real browser: what can be seen of it, other tabs, a kill and a full quota.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { accessRows } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { SECRET } from '../support/encryption.js';
import { eventually } from '../support/helpers.js';
import { launchTabs, openWith } from './support/encrypted-tabs.js';

const setUp = await launchTabs({ after });
const leakingRows = async (page) =>
  (await page.evaluate(accessRows)).filter(([, row]) => atob(row).includes(SECRET));

/** Notes, as text, every message between tabs and the name of every channel and lock. */
function eavesdrop() {
  const asText = (_, value) => (ArrayBuffer.isView(value) ? new TextDecoder('latin1').decode(value) : value);
  const [{ postMessage }, { request }] = [BroadcastChannel.prototype, LockManager.prototype];
  window.heard = { messages: [], locks: [] };
  BroadcastChannel.prototype.postMessage = function (message) {
    window.heard.messages.push(JSON.stringify([this.name, message], asText));
    return postMessage.call(this, message);
  };
  LockManager.prototype.request = function (name, ...rest) {
    window.heard.locks.push(name);
    return request.call(this, name, ...rest);
  };
}

function filesWith(folder, text) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const paths = files.map((file) => join(file.parentPath, file.name));
  return paths.filter((path) => {
    try {
      return ['utf8', 'utf16le'].some((encoding) => readFileSync(path).includes(text, 0, encoding));
    } catch (error) {
      // The browser is still running, and deletes files as it goes.
      if (error.code !== 'ENOENT') throw error;
      return false;
    }
  });
}

/** Two tabs sync, consume, write and read. Resolves to what could be seen from outside. */
async function observeUse(t, seed) {
  const [{ tab, profile }, remote] = [await setUp(t, { isCached: false }), await createDatabase(t)];
  const file = { content_type: 'image/png', data: btoa(SECRET.repeat(200_000)) };
  await remote.put({ _id: 'pulled', text: SECRET, _attachments: { file } });
  const tabs = [await tab(), await tab()];
  for (const page of tabs) {
    await page.evaluate(eavesdrop);
    await openWith(page, seed);
    await page.evaluate(async (url) => {
      const { db, SECRET } = window;
      // By the app's own `fetch`, the file must stay out of the cache too.
      await db.pull(url, { fetch: (...request) => fetch(...request), attachments: 'lazy' });
      await db.getAttachment('pulled', 'file');
      window.sync = db.sync(url, { scopes: [`${SECRET}-scope`], documents: true });
      (await import('/settee/patterns/consumer.js')).consume(db, SECRET, () => {}, {
        selector: { never: 1 },
      });
      (window.live = db.live.get(`${SECRET}-logged`)).subscribe(() => {});
    }, remote.url);
  }
  await tabs[0].evaluate(() => window.plant(window.db, 100));
  await eventually(() => tabs[1].evaluate(() => window.live.getSnapshot()));
  for (const page of tabs) await page.evaluate(() => window.sync.settled());
  assert.ok((await remote.ids()).includes(`${SECRET}-logged`));
  const heard = await Promise.all(tabs.map((page) => page.evaluate(() => window.heard)));
  const others = await tabs[0].evaluate(async () => ({
    storage:
      localStorage.length + sessionStorage.length + document.cookie.length + (await caches.keys()).length,
    databases: (await indexedDB.databases()).map(({ name }) => name),
  }));
  assert.deepEqual([others, profile.errors], [{ storage: 0, databases: ['settee:test'] }, []]);
  const [messages, locks] = ['messages', 'locks'].map((kind) => heard.flatMap((own) => own[kind]));
  assert.equal(new Set(locks.filter((name) => name.startsWith('settee:test:'))).size, 1);
  const shows = (texts, pattern = SECRET) => texts.some((text) => text.match(pattern));
  return {
    rows: (await leakingRows(tabs[0])).length > 0,
    messages: shows(messages),
    statuses: shows(messages, /listening|proof|identity/),
    locks: shows(locks),
    files: filesWith(profile.folder, SECRET).length > 0,
  };
}

// First, since the later tests leave the secret in the profile's files.
test('a planted secret shows in no row, message, lock or file, and in all of them without encryption', async (t) => {
  const places = ['rows', 'messages', 'statuses', 'locks', 'files'];
  const everywhere = (isShown) => Object.fromEntries(places.map((place) => [place, isShown]));
  assert.deepEqual(await observeUse(t, 1), everywhere(false));
  assert.deepEqual(await observeUse(t, undefined), everywhere(true));
});

test('a tab that writes while another encrypts loses nothing that resolved, and leaves nothing plain', async (t) => {
  const { tab } = await setUp(t);
  const [plain, encrypting] = [await tab(), await tab()];
  await openWith(plain);
  await plain.evaluate(() => window.plant(window.db));
  const writing = plain.evaluate(async () => {
    for (let count = 0; ; count++) {
      const outcome = await window.nameOf(window.db.put({ _id: `w${count}`, text: window.SECRET }));
      if (outcome !== 'ok') return [count, outcome];
    }
  });
  assert.equal(await openWith(encrypting, 1), 'ok');
  const [count, outcome] = await writing;
  const { documents, faults } = await encrypting.evaluate(() => window.read(window.db));
  assert.deepEqual(
    [outcome, documents, faults, await leakingRows(plain)],
    ['wrong_key', 501 + count, [], []],
  );
});

test("the browser's files lose the plain text after encrypting in place, and the old key after a rekey", async (t) => {
  const { tab, profile, site } = await setUp(t);
  const page = await tab();
  const folder = join(
    profile.folder,
    `Default/IndexedDB/http_127.0.0.1_${new URL(site).port}.indexeddb.leveldb`,
  );
  await openWith(page);
  await page.evaluate(() => window.plant(window.db).then(() => window.db.close()));
  assert.ok(filesWith(folder, SECRET).length > 0);
  await openWith(page, 1);
  await eventually(() => filesWith(folder, SECRET).length === 0);

  await page.evaluate(() => window.db.compact());
  const [[, head]] = await page.evaluate(accessRows);
  const [, oldKey] = /"key\.([\w+/]{20})/.exec(atob(head));
  assert.ok(filesWith(folder, oldKey).length > 0);
  await page.evaluate(async () => window.db.rekey(await window.keyed(2)));
  await eventually(() => filesWith(folder, oldKey).length === 0);
});

test('a plain tab that hears nothing commits nothing, and leaves no plain row', async (t) => {
  const { tab } = await setUp(t);
  const [behind, early, late, encrypting] = [await tab(), await tab(), await tab(), await tab()];
  for (const page of [behind, early, late]) {
    await page.evaluate(() => Object.defineProperty(BroadcastChannel.prototype, 'onmessage', { set() {} }));
    // With no indexes, it reads nothing unasked.
    await page.evaluate(async (isEarly) => {
      window.db = await window.settee.open('test');
      await window.db.post({});
      if (isEarly) await window.db.compact();
    }, page === early);
  }
  await openWith(encrypting, 1);
  const write = (page) => page.evaluate(() => window.nameOf(window.db.post({ text: window.SECRET })));
  assert.deepEqual([await write(early), await leakingRows(early)], ['wrong_key', []]);
  // The row of one that has also missed a flush is there only until the next.
  assert.equal(await write(behind), 'wrong_key');
  await encrypting.evaluate(() => window.db.compact());
  assert.deepEqual([await write(late), await leakingRows(late)], ['wrong_key', []]);
  assert.equal(await encrypting.evaluate(async () => (await window.db.info()).doc_count), 3);
});

test('after a rekey in one tab and an eviction, the other carries on under the new key', async (t) => {
  const { tab } = await setUp(t);
  const [first, second] = [await tab(), await tab()];
  for (const page of [first, second]) await openWith(page, 1);
  await first.evaluate(async () => window.db.rekey(await window.keyed(2)).then(() => window.db.close()));
  const outcomes = await second.evaluate(async () => {
    const put = (id) => window.nameOf(window.db.put({ _id: id, text: window.SECRET }));
    const before = [await put('a'), (await window.db.check()).ok];
    await new Promise((resolve) => (indexedDB.deleteDatabase('settee:test').onsuccess = resolve));
    return [...before, await put('b'), await put('c')];
  });
  assert.deepEqual(outcomes, ['ok', true, 'database_deleted', 'ok']);
  assert.deepEqual(
    [await openWith(first, 1), await openWith(first, 2), await leakingRows(first)],
    ['wrong_key', 'ok', []],
  );
});

test('a service worker with no key changes nothing, and `destroy` needs none', async (t) => {
  const worker = `
    import { init, open } from '/settee/slim.js';
    init('/settee/settee.wasm');
    onmessage = (event) => event.waitUntil(open('test').catch(({ name }) => event.source.postMessage(name)));`;
  const { tab } = await setUp(t, { files: { '/sw.js': worker } });
  const [page, other] = [await tab(), await tab()];
  await openWith(page, 1);
  await page.evaluate(() => window.db.put({ _id: 'a' }).then(() => window.db.query('byText')));
  const before = await page.evaluate(accessRows);
  const answer = await other.evaluate(async () => {
    await navigator.serviceWorker.register('/sw.js', { type: 'module' });
    (await navigator.serviceWorker.ready).active.postMessage('open');
    return new Promise((resolve) => (navigator.serviceWorker.onmessage = ({ data }) => resolve(data)));
  });
  assert.deepEqual([answer, await page.evaluate(accessRows)], ['wrong_key', before]);
  await other.evaluate(() => window.settee.destroy('test'));
  assert.equal(await page.evaluate(() => window.nameOf(window.db.put({ _id: 'b' }))), 'database_deleted');
  assert.deepEqual(await other.evaluate(() => indexedDB.databases()), []);
});

test('with the quota full, an encrypted database can free space and use it again', async (t) => {
  const { tab, site, profile } = await setUp(t);
  const page = await tab();
  const devTools = await profile.context.newCDPSession(page);
  await devTools.send('Storage.overrideQuotaForOrigin', { origin: site, quotaSize: 6e6 });
  await openWith(page, 1);
  const [first, second, faults] = await page.evaluate(async () => {
    const file = () => new Blob([crypto.getRandomValues(new Uint8Array(60_000))]);
    const fill = async (prefix) => {
      let count = 0;
      while ((await window.nameOf(window.db.putAttachment(prefix + count, 'f', file()))) === 'ok') count++;
      return count;
    };
    const count = await fill('a');
    await Promise.all(Array.from({ length: count }, (_, n) => window.db.purge(`a${n}`)));
    return [count, await fill('b'), (await window.db.check()).faults];
  });
  assert.ok(first > 30 && second > first / 2, `${first} fit, and then ${second}`);
  assert.deepEqual(faults, []);
});

test('the browser is killed in the middle of encrypting, and the next open finishes', async (t) => {
  const { tab, profile } = await setUp(t);
  let page = await tab();
  await openWith(page);
  const expected = await page.evaluate(async () => {
    await window.db.putAttachment('large', 'f', new Blob([`${window.SECRET}, `.repeat(650_000)]));
    await window.plant(window.db);
    return window.read(window.db).finally(() => window.db.close());
  });
  await page.evaluate(
    () =>
      new Promise((resolve, reject) => {
        const { encrypt } = SubtleCrypto.prototype;
        let calls = 0;
        SubtleCrypto.prototype.encrypt = function (...args) {
          return ++calls < 100 ? encrypt.apply(this, args) : new Promise(() => resolve());
        };
        window.openWith(1).then(() => reject(new Error('It was not stopped.')), reject);
      }),
  );
  await profile.crash();
  page = await tab();
  assert.deepEqual([await openWith(page), (await leakingRows(page)).length > 0], ['wrong_key', true]);
  assert.equal(await openWith(page, 1), 'ok');
  assert.deepEqual(
    [await page.evaluate(() => window.read(window.db)), await leakingRows(page)],
    [expected, []],
  );
});
