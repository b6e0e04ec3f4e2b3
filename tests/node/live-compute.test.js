// `live.compute`: one snapshot, tracked reads, and results that keep their objects.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { searchable } from 'settee/search';
import { device, eventually, follow, numbered, seeded } from '../support/helpers.js';
import { countEngineCalls } from '../support/live-reads.js';

const weight = (row) => row.n;
const definition = {
  views: {
    total: { map: (row, emit) => emit(row._id, row.n), reduce: '_sum' },
    audited: { map: (row, emit) => emit(null, weight(row)), reduce: '_sum' },
    chained: { from: 'total', map: (row, emit) => emit(null, row.value), reduce: '_sum' },
  },
  indexes: { n: ['n'] },
  search: searchable(['title']),
};
const OPTIONS = { ...definition, collections: { things: { ...definition, timeline: true } } };
const sum = (rows) => rows.reduce((total, { n }) => total + n, 0);

/** Follows a `compute`, and counts its runs. */
async function counted(db, body) {
  const state = { runs: 0 };
  state.live = await follow(db.live.compute((read) => (state.runs++, body(read))));
  return state;
}

test('a join runs again only when what it read is different, and keeps the rest of its objects', async (t) => {
  const db = await device(t);
  const [reports, sites] = [db.collection('reports'), db.collection('sites')];
  await sites.createMany(['A', 'B', 'C'].map((_id) => ({ _id, name: _id })));
  await reports.createMany(['A', 'B', 'C'].map((site, n) => ({ _id: `r${n}`, site, done: site === 'C' })));
  const join = await counted(db, async (read) => {
    const open = await read.collection('reports').find({ selector: { $nor: [{ done: true }] } });
    return Promise.all(
      open.docs.map(async (report) => ({ report, site: await read.collection('sites').get(report.site) })),
    );
  });
  const takeCalls = countEngineCalls(db);
  const after = async (write) => {
    const [runs, before] = [join.runs, join.live.getSnapshot()];
    await write();
    await takeCalls();
    return [join.runs - runs, before, join.live.getSnapshot()];
  };

  for (const write of [
    () => sites.reset('C', ['name'], 'c'),
    () => reports.reset('r2', ['note'], 1),
    () => db.put({ _id: 'r0' }),
    () => db.rebuild(),
  ]) {
    const [runs, before, now] = await after(write);
    assert.ok(runs === 0 && before === now, String(write));
  }
  let [runs, before, now] = await after(() => sites.reset('B', ['name'], 'b'));
  assert.deepEqual([runs, now[1].site.name], [1, 'b']);
  assert.ok(now[0] === before[0] && now[1] !== before[1] && now[1].report === before[1].report);

  [runs, , now] = await after(() => reports.reset('r0', ['site'], 'D'));
  assert.deepEqual([runs, now[0].site], [1, undefined]);
  assert.equal((await after(() => sites.reset('A', ['name'], 'a')))[0], 0);
  assert.equal((await after(() => sites.create({ _id: 'D', name: 'd' })))[2][0].site.name, 'd');

  [runs, before, now] = await after(() => reports.remove('r0'));
  assert.ok(runs === 1 && now.length === 1 && now[0] === before[1]);
});

for (const [indexing, count] of [
  ['background', 10],
  ['on-query', 10],
  ['on-query', 1500],
])
  test(`results keep coming under a stream of writes, and mix no commits: ${count} rows, indexed ${indexing}`, async (t) => {
    const db = await device(t, { ...OPTIONS, indexing });
    await db.collection('things').createMany(numbered(count));
    await db.bulkDocs(numbered(count));
    const live = db.live.compute(async (read) => {
      const totals = [];
      for (const owner of [read.collection('things'), read]) {
        for (const view of ['total', 'audited', 'chained']) {
          await setTimeout(1);
          totals.push((await owner.query(view)).rows[0].value);
        }
        totals.push(sum((await owner.find({ selector: { n: { $gte: 0 } } })).docs));
      }
      totals.push(sum(await read.collection('things').all()));
      return [...totals, sum((await read.allDocs({ include_docs: true })).rows.map(({ doc }) => doc))];
    });
    const [results, random] = [[], seeded(count)];
    live.subscribe((totals) => void (live.error ? results.push(live.error) : totals && results.push(totals)));
    for (let writes = 1; results.length < 8; writes++) {
      const id = `d${random.below(10)}`;
      await db.transaction(async (all) => {
        const doc = await all.get(id);
        // Large enough that the log is flushed again and again.
        all.put({ ...doc, n: doc.n + 1, text: String(writes).repeat(10_000) });
        await all.collection('things').update(id, (draft) => void draft.n++);
      });
      if (writes % 50 === 0) await db.compact();
      await setTimeout(0);
    }
    for (const totals of results) assert.deepEqual(totals, Array(10).fill(totals[0]));
    assert.deepEqual(await db.check(), { ok: true, faults: [] });
  });

test('every reading call is there and is followed, and no writing call is', async (t) => {
  const db = await device(t, OPTIONS);
  const things = db.collection('things');
  const peer = await device(t);
  const { _version: first } = await things.create({ _id: 'a', n: 0, title: 'Roof' });
  const calls = [
    (db) => db.get('a').catch((error) => error.name),
    (db) =>
      db.getAttachment('a', 'f').then(
        (blob) => blob.text(),
        (error) => error.name,
      ),
    (db) => db.bulkGet({ docs: [{ id: 'a' }] }),
    (db) => db.revsDiff({ a: ['9-a'] }),
    (db) => db.changes({ filter: (doc) => doc.n > 1 }),
    (db) => db.conflicts(),
    (db) => db.problems(),
    (db) => db.info(),
    (db) => db.getIndexes(),
    (db) => db.pending(peer),
    (db) => db.unsent(peer),
    (db) => db.collection('things').info(['a', 's']),
    (db) => db.collection('things').changes(),
    (db) => db.collection('things').diff('a', first),
    (db) => db.collection('things').find({ selector: { title: 'Roof' }, scopes: '*' }),
    (db) => db.scopes(),
    (db) => db.collections(),
    (db) => db.search('roof'),
    (db) => db.collection('things').search('roof', { scopes: '*' }),
    (db) => db.explain({ selector: { n: 1 } }),
    (db) => db.page('total', { limit: 1, reduce: false }),
    (db) => db.timeline('things'),
    (db) => db.collection('things').history('a'),
    (db) => db.collection('things').conflicts('a'),
    (db) =>
      db
        .collection('things')
        .getAttachment('a', 'f')
        .then(
          (blob) => blob.text(),
          (error) => error.name,
        ),
    (db) => db.stream('things', 's').events(),
    (db) => db.stream('things', 's').version(),
    (db) => db.stream('things', 's').forks(),
    (db) => db.stream('things', 's').state((seen, value) => seen.add(value), new Set()),
  ];
  const lives = await Promise.all(calls.map((call) => follow(db.live.compute(call))));
  await Promise.all([db, things].map((owner) => owner.createIndex({ index: { fields: ['title'] } })));
  for (const n of [1, 2]) {
    await db.upsert('a', () => ({
      n,
      title: `Roof ${n}`,
      _attachments: { f: { content_type: 'text/plain', data: btoa(n) } },
    }));
    await things.putAttachment('a', 'f', new Blob([String(n)]));
    await db.stream('things', 's').append(n);
    if (n === 2) await db.push(peer);
    for (const [index, call] of calls.entries()) {
      const fresh = await call(db);
      const isCurrent = async () => assert.deepEqual(lives[index].getSnapshot(), fresh, String(call));
      await eventually(
        () =>
          isCurrent().then(
            () => true,
            () => false,
          ),
        5000,
      ).catch(isCurrent);
    }
  }

  const read = (await follow(db.live.compute((read) => ({ read })))).getSnapshot().read;
  for (const [reader, writes] of [
    [read, ['put', 'bulkDocs', 'transaction', 'compact', 'sync', 'close', 'live']],
    [read.collection('things'), ['create', 'update', 'remove', 'live']],
    [read.stream('things', 's'), ['append']],
  ])
    assert.deepEqual(
      writes.filter((name) => name in reader),
      [],
    );
  await assert.rejects(read.get('a'), { name: 'bad_request', message: /has ended/ });
});

test('a failure shows in `error`, the value stays, and the next commit brings another try', async (t) => {
  const db = await device(t);
  assert.throws(() => db.live.compute('read'), { name: 'bad_request' });
  await db.put({ _id: 'a', n: 1 });
  const state = await counted(db, async (read) => {
    const { n } = await read.get('a');
    if (n === 2) throw 'Two';
    if (n === 3) await read.collection('things').all({ limt: 1 });
    if (n === 4) read.collection('');
    return n;
  });
  const { live } = state;
  for (const [n, message] of [
    [2, /^Two$/],
    [3, /limt/],
    [4, /may not be empty/],
  ]) {
    await db.upsert('a', () => ({ n }));
    await eventually(() => message.test(live.error?.message));
    assert.equal(live.getSnapshot(), 1);
  }
  await db.remove(await db.get('a'));
  await eventually(() => live.error.name === 'not_found');
  // Other reads take snapshots, which are no commits.
  const { runs } = state;
  await follow(db.live.allDocs());
  await countEngineCalls(db)();
  assert.equal(state.runs, runs);
  await db.put({ _id: 'a', n: 5 });
  await eventually(() => live.getSnapshot() === 5 && !live.error);
});

test('a function may change its arguments and results, and give any value', async (t) => {
  const db = await device(t);
  const things = db.collection('things');
  for (const scope of ['north', 'south']) await things.create({ _id: 'a', n: 1 }, { scope });
  const live = await follow(
    db.live.compute(async (read) => {
      const [options, result] = [{}, { counts: new Map(), at: new Date(0) }];
      for (options.scope of ['north', 'south'])
        result.counts.set(options.scope, (await read.collection('things').all(options)).pop().n);
      return Object.assign(result, { itself: result });
    }),
  );
  await things.reset('a', ['n'], 2, { scope: 'north' });
  await eventually(() => live.getSnapshot().counts.get('north') === 2);
});

test('a database closes under a function that is still running', async (t) => {
  const db = await device(t);
  let [resume, outcome] = [];
  const live = db.live.compute(async (read) => {
    await new Promise((resolve) => (resume = resolve));
    outcome = await read.allDocs().catch((error) => error.name);
  });
  live.subscribe(() => {});
  await eventually(() => resume);
  await db.close();
  resume();
  await eventually(() => outcome === 'database_closed');
  assert.deepEqual([live.loading, live.error], [true, undefined]);
});
