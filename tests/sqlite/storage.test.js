// One process and a SQLite file.
import '../support/sqlite-node.js';
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { open } from 'settee';
import { createKey, encrypted } from 'settee/encryption';
import { sqlite } from 'settee/sqlite';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { root } from '../../scripts/lib/process.js';
import { casesFor, runCase } from '../support/backend-suite.js';
import { eventually, numbered } from '../support/helpers.js';
import { openFile, temporaryFile } from '../support/sqlite.js';

const encryption = encrypted({ key: await createKey() });

for (const [name, make] of [
  ['SQLite', () => sqlite(temporaryFile())],
  ['encrypted SQLite', () => encryption.over(sqlite(temporaryFile()))],
])
  for (const caseName of casesFor(name))
    test(`${name}: ${caseName}`, () => runCase({ open, RowStorage }, make(), caseName));

test('a wrong path or option is refused', () => {
  for (const file of [undefined, 7, '', ':memory:', 'a\0b', 'https://example.org/a', new URL('data:,a')])
    assert.throws(() => sqlite(file), { name: 'bad_request' });
  for (const options of [{ readonly: true }, { readOnly: 1 }, { timeout: -1 }, { maxBytes: 10 }, 'fast'])
    assert.throws(() => sqlite('office.db', options), { name: 'bad_request' });
});

test('the databases of one file are separate, whatever their names', async () => {
  const storage = sqlite(pathToFileURL(temporaryFile()));
  const names = ['a', 'A', 'a\0b', 'a\0c', "'); DROP TABLE databases; --", '🛋'];
  const all = await Promise.all(names.map((name) => open(name, { storage })));
  await Promise.all(all.map((db, n) => db.put({ _id: 'own', n })));
  await all[0].destroy();
  await Promise.all(all.map((db) => db.close()));
  const found = [];
  for (const name of names) {
    const db = await open(name, { storage });
    found.push((await db.allDocs({ include_docs: true })).rows.map(({ doc }) => doc.n));
    await db.close();
  }
  assert.deepEqual(found, [[], [1], [2], [3], [4], [5]]);
});

test('a closed database is one file, which shrinks after compaction', async (t) => {
  const file = temporaryFile();
  const db = await openFile(t, file);
  const documents = numbered(800).map((doc) => ({ ...doc, text: randomBytes(6000).toString('base64') }));
  const written = await db.bulkDocs(documents);
  const { persisted, usage, quota } = await db.storage();
  assert.ok(persisted && usage > 6e6 && quota > usage && (await db.persist()));
  assert.equal((await db.info()).storage, 'sqlite');
  await db.bulkDocs(written.map(({ id, rev }) => ({ _id: id, _rev: rev, _deleted: true })));
  await db.compact();
  await db.close();
  assert.deepEqual(readdirSync(dirname(file)), ['office.db', 'office.db-locks']);
  assert.ok(statSync(file).size < usage / 2, `${statSync(file).size} of ${usage} bytes are left`);
});

test('what is erased and compacted leaves the files, while they are open', async (t) => {
  const file = temporaryFile();
  const [db, secret] = [await openFile(t, file), randomBytes(12).toString('hex')];
  const isOnDisk = async () => {
    // Reading them in this process would release its locks.
    const script =
      'process.stdout.write(String(process.argv.slice(2).some((path) => fs.readFileSync(path).includes(process.argv[1]))))';
    const found = await promisify(execFile)(process.execPath, ['-e', script, secret, file, `${file}-wal`]);
    return JSON.parse(found.stdout);
  };
  await db.collection('notes').create({ _id: 'n', secret });
  assert.ok(await isOnDisk());
  await db.collection('notes').erase('n');
  await db.compact();
  await eventually(async () => !(await isOnDisk()));
  await db.close();
  assert.ok(!readFileSync(file).includes(secret));
});

test('two connections of one process write in the order of their calls, by any path', async (t) => {
  const file = temporaryFile();
  const first = await openFile(t, file);
  symlinkSync(file, `${file}.link`);
  const lists = [first, await openFile(t, `${file}.link`)].map((db) => db.collection('lists'));
  await lists[0].create({ _id: 'l', order: '' });
  let runs = 0;
  const append = (letter) => (list) => void (runs++, (list.order += letter));
  await Promise.all([...'abcdefgh'].map((letter, n) => lists[n % 2].update('l', append(letter))));
  assert.deepEqual([(await lists[0].get('l')).order, runs], ['abcdefgh', 8]);
});

test('a loop of writes lets the process do other work', async (t) => {
  const db = await openFile(t, temporaryFile(), { durability: 'relaxed' });
  let hasRun = false;
  setImmediate(() => (hasRun = true));
  await db.post({});
  await db.post({});
  assert.ok(hasRun);
});

test('an open database does not keep a program running, and a live read does', async (t) => {
  const file = temporaryFile();
  const program = (rest) => `
    import { open } from 'settee';
    import { sqlite } from 'settee/sqlite';
    const views = { n: { map: (doc, emit) => emit(doc.n) } };
    const db = await open('office', { storage: sqlite(process.argv[1]), views });
    ${rest}`;
  const run = (rest) =>
    promisify(execFile)(process.execPath, ['--input-type=module', '-e', program(rest), file], { cwd: root });
  await run(`await db.put({ _id: 'first', n: 1 });`);
  const waiting = run(`
    const stop = db.live.get('last').subscribe((doc) => doc && (console.log(doc.n), stop()));
    await db.put({ _id: 'ready' });`);
  const db = await openFile(t, file);
  await eventually(async () => (await db.info()).doc_count === 2);
  await db.put({ _id: 'last', n: 3 });
  assert.equal((await waiting).stdout, '3\n');
});
