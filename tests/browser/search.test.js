// Search on IndexedDB, under the strictest content security policy: tabs, kills, and other segmenters.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { Profile, startSite } from '../support/browser.js';
import { eventually, seeded } from '../support/helpers.js';

const APP = `
import { open } from '/settee/index.js';
import { searchable } from '/settee/search.js';
export async function start(options) {
  globalThis.db = await open('search', { search: searchable(['text']), ...options });
}`;
const ON_QUERY = { indexing: 'on-query' };

async function setUp(t) {
  const [url, profile] = await Promise.all([startSite(t, { files: { '/app.js': APP } }), Profile.launch(t)]);
  const tab = async (options, prepare = () => {}) => {
    const page = await profile.open(url);
    await page.evaluate(prepare);
    await page.evaluate(async (options) => (await import('/app.js')).start(options), options);
    return page;
  };
  return { profile, tab };
}

const count = (page, text) => page.evaluate(async (text) => (await window.db.search(text)).length, text);
const indexed = (page) => page.evaluate(async () => (await window.db.indexes())[0].rows);

test('the index survives a restart, and another segmenter gets one of its own', async (t) => {
  const { profile, tab } = await setUp(t);
  let page = await tab(ON_QUERY);
  await page.evaluate(() => window.db.bulkDocs(Array.from({ length: 500 }, () => ({ text: '北京的仓库' }))));
  assert.equal(await count(page, '仓库'), 500);
  // A strict write, which brings the index's relaxed ones to the disk with it.
  await page.evaluate(() => window.db.post({}));
  await profile.restart();

  page = await tab(ON_QUERY);
  assert.equal(await indexed(page), 500);
  assert.deepEqual([await count(page, '仓库'), await count(page, '库')], [500, 0]);
  const byLetter = await tab(ON_QUERY, () => {
    const { Segmenter } = Intl;
    Intl.Segmenter = function () {
      return new Segmenter('en', { granularity: 'grapheme' });
    };
  });
  for (let round = 1; round <= 3; round++) {
    assert.deepEqual([await count(byLetter, '库'), await count(page, '库')], [500, 0]);
    await page.evaluate(() => window.db.post({ text: 'roof' }));
    assert.deepEqual([await count(page, 'roof'), await count(byLetter, 'roof')], [round, round]);
  }
  // By then each has an index of its own, which a search in the other tab leaves alone.
  await page.evaluate(() => window.db.bulkDocs(Array.from({ length: 100 }, () => ({ text: 'wall' }))));
  assert.equal(await count(page, 'wall'), 100);
  assert.deepEqual([await indexed(page), Math.floor((await indexed(byLetter)) / 100)], [603, 5]);
  await assert.rejects(
    tab(ON_QUERY, () => delete Intl.Segmenter),
    /unsupported_platform: Search needs Intl.Segmenter/,
  );
  assert.deepEqual(profile.errors, []);
});

test("a live search shows another tab's writes", async (t) => {
  const { profile, tab } = await setUp(t);
  const [reader, writer] = [await tab(), await tab()];
  await reader.evaluate(() => void window.db.live.search('ro').subscribe((hits) => (window.hits = hits)));
  const shows = (length) => eventually(() => reader.evaluate((n) => window.hits?.length === n, length));
  await shows(0);
  await writer.evaluate(() =>
    window.db.bulkDocs(
      Array.from({ length: 2000 }, (_, n) => ({ _id: `d${n}`, text: n % 100 ? 'wall' : 'roof' })),
    ),
  );
  await shows(20);
  await writer.evaluate(async () => window.db.remove(await window.db.get('d0')));
  await shows(19);
  assert.deepEqual(profile.errors, []);
});

/** Rewrites some of 600 documents and searches, without end. Each has one of five kinds, and many rare words. */
async function editForEver(first) {
  for (let step = first; ; step++) {
    const keys = Array.from({ length: step % 3 ? 40 : 2 }, (_, n) => `d${(step * 37 + n * 7) % 600}`);
    const { rows } = await window.db.allDocs({ keys });
    const text = (n) =>
      `kind${(step + n) % 5} ${Array.from({ length: 50 }, (_, at) => step * n + at).join(' ')}`;
    await window.db.bulkDocs(
      rows.map(({ key, value }, n) => ({ _id: key, _rev: value?.rev, text: text(n) })),
    );
    await window.db.search('kind', { limit: 1 });
    window.steps = step - first;
  }
}

test('the browser is killed while two tabs index and merge, and the index agrees with the documents', async (t) => {
  const [{ profile, tab }, random] = [await setUp(t), seeded(1)];
  for (let crashes = 0; ; crashes++) {
    const pages = [await tab(ON_QUERY), await tab()];
    const [found, expected] = await pages[0].evaluate(async () => {
      const { rows } = await window.db.allDocs({ include_docs: true });
      const kinds = [0, 1, 2, 3, 4].map((kind) => `kind${kind} `);
      const hits = await Promise.all(kinds.map((kind) => window.db.search(kind)));
      return [
        hits.map((all) => all.map(({ doc }) => doc._id).sort()),
        kinds.map((kind) => rows.filter(({ doc }) => doc.text.startsWith(kind)).map(({ id }) => id)),
      ];
    });
    assert.deepEqual(found, expected, `after ${crashes} crashes`);
    if (crashes === 4) return assert.ok(found.flat().length > 300);
    const failures = [];
    for (const [n, page] of pages.entries())
      page.evaluate(editForEver, crashes * 1000 + n * 500).catch((error) => failures.push(error));
    await eventually(() => failures.length > 0 || pages[0].evaluate(() => window.steps > 8));
    await setTimeout(random.below(200));
    assert.deepEqual(failures, []);
    await profile.crash();
  }
});
