import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device, eventually, fields } from '../support/helpers.js';
import { createPouch, syncPouch } from '../support/pouch.js';

const _attachments = { 'note.txt': { content_type: 'text/plain', data: btoa('from PouchDB') } };

test('PouchDB and Settee exchange documents through one server', async (t) => {
  const [remote, pouch, db] = [await createDatabase(t), createPouch(t), await device(t)];
  await pouch.bulkDocs([{ _id: 'theirs', n: 1, _attachments }, { _id: 'doomed' }]);
  await db.putAttachment('ours', 'f', new Blob(['from Settee']), 'text/plain');
  await syncPouch(pouch, remote.url);
  await db.syncOnce(remote.url);
  await db.upsert('theirs', (doc) => ({ ...doc, n: 2 }));
  await db.remove(await db.get('doomed'));
  await db.syncOnce(remote.url);
  await syncPouch(pouch, remote.url);

  const revs = async (side) => (await side.allDocs()).rows.map(({ id, value }) => [id, value.rev]);
  assert.deepEqual(await revs(pouch), await revs(db));
  assert.deepEqual(
    [(await pouch.get('theirs')).n, String(await pouch.getAttachment('ours', 'f'))],
    [2, 'from Settee'],
  );
  assert.equal(await (await db.getAttachment('theirs', 'note.txt')).text(), 'from PouchDB');
});

test("an offline edit and PouchDB's edit of another field end as one revision", async (t) => {
  const [remote, pouch, db] = [await createDatabase(t), createPouch(t), await device(t)];
  await remote.put({ _id: 'd', title: 'old', body: 'old' });
  await Promise.all([syncPouch(pouch, remote.url), db.pull(remote.url)]);
  await db.upsert('d', (doc) => ({ ...doc, title: 'new' }));
  await pouch.put({ ...(await pouch.get('d')), body: 'new' });
  await syncPouch(pouch, remote.url);
  await db.syncOnce(remote.url);
  await syncPouch(pouch, remote.url);
  assert.deepEqual(
    (await pouch.get('d', { open_revs: 'all' })).map(({ ok }) => fields(ok)),
    [{ title: 'new', body: 'new' }],
  );
});

test('pulling from a PouchDB instance brings its history, files and unsent edits', async (t) => {
  const [remote, pouch, db] = [await createDatabase(t), createPouch(t), await device(t)];
  await pouch.bulkDocs([
    { _id: 'a', n: 1, _attachments },
    { _id: 'deleted' },
    ...Array.from({ length: 1200 }, () => ({})),
  ]);
  await syncPouch(pouch, remote.url);
  await pouch.put({ ...(await pouch.get('a')), n: 2 });
  await pouch.remove(await pouch.get('deleted'));
  await pouch.bulkDocs(
    ['a', 'b'].map((hash) => ({ _id: 'torn', _rev: `1-${hash}`, hash })),
    { new_edits: false },
  );

  assert.equal((await db.pull(pouch)).pulled, 1203);
  assert.deepEqual(
    (await db.get('a', { revs: true }))._revisions,
    (await pouch.get('a', { revs: true }))._revisions,
  );
  assert.equal(await (await db.getAttachment('a', 'note.txt')).text(), 'from PouchDB');
  assert.deepEqual(
    (await db.conflicts()).map(({ id }) => id),
    ['torn'],
  );
  assert.deepEqual(await db.syncOnce(remote.url), { pulled: 0, pushed: 3, refused: 0 });
  assert.equal((await remote.get('a')).n, 2);
  assert.equal((await db.pull(pouch)).pulled, 0);
});

test('a PouchDB instance is a live peer too', async (t) => {
  const [pouch, db] = [createPouch(t), await device(t)];
  const sync = db.sync(pouch);
  await sync.settled();
  await pouch.put({ _id: 'theirs' });
  await db.putAttachment('ours', 'f', new Blob(['file']));
  await eventually(async () => (await db.info()).doc_count === 2);
  await sync.settled();
  await sync.stop();
  assert.equal(String(await pouch.getAttachment('ours', 'f')), 'file');
});
