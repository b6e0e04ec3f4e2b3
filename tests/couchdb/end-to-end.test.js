// What a server sees of a database that is encrypted end to end, and what still works.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { validator } from 'settee/validator';
import { connect } from 'settee/yjs';
import * as Y from 'yjs';
import { createDatabase, createUser } from '../support/couch.js';
import {
  RULES,
  encryptAs,
  isBlob,
  isUnder,
  leaked,
  makeKey,
  member,
  problemsOf,
  readRecord,
  requestsOf,
  serverFiles,
  syncUntilQuiet,
} from '../support/end-to-end.js';
import { LARGE, PIECE, assertFile, piecesOf } from '../support/files.js';
import { device, eventually, fields } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const [north, south] = await Promise.all([makeKey(), makeKey()]);
const both = () => ({ north: [north], south: [south] });
const inNorth = { scope: 'north' };
const word = () => randomBytes(12).toString('hex');
const FORGED = 'unusable: it was forged, damaged or copied from elsewhere';

/** Writes a secret in each place where one can be, and resolves to them. */
async function plantSecrets(db, url) {
  const notes = db.collection('notes');
  const [value, name, meta, typed, fileName, fileType, event, dropped] = Array.from({ length: 8 }, word);
  const [small, large] = [randomBytes(3000), randomBytes(LARGE)];
  await notes.create({ _id: 'n1', title: value, [name]: 1, body: '' }, { ...inNorth, meta: { by: meta } });
  await db.push(url);
  // Key by key and in one push, so that it goes in a dense pack.
  for (const [index, letter] of [...typed.repeat(4)].entries())
    await notes.splice('n1', ['body'], index, 0, letter, inNorth);
  await db.push(url);
  await notes.putAttachment('n1', fileName, small, { ...inNorth, type: `text/${fileType}` });
  await notes.putAttachment('n1', 'large', new Blob([large]), inNorth);
  await db.stream('notes', 'log', inNorth).append(event);
  await notes.create({ _id: 'n2', title: dropped }, inNorth);
  await db.syncOnce(url);
  await notes.move('n1', { scope: 'north', to: 'south' });
  await notes.erase('n2', inNorth);
  await db.syncOnce(url);
  await notes.removeAttachment('n1', fileName, { scope: 'south' });
  await db.compact({ trimBefore: Date.now() + 1000 });
  await db.syncOnce(url);
  const pieces = [large.subarray(0, PIECE), large.subarray(6 * PIECE)];
  return {
    secrets: [value, name, meta, typed, fileName, fileType, event, dropped, small, ...pieces, large],
    large,
  };
}

test('no request and no file of the server holds a secret, or its hash', async (t) => {
  const remote = await createDatabase(t);
  const proxy = await Proxy.start(t, remote);
  await remote.put(validator());
  const [al, bo] = [await member(t, both()), await member(t, both())];
  const [inDocument] = [word()];
  await al.db.put({ _id: 'settings', inDocument });
  const { secrets, large } = await plantSecrets(al.db, proxy.url);
  await bo.db.syncOnce(proxy.url);

  assert.deepEqual(await bo.notes.all({ scopes: '*' }), await al.notes.all({ scopes: '*' }));
  assert.equal((await bo.notes.get('n1', { scope: 'south' })).title, secrets[0]);
  await assertFile(bo.notes.getAttachment('n1', 'large', { scope: 'south' }), large);
  assert.deepEqual([await problemsOf(bo), await bo.db.check()], [[], { ok: true, faults: [] }]);
  assert.deepEqual(leaked([...secrets, inDocument], requestsOf(proxy)), []);
  assert.deepEqual(leaked([...secrets, inDocument], await serverFiles(remote)), []);
  for (const doc of await remote.documents())
    assert.ok(isUnder(doc._id.startsWith('~north') ? north : south)(doc));
});

test('the same search finds every secret of a database that is not encrypted', async (t) => {
  const remote = await createDatabase(t);
  const proxy = await Proxy.start(t, remote);
  const { secrets } = await plantSecrets(await device(t, RULES), proxy.url);
  assert.deepEqual(leaked(secrets, requestsOf(proxy)), [...secrets.keys()]);
  assert.deepEqual(leaked(secrets, await serverFiles(remote)), [...secrets.keys()]);
});

test('edits merge, and records are packed, trimmed and erased on the server', async (t) => {
  const remote = await createDatabase(t, 'partitioned=true');
  await remote.put(validator({ dense: false, endToEnd: true }));
  const [al, bo] = [await member(t, both()), await member(t, both())];
  const [gone, file] = [word(), randomBytes(100)];
  for (const { notes } of [al, bo]) {
    await notes.seed('n1', { body: 'Roof', visits: 0 }, inNorth);
    await notes.putAttachment('n1', 'plan', file, inNorth);
  }
  await al.notes.update('n1', (note) => Object.assign(note, { body: 'The Roof', title: gone }), inNorth);
  await bo.notes.update('n1', (note) => void (note.body += ' leaks'), inNorth);
  await Promise.all([al, bo].map(({ db }) => db.push(remote.url)));
  for (let round = 0; round < 10; round++) {
    for (const { notes } of [al, bo]) await notes.update('n1', (note) => void note.visits++, inNorth);
    await syncUntilQuiet([al, bo], remote);
  }
  const merged = await bo.notes.get('n1', inNorth);
  assert.deepEqual([merged.body, merged.visits], ['The Roof leaks', 20]);
  assert.ok((await remote.ids()).length < 12);

  await al.notes.update('n1', (note) => void (note.title = 'Public'), inNorth);
  await syncUntilQuiet([al, bo], remote);
  await al.db.compact({ trimBefore: Date.now() + 1000 });
  await syncUntilQuiet([al, bo], remote);
  const documents = await remote.documents();
  assert.deepEqual(documents.map(isBlob).sort(), [false, true], 'one pack, and one blob for two uploads');
  assert.deepEqual(
    leaked(
      [gone],
      documents.map((doc) => JSON.stringify(readRecord([north], doc))),
    ),
    [],
  );
  const cy = await member(t, both());
  await cy.db.pull(remote.url, { attachments: 'lazy' });
  assert.deepEqual(await cy.notes.get('n1', inNorth), await al.notes.get('n1', inNorth));
  await assertFile(cy.notes.getAttachment('n1', 'plan', inNorth), file);

  await al.notes.removeAttachment('n1', 'plan', inNorth);
  await al.db.push(remote.url);
  await al.db.compact({ trimBefore: Date.now() + 1000 });
  await syncUntilQuiet([al, bo], remote);
  assert.equal((await remote.documents()).filter(isBlob).length, 0);

  await bo.notes.erase('n1', inNorth);
  await syncUntilQuiet([al, bo, cy], remote);
  assert.deepEqual(
    (await remote.documents()).map((doc) => doc.erase),
    [true],
  );
  await assert.rejects(cy.notes.create({ _id: 'n1' }, inNorth), { name: 'erased' });
});

test("the validator's rules of scopes and of erasing hold", async (t) => {
  const [remote, user] = [await createDatabase(t), await createUser(t, ['scope:north'])];
  await remote.allow(user);
  await remote.put(validator({ eraseRole: 'officer', endToEnd: true }));
  const [al, auth] = [await member(t, both()), { auth: user }];
  await al.notes.createMany([{ _id: 'kept' }, { _id: 'n1' }], inNorth);
  await al.notes.create({ _id: 'n2' }, { scope: 'south' });
  await al.notes.putAttachment('n2', 'plan', randomBytes(9), { scope: 'south' });
  await al.db.push(remote.bareUrl, auth);
  await al.notes.erase('n1', inNorth);
  await al.db.push(remote.bareUrl, auth);
  const refused = await al.db.refused();
  assert.deepEqual(
    refused.map(({ id, reason, files }) => [id, reason, files]),
    [
      ['n1', 'Only the role officer may erase items.', []],
      ['n2', 'You may not write in the scope "south".', ['plan']],
    ],
  );
  for (const entry of refused) await entry.discard();
  assert.deepEqual(await al.db.syncOnce(remote.bareUrl, auth), { pulled: 1, pushed: 0, refused: 0 });

  // A holder of the key hides an erase where the validator cannot see it.
  const [{ _id, settee, changes }] = await remote.documents();
  const hidden = `${_id.slice(0, -32)}${'0'.repeat(32)}`;
  const encrypted = encryptAs(north, 'record', hidden, '{"settee":1,"erase":true}').toString('base64');
  await remote.put({ _id: hidden, encrypted, settee, changes });
  await al.db.pull(remote.url);
  assert.deepEqual(
    [fields(await al.notes.get('kept', inNorth)), await problemsOf(al)],
    [{}, [`kept ${FORGED}`]],
  );

  const plain = await device(t);
  await plain.collection('notes').create({}, inNorth);
  await plain.push(remote.bareUrl, auth);
  assert.equal((await plain.refused())[0].reason, 'Records must be encrypted end to end here.');
  await assert.rejects(remote.put({ _id: `~north:notes:n3:${'0'.repeat(32)}`, encrypted: '?' }), /malformed/);
});

test('a record that is forged, plain or from elsewhere is reported, never merged and never passed on', async (t) => {
  const [remote, second] = [await createDatabase(t), await createDatabase(t)];
  const keys = () => ({ north: [north], twin: [north] });
  const al = await member(t, keys());
  await al.notes.createMany(
    [
      { _id: 'a', title: 'A' },
      { _id: 'b', title: 'B' },
    ],
    inNorth,
  );
  await al.db.push(remote.url);
  const [a, b] = await remote.documents();
  const name = (digit) => `~north:notes:a:${String(digit).repeat(32)}`;
  const change = { id: 'x', parents: [], at: 2e12, ops: [{ op: 'set', path: ['title'], value: 'Forged' }] };
  const body = (text, id, key = north) => ({
    _id: id,
    encrypted: encryptAs(key, 'record', id, text).toString('base64'),
  });
  const flipped = Buffer.from(
    body(JSON.stringify({ settee: 1, changes: [change] }), name(3)).encrypted,
    'base64',
  );
  flipped[20] ^= 1;
  const copy = (doc, _id) => ({ ...doc, _id, _rev: undefined });
  await remote.bulk([
    { _id: name(0), settee: 1, changes: [change] },
    { _id: name(1), settee: 1, erase: true },
    copy(b, b._id.replace(':b:', ':a:')),
    copy(a, a._id.replace('north', 'twin')),
    copy(a, a._id.replace('notes', 'other')),
    { ...copy(a, name(2)), erase: true },
    { _id: name(3), encrypted: flipped.toString('base64') },
    { _id: name(4), encrypted: 'not base64' },
    body('[]', name(5)),
    body(JSON.stringify({ settee: 1, changes: [change], _id: 'other' }), name(6)),
    { _id: `~constructor:notes:a:${'7'.repeat(32)}`, encrypted: a.encrypted },
  ]);

  const bo = await member(t, keys());
  for (const { db, notes } of [al, bo]) {
    await db.syncOnce(remote.url);
    assert.deepEqual((await notes.all({ scopes: '*' })).map(fields), [{ title: 'A' }, { title: 'B' }]);
    assert.deepEqual(await problemsOf({ db }), [
      'a locked: it is encrypted with a key that this device lacks',
      ...Array(2).fill('a unusable: it is not encrypted'),
      ...Array(8).fill(`a ${FORGED}`),
    ]);
  }
  await bo.db.push(second.url, { scopes: ['north', 'twin'] });
  assert.deepEqual(await second.ids(), [a._id, b._id]);

  // The report ends with the record.
  const forgeries = (await remote.documents()).filter(({ _id }) => _id !== a._id && _id !== b._id);
  await remote.bulk(forgeries.map(({ _id, _rev }) => ({ _id, _rev, _deleted: true })));
  await syncUntilQuiet([al], remote);
  assert.deepEqual([await problemsOf(al), await remote.ids()], [[], [a._id, b._id]]);
});

test("one server's forgery does not hide another's true record, and a swapped file is not read", async (t) => {
  const [honest, hostile] = [await createDatabase(t), await createDatabase(t)];
  const [al, bo, file] = [await member(t, both()), await member(t, both()), randomBytes(50)];
  await al.notes.create({ _id: 'a', title: 'A' }, inNorth);
  await al.db.push(honest.url);
  const [{ _id, _rev }] = await honest.documents();
  await hostile.bulk([{ _id, _rev, settee: 1, erase: true }], { new_edits: false });
  await bo.db.pull(hostile.url);
  await bo.db.pull(honest.url);
  assert.deepEqual([fields(await bo.notes.get('a', inNorth)), await problemsOf(bo)], [{ title: 'A' }, []]);

  await al.notes.putAttachment('a', 'plan', file, inNorth);
  await al.db.push(honest.url);
  const copies = await honest.documents();
  const data = encryptAs(north, 'file', `${copies.find(isBlob)._id}0`, file).toString('base64');
  copies.find(isBlob)._attachments = { data: { data } };
  await hostile.bulk(copies, { new_edits: false });
  await bo.db.pull(hostile.url);
  await assert.rejects(bo.notes.getAttachment('a', 'plan', inNorth), { name: 'not_found' });
  assert.deepEqual(await problemsOf(bo), ["a unusable: the blob's bytes do not match its name"]);
});

test('a server cannot learn whether a device has a file, by offering a blob with its hash for a name', async (t) => {
  const remote = await createDatabase(t);
  const [proxy, al] = [await Proxy.start(t, remote), await member(t, both())];
  const [held, unknown] = [randomBytes(50), randomBytes(50)];
  await al.notes.create({ _id: 'n1' }, inNorth);
  await al.notes.putAttachment('n1', 'plan', held, inNorth);
  const guesses = [held, unknown].flatMap(piecesOf).map((hash) => ({
    _id: `~north:notes:n1:blob-${hash}`,
    _rev: `1-${hash.slice(0, 32)}`,
    _attachments: { data: { data: '' } },
  }));
  await remote.bulk(guesses, { new_edits: false });
  await al.db.syncOnce(proxy.url);
  const mentions = guesses.map(({ _id }) => proxy.requests.filter(({ body }) => body.includes(_id)).length);
  assert.deepEqual(mentions, [1, 1]);
  assert.equal((await remote.documents()).filter(isUnder(north)).filter(isBlob).length, 1);
});

test('a move takes an item to those with the new key, and an edit under the old one follows it', async (t) => {
  const remote = await createDatabase(t);
  const [mover, file] = [await member(t, both()), randomBytes(500)];
  const [northerner, southerner] = [await member(t, { north: [north] }), await member(t, { south: [south] })];
  await mover.notes.create({ _id: 'n1', visits: 1 }, inNorth);
  await mover.notes.putAttachment('n1', 'plan', file, inNorth);
  await syncUntilQuiet([mover, northerner], remote);
  await northerner.notes.update('n1', (note) => void note.visits++, inNorth);
  await mover.notes.move('n1', { scope: 'north', to: 'south' });
  await mover.notes.update('n1', (note) => void (note.title = 'For the south'), { scope: 'south' });
  await syncUntilQuiet([mover, southerner], remote);
  assert.equal((await southerner.notes.get('n1', { scope: 'south' })).visits, 1);

  await syncUntilQuiet([northerner, mover, southerner], remote);
  const moved = await southerner.notes.get('n1', { scope: 'south' });
  assert.deepEqual([moved.visits, moved.title], [2, 'For the south']);
  await assertFile(southerner.notes.getAttachment('n1', 'plan', { scope: 'south' }), file);
  assert.deepEqual(await northerner.notes.all({ scopes: '*' }), []);
  assert.deepEqual(leaked(['For the south'], [await new Response(northerner.db.export()).text()]), []);
  assert.equal(await northerner.db.pending(remote.url), 0);
});

test('a Yjs document is encrypted, merges, and is re-encrypted', async (t) => {
  const remote = await createDatabase(t);
  const [proxy, al, bo] = [await Proxy.start(t, remote), await member(t, both()), await member(t, both())];
  const [secrets, name] = [[word(), word()], word()];
  const edit = async ({ notes }, words = '') => {
    const ydoc = new Y.Doc();
    const provider = await connect(notes, 'n1', name, ydoc, inNorth);
    ydoc.getText().insert(0, words);
    await provider.close();
    return ydoc.getText().toString();
  };
  await al.notes.create({ _id: 'n1' }, inNorth);
  for (const { db } of [al, bo]) await db.syncOnce(proxy.url);
  await Promise.all([edit(al, secrets[0]), edit(bo, secrets[1])]);
  for (const { db } of [al, bo, al]) await db.syncOnce(proxy.url);
  assert.deepEqual(leaked([...secrets, name], requestsOf(proxy)), []);
  assert.deepEqual(leaked([...secrets, name], [await new Response(al.db.export()).text()]), [0, 1, 2]);

  al.keys.north.unshift(south);
  await al.db.compact();
  await al.db.syncOnce(remote.url);
  assert.ok((await remote.documents()).every(isUnder(south)));
  const cy = await member(t, { north: [south] });
  await cy.db.pull(remote.url);
  assert.deepEqual((await edit(cy)).match(/.{24}/g).sort(), secrets.sort());
});

test('plain documents come, and go only when a sync asks for them', async (t) => {
  const remote = await createDatabase(t);
  await remote.put({ _id: 'news', kind: 'news' });
  const { db, notes } = await member(t, both());
  await db.bulkDocs([{ _id: 'a' }, { _id: 'b' }]);
  await notes.create({}, inNorth);
  const plainIds = async () => (await remote.ids()).filter((id) => !id.startsWith('~'));
  assert.deepEqual([await db.pending(remote.url), await db.pending(remote.url, { documents: true })], [1, 3]);

  const sync = db.sync(remote.url);
  await sync.settled();
  assert.deepEqual(
    [sync.status.state, sync.status.excluded, (await db.get('news')).kind],
    ['synced', 2, 'news'],
  );
  await sync.stop();
  await db.syncOnce(remote.url, { selector: { kind: 'news' } });
  await db.push(remote.url, { filter: () => true, designDocuments: true });
  assert.deepEqual(await plainIds(), ['news']);
  await db.push(remote.url, { ids: ['a'] });
  assert.deepEqual(await plainIds(), ['a', 'news']);
  await db.syncOnce(remote.url, { documents: true });
  assert.deepEqual(await plainIds(), ['a', 'b', 'news']);
});

test('live syncs merge, and what a server has lost or a device has evicted comes back', async (t) => {
  const remote = await createDatabase(t);
  const [al, bo, file] = [await member(t, both()), await member(t, both()), randomBytes(500)];
  const syncs = [al, bo].map(({ db }) => db.sync(remote.url));
  await al.notes.create({ _id: 'n1', visits: 1 }, inNorth);
  await al.notes.putAttachment('n1', 'plan', file, inNorth);
  await eventually(async () => (await bo.notes.get('n1', inNorth))?._attachments);
  await bo.notes.update('n1', (note) => void note.visits++, inNorth);
  await eventually(async () => (await al.notes.get('n1', inNorth)).visits === 2);
  for (const sync of syncs) await sync.settled().then(() => sync.stop());

  await remote.bulk((await remote.documents()).map(({ _id, _rev }) => ({ _id, _rev, _deleted: true })));
  await syncUntilQuiet([al, bo], remote);
  assert.ok((await remote.documents()).every(isUnder(north)));
  assert.deepEqual((await bo.notes.evict(['n1'], inNorth)).evicted, ['n1']);
  await bo.notes.refetch(['n1'], inNorth);
  await bo.db.pull(remote.url);
  assert.equal((await bo.notes.get('n1', inNorth)).visits, 2);
  await assertFile(bo.notes.getAttachment('n1', 'plan', inNorth), file);
});
