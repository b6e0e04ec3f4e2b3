// A sign-out and the other tabs.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { launchTabs, openWith } from './support/encrypted-tabs.js';

const launched = await launchTabs({ after }, { ignoreDefaultArgs: ['--disable-back-forward-cache'] });

async function setUp(t, seed) {
  const [{ tab, ...rest }, { url }] = [
    await launched(t, { files: { '/away': '<title>Away</title>' } }),
    await createDatabase(t),
  ];
  const [own, other] = [await tab(), await tab()];
  for (const page of [own, other]) await openWith(page, seed);
  const signOut = (options, page = own) =>
    page.evaluate(
      ([url, options]) => window.signOut(window.db, url, { timeout: 60_000, ...options }),
      [url, options],
    );
  const databases = () => own.evaluate(async () => (await indexedDB.databases()).length);
  return { ...rest, own, other, url, signOut, databases };
}

for (const [kind, seed] of [
  ['a plain', undefined],
  ['an encrypted', 1],
])
  test(`${kind} database stops syncing in every tab, and is destroyed once all is sent`, async (t) => {
    const { profile, own, other, url, signOut, databases } = await setUp(t, seed);
    for (const page of [other, own])
      await page.evaluate(async (url) => {
        window.onSignOut(window.db, () => (window.isTold = true));
        window.db.subscribe(() => {});
        await window.db.post({});
        await (window.sync = window.db.sync(url)).settled();
      }, url);
    assert.deepEqual(await signOut({ destroy: true }), { unsent: [], destroyed: true, stillOpen: false });
    const stateOf = async () => [
      window.isTold,
      window.sync.status.state,
      await window.nameOf(window.db.post({})),
    ];
    for (const page of [own, other])
      assert.deepEqual(await page.evaluate(stateOf), [true, 'stopped', 'signed_out']);
    await eventually(() => own.evaluate(async () => (await navigator.locks.query()).held.length === 0));
    assert.deepEqual([await databases(), profile.errors], [0, []]);
    assert.equal(await openWith(other, 2), 'ok');
    assert.equal(await other.evaluate(() => window.nameOf(window.db.post({}))), 'ok');
  });

/** Starts a write that lasts until `window.finish` is called. */
async function startSlowWrite() {
  const items = window.db.collection('c');
  await items.create({ _id: 'slow' });
  await new Promise((resolve) => {
    const wait = () => new Promise((finish) => ((window.finish = finish), resolve()));
    window.writing = window.nameOf(items.update('slow', async (draft) => void (draft.done = await wait())));
  });
}

const isWaiting = async () => (await navigator.locks.query()).pending.length > 0;

test("it waits for another tab's write, and keeps it", async (t) => {
  const { own, other, url, signOut } = await setUp(t, 1);
  await other.evaluate(startSlowWrite);
  await own.evaluate((url) => window.db.push(url), url);
  const signingOut = signOut({ destroy: true });
  await eventually(() => other.evaluate(isWaiting));
  assert.equal(await other.evaluate(() => (window.finish(true), window.writing)), 'ok');
  const unsent = [{ id: 'slow', collection: 'c', scope: '' }];
  assert.deepEqual(await signingOut, { unsent, destroyed: false, stillOpen: false });
  await openWith(own, 1);
  assert.equal(await own.evaluate(async () => (await window.db.collection('c').get('slow')).done), true);
});

test('a tab that does not close in time keeps the database from being destroyed, and closes later', async (t) => {
  const { own, other, url, signOut, databases } = await setUp(t, 1);
  await other.evaluate(startSlowWrite);
  await own.evaluate((url) => window.db.push(url), url);
  const result = await signOut({ destroy: true, timeout: 200 });
  assert.deepEqual([result, await databases()], [{ unsent: [], destroyed: false, stillOpen: true }, 1]);
  assert.equal(await other.evaluate(() => (window.finish(true), window.writing)), 'ok');
  await eventually(
    async () => (await other.evaluate(() => window.nameOf(window.db.info()))) === 'signed_out',
  );
});

test('two tabs can sign out at once', async (t) => {
  const { other, signOut, databases } = await setUp(t, 1);
  const outcomes = await Promise.allSettled([signOut({ destroy: true }), signOut({ destroy: true }, other)]);
  for (const { value, reason } of outcomes) assert.ok(value?.destroyed || /sign-out has closed/.test(reason));
  assert.equal(await databases(), 0);
});

test('work that a tab wrote after an eviction counts, though the signing tab had not noticed that', async (t) => {
  const { other, signOut } = await setUp(t, 1);
  await other.evaluate(async () => {
    await new Promise((resolve) => (indexedDB.deleteDatabase('settee:test').onsuccess = resolve));
    while ((await window.nameOf(window.db.put({ _id: 'afresh' }))) === 'database_deleted');
  });
  assert.deepEqual(await signOut({ destroy: true }), {
    unsent: [{ id: 'afresh' }],
    destroyed: false,
    stillOpen: false,
  });
});

test('a page with a plain database still enters the back/forward cache, and is reached once it is back', async (t) => {
  const { site, other, signOut } = await setUp(t);
  await other.goto(`${site}/away`);
  await other.evaluate(() => history.back());
  const isBack = () => other.evaluate(() => location.pathname === '/' && !!window.db).catch(() => false);
  await eventually(isBack);
  await eventually(() => other.evaluate(async () => (await navigator.locks.query()).held.length === 2));
  assert.equal((await signOut()).stillOpen, false);
  assert.equal(await other.evaluate(() => window.nameOf(window.db.info())), 'signed_out');
});
