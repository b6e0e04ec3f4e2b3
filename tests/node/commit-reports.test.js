// What follows the database skips the commits that cannot touch it, and misses none that can.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { consume } from 'settee/consumer';
import { device, devices, eventually, follow, numbered, seeded } from '../support/helpers.js';
import { DEFINITIONS, countEngineCalls, followEverything, writeAtRandom } from '../support/live-reads.js';

const ON_QUERY = { ...DEFINITIONS, indexing: 'on-query' };

test('each live form reads again for the writes that can touch it, and for no other', async (t) => {
  const db = await device(t, ON_QUERY);
  const [things, others] = [db.collection('things'), db.collection('others')];
  const revs = new Map();
  const put = async (_id) => revs.set(_id, (await db.put({ _id, _rev: revs.get(_id) })).rev);
  const edit = (items, id, scope) => items.reset(id, ['n'], Math.random(), { scope });
  for (const _id of ['a', 'b', 'z']) {
    await put(_id);
    for (const items of [things, others])
      for (const scope of ['', 'north']) await items.create({ _id }, { scope });
  }
  let added = 0;
  const writes = {
    a: () => put('a'),
    z: () => put('z'),
    added: () => put(`zz${added++}`),
    local: () => put('_local/a'),
    thingA: () => edit(things, 'a'),
    thingZ: () => edit(things, 'z'),
    northA: () => edit(things, 'a', 'north'),
    otherA: () => edit(others, 'a'),
  };
  const [documents, items] = [
    ['a', 'z', 'added'],
    ['thingA', 'thingZ'],
  ];
  const expectations = [
    [db.live.get('a'), ['a']],
    [db.live.get('_local/a'), ['local']],
    [db.live.allDocs({ endkey: 'b' }), ['a', 'added']],
    [db.live.allDocs({ startkey: new Date(0), endkey: 'b' }), ['a', 'added']],
    [db.live.allDocs({ limit: 2 }), ['a', 'added']],
    [db.live.allDocs({ keys: ['z'] }), ['z', 'added']],
    [db.live.allDocs({ key: 'b', update_seq: true }), [...documents, ...items, 'northA', 'otherA']],
    [db.live.query('byN'), ['added']],
    [db.live.query('byN', { key: 1 }), []],
    [db.live.query('byN', { reduce: false, include_docs: true, limit: 2 }), ['a', 'added']],
    [db.live.query('counts'), ['added']],
    [db.live.find({ selector: { n: 1 } }), []],
    [db.live.find({ selector: { _id: { $lt: 'zz' } } }), ['a', 'z']],
    [db.live.find({ selector: { n: 1 }, execution_stats: true }), documents],
    [db.live.indexes(), [...documents, ...items, 'northA', 'otherA']],
    [things.live.get('a'), ['thingA']],
    [things.live.get('a', { scope: 'north' }), ['northA']],
    [things.live.all(), items],
    [things.live.all({ prefix: 'a' }), ['thingA']],
    [things.live.all({ limit: 1, descending: true }), ['thingZ']],
    [things.live.query('byN'), items],
    [things.live.query('counts', { scope: 'north' }), ['northA']],
    [things.live.find({ selector: { n: 1 } }), []],
    [things.live.find({ selector: { n: { $lt: 1 } }, scope: 'north' }), ['northA']],
    [{ subscribe: (listener) => db.subscribe(listener) }, documents],
    [{ subscribe: (listener) => db.subscribe(listener, { doc_ids: ['z'] }) }, ['z']],
  ];
  const takeCalls = countEngineCalls(db);
  for (const [position, [live, expected]] of expectations.entries()) {
    const [stop, woken] = [live.subscribe(() => {}), []];
    await eventually(() => !live.loading);
    await takeCalls();
    // A patch may need nothing of the engine.
    const updates = live.update && t.mock.method(live, 'update').mock;
    for (const [name, write] of Object.entries(writes)) {
      await write();
      if ((await takeCalls()).length > 0 || updates?.callCount() > 0) woken.push(name);
      updates?.resetCalls();
    }
    stop();
    assert.deepEqual(woken, expected, `Read ${position}`);
  }
});

test('a large commit, a push and the work of indexes leave other reads alone', async (t) => {
  const [db, peer] = await devices(t, 2, ON_QUERY);
  const things = db.collection('things');
  await db.put({ _id: 'middle' });
  await things.create({ _id: 'a' });
  await follow(db.live.get('middle'));
  await follow(things.live.get('a'));
  const takeCalls = countEngineCalls(db);
  const rereads = async () => (await takeCalls()).filter((method) => /^get(Item)?$/.test(method));

  await db.bulkDocs([...numbered(3000), ...numbered(3000).map(({ n }) => ({ _id: `z${n}` }))]);
  await db.collection('others').createMany(numbered(1000));
  await things.createMany(numbered(1000));
  await db.query('counts');
  await db.push(peer);
  assert.deepEqual(await rereads(), []);
  await db.bulkDocs([{ ...(await db.allDocs({ key: 'middle', include_docs: true })).rows[0].doc, n: 1 }]);
  assert.deepEqual(await rereads(), ['get']);
});

test('a stale query follows its index, and a read in error tries again at any commit', async (t) => {
  const db = await device(t, ON_QUERY);
  await db.put({ _id: 'a', n: 1 });
  const stale = await follow(db.live.query('byN', { stale: 'ok' }));
  assert.deepEqual(stale.getSnapshot().rows, []);
  await db.query('byN');
  await eventually(() => stale.getSnapshot().rows[0]?.value === 1);

  t.mock.method(db, 'get', () => Promise.reject(new Error('Once')), { times: 1 });
  const failed = await follow(db.live.get('a'));
  assert.equal(failed.error.message, 'Once');
  await db.put({ _id: '_local/unrelated' });
  await eventually(() => failed.getSnapshot()?.n === 1 && !failed.error);
});

test('a commit during a read is judged by the result of that read', async (t) => {
  const db = await device(t);
  const things = db.collection('things');
  await things.createMany([{ _id: 'a' }, { _id: 'z', n: 0 }]);
  const live = await follow(things.live.all({ limit: 1 }));
  // The page ended at `a` when this edit of `z` came, and the read that was under way has moved it to `z`.
  const { all } = things;
  const overtaken = async function (options) {
    const items = await all.call(this, options);
    await things.reset('z', ['n'], 1);
    await db.connection.reported();
    return items;
  };
  t.mock.method(Object.getPrototypeOf(things), 'all', overtaken, { times: 1 });
  await things.remove('a');
  await eventually(() => live.getSnapshot()[0].n === 1);
});

test('compaction reaches a read of an old revision, also in a report that names another document', async (t) => {
  const [db, peer] = await devices(t, 2);
  const { rev } = await db.put({ _id: 'a', n: 1 });
  for (const n of [2, 3]) await db.upsert('a', () => ({ n }));
  await db.push(peer);
  const live = await follow(db.live.get('a', { rev }));
  assert.equal(live.getSnapshot().n, 1);
  const held = t.mock.method(db.connection, 'reported', async () => {});
  await db.compact();
  await db.put({ _id: 'b' });
  held.mock.restore();
  await db.connection.reported();
  await eventually(() => live.getSnapshot() === undefined);
});

test('background indexing, the pending count and a consumer skip what is not theirs', async (t) => {
  const [db, peer] = [await device(t, DEFINITIONS), await device(t)];
  const handled = [];
  const consumer = consume(db, 'log', ({ id }) => void handled.push(id), { collection: 'things' });
  t.after(() => consumer.stop());
  const sync = db.sync(peer);
  await sync.settled();
  const takeCalls = countEngineCalls(db);
  const counts = t.mock.method(db.connection, 'call');
  // Longer than the background waits before its last pass.
  const afterLull = () => setTimeout(1300).then(takeCalls);
  await afterLull();

  counts.mock.resetCalls();
  await db.put({ _id: '_local/a' });
  assert.deepEqual([await afterLull(), counts.mock.callCount()], [[], 1]);

  await db.collection('others').create({ _id: 'a' });
  assert.deepEqual(await afterLull(), []);
  await sync.stop();

  await db.collection('things').create({ _id: 'b', n: 1, tags: ['x'], place: 1 });
  const rows = async () => (await db.indexes()).map(({ collection, rows }) => (collection ? rows : 1));
  await eventually(async () => handled.includes('b') && (await rows()).every((count) => count === 1));
});

for (const seed of [1, 2, 3, 4])
  test(`no live read misses a change, with seed ${seed}`, async (t) => {
    const db = await device(t, seed % 2 ? DEFINITIONS : ON_QUERY);
    const [peer, random, findBehind] = [await device(t), seeded(seed), followEverything(db)];
    for (let round = 0; round < 70; round++) {
      // Later writes of a round land while the reads of the earlier ones are under way.
      for (let writes = random.pick([1, 1, 3]); writes > 0; writes--)
        await writeAtRandom(db, peer, Array.from({ length: 16 }, random.next));
      assert.deepEqual(await findBehind(), [], `Round ${round}`);
    }
  });
