// Live reads of every form, and writes of every kind. Both Node and pages import this, so it imports nothing.

const VIEWS = {
  byN: { map: (doc, emit) => emit(doc.n ?? null, doc.link ? { _id: doc.link } : 1), reduce: '_count' },
  byTag: { map: (doc, emit) => doc.tags?.forEach((tag) => emit([tag, doc.n], doc.note)) },
  byPlace: { map: (doc, emit) => doc.place && emit(doc.place) },
  counts: { from: 'byN', group_level: 1, map: (group, emit) => emit(group.value, group.key) },
};
export const DEFINITIONS = {
  views: VIEWS,
  indexes: { n: ['n'] },
  collections: {
    things: {
      views: { ...VIEWS, byTime: { info: true, map: ({ _info }, emit) => emit(_info.updatedAt, _info) } },
      indexes: { n: ['n'] },
    },
    others: {},
  },
};

/** The last two are in one order as UTF-16, and in the other as code points. */
const IDS = ['a', 'a1', 'a2', 'b', 'c', 'd', '\uff5e', '\u{1f600}'];
/** The last two collate as equal. */
const TAGS = ['x', 'X', 'y', '\u00e9', 'e\u0301'];
const SCOPES = ['', 'north'];

/** Writes, what the database does by itself after opening, and what it reads once for all live reads. */
const NO_READS = ['write', 'setReporting', 'getLocal', 'reclaimIndexes', 'changedSince', 'itemInfo'];

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const unlessMissing = (error) => (error.name === 'not_found' ? undefined : Promise.reject(error));

/** `[collection, method, ...arguments]` for each read. */
function everyRead() {
  const queries = (collection, scope) => [
    [collection, 'query', 'byN', { ...scope, reduce: false, include_docs: true, key: 1 }],
    [collection, 'query', 'byN', { ...scope, update_seq: true }],
    [collection, 'query', 'byN', { ...scope, stale: 'ok', reduce: false, include_docs: true, limit: 3 }],
    [collection, 'query', 'counts', scope],
    [collection, 'query', 'byN', { ...scope, group: true, startkey: 2 }],
    ...[
      {},
      { include_docs: true, limit: 3 },
      { startkey: 2, startkey_docid: 'b', skip: 1, limit: 2 },
      { descending: true, startkey: 2, endkey: 1, endkey_docid: 'b', inclusive_end: false },
      { keys: [3, 1], include_docs: true },
    ].map((options) => [collection, 'query', 'byN', { ...scope, reduce: false, ...options }]),
    ...[
      { include_docs: true },
      { limit: 3, descending: true },
      { startkey: ['X'], endkey: ['X', {}], limit: 2 },
      { key: ['\u00e9', 2], endkey: ['y'], inclusive_end: false },
    ].map((options) => [collection, 'query', 'byTag', { ...scope, ...options }]),
    [collection, 'query', 'byPlace', { ...scope, startkey: { x: 2, y: 1 } }],
    [collection, 'page', 'byTag', { ...scope, limit: 2, include_docs: true }],
    [collection, 'page', 'byN', { ...scope, limit: 1, group: true }],
    ...[
      { selector: { n: 2 } },
      { selector: {}, limit: 3, skip: 1 },
      { selector: { n: { $gt: 1 } }, sort: [{ n: 'desc' }, 'link'], limit: 2 },
      { selector: { link: { $in: ['a', 'b', 'c'] } }, sort: ['note'], fields: ['link'], limit: 3 },
      {
        selector: { $or: [{ 'place.x': 1 }, { tags: { $elemMatch: { $eq: '\u00e9' } } }] },
        sort: ['tags.0'],
      },
      {
        selector: { n: { $exists: true }, note: { $exists: false }, _id: { $gt: 'a1' } },
        sort: [{ _id: 'desc' }],
      },
      { selector: { $not: { n: 1 }, tags: { $all: ['x'] }, link: { $regex: '^[ab]' } } },
      { selector: { place: { y: { $lte: 1 } }, link: { $ne: 'a' } }, sort: ['place'] },
      { selector: { n: 1 }, execution_stats: true },
    ].map((request) => [collection, 'find', { ...scope, ...request }]),
  ];
  const pages = [
    { startkey: 'a1', endkey: 'b' },
    { startkey: 'c', endkey: 'a2', descending: true },
    { start_key: '\uff5e', include_docs: true },
    { endkey: '\u{1f600}', startkey: 'd', inclusive_end: false },
    { key: 'c', update_seq: true },
    { keys: ['b', 'd'], include_docs: true, conflicts: true },
    { limit: 2, skip: 1 },
    { limit: 2, descending: true },
    { limit: 0 },
  ];
  const lists = [
    { prefix: 'a' },
    { limit: 2 },
    { after: 'a1', limit: 2 },
    { after: '\uff5e' },
    { after: 'c', descending: true, limit: 2 },
  ];
  return [
    ...[...IDS, '_local/a', 'bulk-150'].map((id) => [undefined, 'get', id, { revs_info: true }]),
    ...pages.map((options) => [undefined, 'allDocs', options]),
    ...queries(undefined, {}),
    [undefined, 'indexes'],
    ...['*', SCOPES].flatMap((scopes) => [
      ...[...lists, { after: { _id: 'a1' }, limit: 3 }].map((options) => [
        'things',
        'all',
        { ...options, scopes },
      ]),
      ...queries('things', { scopes }),
    ]),
    ...SCOPES.flatMap((scope) => [
      ...[...IDS, 'bulk-150'].map((id) => ['things', 'get', id, { scope }]),
      ...lists.map((options) => ['things', 'all', { ...options, scope }]),
      ...queries('things', { scope }),
      ['things', 'query', 'byTime', { scope, descending: true, limit: 3 }],
      ['things', 'all', { scope, removed: true }],
      ['others', 'all', { scope, limit: 4 }],
    ]),
  ];
}

/** An ordinary read, in the shape that its live form gives. */
async function readOnce(db, [collection, method, ...args]) {
  const result = await (collection ? db.collection(collection) : db)[method](...args).catch(unlessMissing);
  return method === 'page' ? { hasMore: result.next !== undefined, rows: result.rows } : result;
}

/** Follows every read, by its live form and through `compute`. Returns a function that resolves to those that still differ from a fresh read after a long wait. */
export function followEverything(db) {
  const reads = everyRead().map((call) => {
    const [collection, method, ...args] = call;
    const lives = [(collection ? db.collection(collection) : db).live[method](...args)];
    // How far an index has got is no part of a snapshot.
    if (method !== 'indexes' && !args[1]?.stale && !args[1]?.update_seq)
      lives.push(db.live.compute((read) => readOnce(read, call)));
    for (const live of lives) live.subscribe(() => {});
    const isBehind = async () => {
      const fresh = JSON.stringify(await readOnce(db, call));
      return lives.some((live) => live.loading || live.error || fresh !== JSON.stringify(live.getSnapshot()));
    };
    return { name: JSON.stringify(call), isBehind };
  });
  const heard = new Map();
  db.subscribe(({ id, seq }) => heard.set(id, seq), { since: 0, doc_ids: ['b'] });
  const isUnheard = async () =>
    (await db.changes({ doc_ids: ['b'] })).results.some(({ seq }) => heard.get('b') !== seq);
  reads.push({ name: 'subscribe', isBehind: isUnheard });

  return async () => {
    let behind = reads;
    for (const deadline = Date.now() + 20_000; behind.length > 0 && Date.now() < deadline; await pause(2)) {
      const verdicts = await Promise.all(behind.map((read) => read.isBehind()));
      behind = behind.filter((_, index) => verdicts[index]);
    }
    return behind.map(({ name }) => name);
  };
}

/** Makes one write, which `dice`, a list of numbers from 0 to 1, chooses. `peer` is another database. */
export async function writeAtRandom(db, peer, dice) {
  const pick = (values) => values[Math.floor(dice.pop() * values.length)];
  const [id, scope, fields] = [pick(IDS), pick(SCOPES), { n: pick([1, 2, 3]), link: pick(IDS) }];
  const tags = [pick(TAGS), pick(TAGS), pick(TAGS)].slice(pick([0, 1, 2, 3]));
  Object.assign(
    fields,
    { tags, place: { y: pick([1, 2]), x: pick([1, 2]) } },
    pick([{}, { note: pick(TAGS) }]),
  );
  const collection = pick(['things', 'things', 'others']);
  const editDocument = (db) => db.upsert(id, () => fields);
  const editItem = async (db, items = db.collection(collection)) =>
    (await items.get(id, { scope }))
      ? items.update(id, (draft) => void Object.assign(draft, fields), { scope })
      : items.create({ _id: id, ...fields }, { scope });
  // More keys than a report lists one by one, and more bytes than the log takes.
  const many = () => Array.from({ length: 300 }, (_, n) => ({ _id: `bulk-${n}`, text: 'x'.repeat(1400) }));
  const writes = [
    () => editDocument(db),
    () => editDocument(db),
    () => editItem(db),
    () => editItem(db),
    () => editItem(db),
    () => db.upsert(id, (doc) => ({ ...doc, note: fields.link })),
    () => db.collection(collection).reset(id, ['note'], fields.link, { scope }),
    () => db.upsert('_design/a', () => fields),
    () => db.upsert('_local/a', () => fields),
    async () => db.remove(await db.get(id)),
    () => db.purge(id),
    () => db.collection(collection).remove(id, { scope }),
    () => db.collection(collection).evict([id], { scope }),
    () => db.evict([id]),
    () => editDocument(peer).then(() => db.pull(peer)),
    () => editItem(peer).then(() => db.pull(peer)),
    () => db.push(peer),
    () => Promise.all([db.compact(), editDocument(db)]),
    () => pick([() => db.rebuild(), () => db.bulkDocs([...many(), { _id: id, ...fields }])])(),
    () => db.collection(collection).createMany(many(), { scope }),
  ];
  await pick(writes)().catch((error) => (error.name === 'conflict' ? undefined : unlessMissing(error)));
}

/** Records the calls that the database makes into the engine, by method, but for writes. Those of its snapshots count. */
export function countEngineCalls(db) {
  const { connection } = db;
  const [prototype, calls] = [Object.getPrototypeOf(connection), []];
  const { use } = prototype;
  const spy = (engine) =>
    new Proxy(engine, {
      get: (_, name) =>
        typeof engine[name] === 'function'
          ? (...args) => (calls.push(name), engine[name](...args))
          : engine[name],
    });
  prototype.use = function (action) {
    const isOwn = (this.origin ?? this) === connection;
    return use.call(this, isOwn ? (engine) => action(spy(engine)) : action);
  };
  /** Resolves to the calls since the last time, once every commit so far has been reported and acted on. */
  return async () => {
    for (let seen = -1; seen < calls.length; await pause(15)) {
      seen = calls.length;
      await connection.reported();
    }
    return calls.splice(0).filter((method) => !NO_READS.includes(method));
  };
}
