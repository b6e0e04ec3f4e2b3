// The workloads. They run in a page, check their own results, and return milliseconds by name.
import { CATEGORIES, amountOf, categoryOf, documentAt, documents, idOf } from './data.js';
import { each, expect, timed } from './measure.js';

export * from './activity-workloads.js';
export * from './end-to-end-workloads.js';
export * from './encryption-workloads.js';
export * from './handle-workloads.js';
export * from './history-workloads.js';
export * from './live-workloads.js';
export * from './search-workloads.js';

const BATCH = 1000;
export const SMALL = 10_000;

/** Making the documents is not timed. */
async function load(write, count) {
  let total = 0;
  for (let start = 0; start < count; start += BATCH) {
    const batch = documents(start, BATCH);
    total += await timed(() => write(batch));
  }
  return total;
}

const totalAmount = (count) =>
  Array.from({ length: count }, (_, index) => amountOf(index)).reduce((sum, amount) => sum + amount);
const sumOf = (values, name) => values.reduce((sum, value) => sum + value[name], 0);
const rangeOf = (run) => ({ reduce: false, startkey: [categoryOf(run * 37)], limit: 50 });

export async function insert(contender, options, count) {
  const db = await contender.create('bench', options);
  const insert = await load(db.bulk, count);
  expect((await db.get(idOf(count - 1))).amount, amountOf(count - 1), 'the last document');
  await db.close();
  return { insert, memory: (window.wasmMemory?.buffer.byteLength ?? 0) / 1e6 };
}

/** In a browser that has just started. For Settee it includes loading the WASM. */
export async function reopen(contender, options) {
  return {
    reopen: await timed(async () =>
      expect(
        (await (window.db = await contender.create('bench', options)).get(idOf(7))).amount,
        amountOf(7),
        'get',
      ),
    ),
  };
}

export async function read() {
  const { db } = window;
  const ids = Array.from({ length: 1000 }, (_, run) => [
    idOf((run * 7919) % SMALL),
    amountOf((run * 7919) % SMALL),
  ]);
  const get = await each(1000, async (run) => expect((await db.get(ids[run][0])).amount, ids[run][1], 'get'));
  let docs;
  const all = await timed(async () => (docs = await db.all()));
  expect(sumOf(docs, 'amount'), totalAmount(SMALL), 'all');
  return { get, all };
}

/** Nearly every page that these need must come from IndexedDB. */
export async function coldReads(contender, options, count) {
  const { db } = window.db;
  const coldGet = await each(1000, async (run) => {
    const index = (run * 7919) % count;
    expect((await db.get(idOf(index))).amount, amountOf(index), 'a cold get');
  });
  const coldPage = await each(3, async (run) => {
    const { rows } = await db.allDocs({ startkey: String(run * 3), limit: 1000, include_docs: true });
    expect(rows.filter(({ id, doc }) => doc._id === id).length, 1000, 'a cold page');
  });
  const coldFeed = await timed(async () =>
    expect((await db.changes({ since: count / 2, limit: 100_000 })).results.length, 100_000, 'the feed'),
  );
  return { coldGet, coldPage, coldFeed };
}

export async function views() {
  const { db } = window;
  if (!db.query) return {};
  await db.defineView?.();
  const build = await timed(() => db.query({ reduce: false, limit: 1 }));
  const range = await each(100, async (run) =>
    expect((await db.query(rangeOf(run)))[49].key[0], categoryOf(run * 37), 'a range'),
  );
  const total = totalAmount(SMALL);
  const grouped = await each(5, async () => {
    const rows = await db.query({ group_level: 1 });
    expect(`${rows.length} ${sumOf(rows, 'value')}`, `${CATEGORIES} ${total}`, 'the sums');
  });
  const writeThenRange = await each(50, async (run) => {
    const doc = { ...documentAt(SMALL + run), created: -run };
    await db.put(doc);
    expect(
      (await db.query({ reduce: false, startkey: [doc.category], limit: 50 }))[0].id,
      doc._id,
      'a range after a write',
    );
  });
  return { build, range, grouped, writeThenRange };
}

/** Every contender's transactions get the same durability. 600 writes take in two of Settee's flushes. */
export async function put(contender, options, durability) {
  const { transaction } = IDBDatabase.prototype;
  IDBDatabase.prototype.transaction = function (stores, mode) {
    return transaction.call(this, stores, mode, { durability });
  };
  const docs = documents(durability === 'strict' ? 2 * SMALL : 3 * SMALL, 600);
  const time = await each(docs.length, (run) => window.db.put(docs[run]));
  IDBDatabase.prototype.transaction = transaction;
  expect((await window.db.get(docs.at(-1)._id)).amount, docs.at(-1).amount, 'put');
  return { [durability]: time };
}

export async function pull(contender, options, url) {
  const db = await contender.create('bench', options);
  const pull = await timed(() => db.pull(url));
  expect(sumOf(await db.all(), 'amount'), totalAmount(SMALL), 'the pull');
  return { pull };
}

export async function push(contender, options, url) {
  const db = await contender.create('pushed', options);
  await load(db.bulk, SMALL);
  return { push: await timed(() => db.push(url)) };
}

/** The median time from a write on one database to the event on another. */
export async function live(contender, options, url) {
  const [a, b] = [await contender.create('a', options), await contender.create('b', options)];
  let heard;
  await Promise.all([a.live(url, () => {}), b.live(url, (id) => heard(id))]);
  const times = [];
  for (const doc of documents(0, 21)) {
    await new Promise((resolve) => setTimeout(resolve, 150));
    const arrival = new Promise((resolve) => (heard = resolve));
    times.push(
      await timed(async () => expect((await Promise.all([arrival, a.put(doc)]))[0], doc._id, 'the event')),
    );
  }
  return { live: times.sort((left, right) => left - right)[10] };
}

/** The same reads of items and of plain documents, in one database. Each figure is the items' time over the documents'. */
export async function items(contender, options) {
  const { db, bulk } = await contender.create('items', options);
  const items = db.collection('items');
  const create = await load((batch) => items.createMany(batch), SMALL);
  await load(bulk, SMALL);
  const find = (run) => ({ selector: { amount: { $gte: run * 9 } }, sort: ['amount'], limit: 50 });
  const reads = {
    readRatio: [
      5,
      async (source) =>
        expect(
          (source === db ? (await db.allDocs({ include_docs: true })).rows : await items.all()).length,
          SMALL,
          'all',
        ),
    ],
    queryRatio: [
      200,
      async (source, run) => expect((await source.query('amounts', rangeOf(run))).rows.length, 50, 'a range'),
    ],
    findRatio: [100, async (source, run) => expect((await source.find(find(run))).docs.length, 50, 'find')],
  };
  const results = { create };
  for (const [name, [count, read]] of Object.entries(reads)) {
    const time = (source) => each(count, (run) => read(source, run));
    for (const source of [items, db]) await time(source);
    results[name] = (await time(items)) / (await time(db));
  }
  const [short, long] = [await contender.busyItem(10), await contender.busyItem(10_000)];
  // Few enough runs that the short history stays short.
  return { ...results, updateRatio: (await each(30, long)) / (await each(30, short)) };
}

export async function pullItems(contender, options, url, count) {
  const db = await contender.create('bench', options);
  const pullItems = await timed(() => db.pull(url));
  if (db.db) expect(sumOf(await db.db.collection('items').all(), 'visits'), count, 'the items');
  else expect((await db.count()) >= 1000, true, 'the records');
  return { pullItems };
}

export async function trace(contender, options, recording) {
  let text;
  const trace = await timed(async () => (text = await contender.replay(recording)));
  expect(text, recording.endContent, 'the trace');
  return { trace };
}

/** Pulls with the view building in the background, then queries it. */
export async function strain(contender, options, url, count) {
  let longestTask = 0;
  new PerformanceObserver(
    (list) => (longestTask = Math.max(longestTask, ...list.getEntries().map((task) => task.duration))),
  ).observe({ type: 'longtask' });
  const db = await contender.create('bench', { indexing: 'background' });
  await db.pull(url);
  const rows = await db.query({ group_level: 1 });
  await new Promise((resolve) => setTimeout(resolve, 100));
  const results = { longestTask, pullMemory: window.wasmMemory.buffer.byteLength / 1e6 };
  expect(sumOf(rows, 'value'), totalAmount(count), 'the sums');
  return results;
}
