// Reads across scopes, against what reading each scope gives.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'settee';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk } from '../support/backend-suite.js';
import { device, eventually, seeded } from '../support/helpers.js';

const collections = {
  jobs: {
    views: {
      byKind: { map: (job, emit) => emit([job.kind, job.n % 3], job.n), reduce: '_sum' },
      most: { map: (job, emit) => emit(job.kind, job.n), reduce: (_, values) => Math.max(...values) },
      twice: { map: (job, emit) => (emit(job.kind, 1), emit(job.kind, 2)) },
      totals: { from: 'byKind', group_level: 1, map: (row, emit) => emit(row.value, row.key[0]) },
    },
    indexes: { byN: ['n'] },
  },
};
const SCOPES = ['', 'a', 'b', 'long name', 'z'];
const UNUSED = Array.from({ length: 40 }, (_, n) => `unused ${n}`);
const CHOICES = [
  '*',
  SCOPES,
  [...SCOPES, ...UNUSED],
  ['a', 'z', ...UNUSED],
  ['z', 'a', 'a'],
  ['b'],
  ['b', 'none'],
  [],
];

const compare = (left, right) => (left < right ? -1 : Number(left > right));
const by =
  (...keys) =>
  (left, right) =>
    keys.map((key) => compare(key(left), key(right))).find(Boolean) ?? 0;
const [id, scopeOf] = [(job) => job._id, (job) => job._scope ?? ''];
const within = (scopes) => (job) => scopes === '*' || scopes.includes(scopeOf(job));

/** Ids repeat between scopes, and there are enough rows for summaries. */
async function filled(t) {
  const [db, dice] = [await device(t, { collections }), seeded(1)];
  const jobs = db.collection('jobs');
  const write = async (first, last) => {
    for (const scope of SCOPES) {
      const ids = Array.from({ length: last - first }, (_, n) => `j${first + n}`).filter(() =>
        dice.chance(0.7),
      );
      const made = ids.map((_id) => ({ _id, kind: dice.pick(['x', 'y', 'z']), n: dice.below(40) }));
      await jobs.createMany(made, { scope });
      await jobs.remove(ids[0], { scope });
    }
  };
  await write(100, 400);
  // The second orderings must follow later writes too.
  for (const view of Object.keys(collections.jobs.views)) await jobs.query(view, { scopes: '*', limit: 1 });
  await jobs.all({ scopes: '*', limit: 1 });
  await write(400, 410);
  const all = (await Promise.all(SCOPES.map((scope) => jobs.all({ scope })))).flat();
  return { db, jobs, all: all.sort(by(id, scopeOf)) };
}

test('`all` lists by id and then by scope, and pages without loss', async (t) => {
  const { jobs, all } = await filled(t);
  for (const scopes of CHOICES)
    for (const descending of [false, true]) {
      const expected = (descending ? all.toReversed() : all).filter(within(scopes));
      assert.deepEqual(await jobs.all({ scopes, descending }), expected);
      const paged = [];
      for (let page; page?.length !== 0; paged.push(...page))
        page = await jobs.all({ scopes, descending, after: paged.at(-1), limit: 37 });
      assert.deepEqual(paged, expected);
      assert.deepEqual(
        await jobs.all({ scopes, descending, prefix: 'j2', after: 'j250', limit: 300 }),
        expected.filter(({ _id }) => _id.startsWith('j2') && (descending ? _id < 'j250' : _id > 'j250')),
      );
    }
});

test('rows come by key, id and scope, with their counts and items', async (t) => {
  const { jobs, all } = await filled(t);
  const sorted = all.toSorted(by((job) => job.kind));
  for (const scopes of CHOICES)
    for (const descending of [false, true]) {
      const rows = (descending ? sorted.toReversed() : sorted)
        .filter(within(scopes))
        .map((doc) => ({ id: doc._id, scope: scopeOf(doc), key: doc.kind, value: doc.n, doc }));
      const ask = (options) =>
        jobs.query('most', { scopes, descending, reduce: false, include_docs: true, ...options });
      const [total_rows, start] = [
        rows.length,
        Math.max(
          0,
          rows.findIndex(({ key }) => key === 'y'),
        ),
      ];
      assert.deepEqual(await ask(), { total_rows, offset: 0, rows });
      assert.deepEqual(await ask({ startkey: 'y', skip: 150, limit: 9 }), {
        total_rows,
        offset: Math.min(start + 150, total_rows),
        rows: rows.slice(start + 150, start + 159),
      });
      assert.deepEqual(
        (await ask({ keys: ['x', 'z'] })).rows,
        rows.filter(({ key }) => key !== 'y'),
      );

      const paged = [];
      for (let next = { scopes, descending, limit: 41 }; next;) {
        const page = await jobs.page('twice', next);
        paged.push(...page.rows);
        next = page.next;
      }
      assert.equal(paged.length, 2 * total_rows);
      assert.deepEqual(paged, (await jobs.query('twice', { scopes, descending })).rows);
    }
});

test('reductions span the scopes at every level', async (t) => {
  const { jobs, all } = await filled(t);
  const grouped = (items, key, reduce) =>
    [...new Set(items.map((job) => JSON.stringify(key(job))))].sort().map((text) => ({
      key: JSON.parse(text),
      value: reduce(items.filter((job) => JSON.stringify(key(job)) === text).map(({ n }) => n)),
    }));
  const [sum, most] = [(values) => values.reduce((a, b) => a + b), (values) => Math.max(...values)];
  for (const scopes of CHOICES) {
    const items = all.filter(within(scopes));
    const rows = async (view, options) => (await jobs.query(view, { scopes, ...options })).rows;
    const exact = grouped(items, (job) => [job.kind, job.n % 3], sum);
    assert.deepEqual(
      await rows('byKind'),
      grouped(items, () => null, sum),
    );
    assert.deepEqual(
      await rows('byKind', { group_level: 1 }),
      grouped(items, (job) => [job.kind], sum),
    );
    assert.deepEqual(
      await rows('byKind', { group: true, descending: true, skip: 2, limit: 4 }),
      exact.toReversed().slice(2, 6),
    );
    assert.deepEqual(await rows('byKind', { group: true, keys: [['y', 1]] }), exact.slice(4, 5));
    assert.deepEqual(
      await rows('most', { group: true }),
      grouped(items, (job) => job.kind, most),
    );

    const chained = SCOPES.flatMap((scope) =>
      grouped(items.filter(within([scope])), (job) => job.kind, sum).map(({ value }) => value),
    );
    assert.deepEqual(
      (await rows('totals')).map(({ key }) => key),
      chained.sort(compare),
    );
  }
});

test('`find` sorts and pages across scopes, with an index or without', async (t) => {
  const { jobs, all } = await filled(t);
  const requests = [
    [{ selector: { n: { $gte: 30 } }, sort: ['n'] }, (job) => job.n >= 30, (job) => job.n],
    [{ selector: { n: { $gte: 30 } }, sort: [{ n: 'desc' }] }, (job) => job.n >= 30, (job) => job.n, true],
    [{ selector: { n: { $in: [3, 9] } } }, (job) => job.n === 3 || job.n === 9, id],
    [{ selector: { n: 7 } }, (job) => job.n === 7, id],
    [{ selector: { kind: 'x' } }, (job) => job.kind === 'x', id],
    [{ selector: { n: { $lt: 5 } }, sort: ['kind'] }, (job) => job.n < 5, (job) => job.kind],
    [{ selector: { _id: { $in: ['j150', 'j151'] } } }, (job) => /j15[01]/.test(job._id), id],
  ];
  for (const scopes of CHOICES)
    for (const [request, matches, key, descends] of requests) {
      const expected = all.filter(within(scopes)).filter(matches).sort(by(key));
      if (descends) expected.reverse();
      assert.deepEqual((await jobs.find({ ...request, scopes, skip: 1 })).docs, expected.slice(1));
      const paged = [];
      for (let page; page?.docs.length !== 0; paged.push(...page.docs))
        page = await jobs.find({ ...request, scopes, limit: 7, bookmark: page?.bookmark });
      assert.deepEqual(paged, expected);
    }
});

test('a page of 1,000 scopes reads about what it does in one', async (t) => {
  const measure = async (scopeCount, across) => {
    const disk = new MapDisk();
    let bytes = 0;
    const storage = new RowStorage(() => {
      const backend = disk.connect();
      const count = (row) => ((bytes += row.length), row);
      return { ...backend, read: (ranges) => backend.read(ranges).map(count) };
    });
    const options = { storage, collections, indexing: 'on-query' };
    const reads = {
      all: (jobs) => jobs.all({ ...across, limit: 5 }),
      rows: async (jobs) => (await jobs.query('most', { ...across, reduce: false, key: 'y', limit: 5 })).rows,
      groups: async (jobs) => (await jobs.query('byKind', { ...across, group: true, limit: 5 })).rows,
      find: async (jobs) =>
        (await jobs.find({ ...across, selector: { n: { $gt: 9000 } }, sort: ['n'], limit: 5 })).docs,
    };
    const [db, dice] = [await open('cost', options), seeded(2)];
    const made = Array.from({ length: 20_000 }, (_, n) => ({
      _id: `${100_000 + n}-${dice.next()}`,
      _scope: `s${n % scopeCount}`,
      kind: dice.pick(['x', 'y', 'z']),
      n,
    }));
    await db.collection('jobs').createMany(made);
    for (const read of Object.values(reads)) await read(db.collection('jobs'));
    await db.compact();
    await db.close();
    const costs = {};
    for (const [name, read] of Object.entries(reads)) {
      const reopened = await open('cost', options);
      bytes = 0;
      assert.equal((await read(reopened.collection('jobs'))).length, 5);
      costs[name] = bytes;
      await reopened.close();
    }
    return { costs, stored: [...disk.rows.values()].reduce((sum, row) => sum + row.length, 0) };
  };
  const one = await measure(1, { scope: 's0' });
  for (const scopes of ['*', Array.from({ length: 1000 }, (_, n) => `s${n}`)]) {
    const many = await measure(1000, { scopes });
    t.diagnostic(JSON.stringify({ one, many }));
    for (const [name, cost] of Object.entries(many.costs))
      assert.ok(cost < 2 * one.costs[name] && cost < many.stored / 20, `${name} read ${cost} bytes`);
  }
});

test('a second ordering is built only for all scopes, and outlasts a cleanup', async (t) => {
  const db = await device(t, { collections });
  const jobs = db.collection('jobs');
  const crossing = async () =>
    (await db.indexes()).filter(({ scopes }) => scopes).map(({ name, rows }) => [name, rows]);
  await jobs.create({ kind: 'x', n: 1 }, { scope: 'a' });
  await jobs.query('most', { scopes: ['a', 'b'] });
  await jobs.all({ scopes: '*' });
  assert.deepEqual(await crossing(), []);
  assert.equal((await jobs.query('most', { scopes: '*', update: false })).rows[0].value, 1);
  await db.viewCleanup();
  assert.deepEqual(await crossing(), [['most', 1]]);
});

test('a long list leaves out a scope that appears later, also in a computed read', async (t) => {
  const db = await device(t, { collections });
  const [jobs, scopes] = [db.collection('jobs'), ['a', ...UNUSED]];
  const totals = async (read) => [
    (await read.collection('jobs').query('byKind', { scopes })).rows[0].value,
    (await read.collection('jobs').all({ scopes, limit: 9 })).length,
  ];
  await jobs.create({ kind: 'x', n: 1 }, { scope: 'a' });
  const live = db.live.compute(totals);
  t.after(live.subscribe(() => {}));
  assert.deepEqual(
    [await totals(db), await eventually(live.getSnapshot)],
    [
      [1, 1],
      [1, 1],
    ],
  );
  await jobs.create({ kind: 'x', n: 10 }, { scope: 'other' });
  await jobs.create({ kind: 'x', n: 2 }, { scope: 'a' });
  await eventually(() => live.getSnapshot()[1] > 1);
  assert.deepEqual(
    [await totals(db), live.getSnapshot()],
    [
      [3, 2],
      [3, 2],
    ],
  );
});

test('live reads follow their scopes, new ones too', async (t) => {
  const jobs = (await device(t, { collections })).collection('jobs');
  for (const [scopes, scope] of [
    ['*', 'new'],
    [['p', 'q'], 'q'],
  ]) {
    const lives = [
      jobs.live.all({ scopes, limit: 9 }),
      jobs.live.query('twice', { scopes }),
      jobs.live.find({ scopes, selector: { n: 1 } }),
    ];
    lives.forEach((live) => t.after(live.subscribe(() => {})));
    await eventually(() => lives.every((live) => !live.loading));
    await jobs.create({ _id: `in ${scope}`, kind: 'x', n: 1 }, { scope });
    await eventually(() => lives.every((live) => JSON.stringify(live.getSnapshot()).includes(`in ${scope}`)));
  }
});

test('scopes and collections are those with an item', async (t) => {
  const db = await device(t);
  assert.deepEqual([await db.scopes(), await db.collections()], [[], []]);
  for (const [name, scope] of [
    ['sites', 'west'],
    ['jobs', 'north'],
    ['jobs', ''],
    ['jobs', 'west'],
    ['old', 'gone'],
  ])
    await db.collection(name).create({ _id: 'i' }, { scope });
  await db.collection('old').remove('i', { scope: 'gone' });
  assert.deepEqual(
    [await db.scopes(), await db.collections()],
    [
      ['', 'north', 'west'],
      ['jobs', 'sites'],
    ],
  );
});

test('a wrong `scopes` gets a named error', async (t) => {
  const db = await device(t, { collections, views: { plain: { map: (_, emit) => emit(1) } } });
  const jobs = db.collection('jobs');
  const calls = [{ scopes: 'a' }, { scopes: [1] }, { scopes: null }, { scopes: '*', scope: 'a' }].flatMap(
    (options) => [
      () => jobs.all(options),
      () => jobs.query('most', options),
      () => jobs.find({ selector: {}, ...options }),
      () => db.forget(options),
    ],
  );
  calls.push(
    () => jobs.all({ scopes: '*', after: 3 }),
    () => jobs.all({ scopes: '*', limit: -1 }),
    () => jobs.get('i', { scopes: '*' }),
    () => db.find({ selector: {}, scopes: '*' }),
    () => db.forget(),
    () => db.forget({ scopes: '*' }),
  );
  for (const call of calls) await assert.rejects(call, { name: 'bad_request' });
  await assert.rejects(db.query('plain', { scopes: '*' }), { name: 'query_parse_error' });
});
