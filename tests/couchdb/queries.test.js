// Sends the same random documents, edits and queries to Settee and to CouchDB.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase, request } from '../support/couch.js';
import { device } from '../support/helpers.js';
import { forEachSeed } from '../support/queries.js';

const eachPath = (value) =>
  `function (doc) { (doc.paths || []).forEach(function (path, i) { emit(path, ${value}); }); }`;
const VIEWS = {
  any: { key: 'value', map: 'function (doc) { emit(doc.any, doc.n); }', reduce: '_count' },
  list: {
    key: 'scalar',
    map: 'function (doc) { doc.list.forEach(function (key, i) { emit(key, [doc.any, doc.s, doc.o, doc.n][i]); }); }',
  },
  links: {
    key: 'word',
    map: 'function (doc) { doc.s = "altered"; emit(doc.s, doc._conflicts || { _id: doc.link }); }',
  },
  sum: { key: 'path', map: eachPath('i % 5 ? i / 4 : [1, i]'), reduce: '_sum' },
  sums: {
    key: 'word',
    map: 'function (doc) { emit(doc.s, { all: 1, o: { x: doc.o.x || 0 } }); }',
    reduce: '_sum',
  },
  stats: {
    key: 'number',
    map: 'function (doc) { emit(doc.n, [doc.list.length, doc.rows.length / 2]); }',
    reduce: '_stats',
  },
  custom: {
    key: 'path',
    map: eachPath('i'),
    reduce: `function (keys, values, rereduce) {
      return sum(rereduce ? values : values.map(function (value, i) { return value + keys[i][0].length + keys[i][1].length; }));
    }`,
  },
};
const INDEXES = { n: ['n'], s: ['s', 'n'], any: ['any'], x: ['o.x', 's'] };

const failure = ({ name, status }) => ({ name, status });

async function askServer(server, path, body) {
  const reply = await request('POST', `${server.url}/${path}`, body);
  return reply.status === 200 ? reply.body : { name: reply.body.error, status: reply.status };
}

/** With several shards, CouchDB's own offsets are estimates. */
const ONE_SHARD = 'q=1';

test('views answer as CouchDB does', (t) =>
  forEachSeed(1, async (random) => {
    const server = await createDatabase(t, ONE_SHARD);
    const views = Object.fromEntries(
      Object.entries(VIEWS).map(([name, { map, reduce }]) => [name, { map, reduce }]),
    );
    await server.put({ _id: '_design/all', views });
    const db = await device(t, { designDocuments: true, conflicts: 'keep', onViewError() {} });
    for (const edits of [500, 3, 1, 40]) {
      await random.edit(db, edits);
      await db.syncOnce(server.url);
      for (let count = 0; count < 40; count++) {
        const [name, { key, reduce }] = random.pick(Object.entries(VIEWS));
        const query = random.viewQuery(random[key], reduce);
        assert.deepEqual(
          await db.query(`all/${name}`, query).catch(failure),
          await askServer(server, `_design/all/_view/${name}`, query),
          JSON.stringify([name, query]),
        );
      }
    }
  }));

test('selectors match what they match on CouchDB, in `find` and in the changes feed', (t) =>
  forEachSeed(1, async (random) => {
    const server = await createDatabase(t, ONE_SHARD);
    const db = await device(t, { indexes: INDEXES, conflicts: 'keep' });
    for (const edits of [60, 20]) {
      await random.edit(db, edits, 60);
      await db.push(server.url);
      for (let count = 0; count < 120; count++) {
        const selector = random.selector();
        const query = {
          selector,
          limit: 1000,
          fields: ['_id', ...random.several(2, () => random.pick(['n', 'o.x', 'o.y', 'list.1']))],
        };
        assert.deepEqual(
          (await db.find(query)).docs,
          (await server.ask('POST', '_find', query)).docs,
          JSON.stringify(query),
        );
        if (count % 4 > 0) continue;
        const leaves = ({ results }) =>
          results.flatMap(({ id, changes }) => changes.map(({ rev }) => `${id} ${rev}`)).sort();
        const filter = { selector: { $or: [selector, { _deleted: true }] } };
        assert.deepEqual(
          leaves(await db.changes({ ...filter, style: 'all_docs' })),
          leaves(await server.ask('POST', '_changes?filter=_selector&style=all_docs', filter)),
          JSON.stringify(filter),
        );
      }
    }
  }));

test('sorted finds give the rows that CouchDB gives', (t) =>
  forEachSeed(1, async (random) => {
    const server = await createDatabase(t, ONE_SHARD);
    for (const fields of Object.values(INDEXES)) await server.ask('POST', '_index', { index: { fields } });
    const db = await device(t, { indexes: INDEXES, conflicts: 'keep' });
    await random.edit(db, 200);
    await db.push(server.url);
    for (let count = 0; count < 60; count++) {
      const [fields, direction] = [random.pick(Object.values(INDEXES)), random.pick(['asc', 'desc'])];
      const query = {
        selector: { [fields[0]]: { [random.pick(['$gt', '$gte', '$lt', '$lte'])]: random.scalar() } },
        sort: fields.map((field) => ({ [field]: direction })),
        skip: random.below(5),
        limit: 1 + random.below(40),
      };
      assert.deepEqual(
        (await db.find(query)).docs,
        (await askServer(server, '_find', query)).docs,
        JSON.stringify(query),
      );
    }
  }));

test('an index on [site, score] serves a query on score that sorts by site', async (t) => {
  const server = await createDatabase(t);
  await server.ask('POST', '_index', { index: { fields: ['site', 'score'] } });
  const reports = [
    ['b', 7],
    ['C', 9],
    ['a', 2],
    ['A', 6],
    [undefined, 8],
    ['d', undefined],
  ];
  await server.bulk(reports.map(([site, score]) => ({ site, score })));
  const db = await device(t, { indexes: { bySite: ['site', 'score'] } });
  await db.pull(server.url);
  const query = { selector: { score: { $gt: 5 } }, sort: ['site'] };
  const { docs } = await db.find(query);
  assert.deepEqual(docs, (await server.ask('POST', '_find', query)).docs);
  assert.deepEqual(
    docs.map((doc) => doc.site),
    ['A', 'b', 'C'],
  );
});

test('numbers that only a server can write, and values that cannot be summed', async (t) => {
  const server = await createDatabase(t, ONE_SHARD);
  await server.ask(
    'POST',
    '_bulk_docs',
    '{"docs":[{"_id":"a","n":2.0,"l":[2.0]},{"_id":"b","n":2,"l":[2]},{"_id":"c","n":"two"}]}',
  );
  const lib = {
    twice: 'exports.of = function (n) { return require("./add").of(n, n); };',
    add: 'exports.of = function (a, b) { return a + b; };',
  };
  const map = 'function (doc) { emit(doc._id, require("views/lib/twice").of(doc.n)); }';
  await server.put({ _id: '_design/odd', views: { lib, sum: { map, reduce: '_sum' } } });
  const db = await device(t, { designDocuments: true });
  await db.pull(server.url);
  for (const selector of [{ n: 2 }, { n: { $mod: [2, 0] } }, { l: { $all: [2] } }, { l: { $in: [2] } }])
    assert.deepEqual(
      (await db.find({ selector })).docs,
      (await server.ask('POST', '_find', { selector })).docs,
      JSON.stringify(selector),
    );
  const outcomes = ({ rows }) =>
    rows.map(({ value }) => (value.error ? [value.error, value.caused_by] : value));
  assert.deepEqual(
    outcomes(await db.query('odd/sum', { group: true })),
    outcomes(await server.ask('GET', '_design/odd/_view/sum?group=true')),
  );
});
