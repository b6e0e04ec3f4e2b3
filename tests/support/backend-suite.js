// What every backend must pass, and the backends that it runs on. Both Node and pages import this, so it imports nothing.

const HEAD = 0;
const LOG = 2 ** 48;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const nameOf = (call) =>
  call.then(
    () => 'no error',
    (error) => error.name,
  );

function same(actual, expected) {
  const [found, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (found !== wanted) throw new Error(`Expected ${wanted}, and found ${found}.`);
}

async function eventually(probe) {
  for (const deadline = Date.now() + 60_000; !(await probe()); await pause(5))
    if (Date.now() > deadline) throw new Error(`Never came true: ${probe}`);
}

/** Rows in a `Map`. Its connections are synchronous, and tell one another of their commits. */
export class MapDisk {
  rows = new Map();
  #listeners = new Map();

  get connections() {
    return this.#listeners.size;
  }

  connect() {
    const within = ([first, last]) =>
      [...this.rows.keys()].filter((number) => number >= first && number <= last);
    const announce = () => this.#listeners.forEach((listener, other) => other === backend || listener?.());
    const backend = {
      read: (ranges) => ranges.flatMap(within).map((number) => this.rows.get(number)),
      commit: ({ head, logRow, deletes, puts }) => {
        if (this.rows.get(HEAD)?.join() !== head?.join() || this.rows.has(logRow)) return false;
        for (const number of deletes.flatMap(within)) this.rows.delete(number);
        for (const [number, row] of puts) this.rows.set(number, row);
        announce();
        return true;
      },
      watch: (listener) => void this.#listeners.set(backend, listener),
      destroy: () => (this.rows.clear(), announce()),
      close: () => void this.#listeners.delete(backend),
    };
    this.#listeners.set(backend, undefined);
    return backend;
  }
}

/** Each call waits before and after it takes effect, some longer than others, so that calls overtake one another. */
export function delayed(backend) {
  let calls = 0;
  const wait = () => (calls++ % 3 === 0 ? pause(1) : undefined);
  const delay = (method) => async (argument) => {
    await wait();
    const result = backend[method](argument);
    await wait();
    return result;
  };
  return {
    ...backend,
    ...Object.fromEntries(['read', 'commit', 'destroy', 'close'].map((name) => [name, delay(name)])),
  };
}

/** By name, a function that makes empty storage. `kinds` are the engine's own backends that work here. */
export function storages(RowStorage, kinds, encryption) {
  const onDisk = (wrap) => () => {
    const disk = new MapDisk();
    return new RowStorage(() => wrap(disk.connect()));
  };
  const plain = [
    ...kinds.map((kind) => [kind, () => kind]),
    ['synchronous JavaScript', onDisk((backend) => backend)],
    ['asynchronous JavaScript', onDisk(delayed)],
  ];
  const encrypted = ([name, make]) => [`encrypted ${name}`, () => encryption.over(make())];
  return Object.fromEntries([...plain, ...plain.map(encrypted)]);
}

const documents = (prefix, count, length) =>
  Array.from({ length: count }, (_, n) => ({ _id: `${prefix}${n}`, n, text: 'x'.repeat(length) }));
const countOf = async (db) => (await db.allDocs({ include_docs: true })).rows.length;
const VIEWS = { views: { total: { map: (doc, emit) => emit(doc._id, doc.n ?? 0), reduce: '_sum' } } };

/** Each case gets `open` for a database, and `connect` for its bare rows. */
const ALONE = {
  async 'a commit is whole, and counts only on its head and with its number free'({ connect }) {
    const backend = await connect();
    const bytes = (...values) => Uint8Array.from(values);
    const commit = (head, logRow, puts, deletes = []) =>
      backend.commit({ head, logRow, puts, deletes, durability: 'strict', manifestRow: 9, racesLost: 0 });
    const read = async (...ranges) => (await backend.read(ranges)).map((row) => [...row]);
    const everything = async () => (await read([0, 2 ** 53 - 1])).sort();

    const first = [0, 5, 6, 9].map((number) => [number, bytes(number + 1)]);
    same([await commit(bytes(1), LOG, first), await everything()], [false, []]);
    same([await commit(undefined, LOG, first), await commit(undefined, LOG, first)], [true, false]);
    same(await read([6, 8], [0, 0], [1, 4]), [[7], [1]]);
    same(await commit(bytes(1), LOG + 1, [[LOG + 1, bytes(2)]]), true);
    const late = [[5, bytes(0)]];
    same(
      [await commit(bytes(1), LOG + 1, late, [[6, 6]]), await commit(bytes(3), LOG + 2, late)],
      [false, false],
    );
    same(await everything(), [[1], [10], [2], [6], [7]]);
    same(
      await commit(
        bytes(1),
        LOG + 2,
        [
          [0, bytes(3)],
          [6, bytes(8)],
        ],
        [[5, 6]],
      ),
      true,
    );
    same([await commit(bytes(1), LOG + 3, late), await everything()], [false, [[10], [2], [3], [8]]]);
  },

  async 'documents, items, files and views outlast flushes and compaction'({ open }) {
    const db = await open(VIEWS);
    const [notes, file] = [db.collection('notes'), Uint8Array.from({ length: 200_000 }, (_, n) => n % 251)];
    await notes.create({ _id: 'n', text: '' });
    await notes.putAttachment('n', 'file', new Blob([file]));
    for (let batch = 0; batch < 4; batch++) await db.bulkDocs(documents(`${batch}-`, 500, 900));
    for (let n = 0; n < 270; n++) await notes.splice('n', ['text'], 0, 0, 'a');
    await db.compact();
    const stored = new Uint8Array(await (await notes.getAttachment('n', 'file')).arrayBuffer());
    same(stored.join() === file.join(), true);
    same([await countOf(db), (await notes.get('n')).text.length], [2000, 270]);
    same([(await db.query('total')).rows[0].value, await db.check()], [499_000, { ok: true, faults: [] }]);
  },

  async 'a failed transaction leaves nothing, and closing waits for writes'({ open }) {
    const db = await open();
    const failing = db.transaction(async (transaction) => {
      await transaction.put({ _id: 'a' });
      throw new RangeError('Changed my mind');
    });
    same([await nameOf(failing), await countOf(db)], ['RangeError', 0]);
    const [written] = await Promise.all([db.put({ _id: 'b' }), db.close()]);
    same([written.ok, await nameOf(db.get('b'))], [true, 'database_closed']);
  },
};

/** For storage that a second connection can reach. */
const SHARED = {
  async 'all that was written is there after opening again'({ open }) {
    const db = await open();
    await db.bulkDocs(documents('d', 1500, 900));
    await db.put({ _id: 'logged' });
    await db.close();
    const again = await open();
    same([await countOf(again), (await again.check()).ok], [1501, true]);
    await again.put({ _id: 'later' });
    same(await countOf(await open()), 1502);
  },

  async 'connections that are created together, race and flush lose no update'({ open }) {
    const connections = await Promise.all([open(), open(), open()]);
    const work = async (db, name) => {
      for (let round = 0; round < 15; round++) {
        await db.upsert('count', ({ n = 0 }) => ({ n: n + 1 }));
        if (round % 5 === name) await db.bulkDocs(documents(`${name}-${round}-`, 100, 4500));
        if (round === 7 + name) await db.compact();
      }
    };
    await Promise.all(connections.map(work));
    const db = await open();
    same([(await db.get('count')).n, await countOf(db), (await db.check()).ok], [45, 901, true]);
  },

  async "a live read follows another connection's commits, and only those that touch it"({ open }) {
    const [reader, writer] = [await open(), await open()];
    const [get, lives] = [reader.get.bind(reader), [reader.live.get('a'), reader.live.get('b')]];
    for (const live of lives) live.subscribe(() => {});
    await writer.put({ _id: 'a', n: 1 });
    await eventually(() => lives[0].getSnapshot()?.n === 1);
    await reader.connection.reported();
    const reread = new Set();
    reader.get = (id) => (reread.add(id), get(id));
    await writer.put({ _id: 'b' });
    await eventually(() => lives[1].getSnapshot());
    same([...reread], ['b']);
    await writer.bulkDocs([{ ...(await writer.get('a')), n: 2 }, ...documents('d', 500, 900)]);
    await eventually(() => lives[0].getSnapshot().n === 2);
  },

  async 'destroying deletes every row, and another connection does not bring them back'({ open, connect }) {
    const [db, other] = [await open(), await open()];
    await db.bulkDocs(documents('d', 500, 900));
    await db.destroy();
    same(await nameOf(other.put({ _id: 'late' })), 'database_deleted');
    await other.close();
    same([await (await connect()).read([[0, 2 ** 53 - 1]]), await countOf(await open())], [[], 0]);
  },
};

export function casesFor(storageName) {
  return Object.keys(storageName.endsWith('memory') ? ALONE : { ...ALONE, ...SHARED });
}

/** `open` and `RowStorage` are the package's. */
export async function runCase({ open, RowStorage }, storage, caseName) {
  const [name, opened] = [crypto.randomUUID(), []];
  const keep = async (opening) => (opened.push(await opening), opening);
  // It loads the engine, which bare rows need too.
  await keep(open('first', { storage: 'memory' }));
  try {
    await { ...ALONE, ...SHARED }[caseName]({
      open: (options) => keep(open(name, { storage, ...options })),
      connect: () => keep(RowStorage.from(storage).open(name)),
    });
  } finally {
    for (const connection of opened) await connection.close();
  }
}
