// What `info` says of each collection.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { customStorage } from 'settee/storage';
import { MapDisk } from '../support/backend-suite.js';
import { device, devices, fixture, numbered } from '../support/helpers.js';

const totalsOf = async (db) => (await db.info()).collections;

test('the totals follow creating, editing, attaching, removing, pulling and erasing', async (t) => {
  const [db, other] = await devices(t, 2);
  const notes = db.collection('notes');
  assert.deepEqual(await totalsOf(db), {});
  await notes.createMany(numbered(3));
  await notes.create({ _id: 'd0' }, { scope: 'north' });
  await db.collection('__proto__').create({});
  await db.put({ _id: 'plain' });
  assert.deepEqual(
    Object.entries(await totalsOf(db)).map(([name, { items }]) => [name, items]),
    [
      ['__proto__', 1],
      ['notes', 4],
    ],
  );
  const growthBy = async (write) => {
    const before = (await totalsOf(db)).notes;
    await write();
    const after = (await totalsOf(db)).notes;
    // It compares the totals with a count from nothing.
    assert.deepEqual(await db.check(), { ok: true, faults: [] });
    return [after.items - before.items, Math.round((after.bytes - before.bytes) / 10_000) + 0];
  };
  assert.deepEqual(
    await growthBy(() => notes.update('d0', (note) => (note.text = 'x'.repeat(20_000)))),
    [0, 2],
  );
  assert.deepEqual(await growthBy(() => notes.putAttachment('d1', 'photo', new Uint8Array(50_000))), [0, 5]);
  assert.deepEqual(await growthBy(() => notes.remove('d0')), [-1, 0]);
  assert.deepEqual(await growthBy(() => notes.move('d2', { to: 'south' })), [0, 0]);
  await other.pull(db);
  assert.deepEqual(await totalsOf(other), await totalsOf(db));
  assert.deepEqual(await growthBy(() => db.rebuild()), [0, 0]);
  assert.deepEqual(await growthBy(() => notes.erase('d1').then(() => other.pull(db))), [-1, -5]);
  assert.equal((await growthBy(() => db.compact()))[0], 0);
});

test('a database of 0.1.0 is counted without a write, and keeps its totals from then on', async (t) => {
  const [{ rows, expected }, disk] = [fixture('storage-format-1.json'), new MapDisk()];
  for (const [number, row] of rows) disk.rows.set(number, new Uint8Array(Buffer.from(row, 'base64')));
  const [options, before] = [{ storage: customStorage(() => disk.connect()) }, new Map(disk.rows)];
  const db = await device(t, options);
  assert.equal((await totalsOf(db)).notes.items, expected.items.length);
  assert.deepEqual(disk.rows, before);
  await db.collection('notes').create({});
  const again = await device(t, options);
  assert.deepEqual(
    [(await totalsOf(again)).notes.items, (await again.check()).ok],
    [expected.items.length + 1, true],
  );
});
