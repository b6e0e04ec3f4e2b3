// Queries agree with reads: objects are equal whatever their members' order, and items are seen as upgraded.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { keyPrefix, value } from 'settee';
import { device, seeded } from '../support/helpers.js';

const ids = (found) => (found.docs ?? found.rows ?? found).map((each) => each._id ?? each.id);

test('an object in an item is found in any order of its members, with an index or without', async (t) => {
  const spellings = [
    { lng: 1, lat: { b: 2, a: 3 } },
    { lat: { a: 3, b: 2 }, lng: 1 },
  ];
  for (const definition of [
    {},
    { indexes: { place: ['place'] } },
    { indexes: { place: ['place'] }, merge: { place: value() } },
  ]) {
    const items = (await device(t, { collections: { c: definition } })).collection('c');
    await items.createMany(
      [...spellings, { lng: 2, lat: 0 }].map((place, n) => ({ _id: `p${n}`, place, route: [place] })),
    );
    await items.update('p0', (item) => void (item.place = { ...spellings[0] }));
    for (const place of spellings) {
      for (const selector of [
        { place: { $eq: place } },
        { place: { $in: [place, 7] } },
        { place: { $gte: place, $lte: place } },
        { route: [place] },
        { route: { $all: [place] } },
        { route: { $elemMatch: { $eq: place } } },
      ])
        assert.deepEqual(ids(await items.find({ selector })), ['p0', 'p1'], JSON.stringify(selector));
      for (const condition of [{ $ne: place }, { $nin: [place] }])
        assert.deepEqual(ids(await items.find({ selector: { place: condition } })), ['p2']);
    }
  }
});

test("a view's key finds an item's object in any order, and the map's own order still sorts", async (t) => {
  const views = {
    place: { map: (item, emit) => emit([item.place, item._id]), reduce: '_count' },
    month: { map: (item, emit) => emit({ year: item.year, month: item.month, at: item.place }) },
  };
  const items = (await device(t, { collections: { c: { views } } })).collection('c');
  const place = { lng: 1, lat: 2 };
  await items.create({ _id: 'a', place, year: 2025, month: 12 }, { scope: 's' });
  await items.create({ _id: 'b', place: { lng: 2, lat: 1 }, year: 2026, month: 1 }, { scope: 's' });
  const query = (view, options) => items.query(view, { ...options, scope: 's' });
  for (const options of [{ key: [place, 'a'] }, { keys: [[place, 'a']] }, keyPrefix([place])])
    assert.deepEqual(ids(await query('place', { ...options, reduce: false })), ['a']);
  assert.equal((await query('place', keyPrefix([place]))).rows[0].value, 1);
  assert.deepEqual(ids(await query('month')), ['a', 'b']);
  assert.deepEqual(ids(await query('month', { key: { at: place, month: 12, year: 2025 } })), ['a']);
});

test("a plain document's object is found as it was read, though JavaScript moves integer names", async (t) => {
  const db = await device(t, { indexes: { seats: ['seats'] } });
  await db.import('{"_id":"a","seats":{"vip":1,"12":2}}');
  const { seats } = await db.get('a');
  for (const condition of [{ $eq: seats }, { $in: [seats] }])
    assert.deepEqual(ids(await db.find({ selector: { seats: condition } })), ['a']);
});

test('every kind of query sees old items as `all` shows them, and writes nothing', async (t) => {
  const upgrades = [
    ({ size, ...rest }) => ({ ...rest, width: size.toFixed(0) * 2 }),
    (item) => ({ ...item, room: item.width > 8 ? 'hall' : 'den' }),
  ];
  const views = { room: { map: (item, emit) => item.room && emit(item.room) } };
  for (const [seed, indexes] of [{}, { room: ['room', 'width'], width: ['width'] }].entries()) {
    const [random, old] = [seeded(seed), await device(t)];
    const db = await device(t, { collections: { c: { upgrades, views, indexes } } });
    const items = db.collection('c');
    await old
      .collection('c')
      .createMany([{ size: 'unfit' }, ...Array.from({ length: 40 }, () => ({ size: random.below(9) }))]);
    await db.pull(old);
    await items.create({ width: 3, room: 'hall' });
    const [all, { update_seq }] = [await items.all(), await db.info()];
    const hall = all.filter(({ room }) => room === 'hall');
    assert.ok(hall.length > 5 && all.some((item) => item._invalid));

    const selector = { room: 'hall' };
    assert.deepEqual((await items.find({ selector })).docs, hall);
    assert.deepEqual((await items.find({ selector: {} })).docs, all);
    assert.deepEqual(
      (await items.find({ selector, fields: ['width'], limit: 3 })).docs,
      hall.slice(0, 3).map(({ width }) => ({ width })),
    );
    assert.deepEqual(
      (await items.find({ selector, sort: ['width'] })).docs,
      hall.toSorted((a, b) => a.width - b.width),
    );
    assert.deepEqual(
      (await items.find({ selector: { size: { $exists: true } } })).docs,
      all.filter((item) => item._invalid),
    );
    assert.deepEqual(
      (await items.query('room', { key: 'hall', include_docs: true })).rows.map(({ doc }) => doc),
      hall,
    );
    const live = items.live.find({ selector });
    assert.deepEqual(
      await new Promise((resolve) => live.subscribe((found) => found && resolve(found.docs))),
      hall,
    );
    assert.equal((await db.info()).update_seq, update_seq);
    await assert.rejects(
      items.find({ selector: { $or: [{ _invalid: { $exists: true } }] } }),
      /cannot see `_invalid`/,
    );
  }
});

test("a design document's options that would change its rows fail the query", async (t) => {
  const db = await device(t, { designDocuments: true });
  await db.put({
    _id: '_design/d',
    options: { include_design: true },
    views: { v: { map: 'function () {}' } },
  });
  await assert.rejects(db.query('d/v'), { name: 'view_error', message: /include_design/ });
});
