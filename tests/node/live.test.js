// Live reads.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { device, devices, eventually } from '../support/helpers.js';

function record(live, summarise = (value) => value) {
  const { subscribe } = live;
  const values = [];
  const stop = subscribe((value) => values.push(value && summarise(value)));
  return { values, stop, reaches: (count) => eventually(() => values.length >= count) };
}

test('each live form follows writes and sync, and is silent when its result is the same', async (t) => {
  const views = { total: { map: (doc, emit) => doc.n && emit(null, doc.n), reduce: '_sum' } };
  const [db, peer] = await devices(t, 2, { views, collections: { things: { views } } });
  const things = db.collection('things');
  const selector = { n: { $gt: 0 } };
  const watched = [
    record(db.live.get('a'), (doc) => doc.n),
    record(db.live.query('total'), ({ rows }) => rows[0]?.value),
    record(db.live.find({ selector }), ({ docs }) => docs[0]?.n),
    record(things.live.get('a'), (item) => item.n),
    record(things.live.all({ prefix: 'a' }), (items) => items[0]?.n),
    record(things.live.query('total'), ({ rows }) => rows[0]?.value),
    record(things.live.find({ selector }), ({ docs }) => docs[0]?.n),
  ];
  const listing = record(db.live.allDocs(), ({ rows }) => rows.length);
  const allReach = (count) => Promise.all(watched.map(({ reaches }) => reaches(count)));
  await allReach(2);

  await db.put({ _id: 'a', n: 1 });
  await things.create({ _id: 'a', n: 1 });
  await allReach(3);
  await db.put({ _id: 'unrelated' });
  await things.create({ _id: 'unrelated' });
  await eventually(() => listing.values.at(-1) === 2);

  await peer.pull(db);
  await peer.upsert('a', (doc) => ({ ...doc, n: 2 }));
  await peer.collection('things').update('a', (draft) => void (draft.n = 2));
  await db.pull(peer);
  await allReach(4);
  await db.remove(await db.get('a'));
  await things.remove('a');
  await allReach(5);
  for (const { values } of watched) assert.deepEqual(values, [undefined, undefined, 1, 2, undefined]);
});

test('a live read works only while it has subscribers, and keeps its snapshot', async (t) => {
  const db = await device(t);
  const find = t.mock.method(Object.getPrototypeOf(db), 'find');
  const live = db.live.find({ selector: { n: 1 } });
  const { getSnapshot } = live;
  await db.put({ _id: 'a', n: 1 });
  assert.deepEqual([find.mock.callCount(), live.loading, getSnapshot()], [0, true, undefined]);

  const first = record(live);
  await first.reaches(2);
  const snapshot = getSnapshot();
  const witness = record(db.live.get('b'));
  await witness.reaches(2);
  await db.put({ _id: 'b', n: 2 });
  await witness.reaches(3);
  const second = record(live);
  assert.equal(second.values[0], snapshot);
  assert.equal(live.loading, false);

  first.stop();
  second.stop();
  const stoppedAt = find.mock.callCount();
  await db.put({ _id: 'c', n: 1 });
  await db.info();
  assert.equal(find.mock.callCount(), stoppedAt);
  const third = record(live, ({ docs }) => docs.length);
  await third.reaches(2);
  assert.deepEqual(third.values, [1, 2]);
});

test('a failure shows in `error`, and clears when the data is mended', async (t) => {
  const db = await device(t, {
    views: { stats: { map: (doc, emit) => emit(null, doc.n), reduce: '_stats' } },
  });
  await db.put({ _id: 'a', n: 1 });
  const live = db.live.query('stats');
  const states = [];
  live.subscribe((value) => states.push([value?.rows[0].value.sum, live.error?.name, live.loading]));
  await eventually(() => states.length === 2);
  await db.put({ _id: 'b', n: 'two' });
  await eventually(() => states.length === 3);
  await db.upsert('b', (doc) => ({ ...doc, n: 2 }));
  await eventually(() => states.length === 4);
  assert.deepEqual(states, [
    [undefined, undefined, true],
    [1, undefined, false],
    [1, 'view_error', false],
    [3, undefined, false],
  ]);

  await db.close();
  const late = db.live.get('a');
  late.subscribe(() => {});
  assert.deepEqual([live.error, late.error.name], [undefined, 'database_closed']);
});

test('indexes follow a pull with no query, and show their progress', async (t) => {
  const source = await device(t);
  await source.bulkDocs(Array.from({ length: 6000 }, (_, n) => ({ n })));
  const db = await device(t, { views: { byN: { map: (doc, emit) => emit(doc.n) } }, indexes: { n: ['n'] } });
  const { values } = record(db.live.indexes());
  await db.pull(source);
  await eventually(() => values.at(-1)?.every(({ rows, progress }) => rows === 6000 && progress === 1));
  assert.ok(values.some((statuses) => statuses?.some(({ progress }) => progress < 1)));
  assert.equal((await db.query('byN', { stale: 'ok', limit: 0 })).total_rows, 6000);
});
