// Live lists keep the objects of their rows, are patched and not read again, and grow by pages.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { keyPrefix } from 'settee';
import { device, devices, eventually, follow, seeded } from '../support/helpers.js';
import { countEngineCalls } from '../support/live-reads.js';

const definition = {
  views: {
    byN: { map: (row, emit) => emit([row.group, row.n]) },
    sums: { map: (row, emit) => emit(row.group, row.n), reduce: '_sum' },
    ranks: { from: 'sums', map: (row, emit) => emit(row.key, row.value) },
  },
  indexes: { n: ['n'] },
};
const OPTIONS = { ...definition, collections: { things: definition }, indexing: 'on-query' };
const idOf = (n) => `r${String(n).padStart(4, '0')}`;
const rowsOf = (result) => result.rows ?? result.docs ?? result;

async function filled(t, count) {
  const db = await device(t, OPTIONS);
  const rows = Array.from({ length: count }, (_, n) => ({ _id: idOf(n), n, group: `g${n % 10}` }));
  await db.bulkDocs(rows);
  await db.collection('things').createMany(rows);
  return [db, db.collection('things')];
}

/** Edits the document and the item of one id. With no fields, it removes them. */
async function edit(db, n, fields) {
  const [id, things] = [idOf(n), db.collection('things')];
  if (!fields) return Promise.all([db.remove(await db.get(id)), things.remove(id)]);
  await db.upsert(id, (doc) => ({ ...doc, ...fields }));
  if (await things.get(id)) await things.update(id, (draft) => void Object.assign(draft, fields));
  else await things.create({ _id: id, ...fields });
}

/** Follows each call's live form. `settle` resolves to their values, once those equal fresh reads. */
async function followAll(calls) {
  const lives = await Promise.all(
    calls.map(([owner, method, ...args]) => follow(owner.live[method](...args))),
  );
  const settle = async () => {
    const fresh = await Promise.all(calls.map(([owner, method, ...args]) => owner[method](...args)));
    const values = () => lives.map((live) => live.getSnapshot());
    await eventually(() => JSON.stringify(values()) === JSON.stringify(fresh), 10_000).catch(() => {});
    assert.deepEqual(values(), fresh);
    return values();
  };
  return { lives, settle };
}

function assertKept(before, after, label) {
  const earlier = new Map(rowsOf(before).map((row) => [JSON.stringify(row), row]));
  const equal = rowsOf(after).filter((row) => earlier.has(JSON.stringify(row)));
  assert.ok(equal.length > 0, label);
  for (const row of equal) assert.equal(row, earlier.get(JSON.stringify(row)), label);
}

test('rows that did not change keep their objects, in every form and also after a full read', async (t) => {
  const [db, things] = await filled(t, 40);
  const calls = [
    [db, 'allDocs', { include_docs: true }],
    [db, 'allDocs', { keys: [idOf(3), idOf(4)], include_docs: true }],
    [things, 'all'],
    ...[db, things].flatMap((owner) => [
      [owner, 'query', 'byN', { include_docs: true }],
      [owner, 'query', 'sums', { group: true }],
      [owner, 'query', 'sums', { keys: ['g3', 'g4'], reduce: false }],
      [owner, 'query', 'ranks'],
      [owner, 'find', { selector: { n: { $gt: 1 } }, sort: ['n'], fields: ['n'] }],
      [owner, 'find', { selector: {}, execution_stats: true }],
    ]),
  ];
  const { settle } = await followAll(calls);
  const steps = [
    () => edit(db, 3, { n: 100 }),
    () => edit(db, 3),
    () => edit(db, 3, { n: 2.5, group: 'g3' }),
    () => Promise.all([db.rebuild(), edit(db, 3, { n: 7.5 })]),
  ];
  let before = await settle();
  for (const step of steps) {
    await step();
    const after = await settle();
    after.forEach((result, index) => {
      assert.notEqual(result, before[index]);
      assertKept(before[index], result, JSON.stringify(calls[index].slice(1)));
    });
    before = after;
  }
});

test('a changed row of a long list is the only one that is read', async (t) => {
  const [db, things] = await filled(t, 3000);
  const { lives, settle } = await followAll([
    [db, 'allDocs', { include_docs: true }],
    [db, 'allDocs', { limit: 2000, skip: 2, descending: true }],
    [things, 'all'],
    [things, 'all', { limit: 2000 }],
    [things, 'all', { limit: 2000, scopes: '*' }],
    [things, 'query', 'byN', { limit: 2000, scopes: '*', include_docs: true }],
    [things, 'find', { selector: {}, limit: 2000, scopes: ['', 'north'] }],
    ...[db, things].flatMap((owner) => [
      [owner, 'query', 'byN', { include_docs: true }],
      [owner, 'query', 'byN', { limit: 2000, startkey: ['g1'] }],
      [owner, 'query', 'byN', keyPrefix(['g5'])],
      [owner, 'find', { selector: {} }],
      [owner, 'find', { selector: { n: { $gt: 1 } }, sort: [{ n: 'desc' }], fields: ['group'], limit: 2000 }],
    ]),
  ]);
  // Only snapshots are of use to these lists, and those are other objects than the app's.
  const sizes = [];
  for (const owner of [db, things])
    for (const method of ['all', 'allDocs', 'query', 'find'].filter((method) => owner[method])) {
      const original = owner[method];
      t.mock.method(Object.getPrototypeOf(owner), method, async function (...args) {
        const result = await original.apply(this, args);
        if (this !== owner) sizes.push(rowsOf(result).length);
        return result;
      });
    }
  for (const [n, fields] of [
    [1505, { note: 1 }],
    [1505, { n: 2999.5 }],
    [1505],
    [1505, { n: 1600.5, group: 'g0' }],
    [2],
  ]) {
    await edit(db, n, fields);
    await settle();
  }
  assert.ok(lives.every((live) => !live.error));
  assert.equal(Math.max(...sizes), 1);
});

test('a write is read once, however many reads it does not touch', async (t) => {
  const [db, things] = await filled(t, 100);
  const lives = Array.from({ length: 9 }, (_, n) => [
    things.live.get(idOf(n)),
    things.live.all({ limit: n + 1 }),
    things.live.find({ selector: { group: `g${n}` } }),
    things.live.find({ selector: { n: { $gte: n, $lt: 50 } }, sort: ['n'] }),
    things.live.find({ selector: {}, sort: ['n'], limit: 5 }),
    things.live.query('byN', { ...keyPrefix([`g${n}`]), include_docs: true }),
    things.live.query('sums', { key: `g${n}` }),
    things.live.page('byN', { limit: 5 }),
    db.live.compute((read) => read.collection('things').find({ selector: { group: { $in: [`g${n}`] } } })),
  ]).flat();
  await Promise.all(lives.map(follow));
  const takeCalls = countEngineCalls(db);
  await takeCalls();
  const updates = lives.map((live) => t.mock.method(live, 'update').mock);
  await things.reset(idOf(99), ['n'], 98.5);
  assert.deepEqual(await takeCalls(), []);
  assert.deepEqual(
    updates.filter((mock) => mock.callCount() > 0),
    [],
  );
});

test('a patched list never shows part of a commit', async (t) => {
  const [db, things] = await filled(t, 30);
  const lives = [
    things.live.all(),
    things.live.find({ selector: {}, sort: ['n'] }),
    things.live.query('byN', { include_docs: true }),
  ];
  const [totals, random] = [new Set(), seeded(1)];
  const totalOf = (result) => rowsOf(result).reduce((sum, row) => sum + (row.doc ?? row).n, 0);
  let shown = 0;
  for (const live of lives) live.subscribe((result) => result && totals.add(totalOf(result)) && shown++);
  const transfer = () =>
    db.transaction(async (all) => {
      for (const step of [1, -1])
        await all.collection('things').update(idOf(random.below(30)), (draft) => void (draft.n += step));
    });
  while (shown < 300) await Promise.all([transfer(), transfer(), random.chance(0.1) && db.rebuild()]);
  assert.deepEqual([...totals], [435]);
});

test('what the app does to a result, or to the options, does not reach the next', async (t) => {
  const [db, things] = await filled(t, 5);
  const options = { include_docs: true };
  const live = await follow(things.live.query('byN', options));
  options.limit = 1;
  for (const row of live.getSnapshot().rows.reverse()) row.key.length = 0;
  await edit(db, 9, { group: 'g2', n: 9 });
  await eventually(() => live.getSnapshot().total_rows === 6);
  assert.deepEqual(
    live.getSnapshot().rows.map(({ id }) => id),
    [0, 1, 2, 9, 3, 4].map(idOf),
  );
});

test('patches go through upgrades and schemas', async (t) => {
  const schema = {
    '~standard': {
      version: 1,
      validate: async (value) => (value.size < 9 ? { value } : { issues: [{ message: 'Large' }] }),
    },
  };
  const things = {
    schema,
    upgrades: [({ n }) => ({ size: n })],
    views: { bySize: { map: (thing, emit) => emit(thing.size) } },
  };
  const [old, db] = [await device(t), await device(t, { collections: { things } })];
  const current = db.collection('things');
  const { settle } = await followAll([
    [current, 'all'],
    [current, 'query', 'bySize', { include_docs: true, startkey: 2 }],
    [current, 'find', { selector: { size: { $gt: 1 } }, sort: [{ size: 'desc' }] }],
  ]);
  for (const n of [3, 1, 10, 2]) {
    await old.collection('things').create({ _id: idOf(n), n });
    await db.pull(old);
    await settle();
  }
  assert.deepEqual(
    (await settle())[2].docs.map(({ size, _invalid }) => [size, Boolean(_invalid)]),
    [
      [10, true],
      [3, false],
      [2, false],
    ],
  );
});

test('a page grows by `more`, and stays current', async (t) => {
  const [db, things] = await filled(t, 25);
  for (const [view, options, pages] of [
    ['byN', { limit: 10, include_docs: true }, [10, 20, 25]],
    ['sums', { limit: 4, group: true }, [4, 8, 10]],
    ['ranks', { limit: 5, descending: true }, [5, 10]],
    ['byN', { limit: 20, update_seq: true }, [20, 25]],
  ])
    for (const owner of [db, things]) {
      const list = owner.live.page(view, options);
      const { more } = list;
      await more();
      const stop = list.subscribe(() => {});
      await more();
      for (const length of pages) {
        const before = list.getSnapshot();
        const { rows } = await owner.query(view, { ...options, limit: length });
        assert.deepEqual(before, { rows, hasMore: length !== pages.at(-1) });
        await Promise.all([more(), more(), more()]);
        assertKept(before, list.getSnapshot(), view);
        assert.equal(list.loading, false);
      }
      assert.equal(list.getSnapshot().rows.length, pages.at(-1));
      stop();
    }

  const list = await follow(things.live.page('byN', { limit: 12 }));
  await list.more();
  await edit(db, 0);
  await eventually(() => !list.getSnapshot().hasMore);
  assert.deepEqual(list.getSnapshot().rows, (await things.query('byN')).rows);
  await edit(db, 99, { group: 'a', n: 1 });
  await eventually(() => list.getSnapshot().hasMore);
  assert.deepEqual(list.getSnapshot().rows, (await things.query('byN', { limit: 24 })).rows);
});

test('a wrong argument shows as the error of the ordinary call', async (t) => {
  const [db, things] = await filled(t, 1);
  const calls = [
    ...[{ limit: -1 }, { limt: 1 }, { scope: 1 }, { after: 1 }, 'north', { skip: 1 }].map((options) => [
      things,
      'all',
      options,
    ]),
    ...[{ skip: '1' }, { startkey: 1 }, { scope: '' }].map((options) => [db, 'allDocs', options]),
    ...[{ reduce: true }, { startkey: 2, endkey: 1 }, { key: /a/ }, { conflicts: true }].map((options) => [
      things,
      'query',
      'byN',
      options,
    ]),
    [things, 'query', 'none'],
    ...[undefined, {}, { limit: 0 }, { limit: 1, keys: [1] }, { limit: '1' }].map((options) => [
      things,
      'page',
      'byN',
      options,
    ]),
    ...[
      undefined,
      {},
      { selector: 1 },
      { selector: { n: { $in: 1 } } },
      { selector: { $and: 1 } },
      { selector: { n: undefined } },
      { selector: {}, sort: [1] },
    ].map((request) => [things, 'find', request]),
  ];
  for (const [owner, method, ...args] of calls) {
    const { error } = await follow(owner.live[method](...args));
    await assert.rejects(owner[method](...args), { name: error?.name, message: error?.message });
  }
});

test('a list follows a pull that is too large to be patched in', async (t) => {
  const [source, db] = await devices(t, 2, OPTIONS);
  await source
    .collection('things')
    .createMany(Array.from({ length: 3000 }, (_, n) => ({ n, group: `g${n % 7}` })));
  const things = db.collection('things');
  const { settle } = await followAll([
    [things, 'query', 'byN', { limit: 5, startkey: ['g3'] }],
    [things, 'find', { selector: { n: { $gt: 2990 } } }],
  ]);
  await db.pull(source);
  assert.equal((await settle())[0].total_rows, 3000);
});
