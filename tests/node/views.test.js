// Views: staying current, stored reductions, items, chains, paging and faults.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ViewError, counter, keyPrefix, open } from 'settee';
import { device, devices, eventually } from '../support/helpers.js';
import { forEachSeed } from '../support/queries.js';

const ON_QUERY = { indexing: 'on-query' };
const byKey = { map: (doc, emit) => emit(doc.key, doc.value) };
const keys = ({ rows }) => rows.map((row) => row.key);
const pairs = ({ rows }) => rows.map((row) => [row.key, row.value]);
const numbered = (count, make) => Array.from({ length: count }, (_, n) => ({ _id: `d${n}`, ...make(n) }));
const total = (values) => values.reduce((sum, value) => sum + value, 0);

test('strings sort as on the server', async (t) => {
  const db = await device(t, { views: { byKey } });
  await db.bulkDocs('a B A b é f Z _x 10 ~'.split(' ').map((key) => ({ key })));
  assert.equal(keys(await db.query('byKey')).join(' '), '_x ~ 10 a A b B é f Z');
});

test('the quick order of ASCII is that of the platform', (t) =>
  forEachSeed(3, async (random) => {
    const letter = () =>
      random.chance(0.5) ? random.pick([...'aAbl·é\u0301\u0338<']) : String.fromCharCode(random.below(128));
    const docs = numbered(2000, () => ({ key: random.several(4, letter).join('') }));
    const db = await device(t, { views: { byKey } });
    await db.bulkDocs(docs);
    const { compare } = new Intl.Collator('en');
    docs.sort((left, right) => compare(left.key, right.key) || (left._id < right._id ? -1 : 1));
    assert.deepEqual(
      (await db.query('byKey')).rows.map((row) => row.id),
      docs.map((doc) => doc._id),
    );
  }));

test('keys come back as they were emitted, however deep', async (t) => {
  const deep = JSON.parse('['.repeat(300) + ']'.repeat(300));
  const emitted = [
    -1e-7,
    1e300,
    'a"\\\n\0',
    [[], {}, [{ a: [1, { b: null }], c: true }]],
    deep,
    { '': false },
  ];
  const db = await device(t, { views: { byKey, lone: { map: (_, emit) => emit('\ud800\\ud800', -0) } } });
  await db.bulkDocs(emitted.map((key) => ({ key })));
  assert.deepEqual(keys(await db.query('byKey')), emitted);
  assert.deepEqual(pairs(await db.query('lone', { limit: 1 })), [['\ufffd\\ud800', 0]]);
});

test('a total after one write maps one document and rescans nothing', async (t) => {
  const seen = { documents: 0, values: 0 };
  const amounts = {
    map: (doc, emit) => (seen.documents++, emit([doc.group, doc.n], doc.amount)),
    reduce: (_, values) => ((seen.values += values.length), total(values)),
  };
  const db = await device(t, { views: { amounts }, ...ON_QUERY });
  await db.bulkDocs(numbered(10_000, (n) => ({ group: n % 100, n, amount: 1 })));
  assert.deepEqual(pairs(await db.query('amounts')), [[null, 10_000]]);

  Object.assign(seen, { documents: 0, values: 0 });
  await db.upsert('d77', (doc) => ({ ...doc, amount: 6 }));
  assert.deepEqual(pairs(await db.query('amounts')), [[null, 10_005]]);
  const groups = Array.from({ length: 100 }, (_, group) => [[group], group === 77 ? 105 : 100]);
  assert.deepEqual(pairs(await db.query('amounts', { group_level: 1 })), groups);
  assert.equal(seen.documents, 1);
  assert.ok(seen.values < 700, `${seen.values} values were reduced`);
});

test('totals, offsets and chained views stay right through random edits', (t) =>
  forEachSeed(3, async (random) => {
    const views = {
      paths: { map: (doc, emit) => doc.paths?.forEach((path, place) => emit(path, place)), reduce: '_sum' },
      ranks: {
        from: 'paths',
        group_level: 2,
        map: (row, emit) => emit(row.value % 7, row.value),
        reduce: '_sum',
      },
      whole: { from: 'ranks', group_level: 0, map: (row, emit) => emit(row.value) },
    };
    const db = await device(t, { views, ...ON_QUERY });
    for (const edits of [1500, 1, 2, 5, 1, 3, 300, 1, 4, 2]) {
      await random.edit(db, edits, 1500);
      const { rows, total_rows } = await db.query('paths', { reduce: false });
      const documents = (await db.allDocs({ include_docs: true })).rows.map((row) => row.doc);
      assert.equal(rows.length, total(documents.map((doc) => doc.paths?.length ?? 0)));
      assert.equal(total_rows, rows.length);

      const sums = new Map();
      for (const { key, value } of rows) {
        const group = JSON.stringify(key.slice(0, 2));
        sums.set(group, (sums.get(group) ?? 0) + value);
      }
      const groups = [...sums].map(([group, sum]) => [JSON.parse(group), sum]);
      assert.deepEqual(pairs(await db.query('paths', { group_level: 2 })), groups);
      assert.deepEqual(
        pairs(await db.query('paths', { group_level: 2, descending: true })),
        groups.toReversed(),
      );

      const start = random.below(rows.length);
      const page = await db.query('paths', { reduce: false, skip: start, limit: 3 });
      assert.deepEqual(page.rows, rows.slice(start, start + 3));
      const from = { startkey: rows[start].key, startkey_docid: rows[start].id };
      const { offset } = await db.query('paths', { ...from, reduce: false, limit: 0 });
      assert.equal(
        offset,
        rows.findIndex(
          (row) =>
            row.id === from.startkey_docid && JSON.stringify(row.key) === JSON.stringify(from.startkey),
        ),
      );
      assert.deepEqual(pairs(await db.query('paths', from)), [
        [null, total(rows.slice(offset).map((row) => row.value))],
      ]);

      if (random.chance(0.3)) continue;
      assert.deepEqual(keys(await db.query('whole')), [total([...sums.values()])]);
      const ranked = (await db.query('ranks', { reduce: false })).rows.map(({ id, value }) => [id, value]);
      assert.deepEqual(new Map(ranked), sums);
    }
  }));

test('an index that is emptied row by row, and filled again, keeps count', async (t) => {
  const db = await device(t, { views: { count: { ...byKey, reduce: '_count' } }, ...ON_QUERY });
  const written = await db.bulkDocs(numbered(300, (key) => ({ key })));
  const count = async () => (await db.query('count')).rows[0]?.value ?? 0;
  for (let left = 300; left > 0; left -= 20) {
    assert.equal(await count(), left);
    await db.bulkDocs(written.splice(0, 20).map(({ id, rev }) => ({ _id: id, _rev: rev, _deleted: true })));
  }
  for (let added = 0; added < 400; added += 20) {
    assert.equal(await count(), added);
    await db.bulkDocs(Array.from({ length: 20 }, (_, n) => ({ key: -added - n })));
  }
});

test('the most used tags are read from a chained view, which follows each write', async (t) => {
  let mapped = 0;
  const views = {
    byTag: { map: (doc, emit) => doc.tags.forEach((tag) => emit(tag)), reduce: '_count' },
    topTags: { from: 'byTag', map: (row, emit) => (mapped++, emit(row.value, row.key)) },
  };
  const db = await device(t, { views, ...ON_QUERY });
  const tags = (n) => [
    ...Array.from({ length: 10 }, (_, own) => `t${n}-${own}`),
    ...(n < 3 ? ['some'] : []),
    'all',
  ];
  await db.bulkDocs(numbered(500, (n) => ({ tags: tags(n) })));
  const top = async () => pairs(await db.query('topTags', { descending: true, limit: 2 }));
  assert.deepEqual(await top(), [
    [500, 'all'],
    [3, 'some'],
  ]);

  mapped = 0;
  await db.put({ _id: 'new', tags: ['some'] });
  assert.deepEqual(await top(), [
    [500, 'all'],
    [4, 'some'],
  ]);
  assert.equal(mapped, 1);
  await db.purge('d499');
  assert.equal((await db.query('topTags', { limit: 0 })).total_rows, 4992);
  await assert.rejects(db.query('topTags', { include_docs: true }), { name: 'query_parse_error' });
});

test('a chained view holds one row for a group whose spelling changes', async (t) => {
  const views = {
    count: { ...byKey, reduce: '_count' },
    chained: { from: 'count', map: (row, emit) => emit(row.key, row.value) },
  };
  const db = await device(t, { views });
  await db.put({ _id: 'b', key: '\u00e9' });
  assert.deepEqual(pairs(await db.query('chained')), [['\u00e9', 1]]);
  await db.put({ _id: 'a', key: 'e\u0301' });
  assert.deepEqual(pairs(await db.query('chained')), [['e\u0301', 2]]);
  await db.purge('a');
  assert.deepEqual(pairs(await db.query('chained')), [['\u00e9', 1]]);
});

test('views over items see merged values, one scope at a time', async (t) => {
  const views = {
    bySite: { map: (report, emit) => emit(report.site, report.visits), reduce: '_sum' },
    busiest: { from: 'bySite', map: (row, emit) => emit(row.value, row.key) },
    next: { map: (report, emit) => report.next && emit(report._id, { _id: report.next }) },
  };
  const [one, two] = await devices(t, 2, {
    collections: { reports: { merge: { visits: counter() }, views } },
  });
  const reports = one.collection('reports');
  await reports.createMany([
    { _id: 'r1', site: 'A', visits: 1, next: 'r2' },
    { _id: 'r2', site: 'B', visits: 5 },
  ]);
  await reports.createMany(
    numbered(200, () => ({ site: 'A', visits: 1 })),
    { scope: 'north' },
  );
  await one.collection('others').create({ site: 'A', visits: 9 });
  await one.put({ _id: 'plain', site: 'A', visits: 9 });
  await two.syncOnce(one);
  for (const db of [one, two]) await db.collection('reports').update('r1', (draft) => void draft.visits++);
  await two.syncOnce(one);

  assert.deepEqual(pairs(await reports.query('bySite', { group: true })), [
    ['A', 3],
    ['B', 5],
  ]);
  assert.deepEqual(pairs(await reports.query('busiest')), [
    [3, 'A'],
    [5, 'B'],
  ]);
  assert.deepEqual(pairs(await reports.query('busiest', { scope: 'north' })), [[200, 'A']]);
  const north = await reports.query('bySite', {
    scope: 'north',
    reduce: false,
    descending: true,
    skip: 7,
    limit: 1,
  });
  assert.deepEqual([north.total_rows, north.offset], [200, 7]);
  assert.deepEqual(
    (await reports.query('next', { include_docs: true })).rows[0].doc,
    await reports.get('r2'),
  );

  await reports.remove('r2');
  assert.deepEqual(await reports.query('bySite', { reduce: false }), {
    total_rows: 1,
    offset: 0,
    rows: [{ id: 'r1', key: 'A', value: 3 }],
  });
  assert.equal((await reports.query('next', { include_docs: true })).rows[0].doc, null);
  await reports.erase('r1');
  assert.deepEqual(await reports.query('busiest'), { total_rows: 0, offset: 0, rows: [] });
  await assert.rejects(one.query('bySite'), { name: 'not_found' });
});

test('a stale read does not wait, and a lazy one sets the index going', async (t) => {
  const db = await device(t, { views: { byKey }, ...ON_QUERY });
  await db.put({ _id: 'a', key: 1 });
  assert.deepEqual(keys(await db.query('byKey', { update: false })), []);
  assert.equal((await db.query('byKey', { update_seq: true })).update_seq, 1);
  await db.put({ _id: 'b', key: 2 });
  assert.deepEqual(keys(await db.query('byKey', { stale: 'ok' })), [1]);
  assert.deepEqual(await db.indexes(), [{ name: 'byKey', type: 'view', rows: 1, progress: 0.5 }]);
  assert.deepEqual(keys(await db.query('byKey', { update: 'lazy' })), [1]);
  await eventually(async () => (await db.query('byKey', { stale: 'ok' })).rows.length === 2);
  await assert.rejects(db.query('byKey', { stale: 'yes' }), { name: 'query_parse_error' });
});

test('a query sees a document that is written again while the index catches up', async (t) => {
  let rewriting;
  const slow = {
    map(doc, emit) {
      rewriting ??= db.put({ _id: 'last', _rev: rev, key: 'new' });
      if (doc._id === 'last') emit(doc.key);
    },
  };
  const db = await device(t, { views: { slow }, ...ON_QUERY });
  // As many as one commit of the index takes.
  await db.bulkDocs(numbered(2304, () => ({})));
  const { rev } = await db.put({ _id: 'last', key: 'old' });
  assert.equal((await db.query('slow')).rows.length, 1);
  await rewriting;
});

test('pages cover a range once, whatever is removed between them', async (t) => {
  const thrice = { map: (doc, emit) => [1, 2, 3].forEach((value) => emit(doc.key, value)), reduce: '_count' };
  const db = await device(t, { views: { thrice } });
  await db.bulkDocs(numbered(9, (n) => ({ key: n % 3 })));
  for (const query of [
    { reduce: false },
    { reduce: false, key: 1, descending: true },
    { reduce: false, skip: 1 },
    { group: true },
  ]) {
    for (const limit of [1, 2, 4]) {
      const rows = [];
      for (let next = { ...query, limit }; next;) {
        const page = await db.page('thrice', next);
        rows.push(...page.rows);
        ({ next } = page);
      }
      assert.deepEqual(rows, (await db.query('thrice', query)).rows, JSON.stringify([query, limit]));
    }
  }
  const { rows, next } = await db.page('thrice', { reduce: false, limit: 3 });
  await db.purge(rows[0].id);
  assert.deepEqual(
    (await db.page('thrice', next)).rows.map((row) => row.id),
    ['d3', 'd3', 'd3'],
  );
  await assert.rejects(db.page('thrice', {}), { name: 'query_parse_error' });
});

test('a key prefix takes in a branch of a hierarchy', async (t) => {
  const db = await device(t, { views: { byKey } });
  const branch = [
    ['acme', 'tools'],
    ['acme', 'tools', 'saws'],
    ['acme', 'tools', { odd: 1 }],
  ];
  const words = ['ac', 'Acme', 'acmé😀'];
  await db.bulkDocs(
    [...branch, ...words, 'ab', 'ad', ['acme'], ['acme', 'toolset'], ['acme', 'Tools']].map((key) => ({
      key,
    })),
  );
  assert.deepEqual(keys(await db.query('byKey', keyPrefix(['acme', 'tools']))), branch);
  assert.deepEqual(
    keys(await db.query('byKey', keyPrefix(['acme', 'tools'], { descending: true }))),
    branch.toReversed(),
  );
  assert.deepEqual(keys(await db.query('byKey', keyPrefix('AC'))), words);
});

test('a map that throws costs only that document, and is reported once', async (t) => {
  const errors = [];
  const owners = { map: (doc, emit) => (emit(doc._id), emit(doc.owner.name)) };
  const db = await device(t, { views: { owners }, onViewError: (error) => errors.push(error) });
  await db.bulkDocs([{ _id: 'a', owner: { name: 'z' } }, { _id: 'b' }]);
  assert.deepEqual((await Promise.all([db.query('owners'), db.query('owners')])).map(keys), [
    ['a', 'z'],
    ['a', 'z'],
  ]);
  assert.deepEqual(
    errors.map(({ name, view, id, cause }) => [name, view, id, cause.name]),
    [['view_error', 'owners', 'b', 'TypeError']],
  );
  assert.match(errors[0].message, /"owners".*"b".*TypeError/);
});

test('a reduce that throws fails the queries that need that row, and no others', async (t) => {
  const cause = new RangeError('negative');
  const reduce = (_, values) => {
    if (values.some((value) => value < 0)) throw cause;
    return total(values);
  };
  const views = {
    sum: { ...byKey, reduce },
    chained: { from: 'sum', map: (row, emit) => emit(row.value) },
    stats: { ...byKey, reduce: '_stats' },
  };
  const db = await device(t, { views, ...ON_QUERY });
  await db.bulkDocs(numbered(500, (key) => ({ key, value: key === 400 ? -1 : 1 })));
  for (const view of ['sum', 'chained'])
    await assert.rejects(db.query(view), { constructor: ViewError, view: 'sum', id: 'd400', cause });
  assert.deepEqual(pairs(await db.query('sum', { endkey: 399 })), [[null, 400]]);
  await db.upsert('d400', (doc) => ({ ...doc, value: 1 }));
  assert.deepEqual(pairs(await db.query('sum')), [[null, 500]]);
  await db.put({ _id: 'text', key: 7, value: 'seven' });
  await assert.rejects(db.query('stats'), { name: 'view_error', view: 'stats', id: 'text' });
});

test('faulty definitions are refused by name', async (t) => {
  const { map } = byKey;
  for (const [options, message] of [
    [{ views: { v: { map: async () => {} } } }, /`map` of the view "v" cannot be async/],
    [{ views: { v: { map, reduce: async () => {} } } }, /`reduce` of the view "v" cannot be async/],
    [{ views: { v: { map: 'function () {}' } } }, /"v" must be a function/],
    [{ views: { v: { map, reduce: '_median' } } }, /`reduce` of the view "v"/],
    [{ views: { v: { map, from: 'w' }, w: { map } } }, /`from` of the view "v"/],
    [{ views: { v: { map, from: 'v', reduce: '_count' } } }, /"v" is chained to itself/],
    [{ collections: { c: { indexes: { i: [] } } } }, /index "i"/],
    [{ indexing: 'never' }, /`indexing`/],
  ])
    await assert.rejects(open('faulty', { storage: 'memory', ...options }), { name: 'bad_request', message });

  const db = await device(t, { views: { later: { map: () => Promise.resolve() } }, ...ON_QUERY });
  await db.post({});
  await assert.rejects(db.query('later'), { name: 'view_error', message: /"later".*cannot be async/ });
});

test('design documents run only when asked for, and an edited one is built again', async (t) => {
  const design = (map) => (doc) => ({ ...doc, views: { v: { map } } });
  const [trusting, wary] = [await device(t, { designDocuments: true }), await device(t)];
  await trusting.upsert('_design/d', design('function (doc) { emit(doc.a); }'));
  await trusting.put({ _id: 'x', a: 1, b: 2 });
  await wary.pull(trusting);
  await assert.rejects(wary.query('d/v'), { name: 'not_found', message: /designDocuments/ });
  assert.deepEqual(keys(await trusting.query('d/v')), [1]);
  await trusting.upsert('_design/d', design('function (doc) { emit(doc.b); };'));
  assert.deepEqual(keys(await trusting.query('d/v')), [2]);
  await trusting.viewCleanup();
  assert.deepEqual(keys(await trusting.query('d/v', { stale: 'ok' })), [2]);
  await trusting.upsert('_design/d', design('function (doc) {'));
  await assert.rejects(trusting.query('d/v'), { name: 'view_error', view: 'd/v', message: /SyntaxError/ });
});
