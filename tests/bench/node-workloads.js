// Runs one workload in Node, and prints its figures.
import { documents, amountOf, categoryOf, idOf } from './data.js';
import { expect, timed } from './measure.js';

const BATCH = 1000;
const COLLECTIONS = {
  reports: { views: { byCategory: { map: (item, emit) => emit([item.category, item.created]) } } },
};

/** Settee waits for the disk at each commit, as it does by default. PouchDB has no such setting, and does not wait. */
const CONTENDERS = {
  async 'Settee SQLite'(path, options) {
    const [{ open }, { sqlite }] = await Promise.all([
      import('../../pkg/dist/node.js'),
      import('../../pkg/dist/sqlite.js'),
    ]);
    await (await open('loads the engine', { storage: 'memory' })).close();
    const loadedAt = performance.now();
    const db = await open('bench', { storage: sqlite(path), ...options });
    return { db, loadedAt, pull: (url) => db.pull(url) };
  },
  async 'PouchDB LevelDB'(path) {
    const db = new (await import('pouchdb-node')).default(path);
    await db.info();
    return { db, pull: (url) => db.replicate.from(url, { batch_size: BATCH }) };
  },
};

async function checkAndClose(db, count) {
  expect((await db.info()).doc_count, count, 'the count');
  expect((await db.get(idOf(count - 1))).amount, amountOf(count - 1), 'the last document');
  await db.close();
}

const WORKLOADS = {
  async insert(create, count) {
    const { db } = await create();
    const batches = Array.from({ length: count / BATCH }, (_, index) => documents(index * BATCH, BATCH));
    const insert = await timed(async () => {
      for (const batch of batches) await db.bulkDocs(batch);
    });
    await checkAndClose(db, count);
    return { insert };
  },

  async pull(create, count, url) {
    const { db, pull } = await create();
    const figures = { pull: await timed(() => pull(url)) };
    await checkAndClose(db, count);
    return figures;
  },

  async fill(create, count) {
    const { db } = await create({ collections: COLLECTIONS });
    const reports = db.collection('reports');
    for (let start = 0; start < count; start += BATCH) await reports.createMany(documents(start, BATCH));
    await reports.query('byCategory', { limit: 1 });
    await db.close();
    return {};
  },

  async restart(create, count) {
    const start = performance.now();
    const { db, loadedAt } = await create({ collections: COLLECTIONS });
    const reports = db.collection('reports');
    expect((await reports.get(idOf(7))).amount, amountOf(7), 'the item');
    expect((await db.info()).collections.reports.items, count, 'the count');
    expect(
      (await reports.query('byCategory', { startkey: [categoryOf(7)], limit: 50 })).rows.length,
      50,
      'the rows',
    );
    const end = performance.now();
    await db.close();
    return { ready: end - start, opened: end - loadedAt };
  },
};

const [workload, contender, path, ...args] = JSON.parse(process.argv[2]);
console.log(
  JSON.stringify(await WORKLOADS[workload]((options) => CONTENDERS[contender](path, options), ...args)),
);
