// The backends' shared suite, and what becomes of a backend or a transform that misbehaves.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { SetteeError, open } from 'settee';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk, casesFor, cipher, runCase, storages } from '../support/backend-suite.js';
import { device, numbered } from '../support/helpers.js';

for (const [name, make] of Object.entries(storages(RowStorage, ['memory'])))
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
  ['a transformed backend', (storage) => storage.transformed(() => cipher())],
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

test('a transform sees every row, and rows in another form are refused untouched', async (t) => {
  const [hidden, plain] = [faulty(), faulty()];
  const holds = ({ rows }, text) => [...rows.values()].some((row) => Buffer.from(row).includes(text));
  const keyed = ({ storage }, seed, more) => ({
    storage: storage.transformed(async () => ({ ...(await cipher(seed)), ...more })),
  });
  for (const options of [keyed(hidden, 1), { storage: plain.storage }]) {
    const db = await device(t, options);
    await db.bulkDocs([...large(), { _id: 'paged secret' }]);
    await db.put({ _id: 'logged secret' });
  }
  assert.deepEqual([holds(hidden.disk, 'secret'), holds(plain.disk, 'secret')], [false, true]);

  const before = structuredClone([hidden.disk.rows, plain.disk.rows]);
  for (const options of [keyed(hidden, 2), { storage: hidden.storage }, keyed(plain, 1)])
    await assert.rejects(open('test', options), { name: 'database_corrupt' });
  const refusal = { decode: raise(new SetteeError('unsupported_format', 'A later cipher')) };
  await assert.rejects(open('test', keyed(hidden, 1, refusal)), { name: 'unsupported_format' });
  assert.deepEqual([hidden.disk.rows, plain.disk.rows], before);

  const mixed = await device(t, keyed(plain, 1, { acceptsPlainRows: true }));
  await mixed.put({ _id: 'newer' });
  await mixed.compact();
  assert.deepEqual([(await ids(mixed)).length, holds(plain.disk, 'newer')], [503, false]);
});

test('a transform that fails stores nothing, and a row that it cannot decode spoils no other', async (t) => {
  const [{ disk, storage }, transform] = [faulty(), await cipher()];
  const options = { storage: storage.transformed(() => transform) };
  const [db, { encode }] = [await device(t, options), transform];
  for (const fault of FAILURES) {
    transform.encode = (row, number) => (number === 2 ? fault() : encode(row, number));
    await assert.rejects(db.bulkDocs(large()), { name: 'storage_error' });
  }
  assert.equal(disk.rows.size, 2);
  transform.encode = encode;
  await db.bulkDocs(large());

  const longest = [...disk.rows]
    .filter(([number]) => number < 1000)
    .sort(([, a], [, b]) => b.length - a.length);
  longest[0][1][20] ^= 1;
  const cold = await device(t, options);
  const outcomes = [];
  for (const { _id } of large()) outcomes.push(await cold.get(_id).catch((error) => error));
  assert.deepEqual(new Set(outcomes.map(({ name }) => name)), new Set([undefined, 'database_corrupt']));
  transform.decode = () => 'text';
  await assert.rejects(open('test', options), { name: 'storage_error' });
});

test('a head that is stored again in other bytes does not stop a connection', async (t) => {
  const [{ storage }, transform] = [faulty(), await cipher()];
  const hidden = storage.transformed(() => transform);
  const db = await device(t, { storage: hidden });
  const rows = await hidden.open('test');
  const [head] = await rows.read([[0, 0]]);
  assert.ok(await rows.commit({ head, logRow: 2 ** 48 + 1, deletes: [], puts: [[0, head]] }));
  await db.put({ _id: 'a' });
  assert.deepEqual(await ids(db), ['a']);
});
