import Dexie from 'dexie';

export async function create(name) {
  const db = new Dexie(name);
  db.version(1).stores({ docs: '_id' });
  await db.open();
  return {
    bulk: (docs) => db.docs.bulkAdd(docs),
    put: (doc) => db.docs.put(doc),
    get: (id) => db.docs.get(id),
    all: () => db.docs.toArray(),
    close: () => db.close(),
  };
}
