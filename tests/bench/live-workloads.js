// What live reads cost. These run in a page, as the other workloads do.
import { each, expect } from './measure.js';

const [ROWS, OWNERS] = [5000, 50];
const definition = {
  views: { byOwner: { map: (row, emit) => emit([row.owner, row.due]) } },
  indexes: { owner: ['owner'] },
};
const rowAt = (n) => ({
  _id: `r${String(n).padStart(5, '0')}`,
  owner: `o${n % OWNERS}`,
  due: n,
  edit: 0,
  text: 'x'.repeat(200),
});
const median = (values) => values.sort((left, right) => left - right)[values.length >> 1];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function filled({ open }, name, storage, count) {
  const collections = { tasks: definition };
  const db = await open(name, {
    storage,
    durability: 'relaxed',
    indexing: 'on-query',
    ...definition,
    collections,
  });
  const rows = Array.from({ length: count }, (_, n) => rowAt(n));
  await db.bulkDocs(rows);
  await db.collection('tasks').createMany(rows);
  return db;
}

/** Resolves to a function that stops it, once it has loaded. */
function follow(live, listener = () => {}) {
  return new Promise((resolve, reject) => {
    const stop = live.subscribe((value) => {
      if (live.error) reject(live.error);
      else if (!live.loading) resolve(stop);
      listener(value);
    });
  });
}

/** Most of the reads are of the very collection that is written, and none is of the rows that are. */
export async function unrelatedReads(contender, options, storage) {
  const db = await filled(contender, `unrelated-${storage}`, storage, ROWS);
  const tasks = db.collection('tasks');
  const readsOf = (n) => [
    tasks.live.get(rowAt(n)._id),
    tasks.live.find({ selector: { owner: `o${n}` } }),
    tasks.live.query('byOwner', { startkey: [`o${n}`], endkey: [`o${n}`, {}], include_docs: true }),
    n % 2
      ? tasks.live.all({ after: rowAt(n * OWNERS)._id, limit: 20 })
      : db.live.allDocs({ include_docs: true }),
    db.live.compute((read) =>
      read.collection('tasks').find({ selector: { owner: `o${n}`, due: { $lt: 500 } } }),
    ),
  ];
  // Edits go round many items, so that no history grows long.
  const ids = Array.from({ length: ROWS }, (_, n) => n)
    .filter((n) => n > ROWS / 4 && n % OWNERS >= 20)
    .map((n) => rowAt(n)._id);
  const count = storage === 'memory' ? 500 : 100;
  let edit = 0;
  // The time includes whatever the reads still have to do after the last write.
  const writes = () =>
    each(count, async (run) => {
      await tasks.update(ids[++edit % ids.length], (draft) => void (draft.edit = edit));
      if (run === count - 1) (await follow(db.live.compute(() => true)))();
    });
  const ratios = [];
  await writes();
  for (let turn = 0; turn < 15; turn++) {
    const before = await writes();
    let changes = 0;
    const lives = Array.from({ length: 20 }, (_, n) => readsOf(n)).flat();
    const stops = await Promise.all(lives.map((live) => follow(live, () => changes++)));
    await pause(100);
    changes = 0;
    const followed = await writes();
    expect(changes, 0, 'the unrelated reads');
    for (const stop of stops) stop();
    ratios.push((2 * followed) / (before + (await writes())));
  }
  await db.close();
  return { ratio: median(ratios) };
}

const LISTS = {
  all: (db) => db.collection('tasks').live.all(),
  allDocs: (db) => db.live.allDocs({ include_docs: true }),
  query: (db) => db.collection('tasks').live.query('byOwner', { include_docs: true }),
  find: (db) => db.collection('tasks').live.find({ selector: { due: { $gte: 0 } }, sort: [{ due: 'desc' }] }),
};

/** The time from the start of a write until the list's listener is called. */
async function patch(db, kind, turn) {
  let [shown, latest] = [() => {}];
  const stop = await follow(LISTS[kind](db), (value) => shown((latest = value)));
  const edit = (id, value) =>
    kind === 'allDocs'
      ? db.upsert(id, (doc) => ({ ...doc, edit: value }))
      : db.collection('tasks').update(id, (draft) => void (draft.edit = value));
  const time = await each(100, (run) =>
    Promise.all([
      new Promise((resolve) => (shown = resolve)),
      edit(rowAt(run % OWNERS)._id, `${kind} ${turn} ${run}`),
    ]),
  );
  const rows = (latest.rows ?? latest.docs ?? latest).map((row) => row.doc ?? row);
  expect(
    rows.find(({ _id }) => _id === rowAt(OWNERS - 1)._id).edit,
    `${kind} ${turn} 99`,
    `the list of ${kind}`,
  );
  stop();
  return time;
}

export async function patches(contender, options, storage) {
  const [short, long] = [
    await filled(contender, 'short', storage, OWNERS),
    await filled(contender, 'long', storage, ROWS),
  ];
  const figures = { patchRatio: 0 };
  for (const kind of Object.keys(LISTS)) {
    const times = [[], []];
    for (let turn = 0; turn < 5; turn++)
      for (const [size, db] of [short, long].entries()) times[size].push(await patch(db, kind, turn));
    figures[`${kind} patch`] = median(times[1]);
    figures.patchRatio = Math.max(figures.patchRatio, median(times[1]) / median(times[0]));
  }
  await Promise.all([short.close(), long.close()]);
  return figures;
}
