// Removed items, and bringing them back.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, rows, text } from 'settee';
import { follow, idsOf, reopener, typeLong } from '../support/activity.js';
import { createDatabase } from '../support/couch.js';
import { device, devices, fields, numbered } from '../support/helpers.js';

const collections = { notes: { merge: { body: text(), visits: counter(), tasks: rows('id') } } };
const NOTE = { body: 'It leaks.', visits: 2, tasks: [{ id: 1 }], list: ['a'] };
const REMOVED = { removed: true };

/** Two devices that share the note `n` through a server. */
async function pair(t) {
  const [{ url }, dbs] = [await createDatabase(t), await devices(t, 2, { collections })];
  const sync = async () => {
    for (const db of [...dbs, dbs[0]]) await db.syncOnce(url);
  };
  const [a, b] = dbs.map((db) => db.collection('notes'));
  await a.create(NOTE, { id: 'n' });
  await sync();
  const bothShow = async (expected) => {
    for (const notes of [a, b]) {
      assert.deepEqual(fields(await notes.get('n')), expected);
      assert.deepEqual([await notes.conflicts('n'), await notes.all(REMOVED)], [[], []]);
    }
  };
  return { url, dbs, a, b, sync, bothShow };
}

test('the trash lists each item as it was, in ranges', async (t) => {
  const notes = (await device(t)).collection('notes');
  const items = await notes.createMany(numbered(2500));
  const gone = items.filter(({ n }) => n % 400 === 7).sort((left, right) => (left._id < right._id ? -1 : 1));
  for (const { _id } of gone) await notes.remove(_id);
  await notes.erase('d1');
  const scoped = await notes.create({ _id: 'x' }, { scope: 'north' });
  await notes.remove('x', { scope: 'north' });
  assert.deepEqual(await notes.all(REMOVED), gone);
  assert.deepEqual(await notes.all({ ...REMOVED, scope: 'north' }), [scoped]);
  assert.deepEqual(await notes.all({ ...REMOVED, after: gone[1]._id, limit: 2 }), gone.slice(2, 4));
  assert.deepEqual(await notes.all({ ...REMOVED, descending: true, limit: 1 }), gone.slice(-1));
  assert.deepEqual(idsOf(await notes.all({ ...REMOVED, prefix: 'd2' })), ['d2007', 'd2407']);
  const twin = await notes.create({ _id: gone[0]._id }, { scope: 'north' });
  await notes.remove(twin._id, { scope: 'north' });
  const across = (options) => notes.all({ ...REMOVED, scopes: '*', ...options });
  assert.deepEqual(await across(), [gone[0], twin, ...gone.slice(1), scoped]);
  assert.deepEqual(await across({ after: gone[0], limit: 2 }), [twin, gone[1]]);
  assert.deepEqual(await across({ after: twin._id, limit: 1 }), [gone[1]]);
  assert.deepEqual(await across({ after: twin, descending: true }), [gone[0]]);
  assert.deepEqual(await across({ scopes: ['north', 'south'] }), [twin, scoped]);
  assert.equal((await notes.all({ removed: false })).length, 2500 - gone.length - 1);
  await assert.rejects(notes.all({ removed: 'yes' }), { name: 'bad_request' });
});

test('it comes back with the edits that its remover made unseen', async (t) => {
  const { a, b, sync, bothShow } = await pair(t);
  const edited = await a.update('n', (note) => {
    Object.assign(note, { body: 'It leaks badly.', visits: 3 }).tasks.push({ id: 2 });
    delete note.list;
  });
  await a.remove('n');
  await sync();
  assert.deepEqual(await b.all(REMOVED), [edited]);
  assert.deepEqual(fields(await b.undelete('n')), fields(edited));
  await sync();
  await bothShow(fields(edited));
});

test('edits and removals that arrive after the undelete merge with it', async (t) => {
  const { a, b, sync, bothShow } = await pair(t);
  await a.update('n', (note) => void Object.assign(note, { body: 'It leaks badly.', visits: 3 }));
  await a.remove('n');
  await b.remove('n');
  await b.undelete('n');
  await b.update('n', (note) => void note.visits++);
  await sync();
  await bothShow({ ...NOTE, body: 'It leaks badly.', visits: 4 });
});

test('two devices that both undelete get it once, again and again', async (t) => {
  const { a, b, sync, bothShow } = await pair(t);
  for (let round = 0; round < 3; round++) {
    await Promise.all([a.remove('n'), b.remove('n')]);
    await sync();
    const [listed] = await a.all(REMOVED);
    assert.deepEqual(await b.get('n', { version: listed._version }), listed);
    await Promise.all([a.undelete('n'), a.undelete('n'), b.undelete('n')]);
    await sync();
    await bothShow(NOTE);
  }
  assert.equal((await a.history('n')).length, 1 + 3 * 4);
});

test('files come back, also on a device that first met the item removed', async (t) => {
  const { url, a, sync } = await pair(t);
  await a.putAttachment('n', 'photo', new Blob(['bytes']));
  await a.remove('n');
  await sync();
  const [{ _version }] = await a.all(REMOVED);
  assert.equal(await (await a.getAttachment('n', 'photo', { version: _version })).text(), 'bytes');
  const [late, neighbour] = await devices(t, 2);
  await late.pull(url);
  await late.collection('notes').undelete('n');
  await late.syncOnce(url);
  await neighbour.pull(late);
  assert.equal(await (await neighbour.collection('notes').getAttachment('n', 'photo')).text(), 'bytes');
});

test('trimming spares the value, and a trimmed file is a named error', async (t) => {
  const { dbs, a, b, sync, bothShow } = await pair(t);
  await a.update('n', (note) => void (note.body = 'It is dry.'));
  await a.putAttachment('n', 'photo', new Blob(['bytes']));
  await a.remove('n');
  await sync();
  await dbs[0].compact({ trimBefore: Date.now() + 1000 });
  await assert.rejects(a.undelete('n'), { name: 'version_unavailable', message: /`photo`/ });
  await sync();
  await assert.rejects(a.undelete('n'), { name: 'version_unavailable' });
  assert.deepEqual(idsOf(await b.all(REMOVED)), ['n']);
  await a.undelete('n', { dropLostFiles: true });
  await sync();
  await bothShow({ ...NOTE, body: 'It is dry.', _attachments: {} });
});

test('what is erased, evicted or unknown cannot come back', async (t) => {
  const { a, b, sync } = await pair(t);
  await assert.rejects(a.undelete('none'), { name: 'not_found' });
  await assert.rejects(a.undelete('n', { version: [] }), { name: 'bad_request' });
  await a.remove('n');
  await sync();
  await b.evict(['n']);
  assert.deepEqual((await b.changes()).results, [{ id: 'n', scope: '', removed: true, evicted: true }]);
  await assert.rejects(b.undelete('n'), { name: 'not_found' });
  await a.erase('n');
  await assert.rejects(a.undelete('n'), { name: 'erased' });
  assert.deepEqual([await a.all(REMOVED), await b.all(REMOVED)], [[], []]);
});

test('an undelete can be cancelled, and a cancelled creation is in the trash', async (t) => {
  const notes = (await device(t, { collections })).collection('notes');
  const { _version } = await notes.create(NOTE, { id: 'n' });
  await notes.cancel('n', _version[0]);
  const back = await notes.undelete('n');
  assert.deepEqual(fields(back), NOTE);
  assert.equal(await notes.cancel('n', back._version[0]), undefined);
  assert.deepEqual((await notes.all(REMOVED)).map(fields), [NOTE]);
});

test('a sealed history comes back after a restart', async (t) => {
  const start = reopener(t);
  const first = await start({ collections });
  await first.collection('notes').create({ ...NOTE, body: '' }, { id: 'n' });
  await typeLong(first.collection('notes'), 'n');
  const last = await first.collection('notes').get('n');
  await first.collection('notes').remove('n');
  await first.close();
  const db = await start({ collections });
  assert.deepEqual(await db.collection('notes').all(REMOVED), [last]);
  assert.deepEqual(fields(await db.collection('notes').undelete('n')), fields(last));
  assert.equal((await db.check()).ok, true);
});

test('a transaction undeletes and edits, through an upgrade, or not at all', async (t) => {
  const old = await device(t);
  await old.collection('people').create({ _id: 'p', first: 'Al' });
  await old.collection('people').remove('p');
  const db = await device(t, { collections: { people: { upgrades: [({ first }) => ({ name: first })] } } });
  await db.pull(old);
  const bringBack = async (tx) => {
    assert.equal((await tx.collection('people').undelete('p')).name, 'Al');
    await tx.collection('people').update('p', (person) => void (person.name = 'Bo'));
  };
  await assert.rejects(
    db.transaction((tx) => bringBack(tx).then(() => assert.fail('Stop'))),
    { message: 'Stop' },
  );
  assert.deepEqual((await db.collection('people').all(REMOVED)).map(fields), [{ name: 'Al' }]);
  await db.transaction(bringBack);
  assert.deepEqual(fields(await db.collection('people').get('p')), { name: 'Bo' });
});

test('the live trash follows removals, undeletes, revivals and erasures', async (t) => {
  const { a, b, sync } = await pair(t);
  const live = a.live.all(REMOVED);
  const shows = follow(t, live, idsOf);
  await a.createMany([{ _id: 'm' }, { _id: 'o' }]);
  await shows([]);
  await Promise.all([a.remove('n'), a.remove('m'), a.remove('o')]);
  await shows(['m', 'n', 'o']);
  await a.undelete('o');
  await shows(['m', 'n']);
  await b.update('n', (note) => void note.visits++);
  await sync();
  await shows(['m']);
  await a.erase('m');
  await shows([]);
});
