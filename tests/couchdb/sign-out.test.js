// What a sign-out lists, and when it destroys. The browser's tests have the other tabs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createKey, encrypted, endToEnd, onSignOut, signOut } from 'settee/encryption';
import { createDraft } from 'settee/forms';
import { connect } from 'settee/yjs';
import * as Y from 'yjs';
import { z } from 'zod';
import { createDatabase } from '../support/couch.js';
import { Disk } from '../support/encrypted-disk.js';
import { device, follow } from '../support/helpers.js';
import { NOTES } from '../support/text.js';

const DESTROY = { destroy: true };

async function setUp(t) {
  const [disk, remote] = [new Disk(), await createDatabase(t)];
  const db = await disk.open(t);
  await db.put({ _id: 'sent' });
  await db.push(remote.url);
  return { disk, remote, db, url: remote.url };
}

test('it closes, ends syncs and live reads, and destroys only when asked', async (t) => {
  const { disk, db, url } = await setUp(t);
  const [sync, live] = [db.sync(url), await follow(db.live.get('sent'))];
  let heard = 0;
  onSignOut(db, () => heard++);
  db.subscribe(() => {});
  await sync.settled();
  assert.deepEqual(await signOut(db, url), { unsent: [], destroyed: false, stillOpen: false });
  assert.deepEqual(
    [sync.status.state, sync.status.error.name, live.error.name, heard],
    ['stopped', 'signed_out', 'signed_out', 1],
  );
  await assert.rejects(db.get('sent'), { name: 'signed_out' });
  await assert.rejects(signOut(db, url), { name: 'signed_out' });
  const [again, rowsWhenTold] = [await disk.open(t), []];
  onSignOut(again, () => rowsWhenTold.push(disk.rows.size));
  onSignOut(again, () => heard++)();
  assert.equal((await signOut(again, url, DESTROY)).destroyed, true);
  assert.deepEqual([rowsWhenTold, heard], [[0], 1]);
});

test('it keeps writes that are unsent, under way, left out of the sync, or refused', async (t) => {
  const { disk, remote, db, url } = await setUp(t);
  const reports = db.collection('reports');
  await remote.validate('function (doc) { if (/wrong/.test(doc._id)) throw { forbidden: "No" }; }');
  await db.put({ _id: 'wrong' });
  await reports.create({ _id: 'wrong' });
  await db.push(url);
  await reports.create({ _id: 'excluded' }, { scope: 'south' });
  await reports.create({ _id: 'slow' }, { scope: 'north' });
  await db.put({ _id: 'filtered' });
  await db.push(url, { scopes: ['north'], documents: true, filter: (doc) => doc._id !== 'filtered' });
  await db.remove(await db.get('sent'));
  const writing = reports.update(
    'slow',
    async (draft) => void (draft.done = await new Promise((resolve) => setImmediate(resolve, true))),
    { scope: 'north' },
  );
  const { unsent, destroyed } = await signOut(db, url, DESTROY);
  await writing;
  assert.deepEqual(
    new Set(unsent),
    new Set([
      { id: 'filtered' },
      { id: 'sent' },
      { id: 'slow', collection: 'reports', scope: 'north' },
      { id: 'excluded', collection: 'reports', scope: 'south' },
      { id: 'wrong', refused: true },
      { id: 'wrong', collection: 'reports', scope: '', refused: true },
    ]),
  );
  const again = await disk.open(t);
  assert.deepEqual(
    [destroyed, (await again.collection('reports').get('slow', { scope: 'north' })).done],
    [false, true],
  );
});

test('it counts what an editor had yet to store', async (t) => {
  const [{ url }, db, ydoc] = [await createDatabase(t), await device(t, NOTES), new Y.Doc()];
  const notes = db.collection('notes');
  await notes.createMany(['plain', 'rich'].map((id) => ({ _id: id, body: '' })));
  await db.push(url);
  const body = await notes.text('plain', ['body']);
  await connect(notes, 'rich', 'report', ydoc);
  const signingOut = signOut(db, url, DESTROY);
  body.splice(0, 0, 'a');
  ydoc.getText().insert(0, 'b');
  assert.deepEqual(
    (await signingOut).unsent.map(({ id }) => id),
    ['plain', 'rich'],
  );
});

test('an open Yjs document whose edits are all sent leaves nothing unsent', async (t) => {
  const [{ url }, db] = [await createDatabase(t), await device(t)];
  await db.collection('notes').create({ _id: 'n' });
  const provider = await connect(db.collection('notes'), 'n', 'report', new Y.Doc());
  for (const word of ['leaks', 'It ']) {
    provider.doc.getText().insert(0, word);
    await provider.flush();
    await db.push(url);
  }
  assert.deepEqual(await signOut(db, url, DESTROY), { unsent: [], destroyed: true, stillOpen: false });
});

test('forms with a schema are saved first, and so is the plain copy of a Yjs document', async (t) => {
  const [disk, { url }, ydoc] = [new Disk(), await createDatabase(t), new Y.Doc()];
  const options = { collections: { notes: { schema: z.object({ title: z.string().optional() }) } } };
  const openNotes = () => device(t, { ...options, storage: disk.storage() });
  const db = await openNotes();
  const notes = db.collection('notes');
  await notes.createMany(['idle', 'manual', 'rich', 'saving'].map((id) => ({ _id: id, title: '' })));
  await db.push(url);
  const drafts = ['idle', 'manual', 'saving'].map((id) =>
    createDraft(notes, id, { autosave: id !== 'manual' }),
  );
  for (const draft of drafts)
    await new Promise((resolve) => draft.subscribe(({ value }) => value && resolve()));
  await connect(notes, 'rich', 'report', ydoc, { copy: () => ({ title: ydoc.getText().toString() }) });
  drafts[2].set('title', 'first');
  await new Promise(
    (resolve) => (drafts[2].subscribe(({ saving }) => saving && resolve()), drafts[2].save()),
  );
  for (const draft of drafts) draft.set('title', 'last');
  ydoc.getText().insert(0, 'last');
  const { unsent, destroyed } = await signOut(db, url, DESTROY);
  assert.deepEqual([unsent.map(({ id }) => id), destroyed], [['idle', 'rich', 'saving'], false]);
  const stored = await (await openNotes()).collection('notes').all();
  assert.deepEqual(
    stored.map(({ title }) => title),
    ['last', '', 'last', 'last'],
  );
});

test('end to end, it lists plain documents and the items of a scope that has no key', async (t) => {
  const [{ url }, key] = [await createDatabase(t), await createKey()];
  const db = await device(t, {
    encryption: encrypted({ key }),
    endToEnd: endToEnd((scope) => (scope === 'north' ? key : [])),
  });
  await db.put({ _id: 'settings' });
  for (const scope of ['north', 'south']) await db.collection('reports').create({ _id: 'r' }, { scope });
  await assert.rejects(db.push(url), { name: 'wrong_key' });
  const { unsent } = await signOut(db, url, DESTROY);
  assert.deepEqual(unsent, [{ id: 'settings' }, { id: 'r', collection: 'reports', scope: 'south' }]);
});

test('only a discard that says true destroys unsent work', async (t) => {
  const { disk, db, url } = await setUp(t);
  await db.put({ _id: 'draft' });
  for (const discard of [false, () => false, async () => true, () => 1])
    assert.equal((await signOut(await disk.open(t), url, { destroy: true, discard })).destroyed, false);
  const throwing = { destroy: true, discard: () => JSON.parse('') };
  await assert.rejects(signOut(await disk.open(t), url, throwing), SyntaxError);
  for (const discard of [true, ([{ id }]) => id === 'draft']) {
    const copy = new Disk(disk.rows);
    const result = await signOut(await copy.open(t), url, { destroy: true, discard });
    assert.deepEqual(
      [result, copy.rows.size],
      [{ unsent: [{ id: 'draft' }], destroyed: true, stillOpen: false }, 0],
    );
  }
});

test("it counts another connection's writes, and for another server everything", async (t) => {
  const { disk, db, url } = await setUp(t);
  const deaf = await disk.open(t, undefined, () => ({ watch() {} }));
  await db.put({ _id: 'unheard' });
  assert.deepEqual((await signOut(deaf, url, DESTROY)).unsent, [{ id: 'unheard' }]);
  assert.deepEqual((await signOut(db, `${url}-other`, DESTROY)).unsent, [{ id: 'sent' }, { id: 'unheard' }]);
});

test("another process's write that comes after the count is not destroyed", async (t) => {
  for (const encryption of [undefined, encrypted({ key: await createKey() })]) {
    const { disk, url } = await setUp(t);
    const other = await disk.open(t, encryption);
    const racing =
      (write) =>
      ({ commit }) => ({
        commit: async (changes) => (changes.puts.length === 0 && (await write()), commit(changes)),
      });
    const busy = await disk.open(
      t,
      encryption,
      racing(() => other.post({}).then(() => other.push(url))),
    );
    assert.deepEqual(await signOut(busy, url, DESTROY), { unsent: [], destroyed: false, stillOpen: true });
    const db = await disk.open(
      t,
      encryption,
      racing(() => other.put({ _id: 'late' })),
    );
    assert.deepEqual(await signOut(db, url, DESTROY), {
      unsent: [{ id: 'late' }],
      destroyed: false,
      stillOpen: false,
    });
  }
});

test('if it cannot read what is unsent, it closes and destroys nothing', async (t) => {
  const { disk, url } = await setUp(t);
  let isBroken = false;
  const db = await disk.open(t, undefined, ({ read }) => ({
    read: (ranges) => (isBroken ? 'no' : read(ranges)),
  }));
  isBroken = true;
  await assert.rejects(signOut(db, url, { destroy: true, discard: true }), { name: 'storage_error' });
  assert.deepEqual([disk.connections, disk.rows.size > 0], [1, true]);
});

test('bad input is refused, and leaves the database open', async (t) => {
  const { db, url } = await setUp(t);
  for (const call of [
    () => signOut({}, url),
    () => signOut(db),
    () => signOut(db, DESTROY),
    () => signOut(db, url, { force: true }),
    () => signOut(db, url, { destroy: 'yes' }),
    () => signOut(db, url, { discard: true }),
    () => signOut(db, url, { timeout: -1 }),
    async () => onSignOut(db),
  ])
    await assert.rejects(call, { name: 'bad_request' });
  await db.get('sent');
});
