import { counter, open, text } from 'settee';

const amounts = { map: (doc, emit) => emit([doc.category, doc.created], doc.amount), reduce: '_sum' };
const views = { amounts };
const indexes = { byAmount: ['amount'] };

export { open };

function settle(sync) {
  return sync.settled().then(() => sync);
}

export async function create(name, { durability = 'strict', indexing = 'on-query', encryption } = {}) {
  const db = await open(name, {
    durability,
    encryption,
    indexing,
    views,
    indexes,
    collections: { items: { views, indexes } },
  });
  return {
    db,
    bulk: (docs) => db.bulkDocs(docs),
    put: (doc) => db.put(doc),
    get: (id) => db.get(id),
    all: async () => (await db.allDocs({ include_docs: true })).rows.map((row) => row.doc),
    query: async (options) => (await db.query('amounts', options)).rows,
    pull: (url) => db.pull(url),
    push: (url) => db.push(url),
    live: (url, listener) => (db.subscribe((change) => listener(change.id)), settle(db.sync(url))),
    close: () => db.close(),
  };
}

/** An item with this many changes, and a function that makes one more. */
export async function busyItem(changes) {
  const db = await open('busy', {
    storage: 'memory',
    collections: { items: { merge: { visits: counter() } } },
  });
  const items = db.collection('items');
  await items.create({ title: '', visits: 0 }, { id: 'i' });
  const update = () =>
    items.update('i', (draft) =>
      Object.assign(draft, { title: `Title ${draft.visits}`, visits: draft.visits + 1 }),
    );
  for (let count = 1; count < changes; count++) await update();
  return update;
}

export async function replay({ txns }) {
  const db = await open('trace', { storage: 'memory', collections: { notes: { merge: { body: text() } } } });
  const notes = db.collection('notes');
  const start = (await notes.create({ body: '' }, { id: 'n' }))._version;
  const ids = [];
  for (const { parents, patches } of txns) {
    let version = parents.length > 0 ? parents.flatMap((parent) => ids[parent]) : start;
    for (const [index, deleted, inserted] of patches)
      version = [await notes.splice('n', ['body'], index, deleted, inserted, { version })];
    ids.push(version);
  }
  return (await notes.get('n')).body;
}

const NOTES = { notes: { merge: { body: text() } } };

function noteIn(db) {
  const notes = db.collection('notes');
  return {
    db,
    async type(edits) {
      for (const [index, deleted, inserted] of edits)
        await notes.splice('n', ['body'], index, deleted, inserted);
    },
    read: async () => (await notes.get('n')).body,
    async save(url) {
      await db.compact();
      await db.push(url);
      return url;
    },
  };
}

export async function openNote(name, { body = '', storage = 'memory' } = {}) {
  const db = await open(name, { storage, durability: 'relaxed', collections: NOTES });
  if ((await db.info()).update_seq === 0) await db.collection('notes').create({ body }, { id: 'n' });
  return noteIn(db);
}

export async function loadNote(url) {
  const db = await open('loaded', { storage: 'memory', collections: NOTES });
  await db.pull(url);
  return noteIn(db);
}
