// Queries on IndexedDB, under the strictest content security policy: restarts, other tabs, and reclaiming.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, startSite } from '../support/browser.js';

/** `start` opens the database with one of two versions of a view, and counts the documents that it maps. */
const APP = `
import { open } from '/settee/index.js';
// A map that named the counter could have changed with it, and would be run again after each open.
Object.defineProperty(Object.prototype, 'counted', { get: () => globalThis.mapped++ });
const maps = {
  n: (doc, emit) => (doc.counted, emit(doc.n % 10, 1)),
  text: (doc, emit) => (doc.counted, emit('é' + (doc.n % 2), 1)),
};
export async function start(version, options) {
  globalThis.mapped = 0;
  const views = version && { count: { map: maps[version], reduce: '_sum' } };
  return (globalThis.db = await open('queries', { views, indexes: { n: ['n'] }, ...options }));
}`;
const WORKER = `
import { start } from '/app.js';
await (await start('n')).post({ n: 1 });`;
const ON_QUERY = { indexing: 'on-query' };

async function setUp(t) {
  const [url, profile] = await Promise.all([
    startSite(t, { files: { '/app.js': APP, '/worker.js': WORKER } }),
    Profile.launch(t),
  ]);
  const tab = async (version, options, prepare = () => {}) => {
    const page = await profile.open(url);
    await page.evaluate(prepare);
    await page.evaluate(
      async (args) => void (await (await import('/app.js')).start(...args)),
      [version, options],
    );
    return page;
  };
  return { profile, tab };
}

const fill = (page, count) =>
  page.evaluate(
    (length) => window.db.bulkDocs(Array.from({ length }, (_, n) => ({ n }))).then(() => {}),
    count,
  );

/** How many groups there are, their total, and how many documents were mapped to get there. */
const look = (page, options) =>
  page.evaluate(async (options) => {
    const { rows } = await window.db.query('count', { group: true, ...options });
    return {
      groups: rows.length,
      total: rows.reduce((total, row) => total + row.value, 0),
      mapped: window.mapped,
    };
  }, options);

test('an index survives a restart, and is rebuilt for a new definition or a new collation', async (t) => {
  const { profile, tab } = await setUp(t);
  let page = await tab('n', ON_QUERY);
  await fill(page, 3000);
  assert.deepEqual(await look(page), { groups: 10, total: 3000, mapped: 3000 });
  // A strict write, which brings the index's relaxed ones to the disk with it.
  await fill(page, 1);
  await profile.restart();

  page = await tab('n', ON_QUERY);
  assert.deepEqual(await look(page), { groups: 10, total: 3001, mapped: 1 });
  const newer = await tab('text', ON_QUERY);
  assert.deepEqual(await look(newer), { groups: 2, total: 3001, mapped: 3001 });
  assert.deepEqual(await look(page), { groups: 10, total: 3001, mapped: 1 });

  const upgraded = await tab('text', ON_QUERY, () => {
    const { compare } = new Intl.Collator('en');
    const moved = (text) => text.replace('\u{1fa80}', '\u{10ffff}');
    Intl.Collator = class {
      compare = (left, right) => compare(moved(left), moved(right));
    };
  });
  assert.deepEqual(await look(upgraded), { groups: 2, total: 3001, mapped: 3001 });
  assert.deepEqual(profile.errors, []);
});

test('an index that nothing defines is reclaimed after a week, or by compacting', async (t) => {
  const { tab } = await setUp(t);
  const owner = await tab('n', ON_QUERY);
  await fill(owner, 3000);
  await look(owner);
  const storedRows = async () => (await owner.evaluate(() => window.db.indexes()))[0].rows;
  const isEmptied = () =>
    owner.evaluate(
      () =>
        new Promise((resolve) =>
          window.db.live.indexes().subscribe((all) => all?.[0].rows === 0 && resolve()),
        ),
    );

  const stranger = await tab(undefined, ON_QUERY);
  await stranger.evaluate(() => window.db.find({ selector: { n: 1 } }));
  assert.equal(await storedRows(), 3000);
  await stranger.evaluate(() => window.db.compact());
  await isEmptied();
  assert.deepEqual(await look(owner), { groups: 10, total: 3000, mapped: 6000 });

  await tab(undefined, ON_QUERY, () => {
    const { now } = Date;
    Date.now = () => now() + 8 * 24 * 3600_000;
  });
  await isEmptied();
  assert.deepEqual(await look(owner), { groups: 10, total: 3000, mapped: 9000 });
});

test('a live query follows another tab and a worker, while all of them index', async (t) => {
  const { profile, tab } = await setUp(t);
  const [watcher, writer] = [await tab('n'), await tab('n')];
  const reaches = (total) =>
    watcher.evaluate(
      (total) =>
        new Promise((resolve) =>
          window.db.live.query('count').subscribe((result) => result?.rows[0]?.value === total && resolve()),
        ),
      total,
    );
  const all = reaches(1601);
  for (let round = 0; round < 4; round++)
    await Promise.all([fill(writer, 300), fill(watcher, 100), look(writer), look(watcher)]);
  await reaches(1600);
  await writer.evaluate(() => void new Worker('/worker.js', { type: 'module' }));
  await all;
  const found = await watcher.evaluate(() => window.db.find({ selector: { n: 1, _id: { $regex: '.' } } }));
  assert.equal(found.docs.length, 9);
  assert.deepEqual(profile.errors, []);
});

test('the page runs while a slow map builds, and a design document says what the policy forbids', async (t) => {
  const { tab } = await setUp(t);
  const page = await tab(undefined, ON_QUERY);
  const { longestRun, error } = await page.evaluate(async () => {
    let [run, longestRun] = [0, 0];
    const map = (doc, emit) => {
      for (const until = performance.now() + 2; performance.now() < until;);
      if (run++ === 0) setTimeout(() => (run = 0));
      longestRun = Math.max(longestRun, run);
      emit(doc.n);
    };
    const db = await window.settee.open('slow', {
      storage: 'memory',
      views: { slow: { map } },
      designDocuments: true,
    });
    await db.bulkDocs(Array.from({ length: 300 }, (_, n) => ({ n })));
    await db.query('slow');
    await db.put({ _id: '_design/d', views: { v: { map: 'function () {}' } } });
    // Code that the test driver evaluates is exempt from the policy until it has waited for a task.
    await new Promise((resolve) => setTimeout(resolve));
    return { longestRun, error: await db.query('d/v').catch(({ name, cause }) => [name, cause.name]) };
  });
  assert.ok(longestRun <= 25, `${longestRun} documents were mapped in a row`);
  assert.deepEqual(error, ['view_error', 'EvalError']);
});
