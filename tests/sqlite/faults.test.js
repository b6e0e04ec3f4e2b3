// A file that is locked, full, read-only, damaged, foreign or gone.
import '../support/sqlite-node.js';
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { open } from 'settee';
import { sqlite } from 'settee/sqlite';
import { createDatabase } from '../support/couch.js';
import { eventually, follow, numbered, seeded } from '../support/helpers.js';
import { openBare, openFile, startProcess, temporaryFile } from '../support/sqlite.js';

const VIEWS = { views: { n: { map: (doc, emit) => emit(doc._id, doc.n) } } };
const PAGE = 8192;
const noise = (bytes) => randomBytes(bytes).toString('base64');
const ids = async (db) => (await db.allDocs()).rows.map((row) => row.id);

async function closedFile(t, count = 2000) {
  const file = temporaryFile();
  const db = await openFile(t, file);
  await db.bulkDocs(numbered(count).map((doc) => ({ ...doc, text: noise(150) })));
  await db.close();
  return file;
}

test('a write waits for a lock without stopping the process, and then fails by name', async (t) => {
  const file = await closedFile(t, 1);
  const bare = openBare(t, file);
  bare.exec('BEGIN IMMEDIATE');
  const [hasty, patient] = [await openFile(t, file, {}, { timeout: 30 }), await openFile(t, file)];
  const waiting = patient.put({ _id: 'patient' });
  await assert.rejects(hasty.put({ _id: 'hasty' }), { name: 'database_locked', message: /office\.db/ });
  assert.deepEqual(await ids(hasty), ['d0']);
  bare.exec('COMMIT');
  await waiting;
  await hasty.put({ _id: 'later' });
  assert.deepEqual(await ids(hasty), ['d0', 'later', 'patient']);
});

test('a file that is locked against readers too fails to open, by name', async (t) => {
  const file = await closedFile(t, 1);
  const bare = openBare(t, file);
  bare.exec('PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE');
  await assert.rejects(openFile(t, file, {}, { timeout: 30 }), { name: 'database_locked' });
  bare.close();
  assert.deepEqual(await ids(await openFile(t, file)), ['d0']);
});

test('a full file keeps all that it took, still uploads, and has room again after evicting', async (t) => {
  const [file, server] = [temporaryFile(), await createDatabase(t)];
  const db = await openFile(t, file, VIEWS, { maxBytes: 3e6 });
  const taken = [];
  const fill = async () => {
    for (;;) taken.push((await db.put({ _id: `d${1000 + taken.length}`, text: noise(15_000) })).id);
  };
  await assert.rejects(fill(), { name: 'quota_exceeded' });
  assert.ok(taken.length > 30);
  assert.deepEqual([await ids(db), (await db.query('n')).total_rows], [taken, taken.length]);
  assert.deepEqual(await ids(await openFile(t, file)), taken);
  await db.push(server.url);
  assert.deepEqual([await server.ids(), await db.pending(server.url)], [taken, 0]);
  assert.deepEqual((await db.evict(taken)).kept, []);
  await db.put({ _id: 'again', text: noise(15_000) });
  assert.ok((await db.check()).ok);
});

test('with `readOnly`, it reads, queries and follows, and the file stays as it is', async (t) => {
  const file = await closedFile(t);
  const before = readFileSync(file);
  const db = await openFile(t, file, VIEWS, { readOnly: true });
  assert.equal((await db.query('n')).total_rows, 2000);
  for (const write of [() => db.put({ _id: 'a' }), () => db.collection('c').create({}), () => db.purge('d1')])
    await assert.rejects(write, { name: 'read_only' });
  const doomed = await open('office', { storage: sqlite(file, { readOnly: true }) });
  await assert.rejects(doomed.destroy(), { name: 'read_only' });
  await db.close();
  assert.ok(before.equals(readFileSync(file)) && !existsSync(`${file}-shm`));

  const live = await follow((await openFile(t, file, {}, { readOnly: true })).live.get('new'));
  await (await openFile(t, file)).put({ _id: 'new' });
  await eventually(() => live.getSnapshot());
  await assert.rejects(open('other', { storage: sqlite(file, { readOnly: true }) }), { name: 'not_found' });
  await assert.rejects(openFile(t, `${file}.absent`, {}, { readOnly: true }), { name: 'not_found' });
  assert.ok(!existsSync(`${file}.absent`));
});

test('a file or a folder that its user may not write says so', async (t) => {
  const [file, enclosed, user] = [await closedFile(t, 1), await closedFile(t, 1), startProcess(t)];
  chmodSync(file, 0o444);
  chmodSync(dirname(file), 0o777);
  chmodSync(dirname(enclosed), 0o555);
  t.after(() => chmodSync(dirname(enclosed), 0o700));
  const found = await user.run(
    async ({ open, sqlite }, [file, enclosed]) => {
      await open('loads the engine', { storage: 'memory' });
      // Permissions mean nothing to root.
      if (process.getuid() === 0) process.setuid('nobody');
      const explain = ({ name, message }) => `${name}: ${message}`;
      const db = await open('office', { storage: sqlite(file) });
      return [
        (await db.get('d0')).n,
        await db.put({ _id: 'a' }).catch(explain),
        await open('office', { storage: sqlite(enclosed) }).catch(explain),
        await open('office', { storage: sqlite(`${enclosed}.new`) }).catch(explain),
      ];
    },
    [file, enclosed],
  );
  assert.deepEqual(found.slice(0, 2), [0, `read_only: ${file} is read-only.`]);
  for (const fault of found.slice(2)) assert.match(fault, /^read_only: The folder of /);
});

test("a file that is not Settee's is refused untouched", async (t) => {
  const [text, foreign, later] = [temporaryFile(), temporaryFile(), await closedFile(t, 1)];
  writeFileSync(text, 'Not a database. '.repeat(100));
  for (const [file, sql] of [
    [foreign, 'CREATE TABLE customers (name)'],
    [later, 'PRAGMA user_version = 2'],
  ]) {
    const bare = openBare(t, file);
    bare.exec(sql);
    bare.close();
  }
  for (const [file, name, message] of [
    [text, 'database_corrupt', /no SQLite file/],
    [foreign, 'unsupported_format', /another program/],
    [later, 'unsupported_format', /later version/],
  ]) {
    const before = readFileSync(file);
    await assert.rejects(openFile(t, file), { name, message });
    assert.ok(before.equals(readFileSync(file)));
  }
  const unavailable = (message) => ({ name: 'storage_unavailable', message });
  await assert.rejects(openFile(t, dirname(text)), unavailable(/is a folder/));
  await assert.rejects(openFile(t, join(dirname(text), 'absent/a.db')), unavailable(/does not exist/));
});

test('damage anywhere gives a named error or the right data', async (t) => {
  const file = await closedFile(t, 400);
  const writer = await openFile(t, file);
  for (let n = 0; n < 20; n++) await writer.put({ _id: `logged${n}`, text: noise(400) });
  await writer.close();
  const whole = readFileSync(file);
  const readAll = async (file) => {
    const db = await open('office', { storage: sqlite(file) });
    return db.allDocs({ include_docs: true }).finally(() => db.close());
  };
  const [expected, outcomes] = [await readAll(file), new Set()];
  for (let seed = 0; seed < Number(process.env.SETTEE_SEEDS ?? 150); seed++) {
    const [chance, bytes] = [seeded(seed), Buffer.from(whole)];
    // SQLite's own structure lies in the first pages, and at the two ends of every page.
    const page = chance.below(chance.chance(0.6) ? 5 : bytes.length / PAGE);
    const place =
      page * PAGE + chance.pick([chance.below(12), chance.below(130), PAGE - 1 - chance.below(400)]);
    bytes.fill(
      chance.pick([0, 1, 0x55, 0xff]),
      place,
      Math.min(place + chance.pick([1, 2, 50]), bytes.length),
    );
    writeFileSync(`${file}.damaged`, seed % 10 === 9 ? whole.subarray(0, Math.max(place, 2)) : bytes);
    const outcome = await readAll(`${file}.damaged`).catch((error) => error);
    // Damage to the header can also make it another program's file, or one of a later format.
    if (outcome instanceof Error)
      assert.match(
        outcome.name,
        page === 0 ? /_corrupt|_format/ : /_corrupt/,
        `seed ${seed}: ${outcome.message}`,
      );
    else assert.ok(JSON.stringify(outcome) === JSON.stringify(expected), `seed ${seed}: the data differs`);
    outcomes.add(outcome.name);
  }
  assert.ok(outcomes.has('database_corrupt'));
});

test('no write is acknowledged to a file that was moved away or replaced', async (t) => {
  const file = await closedFile(t, 1);
  const db = await openFile(t, file);
  renameSync(file, `${file}.moved`);
  writeFileSync(file, '');
  await assert.rejects(db.put({ _id: 'a' }), { name: 'database_deleted' });
  await assert.rejects(db.get('d0'), { name: 'database_deleted' });
  await db.close();
  assert.deepEqual([readFileSync(file).length, await ids(await openFile(t, `${file}.moved`))], [0, ['d0']]);
});
