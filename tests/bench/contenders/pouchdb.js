import indexeddb from 'pouchdb-adapter-indexeddb';
import PouchDB from 'pouchdb-browser';

PouchDB.plugin(indexeddb);

const DESIGN = {
  _id: '_design/app',
  views: {
    amounts: { map: 'function (doc) { emit([doc.category, doc.created], doc.amount); }', reduce: '_sum' },
  },
};
const BEST = { batch_size: 1000 };

export async function create(name, { adapter }) {
  const db = new PouchDB(name, { adapter, view_update_changes_batch_size: 1000 });
  return {
    bulk: (docs) => db.bulkDocs(docs),
    put: (doc) => db.put(doc),
    get: (id) => db.get(id),
    all: async () => (await db.allDocs({ include_docs: true })).rows.map((row) => row.doc),
    defineView: () => db.put(DESIGN),
    query: async (options) => (await db.query('app/amounts', options)).rows,
    pull: (url) => db.replicate.from(url, BEST),
    push: (url) => db.replicate.to(url, BEST),
    live(url, listener) {
      db.changes({ live: true, since: 'now' }).on('change', (change) => listener(change.id));
      return new Promise((resolve) => db.sync(url, { ...BEST, live: true }).once('paused', () => resolve()));
    },
    count: async () => (await db.info()).doc_count,
    close: () => db.close(),
  };
}
