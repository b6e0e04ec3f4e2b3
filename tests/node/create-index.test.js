// Indexes that are made after `open`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { follow, idsOf, reopener } from '../support/activity.js';
import { device, eventually, numbered } from '../support/helpers.js';

const BY_ID = { ddoc: null, name: '_all_docs', type: 'special', def: { fields: [{ _id: 'asc' }] } };
const request = { selector: { n: { $gte: 8 } }, sort: [{ n: 'desc' }], execution_stats: true };
const namesOf = async (source) => (await source.getIndexes()).indexes.map(({ name }) => name);

for (const kind of ['documents', 'items']) {
  const sourceOf = (db) => (kind === 'items' ? db.collection('c') : db);
  const add = (db, rows) => (kind === 'items' ? db.collection('c').createMany(rows) : db.bulkDocs(rows));

  test(`an index of ${kind} is made, listed, used and deleted`, async (t) => {
    const db = await device(t);
    const source = sourceOf(db);
    await add(db, numbered(10));
    const made = { id: '_design/idx-n', name: 'idx-n' };
    assert.deepEqual(await source.createIndex({ index: { fields: ['n'] } }), { result: 'created', ...made });
    assert.deepEqual(await source.createIndex({ fields: [{ n: 'desc' }] }), { result: 'exists', ...made });
    const listed = { ddoc: made.id, name: made.name, type: 'json', def: { fields: [{ n: 'asc' }] } };
    assert.deepEqual(await source.getIndexes(), { total_rows: 2, indexes: [BY_ID, listed] });
    assert.deepEqual(await namesOf(db.collection('other')), ['_all_docs']);
    const { docs, execution_stats } = await source.find(request);
    assert.deepEqual([idsOf(docs), execution_stats.total_docs_examined], [['d9', 'd8'], 2]);
    assert.deepEqual(await source.deleteIndex(listed), { ok: true });
    assert.equal((await source.explain(request)).index, null);
    assert.deepEqual(
      [await source.getIndexes(), await db.indexes()],
      [{ total_rows: 1, indexes: [BY_ID] }, []],
    );
    await assert.rejects(source.deleteIndex(listed), { name: 'not_found' });
  });

  test(`an index of ${kind} reaches other tabs, and outlasts a restart and a cleanup`, async (t) => {
    const start = reopener(t);
    const [first, second] = [await start(), await start()];
    const shows = follow(t, second.live.indexes(), (list) => list?.map(({ name, rows }) => [name, rows]));
    await shows([]);
    await sourceOf(first).createIndex({ index: { fields: ['n'], name: 'byN' } });
    await shows([['byN', 0]]);
    await first.close();
    await add(second, numbered(10));
    await shows([['byN', 10]]);
    await sourceOf(second).find(request);
    await second.put({ _id: '_local/flush' });
    await second.close();

    const [third, fourth] = [await start({ indexing: 'on-query' }), await start()];
    await third.compact();
    assert.deepEqual(
      (await third.indexes()).map(({ rows, progress }) => [rows, progress]),
      [[10, 1]],
    );
    assert.equal((await sourceOf(fourth).explain(request)).index, 'byN');
    await sourceOf(third).deleteIndex('byN');
    assert.equal((await sourceOf(fourth).explain(request)).index, null);
  });
}

test('after a restart, a created index catches up in the background', async (t) => {
  const start = reopener(t);
  const first = await start({ indexing: 'on-query' });
  await first.createIndex({ fields: ['n'] });
  await first.bulkDocs(numbered(10));
  await first.close();
  const db = await start();
  await eventually(async () => (await db.indexes())[0].rows === 10);
});

test('tabs that create indexes at once lose none, and make each once', async (t) => {
  const start = reopener(t);
  const tabs = [await start(), await start(), await start()];
  const create = (db, field) => db.createIndex({ fields: [field] });
  const results = await Promise.all(tabs.flatMap((db, tab) => [create(db, 'shared'), create(db, `f${tab}`)]));
  assert.equal(results.filter(({ result }) => result === 'created').length, 4);
  assert.equal((await tabs[0].getIndexes()).total_rows, 5);
});

test('names, design documents and declared indexes', async (t) => {
  const start = reopener(t);
  const db = await start({ indexes: { declared: ['a'] } });
  const create = (index) => db.createIndex({ index });
  assert.deepEqual(await create({ fields: ['a'] }), { result: 'exists', id: null, name: 'declared' });
  assert.equal((await create({ fields: ['_id'] })).name, '_all_docs');
  await assert.rejects(create({ fields: ['b'], name: 'declared' }), { name: 'conflict' });
  await assert.rejects(db.deleteIndex({ name: 'declared' }), { name: 'bad_request' });
  await assert.rejects(db.deleteIndex(BY_ID), { name: 'bad_request' });

  await db.createIndex({ index: { fields: ['x'] }, name: 'mine', ddoc: 'app' });
  assert.equal((await create({ fields: ['a', 'b'], name: 'mine', ddoc: 'app' })).result, 'created');
  await assert.rejects(create({ fields: ['c'], name: 'mine' }), { name: 'conflict' });
  for (const use_index of ['mine', 'app', '_design/app', ['app', 'mine']])
    assert.equal((await db.explain({ selector: { a: 1 }, use_index })).index, 'mine');
  await assert.rejects(db.deleteIndex({ name: 'mine', ddoc: 'other' }), { name: 'not_found' });
  assert.deepEqual([(await db.allDocs()).rows, await db.unsent(await device(t))], [[], []]);

  const { indexes } = await (await start({ indexes: { mine: ['z'] } })).getIndexes();
  assert.deepEqual(indexes.slice(1), [
    { ddoc: null, name: 'mine', type: 'json', def: { fields: [{ z: 'asc' }] } },
  ]);
});

test('a created index serves a find across scopes, and goes there too when it is deleted', async (t) => {
  const db = await device(t);
  const items = db.collection('c');
  await items.createMany(numbered(10).map((item) => ({ ...item, _scope: `s${item.n % 3}` })));
  await items.createIndex({ fields: ['n'], ddoc: 'app' });
  const { docs, execution_stats } = await items.find({ ...request, scopes: '*', use_index: 'app' });
  assert.deepEqual([idsOf(docs), execution_stats.total_docs_examined], [['d9', 'd8'], 2]);
  assert.deepEqual(await namesOf(items), ['_all_docs', 'idx-n']);
  await items.deleteIndex('idx-n');
  assert.deepEqual(await db.indexes(), []);
});

test('a created index sees items as upgraded', async (t) => {
  const old = await device(t);
  await old.collection('c').create({ _id: 'p', first: 'Al' });
  const db = await device(t, { collections: { c: { upgrades: [({ first }) => ({ name: first })] } } });
  await db.pull(old);
  await db.collection('c').createIndex({ fields: ['name'] });
  const { docs } = await db.collection('c').find({ selector: { name: 'Al' }, use_index: 'idx-name' });
  assert.deepEqual(idsOf(docs), ['p']);
});

test('a faulty request is refused by name, and stores nothing', async (t) => {
  const db = await device(t);
  for (const index of [
    undefined,
    { fields: [] },
    { fields: 'a' },
    { fields: [''] },
    { fields: [{ a: 'up' }] },
    { fields: [{ a: 'asc', b: 'asc' }] },
    { fields: ['a'], name: 5 },
    { fields: ['a'], type: 'text' },
    { fields: ['a'], partial_filter_selector: {} },
  ])
    await assert.rejects(db.createIndex({ index }), { name: 'bad_request' }, JSON.stringify(index));
  await assert.rejects(db.createIndex(), { name: 'bad_request' });
  await assert.rejects(db.createIndex({ fields: ['a..b'] }), { name: 'invalid_field_name' });
  await assert.rejects(db.deleteIndex(), { name: 'bad_request' });
  assert.deepEqual(await namesOf(db), ['_all_docs']);
});
