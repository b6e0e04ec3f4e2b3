import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, accessRows, openTab, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { eventually, fixture } from '../support/helpers.js';

async function setUp(t, options) {
  const [profile, site] = [await Profile.launch(t), await startSite(t, options)];
  return { profile, site, tab: (options) => openTab(profile, site, options) };
}

const ids = (page) => page.evaluate(async () => (await window.db.allDocs()).rows.map((row) => row.id));
const evict = () =>
  new Promise((resolve) => (indexedDB.deleteDatabase('settee:test').onsuccess = () => resolve()));

async function writeMany(db, name) {
  const seqs = [];
  db.subscribe((change) => seqs.push(change.seq), { since: 0 });
  for (let n = 0; n < 40; n++) {
    await db.upsert('shared', (doc) => ({ n: (doc.n ?? 0) + 1 }));
    await db.bulkDocs(
      Array.from({ length: n % 10 === 0 ? 200 : 1 }, (_, part) => ({
        _id: `${name}-${n}-${part}`,
        text: 'x'.repeat(600),
      })),
    );
    await db.collection('c').update('i', (draft) => draft.list.push(name));
    if (n % 15 === 7) await db.compact();
  }
  return seqs.every((seq, index) => index === 0 || seq > seqs[index - 1]);
}

test('four tabs and a worker write at once during compaction, and nothing is lost and no sequence number repeats', async (t) => {
  const worker = `import { open } from '/settee/index.js'; open('test').then((db) => (${writeMany})(db, 'worker')).then(postMessage, (error) => postMessage(String(error)));`;
  const { tab, profile } = await setUp(t, { files: { '/worker.js': worker } });
  const pages = [await tab(), await tab(), await tab(), await tab()];
  await pages[0].evaluate(() => window.db.collection('c').create({ _id: 'i', list: [] }));
  await Promise.all(
    pages.map((page) => eventually(() => page.evaluate(() => window.db.collection('c').get('i')))),
  );
  const inWorker = pages[0].evaluate(
    () =>
      new Promise(
        (resolve) => (new Worker('/worker.js', { type: 'module' }).onmessage = ({ data }) => resolve(data)),
      ),
  );
  assert.deepEqual(
    await Promise.all([
      inWorker,
      ...pages.map((page, name) => page.evaluate(`(${writeMany})(window.db, ${name})`)),
    ]),
    Array(5).fill(true),
  );

  const found = await (
    await tab()
  ).evaluate(async () => {
    const { db } = window;
    const seqs = new Set((await db.changes()).results.map((change) => change.seq));
    return [
      (await db.get('shared')).n,
      (await db.collection('c').get('i')).list.length,
      (await db.info()).doc_count,
      seqs.size,
      (await db.check()).ok,
    ];
  });
  assert.deepEqual(found, [200, 200, 5 * 836 + 1, 5 * 836 + 1, true]);
  assert.deepEqual(profile.errors, []);
});

test('documents are packed into few rows, and come back after a restart', async (t) => {
  const { tab, profile } = await setUp(t);
  const page = await tab();
  await page.evaluate(() =>
    window.db.bulkDocs(
      Array.from({ length: 5000 }, (_, n) => ({ _id: crypto.randomUUID(), n, text: 'x'.repeat(400) })),
    ),
  );
  assert.ok((await page.evaluate(accessRows)).length < 120);
  const before = await ids(page);
  await profile.restart();
  assert.deepEqual(await ids(await tab()), before);
});

test('a full quota is named, writes nothing, and the next write works once there is room', async (t) => {
  const { tab, profile, site } = await setUp(t);
  const blank = await profile.open(site);
  const session = await profile.context.newCDPSession(blank);
  await session.send('Storage.overrideQuotaForOrigin', { origin: site, quotaSize: 1_000_000 });
  const page = await tab();
  const write = () =>
    page.evaluate(async () => {
      const data = new Blob(Array.from({ length: 50 }, () => crypto.getRandomValues(new Uint8Array(65_536))));
      return window.db.bulkDocs([{ _id: 'small' }, { _id: 'large', _attachments: { f: { data } } }]).then(
        () => 'written',
        (error) => error.name,
      );
    });
  await page.evaluate(() => window.db.put({ _id: 'before' }));
  assert.deepEqual([await write(), await ids(page)], ['quota_exceeded', ['before']]);
  await session.send('Storage.overrideQuotaForOrigin', { origin: site });
  assert.deepEqual([await write(), await ids(page)], ['written', ['before', 'large', 'small']]);

  const { usage, quota, persisted } = await page.evaluate(() => window.db.storage());
  assert.ok(usage > 3_000_000 && quota > usage);
  assert.deepEqual([persisted, typeof (await page.evaluate(() => window.db.persist()))], [false, 'boolean']);
});

test('a lost connection is opened again, and a write is applied exactly once', async (t) => {
  const { tab, profile } = await setUp(t);
  await profile.context.addInitScript(() => {
    const { transaction } = IDBDatabase.prototype;
    IDBDatabase.prototype.transaction = function (...args) {
      if (window.fault === 'before') [window.fault] = [this.close()];
      const made = transaction.apply(this, args);
      if (window.fault === 'after' && args[1] === 'readwrite') {
        // The commit lands, and the page is told that it did not.
        made.addEventListener(
          'complete',
          (event) => (event.stopImmediatePropagation(), this.close(), made.onabort()),
        );
        window.fault = undefined;
      }
      return made;
    };
  });
  const page = await tab();
  const history = await page.evaluate(async () => {
    const items = window.db.collection('c');
    await items.create({ _id: 'i', text: '' });
    for (const fault of ['before', 'after']) {
      window.fault = fault;
      await items.splice('i', ['text'], 0, 0, fault[0]);
    }
    return [(await items.get('i')).text, (await items.history('i')).length, window.fault];
  });
  assert.deepEqual(history, ['ab', 3, undefined]);
});

test('a database that is evicted, open or closed, is reported and pulled again, and no deletion is pushed', async (t) => {
  const [{ tab, profile }, remote] = [await setUp(t), await createDatabase(t)];
  await remote.bulk([{ _id: 'a' }, { _id: 'b' }]);
  const page = await tab();
  await page.evaluate(async (url) => {
    window.heard = [];
    await window.db.put({ _id: 'c' });
    window.sync = window.db.sync(url);
    await window.sync.settled();
    window.db.onLost((error) => window.heard.push(error.name));
    window.db.subscribe((change) => window.heard.push(change.id));
  }, remote.url);
  await page.evaluate(evict);
  await eventually(() =>
    page.evaluate(() => window.heard.length === 4 && window.sync.status.state === 'synced'),
  );
  assert.deepEqual(
    [(await page.evaluate(() => window.heard)).sort(), await ids(page)],
    [
      ['a', 'b', 'c', 'database_deleted'],
      ['a', 'b', 'c'],
    ],
  );

  await page.evaluate(() => window.sync.stop());
  await page.evaluate(() => window.db.close());
  await page.evaluate(evict);
  const later = await tab();
  assert.deepEqual(await later.evaluate((url) => window.db.syncOnce(url), remote.url), {
    pulled: 3,
    pushed: 0,
    refused: 0,
  });
  await later.evaluate(evict);
  assert.equal(
    await later.evaluate(() => window.db.get('a').catch((error) => error.name)),
    'database_deleted',
  );
  assert.deepEqual([await ids(later), await remote.ids()], [[], ['a', 'b', 'c']]);
  assert.deepEqual(profile.errors, []);
});

/** Run as an init script, it keeps a database's connections from hearing of one another. */
function dropNotices() {
  const { postMessage } = BroadcastChannel.prototype;
  BroadcastChannel.prototype.postMessage = function (message) {
    if (this.name !== 'settee:test') postMessage.call(this, message);
  };
}

test('a tab that hears of no commit and no fold still writes on top of them', async (t) => {
  const { tab, profile } = await setUp(t);
  await profile.context.addInitScript(dropNotices);
  const [behind, ahead] = [await tab(), await tab()];
  const count = (page) => page.evaluate(() => window.db.upsert('n', ({ n = 0 }) => ({ n: n + 1 })));
  const compact = () => ahead.evaluate(() => window.db.compact());
  for (const page of [behind, ahead, behind, ahead]) await count(page);
  await compact();
  await count(behind);

  const fresh = await tab();
  assert.deepEqual(
    await fresh.evaluate(async () => [(await window.db.get('n')).n, await window.db.check()]),
    [5, { ok: true, faults: [] }],
  );
  await fresh.evaluate(() => window.db.compact());
  const logRows = (await fresh.evaluate(accessRows)).filter(([number]) => number >= 2 ** 48);
  assert.deepEqual([logRows, profile.errors], [[], []]);
});

test('destroy is not held up by other tabs or the back/forward cache, and they do not bring the data back', async (t) => {
  const profile = await Profile.launch(t, { ignoreDefaultArgs: ['--disable-back-forward-cache'] });
  const [site, remote] = [
    await startSite(t, { files: { '/away': '<title>Away</title>' } }),
    await createDatabase(t),
  ];
  await remote.put({ _id: 'private' });
  const [cached, syncing, destroying] = [
    await openTab(profile, site),
    await openTab(profile, site),
    await openTab(profile, site),
  ];
  for (const page of [cached, syncing])
    await page.evaluate((url) => (window.sync = window.db.sync(url)).settled(), remote.url);
  await cached.goto(`${site}/away`);
  await destroying.evaluate(() => window.db.put({ _id: 'written meanwhile' }));
  await eventually(async () => (await remote.ids()).length === 2);

  // The message may come long after the deletion.
  await destroying.evaluate(dropNotices);
  await destroying.evaluate(() => window.db.destroy());
  await eventually(() => syncing.evaluate(() => window.sync.status.state === 'stopped'));
  assert.equal(
    await syncing.evaluate(() => window.db.put({ _id: 'late' }).catch((error) => error.name)),
    'database_deleted',
  );
  assert.deepEqual([await destroying.evaluate(() => indexedDB.databases()), profile.errors], [[], []]);
});

test('a damaged page is an error, check finds it, and new work can still be saved', async (t) => {
  const { tab } = await setUp(t);
  let page = await tab();
  await page.evaluate(async () => {
    await window.db.collection('c').createMany([{ _id: 'i', marker: 'cached' }]);
    await window.db.put({ _id: 'd', marker: 'document' });
    await window.db.compact();
    await window.db.close();
  });
  const damage = async (text) => {
    const [number, bytes] = (await page.evaluate(accessRows)).find(([, bytes]) => atob(bytes).includes(text));
    await page.evaluate(accessRows, [[number, btoa(atob(bytes).replace('marker', 'marked'))]]);
    page = await tab();
  };
  const attempt = (call) => page.evaluate(`(${call})(window.db).catch((error) => error.name)`);
  const readItem = (db) =>
    db
      .collection('c')
      .get('i')
      .then((item) => item.marker);

  await damage('"_version"');
  assert.deepEqual(
    [await attempt(readItem), (await attempt((db) => db.check())).ok],
    ['database_corrupt', false],
  );
  await attempt((db) => db.rebuild());
  await attempt((db) => db.compact());
  assert.deepEqual(
    [await attempt(readItem), await attempt((db) => db.check())],
    ['cached', { ok: true, faults: [] }],
  );

  await damage('"document"');
  assert.equal(await attempt((db) => db.get('d')), 'database_corrupt');
  assert.match((await attempt((db) => db.check())).faults[0], /checksum/);
  const written = await attempt(async (db) => {
    for (let n = 0; n < 8; n++)
      await db.bulkDocs(Array.from({ length: 100 }, () => ({ text: 'x'.repeat(5000) })));
    return (await db.info()).doc_count;
  });
  assert.equal(written, 801);
});

test('a blocked IndexedDB, a barred engine and a newer format are each named', async (t) => {
  const { profile, site } = await setUp(t);
  const opening = (page) => page.evaluate(() => window.settee.open('test').catch((error) => error.name));
  const page = await profile.open(site);
  const newer = [[0, btoa('settee\x03 and so on')]];
  await page.evaluate(accessRows, newer);
  assert.deepEqual([await opening(page), await page.evaluate(accessRows)], ['unsupported_format', newer]);
  await page.evaluate(() => {
    IDBFactory.prototype.open = () => {
      throw new DOMException('Private mode', 'SecurityError');
    };
  });
  assert.equal(await opening(page), 'storage_unavailable');
  await page.evaluate(() => Object.defineProperty(window, 'indexedDB', { value: undefined }) && undefined);
  assert.equal(await opening(page), 'storage_unavailable');
  assert.equal(
    await opening(await profile.open(await startSite(t, { csp: "script-src 'self'" }))),
    'wasm_unavailable',
  );
});

test('the committed database of storage format 1 opens whole', async (t) => {
  const { rows, server, expected } = fixture('storage-format-1.json');
  const { profile, site, tab } = await setUp(t);
  await (await profile.open(site)).evaluate(accessRows, rows);
  const found = await (
    await tab()
  ).evaluate(async (server) => {
    const { db } = window;
    const notes = db.collection('notes');
    const seen = {
      check: await db.check(),
      documents: (
        await db.allDocs({ include_docs: true, conflicts: true, attachments: true, limit: 4 })
      ).rows.map((row) => row.doc),
      count: (await db.info()).doc_count,
      local: await db.get('_local/settings'),
      items: await notes.all(),
      changes: (await notes.history('note')).length,
      fileSize: (await notes.getAttachment('note', 'large')).size,
      pending: await db.pending(server),
      refused: (await db.refused()).map(({ id, reason }) => [id, reason]),
    };
    await notes.update('note', (draft) => (draft.title = 'edited'));
    await db.compact();
    return [seen, (await db.check()).ok];
  }, server);
  // As on CouchDB, a file that comes with its data has no length.
  delete expected.documents.find(({ _attachments }) => _attachments)._attachments['a.txt'].length;
  assert.deepEqual(found, [expected, true]);
});

async function readFormat2(server) {
  const { db } = window;
  const notes = db.collection('notes');
  const file = await (await notes.getAttachment('film', 'film')).arrayBuffer();
  return {
    items: await notes.all(),
    documents: (await db.allDocs({ include_docs: true })).rows.map(({ doc }) => doc),
    pending: await db.pending(server),
    file: [...new Uint32Array(await crypto.subtle.digest('SHA-256', file))],
    changes: (await notes.history('typed')).length,
    check: await db.check(),
  };
}

test('the committed database of storage format 2 opens whole', async (t) => {
  const { rows, server, expected } = fixture('storage-format-2.json.gz');
  const { profile, site, tab } = await setUp(t);
  await (await profile.open(site)).evaluate(accessRows, rows);
  const page = await tab();
  assert.deepEqual(await page.evaluate(readFormat2, server), expected);
  const edited = await page.evaluate(async () => {
    const notes = window.db.collection('notes');
    await notes.splice('typed', ['body'], 0, 0, '!');
    await window.db.compact();
    return [(await notes.get('typed')).body, (await window.db.check()).ok];
  });
  assert.deepEqual(edited, [`!${expected.items.find(({ _id }) => _id === 'typed').body}`, true]);
});

test('changes that 0.1.0 hid as refused come back into view', async (t) => {
  const [{ rows }, remote] = [fixture('storage-format-1-refused.json'), await createDatabase(t)];
  const { profile, site, tab } = await setUp(t);
  await (await profile.open(site)).evaluate(accessRows, rows);
  const found = await (
    await tab()
  ).evaluate(async (url) => {
    const { db } = window;
    const read = async () =>
      (await db.collection('c').all()).map((item) => [item._id, item.title, item.note, item._refused]);
    const [shown, entries] = [await read(), await db.refused()];
    await entries.find(({ id }) => id === 'edited').discard();
    await db.push(url);
    return [shown, entries.map(({ reason }) => reason), await read(), (await db.check()).ok];
  }, remote.url);
  assert.deepEqual(found, [
    [
      ['edited', 'bad', 'later', true],
      ['new', 'bad', 'later', true],
    ],
    ['Not allowed.', 'Not allowed.'],
    [
      ['edited', 'good', 'later', undefined],
      ['new', 'bad', 'later', true],
    ],
    true,
  ]);
});
