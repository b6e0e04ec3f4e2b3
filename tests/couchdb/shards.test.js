import assert from 'node:assert/strict';
import { test } from 'node:test';
import { shards } from 'settee/shards';
import { createDatabase } from '../support/couch.js';
import { device, devices, fields, seeded } from '../support/helpers.js';

const map = (order, emit) => order.keys?.forEach((key) => emit(key, order.n));
const views = {
  count: { map, reduce: '_count' },
  stats: { map, reduce: '_stats' },
  // Tells a rereduce from a reduce, as a wrong merge would not.
  own: { map, reduce: (_, values, again) => (again ? values.reduce((a, b) => a + b) : values.length * 2) },
  links: { map: (order, emit) => order.link && emit(order._id, { _id: order.link }) },
  chained: { from: 'count', map: (row, emit) => emit(row.value) },
};
const OPTIONS = { collections: { orders: { views } } };
const key = (id) => id.split('/')[0];
const partitions = (database, count) =>
  Array.from({ length: count }, (_, index) => ({ database, scope: `p${index}` }));

test('gathered rows are those that one collection gives', async (t) => {
  const seed = Number(process.env.SEED ?? 1);
  const random = seeded(seed);
  const [whole, east, west] = await devices(t, 3, OPTIONS);
  const orders = shards('orders', { over: [east, ...partitions(west, 3)], key, spread: { hot: 3 } });
  const keys = [null, true, 2, 10, 'a', 'A', 'b', 'é', ['a'], ['a', 1], ['a', 'B'], ['b', 1], { a: 1 }];
  for (let n = 0; n < 120; n++) {
    const _id = `${random.pick(['hot', 'hot', 'a', 'B', '\uffff', '😀'])}/${n}`;
    const order = { _id, n, keys: [random.pick(keys), random.pick(keys)] };
    await Promise.all([orders.create(order), whole.collection('orders').create(order)]);
  }
  for (let round = 0; round < 200; round++) {
    const descending = random.chance(0.5);
    const bounds = [random.below(keys.length), random.below(keys.length)].sort((a, b) =>
      descending ? b - a : a - b,
    );
    const range = random.pick([
      {},
      { key: random.pick(keys) },
      { startkey: keys[bounds[0]], endkey: keys[bounds[1]] },
    ]);
    const some = [random.pick(keys), random.pick(keys), random.pick(keys)];
    const options = {
      ...random.pick([
        { ...range, ...random.pick([{ reduce: false }, {}, { group: true }, { group_level: 1 }]) },
        { keys: some, ...random.pick([{ reduce: false }, { group: true }]) },
      ]),
      descending,
      skip: random.pick([0, 0, 3, 500]),
      limit: random.pick([undefined, 0, 1, 7]),
    };
    const view = random.pick(['count', 'stats', 'own']);
    const [got, expected] = [
      await orders.query(view, options),
      await whole.collection('orders').query(view, options),
    ];
    const message = `seed ${seed}: ${view} ${JSON.stringify(options)}`;
    assert.deepEqual([got.rows, got.total_rows], [expected.rows, expected.total_rows], message);
  }
  for (const options of [{}, { descending: true, limit: 50 }, { prefix: 'hot/', after: 'hot/3', limit: 9 }])
    assert.deepEqual(
      (await orders.all(options)).map(fields),
      (await whole.collection('orders').all(options)).map(fields),
    );

  const paged = [];
  for (let next = { reduce: false, limit: 11 }; next;) {
    const page = await orders.page('count', next);
    paged.push(...page.rows);
    next = page.next;
  }
  assert.deepEqual(paged, (await whole.collection('orders').query('count', { reduce: false })).rows);
});

test('a key stays in one partition and a hot key spreads, so a device syncs only what it needs', async (t) => {
  const [couch, [al, bo]] = [await createDatabase(t, 'partitioned=true'), await devices(t, 2, OPTIONS)];
  const [ours, theirs] = [al, bo].map((db) =>
    shards('orders', { over: partitions(db, 8), key, spread: { hot: 4 } }),
  );
  for (let n = 0; n < 80; n++) await ours.create({ _id: `hot/${n}`, link: `hot/${(n + 1) % 80}` });
  for (let n = 0; n < 5; n++) await ours.create({ _id: `calm/${n}` });
  await ours.save({ ...(await ours.update('calm/0', (draft) => (draft.n = 1))), n: 2 });
  await ours.remove('calm/4');
  await al.push(couch.url);
  const scopesOf = (name) => theirs.shardsOf(name).map(({ scope }) => scope);
  // Stored data depends on these.
  assert.deepEqual(
    [scopesOf('calm'), scopesOf('hot'), ours.locate('hot/0').scope],
    [['p4'], ['p6', 'p7', 'p0', 'p1'], 'p0'],
  );
  for (const scope of scopesOf('hot')) {
    const { rows } = await couch.ask('GET', `_partition/~${scope}/_all_docs`);
    assert.ok(rows.filter(({ id }) => id.includes(':hot/')).length >= 10, `${scope} has too few`);
  }

  await bo.pull(couch.url, { scopes: scopesOf('calm') });
  const calm = await theirs.all({ shardKey: 'calm', prefix: 'calm/' });
  assert.deepEqual([calm.length, calm[0].n], [4, 2]);
  assert.ok((await theirs.all()).length < 84);
  const { rows } = await ours.query('links', { shardKey: 'hot', include_docs: true });
  assert.deepEqual(
    rows.map(({ doc }) => doc._id),
    rows.map(({ value }) => value._id),
  );
  assert.equal(rows.length, 80);
});

test('a bad layout or query has a named error', async (t) => {
  const [db, other] = [await device(t, OPTIONS), await device(t, OPTIONS)];
  for (const layout of [
    {},
    { over: [] },
    { over: [db, db] },
    { over: ['p0'] },
    { over: [db], spread: { hot: 2 } },
  ])
    assert.throws(() => shards('orders', layout), { name: 'bad_request' });
  const orders = shards('orders', { over: [db, other] });
  await assert.rejects(orders.create({}), { name: 'invalid_id' });
  await assert.rejects(orders.query('absent'), { name: 'not_found' });
  await assert.rejects(orders.query('chained'), { name: 'bad_request' });
  await assert.rejects(orders.query('count', { skip: -1 }), { name: 'query_parse_error' });
  await other.close();
  await assert.rejects(orders.query('count'), { name: 'database_closed' });
});
