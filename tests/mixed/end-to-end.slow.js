// Settee 0.1.0 shares a server with devices that encrypt end to end.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { makeKey, member, problemsOf, syncUntilQuiet } from '../support/end-to-end.js';
import { assertFile } from '../support/files.js';
import { released } from './released.js';

test("0.1.0's validator takes encrypted records, and its devices neither read nor spoil them", async (t) => {
  const [remote, file] = [await createDatabase(t), randomBytes(99)];
  await remote.put(released.validator());
  const [first, second] = [await makeKey(), await makeKey()];
  const [al, old] = [
    await member(t, { '': [first] }),
    { db: await released.open('test', { storage: 'memory' }) },
  ];
  t.after(() => old.db.close());
  await al.notes.createMany([{ _id: 'n1', visits: 0 }, { _id: 'erased' }]);
  await al.notes.putAttachment('n1', 'plan', file);
  for (let visit = 0; visit < 10; visit++) {
    await al.notes.update('n1', (note) => void note.visits++);
    await syncUntilQuiet([al, old], remote);
  }
  await al.notes.erase('erased');
  al.keys[''].unshift(second);
  for (const { db } of [old, al]) await db.compact({ trimBefore: Date.now() });
  await syncUntilQuiet([al, old], remote);
  assert.deepEqual(await old.db.collection('notes').all(), []);

  await old.db.collection('notes').create({ _id: 'n1', visits: 99 });
  const bo = await member(t, { '': [second] });
  await syncUntilQuiet([old, al, bo], remote);
  for (const reader of [al, bo]) {
    assert.equal((await reader.notes.get('n1')).visits, 10);
    await assertFile(reader.notes.getAttachment('n1', 'plan'), file);
    assert.deepEqual(await problemsOf(reader), ['n1 unusable: it is not encrypted']);
  }
});
