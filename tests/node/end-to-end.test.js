// The encrypted form of records, and peers that are no servers.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { open } from 'settee';
import { endToEnd } from 'settee/encryption';
import { serve } from 'settee/serve';
import { validator } from 'settee/validator';
import { decryptAs, isBlob, leaked, makeKey, member, problemsOf, readRecord } from '../support/end-to-end.js';
import { assertFile, exported } from '../support/files.js';
import { device, fixture } from '../support/helpers.js';
import { createPouch } from '../support/pouch.js';

const key = await makeKey();

async function fixtureKeys({ keys }) {
  const toKeys = (list) => Promise.all(list.map((digits) => makeKey(Buffer.from(digits, 'hex'))));
  return Object.fromEntries(
    await Promise.all(Object.entries(keys).map(async ([scope, list]) => [scope, await toKeys(list)])),
  );
}

test('the fixture of encrypted records gives its items, files and problems', async (t) => {
  const stored = fixture('end-to-end.json');
  const [pouch, al] = [createPouch(t), await member(t, await fixtureKeys(stored))];
  await pouch.bulkDocs({ docs: structuredClone([...stored.records, ...stored.bad]), new_edits: false });
  await al.db.pull(pouch);
  assert.deepEqual(await al.notes.all({ scopes: '*' }), stored.items);
  assert.deepEqual(await problemsOf(al), stored.problems);
  for (const { scope, id, name, text } of stored.files)
    await assertFile(al.notes.getAttachment(id, name, { scope }), Buffer.from(text));
  await assert.rejects(al.notes.create({ _id: 'erased' }, { scope: 'north' }), { name: 'erased' });
});

test('a reader that follows the page of the format turns the fixture into plain records', async (t) => {
  const stored = fixture('end-to-end.json');
  const keys = Object.values(await fixtureKeys(stored)).flat();
  const toPlain = (record) => {
    const plain = { _id: record._id, _rev: record._rev, ...readRecord(keys, record) };
    if (!isBlob(record)) return plain;
    const bytes = decryptAs(keys, 'file', record._id, Buffer.from(record._attachments.data.data, 'base64'));
    assert.equal(createHash('sha256').update(bytes).digest('hex'), plain.sha256);
    return { ...plain, _attachments: { data: { data: bytes.toString('base64') } } };
  };
  const db = await device(t);
  await db.import(JSON.stringify(stored.records.map(toPlain)));
  assert.deepEqual(await db.collection('notes').all({ scopes: '*' }), stored.items);
});

const CARRIERS = {
  'a PouchDB': async (t) => {
    const peer = createPouch(t);
    return { peer, dump: () => peer.allDocs({ include_docs: true, attachments: true }) };
  },
  'a Settee database without the option': async (t) => {
    const peer = await device(t);
    return { peer, dump: () => exported(peer) };
  },
  'a Settee database without the key': async (t) => {
    const { db: peer } = await member(t, {});
    return { peer, dump: () => exported(peer) };
  },
  'the development server': async (t) => {
    const server = await serve();
    t.after(() => server.close());
    const peer = `${server.url}/db`;
    return {
      peer,
      dump: async () => (await fetch(`${peer}/_all_docs?include_docs=true&attachments=true`)).json(),
    };
  },
};
for (const [name, start] of Object.entries(CARRIERS))
  test(`${name} carries items between devices, and cannot read them`, async (t) => {
    const { peer, dump } = await start(t);
    const [al, bo, file] = [
      await member(t, { '': [key] }),
      await member(t, { '': [key] }),
      randomBytes(4 * 2 ** 20),
    ];
    await al.db.put({ _id: 'settings', title: 'A plain document' });
    await al.notes.create({ _id: 'n1', title: 'A secret title', visits: 1 });
    await al.notes.putAttachment('n1', 'plan', file);
    await al.db.syncOnce(peer);
    await bo.db.syncOnce(peer);
    await bo.notes.update('n1', (note) => void note.visits++);
    for (const { db } of [bo, al]) await db.syncOnce(peer);
    assert.deepEqual([(await al.notes.get('n1')).visits, await problemsOf(al)], [2, []]);
    await assertFile(bo.notes.getAttachment('n1', 'plan'), file);
    const held = JSON.stringify(await dump());
    assert.match(held, /~:notes:n1:blob-/);
    assert.deepEqual(leaked(['A secret title', 'A plain document', file], [held]), []);
  });

test('two databases with keys sync directly, and one that pulls gets no plain document unasked', async (t) => {
  const [al, late, plain, file] = [
    await member(t, { '': [key] }),
    await member(t, {}),
    await device(t),
    randomBytes(9),
  ];
  await al.db.put({ _id: 'settings' });
  await al.notes.create({ _id: 'n1' });
  await al.notes.putAttachment('n1', 'plan', file);
  await plain.collection('notes').create({ _id: 'plain' });
  await plain.syncOnce(al.db);
  await late.db.pull(al.db);
  assert.deepEqual(await problemsOf(al), ['plain unusable: it is not encrypted']);
  assert.deepEqual(
    [(await plain.info()).doc_count, await plain.collection('notes').get('n1')],
    [0, undefined],
  );

  late.keys[''] = [key];
  await late.db.pull(al.db, { documents: true });
  assert.deepEqual([await late.notes.all(), (await late.db.info()).doc_count], [await al.notes.all(), 1]);
  await assertFile(late.notes.getAttachment('n1', 'plan'), file);
});

test('an export holds plain records, and an import of a server’s encrypted ones is read with the key', async (t) => {
  const stored = fixture('end-to-end.json');
  const [al, plain] = [await member(t, await fixtureKeys(stored)), await device(t)];
  await al.db.import(JSON.stringify(stored.records));
  await al.secrecy.unlock();
  await plain.import(al.db.export());
  assert.deepEqual(await plain.collection('notes').all({ scopes: '*' }), stored.items);
  const [{ scope, id, name, text }] = stored.files;
  await assertFile(plain.collection('notes').getAttachment(id, name, { scope }), Buffer.from(text));
});

test('wrong arguments are refused', async () => {
  assert.throws(() => endToEnd([key]), { name: 'bad_request', message: /must be a function/ });
  assert.throws(() => validator({ endToEnd: 'yes' }), { name: 'bad_request' });
  for (const given of [() => [key], { kind: 'endToEnd' }, true, null])
    await assert.rejects(open('test', { storage: 'memory', endToEnd: given }), {
      message: /`settee\/encryption`/,
    });
});
