import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDraft } from 'settee/forms';
import { connect } from 'settee/yjs';
import * as Y from 'yjs';
import { createDatabase } from '../support/couch.js';
import { device, eventually, fields } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const NO_BAD = 'function (doc) { if (doc.bad) throw { forbidden: "It is bad." }; }';

async function setUp(t) {
  const [remote, db] = [await createDatabase(t), await device(t)];
  const items = db.collection('c');
  await Promise.all([db.put({ _id: 'd' }), items.create({ n: 1 }, { id: 'i' })]);
  const evict = async () => [...(await db.evict(['d'])).evicted, ...(await items.evict(['i'])).evicted];
  return { remote, db, items, evict };
}

test('another database on the device is no reason to evict, and no reason not to', async (t) => {
  const [{ remote, db, evict }, temporary] = [await setUp(t), await device(t)];
  await db.push(temporary);
  await temporary.close();
  assert.deepEqual(await evict(), []);
  await db.collection('c').update('i', (draft) => draft.n++);
  await db.push(remote.url);
  assert.deepEqual(await evict(), ['d', 'i']);
});

test('eviction waits for every server that is pushed to, even one never reached, until it is forgotten', async (t) => {
  const { remote, db, evict } = await setUp(t);
  const down = await Proxy.start(t, await createDatabase(t));
  down.fault = () => 'lose-request';
  await assert.rejects(db.push(down.url));
  await db.push(remote.url);
  assert.deepEqual(await evict(), []);
  await db.forgetPeer(down.url);
  assert.deepEqual(await evict(), ['d', 'i']);
});

test('a server that is only pulled from, or that is sent other scopes, holds up no eviction', async (t) => {
  const { remote, db, items, evict } = await setUp(t);
  const [reference, north] = [await createDatabase(t), await createDatabase(t)];
  await items.create({}, { id: 'n', scope: 'north' });
  await db.pull(reference.url);
  await db.push(north.url, { scopes: ['north'] });
  await db.push(remote.url, { scopes: [''], documents: true });
  assert.deepEqual(
    [await evict(), (await items.evict(['n'], { scope: 'north' })).evicted],
    [['d', 'i'], ['n']],
  );
});

test('what a server refused is kept, even once it is off the list', async (t) => {
  const [{ remote, db }, other] = [await setUp(t), await device(t)];
  await remote.validate(NO_BAD);
  await other.put({ _id: 'theirs', bad: true });
  await db.pull(other);
  await db.push(remote.url);
  assert.deepEqual((await db.evict(['theirs'])).kept, ['theirs']);
  await (await db.refused())[0].discard();
  assert.deepEqual([await db.refused(), (await db.evict(['theirs'])).kept], [[], ['theirs']]);
});

test('refetch brings back documents with their conflicts, and items with their history and files', async (t) => {
  const { remote, db, items } = await setUp(t);
  await items.putAttachment('i', 'f', new Blob(['file']));
  await items.createMany(Array.from({ length: 60 }, (_, n) => ({ _id: `m${n}` })));
  await remote.bulk(
    [
      { _id: 'two', _rev: '1-a', side: 'a' },
      { _id: 'two', _rev: '1-b', side: 'b' },
    ],
    { new_edits: false },
  );
  await db.syncOnce(remote.url);
  const read = async () => [
    await db.get('two', { conflicts: true }),
    await items.all(),
    await items.history('i'),
  ];
  const before = await read();
  await db.evict(['d', 'two']);
  await items.evict(before[1].map(({ _id }) => _id));
  await db.syncOnce(remote.url);
  assert.deepEqual([await items.all(), (await db.info()).doc_count], [[], 0], 'nothing comes back unasked');

  assert.deepEqual([await db.refetch(['two', 'unknown']), (await items.refetch()).length], [['two'], 61]);
  await db.pull((await createDatabase(t)).url);
  assert.equal((await db.pull(remote.url)).pulled, 62);
  assert.deepEqual([await read(), await (await items.getAttachment('i', 'f')).text()], [before, 'file']);
  assert.deepEqual([await db.refetch(), await items.refetch(), await db.pending(remote.url)], [['d'], [], 0]);
});

test('a live sync fetches at once what is asked for', async (t) => {
  const { remote, db, items, evict } = await setUp(t);
  await db.sync(remote.url).settled();
  assert.deepEqual(await evict(), ['d', 'i']);
  await items.refetch(['i']);
  assert.deepEqual(fields(await eventually(() => items.get('i'))), { n: 1 });
});

test('a new sync brings back a document that it names, and a scope of which nothing is left', async (t) => {
  const { remote, db, items } = await setUp(t);
  for (const scope of ['north', 'south']) await items.createMany([{ _id: 'a' }, { _id: 'b' }], { scope });
  await db.syncOnce(remote.url, { scopes: ['north', 'south'], ids: ['d'] });
  await Promise.all([
    db.evict(['d']),
    items.evict(['a', 'b'], { scope: 'north' }),
    items.evict(['a'], { scope: 'south' }),
  ]);
  await db.sync(remote.url, { scopes: ['north', 'south'], ids: ['d'] }).settled();
  const count = async (scope) => (await items.all({ scope })).length;
  assert.deepEqual([await count('north'), await count('south'), (await db.get('d'))._id], [2, 1, 'd']);
});

test('an item that was evicted can still be erased, on the server too', async (t) => {
  const { remote, db, items, evict } = await setUp(t);
  await db.syncOnce(remote.url);
  assert.deepEqual(await evict(), ['d', 'i']);
  await items.erase('i');
  for (let round = 0; round < 2; round++) await db.syncOnce(remote.url);
  assert.deepEqual((await remote.documents()).map(fields), [{}, { settee: 1, erase: true }]);
});

test('an item stays while a handle, a form or a provider has unsaved edits of it', async (t) => {
  const [{ url }, db, ids] = [await createDatabase(t), await device(t), ['form', 'idle', 'rich', 'text']];
  const [notes, where] = [db.collection('notes'), { scope: 'north' }];
  await notes.createMany(
    ids.map((id) => ({ _id: id, body: '' })),
    where,
  );
  await db.push(url);
  const draft = createDraft(notes, 'form', where);
  await new Promise((resolve) => draft.subscribe(({ value }) => value && resolve()));
  const provider = await connect(notes, 'rich', 'report', new Y.Doc(), where);
  const [body] = await Promise.all(['text', 'idle'].map((id) => notes.text(id, ['body'], where)));
  draft.set('body', 'a');
  provider.doc.getText().insert(0, 'a');
  body.splice(0, 0, 'a');
  assert.deepEqual(await notes.evict(ids, where), { evicted: ['idle'], kept: ['form', 'rich', 'text'] });
  assert.deepEqual((await db.forget({ scopes: ['north'] })).evicted, []);
  await Promise.all([draft.save(), provider.flush(), body.flush()]);
  await db.push(url);
  assert.equal((await db.forget({ scopes: ['north'] })).evicted.length, 3);
});
