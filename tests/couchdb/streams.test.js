import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device, devices, seeded } from '../support/helpers.js';

const values = (events) => events.map(({ value }) => value);
/** Changes its state in place, which the cache must survive. */
const collect = (list, value) => (list.push(value), list);

test('of concurrent appends at one version, exactly one wins', async (t) => {
  const stream = (await device(t)).stream('contacts', 'c1');
  for (let round = 0, expectedVersion = []; round < 3; round++) {
    const attempts = Array.from({ length: 10 }, (_, n) =>
      stream.append({ n }, { expectedVersion, meta: { round } }),
    );
    const results = await Promise.allSettled(attempts);
    const won = results.filter(({ status }) => status === 'fulfilled');
    assert.equal(won.length, 1);
    assert.equal(results.filter(({ reason }) => reason?.name === 'conflict').length, 9);
    const { id, parents, meta } = (await stream.events())[round];
    assert.deepEqual([[id], parents, meta], [won[0].value, expectedVersion, { round }]);
    expectedVersion = await stream.version();
  }
});

test('a fork shows on every replica, with true predecessors, and an append joins it', async (t) => {
  const [couch, [al, bo]] = [await createDatabase(t), await devices(t, 2)];
  const [ours, theirs] = [al.stream('contacts', 'c1'), bo.stream('contacts', 'c1')];
  const sync = async () => {
    for (const db of [al, bo, al]) await db.syncOnce(couch.url);
  };
  const start = await ours.append('created');
  await sync();
  const branches = [...(await ours.append('al')), ...(await theirs.append('bo'))];
  await sync();
  const events = await ours.events();
  assert.deepEqual(await theirs.events(), events);
  assert.deepEqual(
    events.map(({ parents }) => parents),
    [[], start, start],
  );
  assert.deepEqual((await ours.version()).sort(), branches.sort());
  await assert.rejects(ours.append('blind', { expectedVersion: [branches[0]] }), { name: 'conflict' });

  const joined = await ours.append('joined', { expectedVersion: branches });
  await sync();
  assert.deepEqual(await theirs.version(), joined);
  assert.deepEqual(await theirs.forks(), [{ after: start[0], branches: [events[1].id, events[2].id] }]);
  assert.deepEqual(values(await theirs.events({ after: branches })), ['joined']);
});

test('one more event does not replay the stream', async (t) => {
  const db = await device(t);
  await Promise.all(Array.from({ length: 500 }, () => db.stream('tills', 't').append(1)));
  let calls = 0;
  const add = ({ total }, value) => (calls++, { total: total + value });
  const state = (total) => db.stream('tills', 't').state(add, { total });
  (await state(0)).total = 'spoiled by the caller';
  await db.stream('tills', 't').append(5);
  assert.deepEqual([await state(0), await state(0), calls], [{ total: 505 }, { total: 505 }, 501]);
  assert.deepEqual(await state(1000), { total: 1505 });
  assert.deepEqual(await db.stream('tills', 't', { scope: 'other' }).state(add, { total: 0 }), { total: 0 });
});

test('the cached state equals a replay, through forks, packs and skewed clocks', async (t) => {
  const seed = Number(process.env.SEED ?? 1);
  const random = seeded(seed);
  const [couch, dbs] = [await createDatabase(t), await devices(t, 3)];
  const [now, initial] = [Date.now, []];
  let [skew, appended] = [0, 0];
  t.mock.method(Date, 'now', () => now() + skew);
  for (let step = 0; step < 150; step++) {
    const db = random.pick(dbs);
    const stream = db.stream('log', 'l');
    skew = (random.below(3) - 1) * 60_000;
    if (random.chance(0.7)) await stream.append(appended++);
    else if (random.chance(0.2)) await db.compact();
    else await db.syncOnce(couch.url);
    assert.deepEqual(await stream.state(collect, initial), values(await stream.events()), `seed ${seed}`);
  }
  for (const db of [...dbs, ...dbs]) await db.syncOnce(couch.url);
  const [events, ...others] = await Promise.all(dbs.map((db) => db.stream('log', 'l').events()));
  assert.deepEqual([events.length, others], [appended, [events, events]], `seed ${seed}`);
  const seen = new Set();
  for (const { id, parents } of events)
    assert.ok(seen.add(id) && parents.every((parent) => seen.has(parent)));
});

test('a discarded event and an erasure leave the cached state', async (t) => {
  const [couch, db] = [await createDatabase(t), await device(t)];
  await couch.validate(
    'function (doc) { if (/rude/.test(JSON.stringify(doc))) throw { forbidden: "No." }; }',
  );
  const stream = db.stream('log', 'l');
  for (const value of ['fine', 'rude', 'later']) await stream.append(value);
  assert.deepEqual(await stream.state(collect, []), ['fine', 'rude', 'later']);
  const version = await stream.version();
  await db.push(couch.url);
  await (await db.refused())[0].discard();
  assert.deepEqual(await stream.state(collect, []), ['fine', 'later']);
  await stream.append('last', { expectedVersion: version });
  await db.collection('log').erase('l');
  assert.deepEqual([await stream.state(collect, []), await stream.version()], [[], []]);
  await assert.rejects(stream.append('more'), { name: 'erased' });
});

test("an item's own edits are no events, and its removal keeps them", async (t) => {
  const db = await device(t);
  const stream = db.stream('log', 'l');
  await stream.append(null);
  await db.collection('log').update('l', (draft) => (draft.title = 'Log'));
  await db.collection('log').remove('l');
  await stream.append('back', { expectedVersion: await stream.version() });
  assert.deepEqual(values(await stream.events()), [null, 'back']);
});

test('bad input and a throwing reducer lose nothing', async (t) => {
  const db = await device(t);
  const stream = db.stream('log', 'l');
  await assert.rejects(stream.append(), { name: 'invalid_value' });
  await assert.rejects(stream.append({ n: NaN }), { name: 'invalid_value', message: /event\.n/ });
  await assert.rejects(stream.append(1, { expectedVersion: 3 }), { name: 'bad_request' });
  await assert.rejects(db.stream('log', '').append(1), { name: 'invalid_id' });
  await assert.rejects(stream.state(collect, { method() {} }), { name: 'invalid_value' });
  await assert.rejects(stream.events({ after: ['unknown'] }), { name: 'version_unavailable' });
  let isBroken = true;
  const fragile = (list, value) => (list.push(value), assert.ok(value === 1 || !isBroken), list);
  await stream.append(1);
  await stream.state(fragile, []);
  await stream.append(2);
  await assert.rejects(stream.state(fragile, []), { name: 'AssertionError' });
  isBroken = false;
  assert.deepEqual(await stream.state(fragile, []), [1, 2]);
});

test('the timeline has all events in time order, but none before one that it follows', async (t) => {
  const [couch, [al, bo]] = [
    await createDatabase(t),
    await devices(t, 2, { collections: { log: { timeline: true } } }),
  ];
  let now;
  const clock = t.mock.method(Date, 'now', () => now);
  for (const [db, stream, at] of [
    [al, 'a', 10],
    [bo, 'b', 20],
    [al, 'a', 30],
    [al, 'a', 5],
    [bo, 'b', 40],
    [bo, 'a', 25],
  ]) {
    now = at;
    await db.stream('log', stream).append(`${stream}${at}`);
  }
  clock.mock.restore();
  await al.stream('log', 'a', { scope: 'other' }).append('elsewhere');
  assert.deepEqual(values(await al.timeline('log')), ['a10', 'a30', 'a5']);
  for (const db of [al, bo, al]) await db.syncOnce(couch.url);
  const all = await al.timeline('log');
  assert.deepEqual(values(all), ['a10', 'b20', 'a25', 'a30', 'a5', 'b40']);
  assert.deepEqual(await bo.timeline('log'), all);
  assert.deepEqual(all[4], { ...(await al.stream('log', 'a').events())[3], stream: 'a', index: 3, time: 30 });

  const read = async (options) => values(await al.timeline('log', options));
  assert.deepEqual(await read({ since: 20, until: new Date(30) }), ['b20', 'a25']);
  assert.deepEqual(await read({ since: 20, until: 30, descending: true }), ['a25', 'b20']);
  assert.deepEqual(await read({ after: all[3], limit: 1 }), ['a5']);
  assert.deepEqual(await read({ after: all[4], limit: 2, descending: true }), ['a30', 'a25']);
  assert.deepEqual(await read({ scope: 'other' }), ['elsewhere']);
  await al.collection('log').erase('a');
  assert.deepEqual(await read(), ['b20', 'b40']);
  await assert.rejects(al.timeline('undeclared'), { name: 'bad_request', message: /timeline: true/ });
  await assert.rejects(read({ since: 'soon' }), { name: 'bad_request' });
});

test('a view indexes each event once, however it is packed', async (t) => {
  const views = {
    byType: { events: true, map: ({ value }, emit) => emit(value.type, value.amount), reduce: '_sum' },
    largest: { from: 'byType', map: ({ key, value }, emit) => emit(value, key) },
  };
  const [couch, [al, bo]] = [
    await createDatabase(t),
    await devices(t, 2, { collections: { tills: { views } } }),
  ];
  for (let amount = 1; amount <= 10; amount++) {
    await al.stream('tills', `t${amount % 2}`).append({ type: amount > 8 ? 'refund' : 'sale', amount });
    await al.push(couch.url);
    await bo.pull(couch.url);
    if (amount % 4 === 0) await al.compact();
  }
  const tills = bo.collection('tills');
  const { rows } = await tills.query('byType', { group: true });
  assert.deepEqual(rows, [
    { key: 'refund', value: 19 },
    { key: 'sale', value: 36 },
  ]);
  assert.equal((await tills.query('largest', { descending: true })).rows[0].value, 'sale');
});
