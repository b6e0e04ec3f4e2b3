// Encrypting a plain database where it lies, whatever happens meanwhile.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { createKey, encrypted } from 'settee/encryption';
import { Disk } from '../support/encrypted-disk.js';
import { SECRET, plant, read } from '../support/encryption.js';
import { fixture } from '../support/helpers.js';

const key = await createKey();
const [encryption, other] = [encrypted({ key }), encrypted({ key: await createKey() })];
const WRONG = { name: 'wrong_key' };

const source = new Disk();
const plain = await source.open({ after }, undefined);
// A large file takes a row for each 60 kB, so that there are several commits.
await plain.putAttachment('large', 'file', new Blob([`${SECRET} `.repeat(300_000)]));
await plain.putAttachment('larger', 'file', new Blob([`${SECRET}, `.repeat(300_000)]));
await plant(plain);
const expected = await read(plain);
await plain.close();

const isAllEncrypted = ({ rows }) =>
  [...rows.values()].every((row) => row.length === 1 || Buffer.from(row.slice(-8)).toString() === 'setteeE1');

async function assertWhole(t, disk, wanted = expected) {
  const db = await disk.open(t, encryption);
  assert.deepEqual([disk.leaks(), isAllEncrypted(disk), (await db.info()).encrypted], [[], true, true]);
  assert.deepEqual(await read(db), wanted);
  await db.close();
}

test('a kill before or after any commit loses nothing, and the next open finishes', async (t) => {
  const [disk, states] = [new Disk(source.rows), []];
  await disk.open(t, encryption, ({ commit }) => ({
    commit: (changes) => (states.push(new Map(disk.rows)), commit(changes)),
  }));
  assert.ok(states.length >= 5, `Only ${states.length} commits`);
  assert.deepEqual(states[0], source.rows);
  for (const rows of [...states.slice(1), disk.rows]) {
    const killed = new Disk(rows);
    for (const wrong of [other, undefined]) await assert.rejects(killed.open(t, wrong), WRONG);
    assert.deepEqual(killed.rows, rows);
    await assertWhole(t, killed);
  }
});

test('connections that encrypt at once all open, but for one with another key', async (t) => {
  const disk = new Disk(source.rows);
  await Promise.all([1, 2, 3].map(() => disk.open(t, encrypted({ key }))));
  await assertWhole(t, disk);
  const contested = new Disk(source.rows);
  const outcomes = await Promise.allSettled([contested.open(t, encryption), contested.open(t, other)]);
  assert.deepEqual(outcomes.map(({ reason }) => reason?.name).sort(), ['wrong_key', undefined]);
});

test('a plain connection keeps what it wrote just before, and fails as wrong_key after', async (t) => {
  const disk = new Disk(source.rows);
  const writer = await disk.open(t);
  const pending = [() => writer.put({ _id: 'logged' }), () => writer.compact()];
  await disk.open(t, encryption, ({ commit }) => ({
    commit: async (changes) => (await pending.shift()?.(), commit(changes)),
  }));
  await assert.rejects(writer.put({ _id: 'late', text: SECRET }), WRONG);
  await assert.rejects(writer.get('logged'), WRONG);
  await assertWhole(t, disk, { ...expected, documents: expected.documents + 1 });
});

test('a full disk stops it with nothing lost, and with `partial` the database works meanwhile', async (t) => {
  const disk = new Disk(source.rows);
  const isOld = ([number]) => number > 40 && source.rows.has(number) && number < 2 ** 40;
  const full = ({ commit }) => ({
    commit: (changes) =>
      changes.puts.some(isOld) ? Promise.reject({ name: 'QuotaExceededError' }) : commit(changes),
  });
  await assert.rejects(disk.open(t, encryption, full), { name: 'quota_exceeded', message: /partial: true/ });
  assert.deepEqual(
    disk.leaks().filter((number) => number <= 40),
    [],
  );

  const db = await disk.open(t, encrypted({ key, partial: true }), full);
  const leaks = disk.leaks();
  assert.deepEqual([(await db.info()).encrypted, await read(db)], ['partly', expected]);
  await db.put({ _id: 'new', text: SECRET });
  await db.rekey(encryption);
  await db.compact();
  assert.ok(leaks.length > 0 && disk.leaks().every((number) => leaks.includes(number)));
  await assertWhole(t, disk, { ...expected, documents: expected.documents + 1 });
  assert.equal((await db.info()).encrypted, true);
});

test('a page that claims the number of another is encrypted, and does not replace that one', async (t) => {
  const disk = new Disk(source.rows);
  const [victim, damaged] = [disk.pages().sort((a, b) => a - b)[2], disk.pages().sort((a, b) => a - b)[3]];
  const row = disk.rows.get(damaged);
  new DataView(row.buffer).setBigUint64(row.length - 16, BigInt(victim));
  await disk.open(t, encryption);
  const stored = await encryption.over(disk.storage()).open('test');
  assert.deepEqual(await stored.read([[victim, victim]]), [source.rows.get(victim)]);
  assert.deepEqual([disk.leaks(), isAllEncrypted(disk)], [[], true]);
});

test('a database that would not open plain is refused untouched', async (t) => {
  const changed = (number, at, byte) => [
    number,
    source.rows.get(number).map((old, index) => (index === at ? byte : old)),
  ];
  const [manifest, log] = [2 ** 47, 2 ** 48].map((least) =>
    Math.min(...[...source.rows.keys()].filter((n) => n >= least)),
  );
  for (const [row, name] of [
    [changed(0, 6, 9), 'unsupported_format'],
    [changed(manifest, 1, 255), 'database_corrupt'],
    [changed(log, source.rows.get(log).length - 16, 255), 'database_corrupt'],
  ]) {
    const disk = new Disk([...source.rows, row]);
    await assert.rejects(disk.open(t, encryption), { name });
    assert.deepEqual(disk.rows, new Map([...source.rows, row]));
  }
});

test('an empty database, and one of 0.1.0, are encrypted too', async (t) => {
  const empty = new Disk();
  await empty.open(t);
  const { rows } = fixture('storage-format-1.json');
  for (const disk of [
    empty,
    new Disk(rows.map(([n, row]) => [n, new Uint8Array(Buffer.from(row, 'base64'))])),
  ]) {
    const exportOf = async (db) => new Response(db.export({ encryption: false })).text();
    const before = await exportOf(await disk.open(t));
    const db = await disk.open(t, encryption);
    assert.deepEqual([await exportOf(db), isAllEncrypted(disk)], [before, true]);
    await db.put({ _id: 'later' });
    assert.equal((await (await disk.open(t, encryption)).check()).ok, true);
  }
});
