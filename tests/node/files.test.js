import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { LARGE, PIECE, assertFile, exported, piecesHeld, piecesOf } from '../support/files.js';
import { device, devices } from '../support/helpers.js';

const hash = (name, bytes, encoding = 'hex') => createHash(name).update(bytes).digest(encoding);

async function setUp(t) {
  const db = await device(t);
  const items = db.collection('items');
  await items.create({ _id: 'a', n: 0 });
  return { db, items, bytes: randomBytes(LARGE) };
}

/** A Blob that runs `before` whenever a slice of it is read. */
function watched(bytes, before) {
  const blob = new Blob([bytes]);
  blob.slice = (start, end) =>
    Object.assign(new Blob([]), {
      arrayBuffer: async () => (await before(start), new Blob([bytes.subarray(start, end)]).arrayBuffer()),
    });
  return blob;
}

test('a file of over 4 MB is listed by its pieces, in a change that format 1 waits for', async (t) => {
  const { db, items, bytes } = await setUp(t);
  const small = bytes.subarray(0, 4 * 2 ** 20);
  await items.putAttachment('a', 'small', small);
  const { _attachments } = await items.putAttachment('a', 'large', new Blob([bytes], { type: 'video/mp4' }));
  const pieces = piecesOf(bytes);
  assert.deepEqual(_attachments, {
    small: { blob: hash('sha256', small), type: 'application/octet-stream', length: small.length },
    large: { blob: hash('sha256', bytes), type: 'video/mp4', length: LARGE, pieces },
  });
  assert.equal((await assertFile(items.getAttachment('a', 'large'), bytes)).type, 'video/mp4');
  const changes = (await exported(db)).flatMap((record) => record.changes ?? []);
  const waitedFor = changes.filter(({ parents }) => parents.includes('format-2'));
  assert.deepEqual(
    waitedFor.map(({ ops }) => ops.at(-1).path),
    [['_attachments', 'large']],
  );
});

test('a file whose pieces repeat is copied, and freed with its last item', async (t) => {
  const { db, items } = await setUp(t);
  const bytes = Buffer.alloc(PIECE * 9 + 1, randomBytes(PIECE));
  const { _attachments } = await items.putAttachment('a', 'f', bytes);
  await items.create({ _id: 'b', _attachments });
  await items.erase('a');
  await assertFile(items.getAttachment('b', 'f'), bytes);
  await items.erase('b');
  assert.equal(await piecesHeld(db, bytes), 0);
  await assert.rejects(items.create({ _attachments }), { name: 'missing_stub' });
});

test('an entry whose pieces are malformed, or do not add up, gives no file', async (t) => {
  const { items, bytes } = await setUp(t);
  const { f } = (await items.putAttachment('a', 'f', bytes))._attachments;
  for (const pieces of [[], 'x', [1], [...f.pieces, 'ab'], Array(1000).fill(f.pieces[0])])
    await assert.rejects(items.create({ _attachments: { f: { ...f, pieces } } }), { name: 'missing_stub' });
  await items.update('a', (draft) => void (draft._attachments.g = { ...f, pieces: f.pieces.slice(1) }));
  await assert.rejects(items.getAttachment('a', 'g'), { name: 'not_found' });
});

test('a large attachment of a plain document is what a small one would be', async (t) => {
  const [[a, b], bytes] = [await devices(t, 2), randomBytes(LARGE)];
  const { rev } = await a.putAttachment('d', 'f', new Blob([bytes]), 'image/png');
  const inline = { f: { content_type: 'image/png', data: bytes.toString('base64') } };
  assert.equal((await b.put({ _id: 'd', _attachments: inline })).rev, rev);
  for (const db of [a, b]) {
    const { digest, data } = (await db.get('d', { attachments: true }))._attachments.f;
    assert.ok(digest === `md5-${hash('md5', bytes, 'base64')}` && data === inline.f.data);
    await assertFile(db.getAttachment('d', 'f'), bytes);
    assert.deepEqual(await db.check(), { ok: true, faults: [] });
    await db.removeAttachment('d', 'f', rev);
    await db.purge('d');
    assert.equal(await piecesHeld(db, bytes), 0);
  }
});

test('a write that fails midway attaches nothing and keeps nothing', async (t) => {
  const { db, items, bytes } = await setUp(t);
  const broken = () => watched(bytes, (start) => assert.ok(start < 3 * PIECE));
  await assert.rejects(items.putAttachment('a', 'f', broken()), { name: 'bad_request' });
  await assert.rejects(items.putAttachment('absent', 'f', bytes), { name: 'not_found' });
  const _attachments = { good: { data: bytes }, bad: { data: broken() } };
  await assert.rejects(db.put({ _id: 'd', _attachments }), { name: 'bad_request' });
  assert.equal((await items.get('a'))._attachments, undefined);
  assert.equal(await piecesHeld(db, bytes), 0);
});

test('compacting spares the pieces of a write that is under way', async (t) => {
  const { db, items, bytes } = await setUp(t);
  await items.putAttachment(
    'a',
    'f',
    watched(bytes, () => db.compact({ trimBefore: Date.now() })),
  );
  await assertFile(items.getAttachment('a', 'f'), bytes);
});

test('large files survive an export and an import', async (t) => {
  const { db, items, bytes } = await setUp(t);
  const [other, note] = [randomBytes(LARGE * 2 + 1), Buffer.from('note')];
  await items.putAttachment('a', 'f', bytes);
  const _attachments = {
    one: { data: other },
    note: { data: note },
    'a"b': { data: bytes },
    two: { data: other },
  };
  await db.put({ _id: 'd', decoy: { data: '' }, _attachments });
  const chunks = [];
  for await (const chunk of db.export()) chunks.push(chunk);
  assert.ok(chunks.every((chunk) => chunk.length < 2.1 * 2 ** 20));

  const text = Buffer.concat(chunks).toString();
  for (const file of [new Blob(chunks), text.replaceAll('/', '\\/')]) {
    const copy = await device(t);
    await copy.import(file);
    assert.deepEqual(await copy.get('d'), await db.get('d'));
    for (const [name, { data }] of Object.entries(_attachments))
      await assertFile(copy.getAttachment('d', name), data);
    await assertFile(copy.collection('items').getAttachment('a', 'f'), bytes);
  }
});

test('an import takes long data from attachments alone, and checks it first', async (t) => {
  const [db, bytes] = [await device(t), randomBytes(LARGE * 2)];
  const data = bytes.toString('base64');
  const doc = (_id, data) => ({ _id, _rev: '1-a', _attachments: { f: { data, content_type: 'a/b' } } });
  for (const bad of [`${data.slice(0, -4)}!!!!`, `${data.slice(0, (PIECE / 3) * 4 - 1)}=${data}`]) {
    const file = `{"_id":"first"}\n${JSON.stringify(doc('bad', bad))}`;
    await assert.rejects(db.import(file), { name: 'bad_request', message: /^Line 2: .*base64/ });
  }
  assert.equal((await db.info()).doc_count, 0);

  const rows = [{ id: 'row', key: 'row', value: { rev: '1-a' }, doc: doc('row', data) }];
  await db.import(JSON.stringify({ rows }) + JSON.stringify({ _id: 'field', x: { f: { data } } }));
  assert.equal((await assertFile(db.getAttachment('row', 'f'), bytes)).type, 'a/b');
  assert.ok((await db.get('field')).x.f.data === data);
});

test('a transaction attaches and removes files with its other writes', async (t) => {
  const { db, items, bytes } = await setUp(t);
  await items.putAttachment('a', 'old', new Blob(['old']));
  await db.transaction(async (tx) => {
    const inside = tx.collection('items');
    await inside.update('a', (draft) => void (draft.n = 1));
    const item = await inside.putAttachment('a', 'large', new Blob([bytes]), { meta: 'why' });
    assert.deepEqual([item.n, Object.keys(item._attachments)], [1, ['large', 'old']]);
    await inside.removeAttachment('a', 'old');
    await inside.update('a', (draft) => void (draft.size = draft._attachments.large.length));
    await inside.create({ _id: 'b' });
    // Steps keep their order, awaited or not.
    void inside.putAttachment('b', 'f', bytes);
    void inside.putAttachment('b', 'f', new Blob(['last']), { type: 'text/plain' });
    tx.put({ _id: 'd', _attachments: { f: { data: new Blob([bytes]) } } });
    assert.deepEqual(Object.keys((await items.get('a'))._attachments), ['old']);
  });
  const { n, size, _attachments } = await items.get('a');
  assert.deepEqual([n, size, Object.keys(_attachments)], [1, LARGE, ['large']]);
  await assertFile(items.getAttachment('a', 'large'), bytes);
  await assertFile(db.getAttachment('d', 'f'), bytes);
  assert.equal((await assertFile(items.getAttachment('b', 'f'), Buffer.from('last'))).type, 'text/plain');
  assert.ok((await items.history('a')).some(({ meta }) => meta === 'why'));
});

test('a transaction that fails attaches nothing and keeps nothing', async (t) => {
  const { db, items, bytes } = await setUp(t);
  const bodies = {
    conflict: (tx) => tx.put({ _id: 'd', _rev: '1-a' }),
    not_found: (tx) => tx.collection('items').putAttachment('absent', 'f', randomBytes(LARGE)),
    bad_request: (tx) => void tx.collection('items').putAttachment('a', 'g', 42),
  };
  for (const [name, fail] of Object.entries(bodies)) {
    const body = (tx) =>
      tx
        .collection('items')
        .putAttachment('a', 'f', bytes)
        .then(() => fail(tx));
    await assert.rejects(db.transaction(body), { name });
  }
  assert.equal((await items.get('a'))._attachments, undefined);
  assert.equal(await piecesHeld(db, bytes), 0);
});

test('trimming destroys the files that were removed or replaced before its time, and no others', async (t) => {
  const { db, items, bytes } = await setUp(t);
  const put = (id, name, text) => items.putAttachment(id, name, new Blob([text]));
  const blobs = async () =>
    (await exported(db))
      .flatMap(({ _attachments }) => (_attachments ? atob(_attachments.data.data) : []))
      .sort();
  await items.createMany([{ _id: 'removed early' }, { _id: 'removed late' }]);
  await items.putAttachment('a', 'large', bytes);
  await items.removeAttachment('a', 'large');
  for (const text of ['first', 'second']) await put('a', 'replaced', text);
  for (const name of ['twin', 'other twin']) await put('a', name, 'twin');
  await items.removeAttachment('a', 'twin');
  for (const id of ['removed early', 'removed late']) await put(id, 'f', id);
  await items.remove('removed early');
  const { _version } = await items.get('removed late');

  const trimBefore = Date.now() + 1;
  while (Date.now() < trimBefore);
  for (const text of ['third', 'fourth']) await put('a', 'replaced', text);
  await items.remove('removed late');
  await db.compact();
  assert.equal(await piecesHeld(db, bytes), 7);
  await db.compact({ trimBefore });
  assert.deepEqual(await blobs(), ['fourth', 'removed late', 'second', 'third', 'twin']);
  assert.equal(await piecesHeld(db, bytes), 0);

  await items.restore('removed late', _version);
  await db.compact({ trimBefore: Date.now() + 1 });
  assert.deepEqual(await blobs(), ['fourth', 'removed late', 'twin']);
  await items.putAttachment('a', 'large', bytes);
  await assertFile(items.getAttachment('a', 'large'), bytes);
});

test('trimming keeps a file that lost a conflict', async (t) => {
  const [a, b] = await devices(t, 2);
  await a.collection('items').create({ _id: 'a' });
  await a.syncOnce(b);
  await a.collection('items').putAttachment('a', 'f', new Blob(['one']));
  await b.collection('items').putAttachment('a', 'f', new Blob(['two']));
  await a.syncOnce(b);
  await a.compact({ trimBefore: Date.now() + 1 });
  const items = a.collection('items');
  const [{ value }] = await items.conflicts('a');
  await items.update('a', (draft) => void (draft._attachments.g = value));
  const texts = await Promise.all(
    ['f', 'g'].map(async (name) => (await items.getAttachment('a', name)).text()),
  );
  assert.deepEqual(texts.sort(), ['one', 'two']);
});
