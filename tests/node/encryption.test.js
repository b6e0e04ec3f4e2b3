// Encryption on the device: what the rows show, what opens them, and changing the key.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { destroy, open } from 'settee';
import { createKey, encrypted } from 'settee/encryption';
import { Disk } from '../support/encrypted-disk.js';
import { SECRET, plant, read } from '../support/encryption.js';
import { device, fixture } from '../support/helpers.js';

const newEncryption = async () => encrypted({ key: await createKey() });
const [first, second, third] = [await newEncryption(), await newEncryption(), await newEncryption()];
const [WRONG, CORRUPT] = [{ name: 'wrong_key' }, { name: 'database_corrupt' }];

async function planted(t, encryption) {
  const disk = new Disk();
  const db = await disk.open(t, encryption);
  await plant(db);
  return { disk, db };
}

test('no row shows a secret that a plain database shows in its pages and its log', async (t) => {
  const [plain, hidden] = [await planted(t), await planted(t, first)];
  assert.ok(plain.disk.leaks().length > 10 && plain.disk.leaks().some((number) => number > 2 ** 48));
  assert.deepEqual(await read(await hidden.disk.open(t, first)), await read(plain.db));
  assert.deepEqual(hidden.disk.leaks(), []);
  assert.deepEqual(
    [(await hidden.db.info()).encrypted, 'encrypted' in (await plain.db.info())],
    [true, false],
  );
});

test('a wrong or missing key rejects as wrong_key, and changes nothing', async (t) => {
  const { disk, db } = await planted(t, encrypted({ passphrase: 'right horse' }));
  await db.close();
  const before = structuredClone(disk.rows);
  for (const encryption of [encrypted({ passphrase: 'wrong horse' }), first, undefined])
    await assert.rejects(
      disk.open(t, encryption),
      (error) => error.name === 'wrong_key' && !/horse/.test(error),
    );
  assert.deepEqual([disk.rows, disk.connections], [before, 0]);
  assert.equal((await read(await disk.open(t, encrypted({ passphrase: 'right horse' })))).documents, 501);
});

test('of two that create a database at once with different keys, one is refused', async (t) => {
  const disk = new Disk();
  const outcomes = await Promise.allSettled([disk.open(t, first), disk.open(t, second)]);
  assert.deepEqual(outcomes.map(({ reason }) => reason?.name).sort(), ['wrong_key', undefined]);
});

test('a row counts only at its own number, in its own database, and unchanged', async (t) => {
  const [{ disk }, twin, plain] = [await planted(t, first), await planted(t, first), await planted(t)];
  const [page, other] = disk.pages();
  const renumbered = (row) => Uint8Array.of(...row.subarray(0, -16), ...disk.rows.get(page).subarray(-16));
  const forgeries = [
    disk.rows.get(other),
    renumbered(disk.rows.get(other)),
    twin.disk.rows.get(page),
    plain.disk.rows.get(page),
    disk.rows.get(page).map((byte, at) => (at === 500 ? byte ^ 1 : byte)),
    disk.rows.get(page).slice(-20),
  ];
  for (const forgery of forgeries) {
    const db = await new Disk([...disk.rows, [page, forgery]]).open(t, first);
    assert.equal((await db.check()).ok, false);
    // The rest can still be read.
    assert.equal((await db.get(`${SECRET}-logged`)).text, SECRET);
  }
});

test('damage to the head is not taken for a wrong key, and a later form is refused', async (t) => {
  const disk = new Disk();
  await (await disk.open(t, first)).close();
  const head = disk.rows.get(0);
  const withHead = (row) => new Disk([...disk.rows, [0, row]]).open(t, first);
  for (let at = 0; at < head.length; at++) {
    const expected = at === 7 ? { name: 'unsupported_format' } : CORRUPT;
    await assert.rejects(withHead(head.map((byte, index) => (index === at ? byte ^ 2 : byte))), expected);
  }
  for (const length of [0, 6, 7, 12, 40, head.length - 1])
    await assert.rejects(withHead(head.slice(0, length)), CORRUPT);
  await assert.rejects(new Disk([...disk.rows].filter(([number]) => number > 0)).open(t, first), CORRUPT);
});

test('rekey rewrites only the head, and a connection that was open carries on', async (t) => {
  const { disk, db } = await planted(t, first);
  const [other, before] = [await disk.open(t, first), new Map(disk.rows)];
  await db.rekey(second);
  assert.deepEqual(
    [...disk.rows.keys()].filter((number) => disk.rows.get(number) !== before.get(number)),
    [0],
  );
  await other.put({ _id: 'later' });
  await other.compact();
  await assert.rejects(disk.open(t, first), WRONG);
  assert.equal((await read(await disk.open(t, second))).documents, 502);
});

test('a flush that has not heard of a rekey does not undo it', async (t) => {
  const disk = new Disk();
  const [db, deaf] = [await disk.open(t, first), await disk.open(t, first, () => ({ watch() {} }))];
  await db.rekey(second);
  await plant(deaf);
  await assert.rejects(disk.open(t, first), WRONG);
  assert.equal((await read(await disk.open(t, second))).documents, 501);
});

test('rekeys that race with each other and with writes leave one key, and lose nothing', async (t) => {
  const disk = new Disk();
  const [a, b, c] = await Promise.all([1, 2, 3].map(() => disk.open(t, first)));
  await Promise.all([a.rekey(second), b.rekey(third), plant(c)]);
  const outcomes = await Promise.allSettled([first, second, third].map((key) => disk.open(t, key)));
  const opened = outcomes.flatMap(({ value }) => value ?? []);
  assert.deepEqual([outcomes[0].status, opened.length], ['rejected', 1]);
  assert.equal((await read(opened[0])).documents, 501);
});

test('a rekey that fails leaves the old key', async (t) => {
  const disk = new Disk();
  await disk.open(t, first);
  const db = await disk.open(t, first, () => ({ commit: () => Promise.reject(new Error('Disk I/O')) }));
  await assert.rejects(db.rekey(second), { name: 'storage_error' });
  await disk.open(t, first);
});

test('a database can be destroyed without its key', async (t) => {
  const { disk, db } = await planted(t, first);
  await destroy('test', { storage: disk.storage() });
  await assert.rejects(db.put({ _id: 'late' }), { name: 'database_deleted' });
  assert.equal(disk.rows.size, 0);
  assert.equal((await (await disk.open(t, second)).info()).doc_count, 0);
});

test('the committed encrypted database and export open', async (t) => {
  const { passphrase, rows, exported, expected } = fixture('encrypted-device-1.json.gz');
  const disk = new Disk(rows.map(([number, row]) => [number, new Uint8Array(Buffer.from(row, 'base64'))]));
  const encryption = encrypted({ passphrase });
  assert.deepEqual(await read(await disk.open(t, encryption)), expected);
  const copy = await new Disk().open(t);
  await copy.import(exported, { encryption });
  assert.deepEqual(await read(copy), expected);
});

test('bad input is refused by name', async (t) => {
  const [plain, hidden] = [await device(t), await device(t, { encryption: first })];
  const decryptOnly = await crypto.subtle.importKey('raw', new Uint8Array(32), 'AES-GCM', false, ['decrypt']);
  const calls = [
    [() => encrypted(), /needs either/],
    [() => encrypted('passphrase'), /as an object/],
    [() => encrypted({ passphrase: undefined }), /needs either/],
    [() => encrypted({ passphrase: '' }), /1 to 1024/],
    [() => encrypted({ passphrase: 1234 }), /1 to 1024/],
    [() => encrypted({ password: 'a' }), /`passphrase`/],
    [() => encrypted({ key: decryptOnly }), /may encrypt and decrypt/],
    [() => encrypted({ passphrase: 'a', partial: 1 }), /true or false/],
    ...[{ passphrase: 'a' }, { kind: 'encrypted' }, 'a', null, false].map((encryption) => [
      () => open('test', { storage: 'memory', encryption }),
      /what `encrypted`/,
    ]),
    [() => open('test', { storage: 'disk', encryption: first }), /`storage`/],
    [() => hidden.rekey(), /what `encrypted`/],
    [() => plain.rekey(first), /not encrypted/],
    [() => hidden.export({ encryption: true }), /what `encrypted`/],
    [() => hidden.import('{}', { passphrase: 'a' }), /no option/],
    [() => destroy(''), /empty/],
    [() => destroy('test', { storage: 'disk' }), /`storage`/],
  ];
  for (const [call, message] of calls)
    await assert.rejects(async () => call(), { name: 'bad_request', message });
  await hidden.close();
  await assert.rejects(hidden.rekey(second), { name: 'database_closed' });
});
