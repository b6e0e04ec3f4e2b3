// A view over events keeps up with a stream without mapping all of it again.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { device } from '../support/helpers.js';

async function logging(t) {
  const mapped = { count: 0 };
  const map = ({ value }, emit) => (mapped.count++, emit(value % 3, value));
  const log = { timeline: true, views: { sums: { events: true, map, reduce: '_sum' } } };
  const db = await device(t, { collections: { log } });
  const query = (options) => db.collection('log').query('sums', options);
  const sum = async () => (await query()).rows[0]?.value;
  return { db, mapped, query, sum, stream: db.stream('log', 's') };
}

test('each append maps a few events, however long the stream is', async (t) => {
  const { db, mapped, query, sum, stream } = await logging(t);
  for (let n = 1; n <= 400; n++) {
    const before = mapped.count;
    await stream.append(n);
    assert.equal(await sum(), (n * (n + 1)) / 2);
    assert.ok(mapped.count - before <= 8, `${mapped.count - before} were mapped for event ${n}`);
  }
  assert.deepEqual(
    (await db.timeline('log')).map(({ index, value }) => [index, value]),
    Array.from({ length: 400 }, (_, index) => [index, index + 1]),
  );
  const { rows } = await query({
    reduce: false,
    startkey: 1,
    endkey: 1,
    startkey_docid: 's',
    endkey_docid: 's',
  });
  assert.deepEqual(
    rows.map(({ id, value }) => [id, value]),
    Array.from({ length: 134 }, (_, index) => ['s', 3 * index + 1]),
  );
});

test('late events are mapped from their place on, and an erased stream leaves no rows', async (t) => {
  const [al, bo] = [await logging(t), await logging(t)];
  for (let n = 0; n < 200; n++) await al.stream.append(1);
  await al.db.push(bo.db);
  for (let n = 0; n < 20; n++) for (const { stream } of [bo, al]) await stream.append(10);
  assert.equal(await al.sum(), 400);
  await al.db.timeline('log');
  const before = al.mapped.count;
  await al.db.syncOnce(bo.db);
  assert.equal(await al.sum(), 600);
  assert.ok(al.mapped.count - before <= 48);
  const timeline = await al.db.timeline('log');
  assert.deepEqual(timeline, await bo.db.timeline('log'));
  assert.deepEqual(
    timeline.map(({ id }) => id),
    (await al.stream.events()).map(({ id }) => id),
  );
  await al.db.collection('log').erase('s');
  assert.deepEqual([await al.sum(), await al.db.timeline('log')], [undefined, []]);
});
