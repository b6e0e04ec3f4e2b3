// A view whose text stays the same while a value that it captures changes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile, startSite } from '../support/browser.js';

/** `start` opens the database with these captured values. `ask` gives the value of each view's first row. */
const APP = `
import { open } from '/settee/index.js';
export async function start({ wanted = 0, factor = 1, offset = 0, name = 'a' }, { version, ...options } = {}) {
  const views = {
    map: { map: (doc, emit) => doc.n === wanted && emit(null, doc.n), version },
    after: { from: 'sum', map: (row, emit) => emit(null, row.value + offset) },
    sum: { map: (doc, emit) => emit(null, 1), reduce: (_, values, again) => values.reduce((a, b) => a + b) * (again ? 1 : factor) },
  };
  const collections = { c: { upgrades: [(item) => ({ ...item, name })], indexes: { name: ['name'] } } };
  const db = await open('audit', { views, collections, indexing: 'on-query', ...options });
  db.ask = async (...names) => {
    const values = [];
    for (const view of names) values.push((await db.query(view)).rows[0]?.value ?? null);
    return values;
  };
  return db;
}
export const fill = (db, length) => db.bulkDocs(Array.from({ length }, (_, n) => ({ n })));`;

async function run(t, script) {
  const [url, profile] = await Promise.all([startSite(t, { files: { '/app.js': APP } }), Profile.launch(t)]);
  const page = await profile.open(url);
  await page.evaluate(async () => void (window.app = await import('/app.js')));
  const result = await page.evaluate(script);
  assert.deepEqual(profile.errors, []);
  return result;
}

test('the first query after `open` follows a changed map, reduce, chained map or upgrade', async (t) => {
  const seen = await run(t, async () => {
    const old = await window.settee.open('audit');
    await old.collection('c').create({});
    await window.app.fill(old, 3000);
    await old.close();
    const seen = [];
    // One document in thousands tells the first two apart.
    for (const captured of [
      { wanted: -1 },
      { wanted: 2999 },
      { factor: 2 },
      { factor: 2, offset: 1 },
      { name: 'b' },
    ]) {
      const db = await window.app.start(captured);
      const { docs } = await db.collection('c').find({ selector: { name: captured.name ?? 'a' } });
      seen.push([...(await db.ask('after', 'sum', 'map')), docs.length, (await db.check()).ok]);
      await db.close();
    }
    return seen;
  });
  assert.deepEqual(seen, [
    [3000, 3000, null, 1, true],
    [3000, 3000, 2999, 1, true],
    [6000, 6000, 0, 1, true],
    [6001, 6000, 0, 1, true],
    [3000, 3000, 0, 1, true],
  ]);
});

test('a view with a `version` waits for a sample, and a live query then hears of the rest', async (t) => {
  const seen = await run(t, async () => {
    let db = await window.app.start({ wanted: 1 }, { version: 1 });
    await window.app.fill(db, 3000);
    const seen = await db.ask('map');
    db = (await db.close(), await window.app.start({ wanted: -1 }, { version: 1 }));
    seen.push(...(await db.ask('map')));
    for (const [wanted, indexing] of [
      [2999, 'on-query'],
      [2998, 'background'],
    ]) {
      db = (await db.close(), await window.app.start({ wanted }, { version: 1, indexing }));
      await new Promise((resolve) =>
        db.live.query('map').subscribe((found) => found?.rows[0]?.value === wanted && resolve()),
      );
    }
    return seen;
  });
  assert.deepEqual(seen, [1, null]);
});

test('two connections with different values each get their own rows, and stop rebuilding', async (t) => {
  const { answers, rebuilds } = await run(t, async () => {
    // They agree until there are documents.
    const both = [await window.app.start({ wanted: 1 }), await window.app.start({ wanted: 2, offset: 1 })];
    await both[0].post({ n: 0 });
    for (const db of both) await db.ask('map');
    await window.app.fill(both[0], 300);
    const answers = [];
    const round = async () =>
      answers.push([await both[0].ask('map', 'after'), await both[1].ask('map', 'after')]);
    for (let count = 0; count < 3; count++) await round();
    let rebuilds = 0;
    const { transaction } = IDBDatabase.prototype;
    IDBDatabase.prototype.transaction = function (...args) {
      rebuilds += Number(args[1] === 'readwrite');
      return transaction.apply(this, args);
    };
    await round();
    return { answers, rebuilds };
  });
  assert.deepEqual(
    answers,
    Array(4).fill([
      [1, 301],
      [2, 302],
    ]),
  );
  assert.equal(rebuilds, 0);
});
