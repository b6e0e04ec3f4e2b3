import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter } from 'settee';
import { device, devices, fields } from '../support/helpers.js';

const textOf = (stream) => new Response(stream).text();
const contents = async (db) =>
  (await db.allDocs({ include_docs: true })).rows.map(({ id, doc }) => ({ _id: id, ...fields(doc) }));

const DOCS = [
  { _id: 'a', text: 'é😀 "}{" \\', rows: [{ n: 1 }] },
  { _id: 'b', docs: [], nested: { list: [[]] } },
];
const lines = (values) => values.map((value) => JSON.stringify(value)).join('\n');
const ROWS = DOCS.map((doc) => ({
  id: doc._id,
  key: doc._id,
  value: { rev: '1-a' },
  doc: { ...doc, _rev: '1-a' },
}));
const RESUMED = '{"marker":"@cloudant/couchbackup:resume"}';
const FORMATS = {
  'JSON Lines': `${lines(DOCS)}\n`,
  'an array': JSON.stringify(DOCS),
  'an indented array': JSON.stringify(DOCS, null, '\t'),
  'a _bulk_docs body': JSON.stringify({ docs: DOCS, new_edits: false }),
  'an _all_docs dump': `{"total_rows":2,"offset":0,"rows":[\n${lines(ROWS).replace('\n', ',\n')}\n]}\n`,
  'pouchdb-dump': lines([
    { version: '1.2.9', db_type: 'idb', start_time: '2026-01-01T00:00:00.000Z', db_info: { doc_count: 2 } },
    ...ROWS.flatMap(({ doc }, seq) => [{ docs: [doc] }, { seq }]),
  ]),
  'a later part of a split pouchdb-dump': lines([{ docs: DOCS }, { seq: '2-g1A' }]),
  couchbackup: [
    '{"name":"@cloudant/couchbackup","version":"2.11.12","mode":"full","attachments":false}',
    ...['', '[', '[{"_id":"a","te', '[{"_id":"a","rows":['].map((cut) => cut + RESUMED),
    lines(ROWS.map(({ doc }) => [doc])),
  ].join('\n'),
  'a _changes reply': JSON.stringify({
    results: ROWS.map(({ id, doc }, seq) => ({ seq, id, changes: [{ rev: '1-a' }], doc })),
    last_seq: 2,
  }),
  "a view's rows, one a line": lines(ROWS.map((row) => ({ ...row, value: null }))),
  'an indented dump with gaps': JSON.stringify(
    {
      offset: null,
      rows: [...ROWS, { key: 'c', error: 'not_found' }, { ...ROWS[0], doc: null }],
      total_rows: 2,
    },
    null,
    2,
  ),
};

test('an export holds everything, and importing it twice gives it once', async (t) => {
  const [source, target] = await devices(t, 2, { collections: { c: { merge: { n: counter() } } } });
  const first = await source.putAttachment('d', 'f', new Blob(['file']));
  await source.put({ ...(await source.get('d')), n: 2 });
  await source.bulkDocs(
    [
      { _id: 'd', _rev: '1-loser' },
      { _id: 'gone', _rev: '1-a', _deleted: true },
    ],
    { new_edits: false },
  );
  await source.bulkDocs(Array.from({ length: 3000 }, () => ({ text: 'x'.repeat(500) })));
  await source.collection('c').create({ n: 0 }, { id: 'i', scope: 's', meta: 'made' });
  await source.collection('c').update('i', (d) => d.n++, { scope: 's' });
  await source.collection('c').putAttachment('i', 'f', new Blob(['blob']), { scope: 's' });

  assert.deepEqual(await target.import(source.export()), { documents: 3004, records: 4, skipped: [] });
  await target.import(await textOf(source.export()));
  const reads = [
    (db) => db.allDocs({ include_docs: true, conflicts: true, attachments: true }),
    (db) => db.get('d', { open_revs: 'all', revs: true }),
    (db) => db.get('d', { rev: first.rev }),
    (db) => db.get('gone', { open_revs: 'all' }),
    (db) => db.collection('c').history('i', { scope: 's' }),
    (db) =>
      db
        .collection('c')
        .getAttachment('i', 'f', { scope: 's' })
        .then((blob) => blob.text()),
  ];
  for (const read of reads) assert.deepEqual(await read(target), await read(source));
  assert.deepEqual(await target.check(), { ok: true, faults: [] });
});

test('an export of what is unsent carries just that to another device', async (t) => {
  const [server, stranded, courier] = await devices(t, 3);
  await stranded.bulkDocs([{ _id: 'sent' }, { _id: 'edited' }]);
  await stranded.collection('c').createMany([{ _id: 'sent' }, { _id: 'edited', a: 1 }]);
  await stranded.push(server);
  await stranded.upsert('edited', () => ({ n: 1 }));
  await stranded.collection('c').update('edited', (d) => (d.b = 2));
  await courier.pull(server);
  assert.deepEqual(await courier.import(stranded.export({ unsent: server })), {
    documents: 1,
    records: 1,
    skipped: [],
  });
  assert.equal((await courier.push(server)).pushed, 2);
  assert.deepEqual(
    [(await server.get('edited')).n, fields(await server.collection('c').get('edited'))],
    [1, { a: 1, b: 2 }],
  );
});

test('each format reads alike with a BOM, CRLF and blank lines, and in pieces of any size', async (t) => {
  const trickle = (text) => {
    // The first piece that is read ends a few bytes further into the file each time.
    const ends = Array.from({ length: Math.ceil(text.length / 29) }, (_, step) => step * 29);
    return ends.map((end) => new Blob([' '.repeat(2 ** 20 - end), text]));
  };
  for (const [name, text] of Object.entries(FORMATS)) {
    for (const source of [
      text,
      Buffer.from(`\ufeff\r\n${text.replaceAll('\n', '\r\n \r\n')}\r\n`),
      ...trickle(text),
    ]) {
      const db = await device(t);
      assert.equal((await db.import(source)).documents, 2, name);
      assert.deepEqual(await contents(db), DOCS, name);
    }
  }
});

test("documents that only look like another tool's wrappers are kept as they are", async (t) => {
  const alike = [
    { seq: 2 },
    { version: '1', name: 'app', mode: 'full' },
    { id: 'a', key: 'theme', value: 'dark' },
    { results: [{ id: 1, score: 2 }], name: 'race' },
    { ok: { n: 1 } },
    { missing: 'keys' },
    { error: 'jam', reason: 'paper', at: 3 },
  ];
  for (const source of [lines(alike), JSON.stringify(alike)]) {
    const db = await device(t);
    await db.import(source);
    assert.deepEqual(
      (await db.changes({ include_docs: true })).results.map(({ doc }) => fields(doc)),
      alike,
    );
  }
  const [empty, target] = await devices(t, 2);
  for (const nothing of ['[]', empty.export()]) assert.equal((await target.import(nothing)).documents, 0);
});

test('a document whose id is taken is skipped and listed, and numbers keep their digits', async (t) => {
  const db = await device(t);
  await db.put({ _id: 'a', mine: true });
  const { documents, skipped } = await db.import('{"_id":"a"}\n{"big":\n12345678901234567890}');
  assert.deepEqual(
    [documents, skipped.map(({ id, error }) => [id, error]), (await db.get('a')).mine],
    [1, [['a', 'conflict']], true],
  );
  assert.match(await textOf(db.export()), /^\{.*"big":12345678901234567890\}$/m);
});

test('a bad line is named by its number, and nothing is written', async (t) => {
  const db = await device(t);
  const good = `${lines(Array.from({ length: 2000 }, () => ({ text: 'x'.repeat(500) })))}\n\n`;
  const cases = [
    [`${good}{"a":1,}`, /^Line 2002: Invalid JSON/],
    [`${good}{"a":"open}\n{}`, /^Line 2002: A string is not closed/],
    [`${good}{"a":{\n{}`, /^Line 2002: .*never closed/],
    [`${good}{"_secret":1}`, /^Line 2002: .*_secret/],
    [`${good}{"a":"\\ud800"}`, /^Line 2002: .*lone surrogate/],
    ['{}\n{\n"a": 1\n"b": 2\n}', /^Line 4: Invalid JSON(?!.*line)/],
    ['{"a":"\\ud83d\\ude00",\n}', /^Line 2: Invalid JSON(?!.*line)/],
    ['{"docs":[{}],\n}', /^Line 2: Invalid JSON: trailing comma/],
    [`[${FORMATS['pouchdb-dump'].replaceAll('\n', ',')}]`, /header of pouchdb-dump, in an array/],
    ['', /is empty/],
    [new Blob(['\ufeff\r\n']), /is empty/],
    ['{"rows":[],"error":"timeout"}', /server may have failed/],
    ['[{},\n7]', /^Line 2: Expected a JSON object/],
    ['[{},\n{}', /ends in the middle/],
    ['id,name\n1,a', /^Line 1: Expected a JSON object/],
    ['{"rows":[{}],"_id":"a"}', /could be a dump or one document/],
    [JSON.stringify({ rows: [{ ...ROWS[0], doc: undefined }] }), /include_docs=true/],
    ['{"_id":"a","_rev":"1-a","_attachments":{"f":{"stub":true}}}', /attachments=true/],
    ['{"settee_export":1}\n{"_id":"a","_rev":"1-a"}\n', /cut short/],
    ['{"settee_export":2}', /later version/],
    [Buffer.from('\ufeff{}', 'utf16le'), /not UTF-8/],
    [DOCS, /takes a Blob/],
  ];
  for (const [source, message] of cases) await assert.rejects(db.import(source), { message });
  assert.equal((await db.info()).update_seq, 0);
});

test('rebuilding changes no answer', async (t) => {
  const db = await device(t, { views: { ids: { map: (doc, emit) => emit(doc._id) } } });
  await db.bulkDocs(
    [
      { _id: 'a', _rev: '1-a' },
      { _id: 'a', _rev: '1-b' },
      { _id: 'b', _rev: '1-a', _deleted: true },
    ],
    { new_edits: false },
  );
  await db.collection('c').createMany([{ _id: 'kept', n: 1 }, { _id: 'removed' }]);
  await db.collection('c').remove('removed');
  const read = () =>
    Promise.all([db.allDocs(), db.conflicts(), db.collection('c').all(), db.query('ids'), db.check()]);
  const before = await read();
  await db.rebuild();
  assert.deepEqual(await read(), before);
});

test('documents without ids are imported once, however often their file is', async (t) => {
  const [db, file] = [await device(t), '[{ "n": 1 }, { "n": 1 }, { "n": 2 }]'];
  const results = [await db.import(file), await db.import(file), await db.import('[{ "n": 1 }]')];
  assert.deepEqual(
    results.map(({ documents, skipped }) => [documents, skipped.length]),
    [
      [3, 0],
      [0, 3],
      [1, 0],
    ],
  );
  assert.equal((await db.info()).doc_count, 4);
});
