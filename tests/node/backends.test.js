// The backends' shared suite, and what becomes of a backend that misbehaves.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { SetteeError, open } from 'settee';
import { createKey, encrypted } from 'settee/encryption';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk, casesFor, runCase, storages } from '../support/backend-suite.js';
import { device, numbered } from '../support/helpers.js';

const encryption = encrypted({ key: await createKey() });

for (const [name, make] of Object.entries(storages(RowStorage, ['memory'], encryption)))
  for (const caseName of casesFor(name))
    test(`${name}: ${caseName}`, () => runCase({ open, RowStorage }, make(), caseName));

const ids = async (db) => (await db.allDocs()).rows.map((row) => row.id);
// Random text, so that it fills several pages even when they are compressed.
const large = () => numbered(500).map((doc) => ({ ...doc, text: randomBytes(450).toString('hex') }));
const raise = (thrown) => () => {
  throw thrown;
};

/** Storage whose methods give way to those of `faults`, each of which gets the real one and its argument. */
function faulty() {
  const [disk, faults] = [new MapDisk(), {}];
  const storage = new RowStorage(() => {
    const wrap = ([name, real]) => [
      name,
      (given) => (faults[name] ? faults[name](real, given) : real(given)),
    ];
    return Object.fromEntries(Object.entries(disk.connect()).map(wrap));
  });
  return { disk, faults, storage };
}

function detachedRow() {
  const row = new Uint8Array(40);
  structuredClone(row.buffer, { transfer: [row.buffer] });
  return row;
}

const FAILURES = [
  raise(new Error('Disk I/O')),
  raise(undefined),
  raise(Symbol('odd')),
  raise(Object.create(null)),
  raise(new Proxy({}, { get: raise(new Error('Not even a name')) })),
  () => Promise.reject(new Error('Disk I/O')),
  () => Promise.reject(null),
  () => undefined,
  () => 'text',
  () => Promise.resolve(1),
];
const NO_ROWS = [
  [null],
  new Array(2),
  [[1, 2]],
  [new ArrayBuffer(40)],
  [new Uint16Array(40)],
  [detachedRow()],
];

for (const [kind, adapt] of [
  ['a backend', (storage) => storage],
  ['an encrypted backend', (storage) => encryption.over(storage)],
]) {
  test(`${kind} whose commit fails gives a named error, stores nothing, and can go on`, async (t) => {
    const { faults, storage } = faulty();
    const db = await device(t, { storage: adapt(storage) });
    for (const fault of [...FAILURES, () => false]) {
      faults.commit = fault;
      await assert.rejects(db.put({ _id: 'small' }), { name: 'storage_error' });
      await assert.rejects(db.bulkDocs(large()), { name: 'storage_error' });
    }
    delete faults.commit;
    await db.put({ _id: 'a' });
    assert.deepEqual([await ids(db), (await db.check()).ok], [['a'], true]);
  });

  test(`a commit that ${kind} made and then denied is there whole`, async (t) => {
    const { faults, storage } = faulty();
    const db = await device(t, { storage: adapt(storage) });
    faults.commit = (commit, changes) => void commit(changes);
    await assert.rejects(db.bulkDocs(large()), { name: 'storage_error' });
    delete faults.commit;
    await db.put({ _id: 'a' });
    assert.deepEqual([(await ids(db)).length, (await db.check()).ok], [501, true]);
  });

  test(`${kind} whose read fails gives a named error, on opening and later`, async (t) => {
    const { disk, faults, storage } = faulty();
    const options = { storage: adapt(storage) };
    await (await device(t, options)).bulkDocs(large());
    const db = await device(t, options);
    const outcomes = [
      ...[...FAILURES, ...NO_ROWS.map((rows) => () => rows)].map((fault) => [fault, 'storage_error']),
      ...[0, 9, 40].map((length) => [() => [new Uint8Array(length).fill(255)], 'database_corrupt']),
      [(read, ranges) => read(ranges).map((row) => row.subarray(1)), 'database_corrupt'],
      [raise(new SetteeError('database_corrupt', 'Malformed file')), 'database_corrupt'],
    ];
    for (const [fault, name] of outcomes) {
      faults.read = fault;
      await assert.rejects(db.get('d1'), { name });
      await assert.rejects(open('test', options), { name });
    }
    delete faults.read;
    assert.deepEqual([(await db.get('d1')).n, disk.connections], [1, 2]);
  });

  test(`${kind} that is full is met as a full quota`, async (t) => {
    const { disk, faults, storage } = faulty();
    const db = await device(t, {
      storage: adapt(storage),
      views: { n: { map: (doc, emit) => emit(doc.n) } },
    });
    await db.put({ _id: 'a', n: 1 });
    for (const full of [new DOMException('Full', 'QuotaExceededError'), { name: 'quota_exceeded' }]) {
      faults.commit = (commit, changes) => (changes.puts.length > 0 ? Promise.reject(full) : commit(changes));
      await assert.rejects(db.put({ _id: 'b' }), { name: 'quota_exceeded' });
      // An index can be made again, so it stays in memory.
      const rows = disk.rows.size;
      assert.deepEqual([(await db.query('n')).total_rows, disk.rows.size], [1, rows]);
    }
    delete faults.commit;
    await db.put({ _id: 'c' });
    assert.deepEqual(await ids(db), ['a', 'c']);
  });

  test(`${kind} that cannot be opened, watched, closed or destroyed says so, and is left closed`, async () => {
    for (const [opening, name] of [
      [raise(new Error('No such file')), 'storage_unavailable'],
      [() => undefined, 'storage_unavailable'],
      [() => ({}), 'storage_error'],
    ])
      await assert.rejects(open('test', { storage: adapt(new RowStorage(opening)) }), { name });
    const { disk, faults, storage } = faulty();
    const options = { storage: adapt(storage) };
    faults.watch = raise(new Error('No'));
    await assert.rejects(open('test', options), { name: 'storage_unavailable' });
    delete faults.watch;
    faults.destroy = raise(new Error('No'));
    await assert.rejects((await open('test', options)).destroy(), { name: 'storage_error' });
    assert.equal(disk.connections, 0);
    faults.close = raise(new Error('No'));
    await assert.rejects((await open('test', options)).close(), { name: 'storage_error' });
  });
}

test('on a disk so full that even deleting fails, queries and uploads go on', async (t) => {
  const { faults, storage } = faulty();
  const views = { text: { map: (doc, emit) => emit(doc.text) } };
  const [db, peer] = [await device(t, { storage, views, indexing: 'on-query' }), await device(t)];
  await db.bulkDocs(large());
  await db.put({ _id: 'sets the reserve aside', text: '' });
  faults.commit = raise({ name: 'quota_exceeded' });
  assert.deepEqual([(await db.query('text')).total_rows, (await db.push(peer)).pushed], [501, 501]);
});

test('a commit that comes while a connection opens is not missed', async (t) => {
  const { faults, storage } = faulty();
  const writer = await device(t, { storage });
  faults.read = async (read, ranges) => {
    delete faults.read;
    const rows = read(ranges);
    await writer.put({ _id: 'a' });
    return rows;
  };
  assert.deepEqual(await ids(await device(t, { storage })), ['a']);
});

test('reads that are made together load each row once, and one that fails costs the others nothing', async (t) => {
  const { faults, storage } = faulty();
  const [first, docs] = [await device(t, { storage }), large()];
  await first.bulkDocs(docs);
  await first.compact();

  const [db, asked] = [await device(t, { storage }), []];
  faults.read = async (read, ranges) => {
    const rows = await read(ranges);
    asked.push(...rows.map((row) => Buffer.from(row).toString('base64')));
    return rows;
  };
  const getAll = (db) => Promise.allSettled(docs.map(({ _id }) => db.get(_id)));
  assert.deepEqual(
    (await getAll(db)).map(({ value }) => value.text),
    docs.map(({ text }) => text),
  );
  assert.ok(asked.length > 1 && new Set(asked).size === asked.length, `${asked.length} rows`);

  const cold = await device(t, { storage });
  faults.read = async () => {
    delete faults.read;
    throw new Error('Disk I/O');
  };
  assert.equal((await getAll(cold)).filter(({ status }) => status === 'rejected').length, 1);
});
