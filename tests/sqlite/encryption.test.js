// Encryption on the device and signing out, in a SQLite file.
import '../support/sqlite-node.js';
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { destroy } from 'settee';
import { createKey, encrypted, signOut } from 'settee/encryption';
import { searchable } from 'settee/search';
import { sqlite } from 'settee/sqlite';
import { SECRET, definitions, plant, read } from '../support/encryption.js';
import { device } from '../support/helpers.js';
import { openFile, openInProcess, temporaryFile } from '../support/sqlite.js';

const [first, second] = [encrypted({ key: await createKey() }), encrypted({ key: await createKey() })];
const openWith = (t, file, encryption, fileOptions) =>
  openFile(t, file, { ...definitions(searchable), encryption }, fileOptions);

/** Whether any file beside the database, or the database itself, holds the text. */
function holds(file, text) {
  const entries = readdirSync(dirname(file), { recursive: true, withFileTypes: true });
  return entries.some(
    (entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text),
  );
}

test('encrypting in place leaves no plain text in the files, and a rekey leaves no old key', async (t) => {
  const file = temporaryFile();
  const plain = await openWith(t, file);
  await plant(plain);
  const expected = await read(plain);
  await plain.close();
  assert.ok(holds(file, SECRET));

  await (await openWith(t, file, first)).close();
  assert.ok(!holds(file, SECRET));
  const [oldKey] = /"key\.[\w+/]{20}/.exec(readFileSync(file, 'latin1'));
  const db = await openWith(t, file, first);
  await db.rekey(second);
  await db.close();
  assert.ok(!holds(file, oldKey));

  for (const wrong of [undefined, first])
    await assert.rejects(openWith(t, file, wrong), { name: 'wrong_key' });
  assert.deepEqual(await read(await openWith(t, file, second, { readOnly: true })), expected);
  await destroy('office', { storage: sqlite(file) });
  assert.equal((await (await openWith(t, file, first)).info()).doc_count, 0);
});

test('a plain file that is opened read-only cannot be encrypted, and stays as it is', async (t) => {
  const file = temporaryFile();
  await (await openFile(t, file)).put({ _id: 'a' });
  await assert.rejects(openWith(t, file, first, { readOnly: true }), { name: 'read_only' });
  await (await openFile(t, file)).get('a');
});

test("a sign-out counts another process's writes, which fail once it has destroyed", async (t) => {
  const [file, peer] = [temporaryFile(), await device(t)];
  const [db, other] = [await openFile(t, file), await openInProcess(t, file)];
  await other.run(({ db }) => db.put({ _id: 'theirs' }));
  assert.deepEqual((await signOut(db, peer, { destroy: true })).unsent, [{ id: 'theirs' }]);
  const again = await openFile(t, file);
  await again.push(peer);
  assert.equal((await signOut(again, peer, { destroy: true })).destroyed, true);
  await assert.rejects(
    other.run(({ db }) => db.put({ _id: 'late' })),
    { name: 'database_deleted' },
  );
});
