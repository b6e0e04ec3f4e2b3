import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, openTab, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';

async function setUp(t) {
  const [profile, site, remote] = [await Profile.launch(t), await startSite(t), await createDatabase(t)];
  const devTools = await profile.context.newCDPSession(await profile.open(site));
  const setQuota = (quotaSize) =>
    devTools.send('Storage.overrideQuotaForOrigin', { origin: site, quotaSize });
  await setQuota(8e6);
  return { profile, remote, setQuota, tab: (options) => openTab(profile, site, options) };
}

/** Writes what cannot be compressed, until the quota stops it. Resolves to the ids written. It runs in a page. */
async function fill(kind) {
  const noise = (bytes) => crypto.getRandomValues(new Uint8Array(bytes));
  const batch = () => Array.from({ length: 25 }, () => ({ text: noise(3000).toBase64() }));
  const write = {
    files: async () => [
      (await window.db.post({ _attachments: { f: { data: new Blob([noise(45_000), noise(45_000)]) } } })).id,
    ],
    items: async () => (await window.db.collection('c').createMany(batch())).map(({ _id }) => _id),
  }[kind];
  for (const ids = []; ;) {
    try {
      ids.push(...(await write()));
    } catch (error) {
      if (error.name !== 'quota_exceeded') throw error;
      return ids;
    }
  }
}

const evict = ([kind, ids]) => (kind === 'files' ? window.db : window.db.collection('c')).evict(ids);

for (const kind of ['files', 'items'])
  test(`with the quota full of ${kind}, all upload, and evicting them makes room`, async (t) => {
    const { profile, remote, tab } = await setUp(t);
    const page = await tab();
    const ids = await page.evaluate(fill, kind);
    assert.ok(ids.length > 40);
    assert.deepEqual(await page.evaluate(evict, [kind, ids]), { evicted: [], kept: ids });
    // What fits in the reserve is on the disk, and so holds for other tabs too.
    const syncing = kind === 'files' ? await tab() : page;
    await syncing.evaluate((url) => window.db.sync(url).settled(), remote.url);
    await eventually(() => page.evaluate(async (url) => (await window.db.pending(url)) === 0, remote.url));
    assert.equal((await remote.ids()).length, ids.length);

    assert.deepEqual(await page.evaluate(evict, [kind, ids.slice(1)]), { evicted: ids.slice(1), kept: [] });
    await page.evaluate(() => window.db.compact().then(() => window.db.close()));
    const later = await tab();
    const more = await later.evaluate(fill, kind);
    t.diagnostic(`${ids.length} fit at first, and ${more.length} after evicting those`);
    assert.ok(more.length > ids.length / 2, `${more.length} fit, after ${ids.length}`);
    assert.deepEqual(
      [await later.evaluate(() => window.db.check()), profile.errors],
      [{ ok: true, faults: [] }, []],
    );
  });

test('with the quota full and no server, erasing makes room', async (t) => {
  const page = await (await setUp(t)).tab();
  const ids = await page.evaluate(fill, 'items');
  const erase = (ids) => Promise.all(ids.map((id) => window.db.collection('c').erase(id)));
  await page.evaluate(erase, ids.slice(0, 300));
  assert.ok((await page.evaluate(fill, 'items')).length > 100);
});

test('far over the quota, a first sync still uploads, and every call settles', async (t) => {
  const { profile, remote, setQuota, tab } = await setUp(t);
  await remote.put({ _id: 'theirs' });
  const before = await tab();
  await before.evaluate(async () => {
    await window.db.bulkDocs(Array.from({ length: 300 }, (_, n) => ({ n })));
    await window.db.collection('c').create({ n: 0 }, { id: 'i' });
    await window.db.collection('c').update('i', (draft) => draft.n++);
  });
  await setQuota(1);
  // The browser remembers for a while how much room there was.
  await before.evaluate(fill, 'files');
  const page = await tab();
  const outcomes = await page.evaluate(async (url) => {
    const { db } = window;
    const nameOf = (call) =>
      call.then(
        () => 'ok',
        (error) => error.name,
      );
    const writes = [];
    for (let n = 0; n < 20; n++) writes.push(await nameOf(db.put({ _id: `late${n}` })));
    writes.push(
      ...(await Promise.all(Array.from({ length: 20 }, () => nameOf(db.collection('c').create({}))))),
    );
    return {
      writes: [...new Set(writes)],
      sync: await nameOf(db.syncOnce(url)),
      pending: await db.pending(url),
      found: (await db.find({ selector: { n: 7 } })).docs.length,
      close: await nameOf(db.close()),
    };
  }, remote.url);
  assert.deepEqual(outcomes, {
    writes: ['quota_exceeded'],
    sync: 'quota_exceeded',
    pending: 0,
    found: 1,
    close: 'ok',
  });
  assert.ok((await remote.ids()).length >= 302);

  await setQuota(undefined);
  const later = await tab();
  await eventually(() => later.evaluate((url) => window.db.syncOnce(url).catch(() => false), remote.url));
  assert.deepEqual(
    await later.evaluate(async () => [
      (await window.db.get('theirs'))._id,
      (await window.db.collection('c').get('i')).n,
    ]),
    ['theirs', 1],
  );
  assert.deepEqual(profile.errors, []);
});

test('the first write asks for persistent storage, once, unless it is told not to', async (t) => {
  const { profile, remote, tab } = await setUp(t);
  await remote.put({ _id: 'theirs' });
  await profile.context.addInitScript(() => {
    window.asked = 0;
    // As in Firefox, while the user has yet to answer.
    StorageManager.prototype.persist = () => new Promise(() => window.asked++);
  });
  const count = async (url) => {
    await window.db.pull(url);
    const afterPull = window.asked;
    await window.db.post({});
    await window.db.collection('c').create({});
    return [afterPull, window.asked];
  };
  const counts = [];
  for (const options of [{}, { persist: false }, { storage: 'memory' }])
    counts.push(await (await tab(options)).evaluate(count, remote.url));
  assert.deepEqual(counts, [
    [0, 1],
    [0, 0],
    [0, 0],
  ]);
});
