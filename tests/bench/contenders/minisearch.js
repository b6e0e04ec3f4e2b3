import MiniSearch from 'minisearch';

const OPTIONS = {
  idField: '_id',
  fields: ['title', 'body'],
  searchOptions: { prefix: true, combineWith: 'AND' },
};

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Its index is saved as one JSON text in IndexedDB. The notes themselves are not stored. */
export async function openNotes() {
  const opening = indexedDB.open('notes');
  opening.onupgradeneeded = () => opening.result.createObjectStore('saved');
  const [database, notes] = [await done(opening), []];
  let index = new MiniSearch(OPTIONS);
  return {
    store: (batch) => notes.push(...batch),
    build: () => index.addAll(notes),
    save() {
      const transaction = database.transaction('saved', 'readwrite', { durability: 'strict' });
      transaction.objectStore('saved').put(JSON.stringify(index), 'index');
      return done(transaction);
    },
    async load() {
      index = MiniSearch.loadJSON(
        await done(database.transaction('saved').objectStore('saved').get('index')),
        OPTIONS,
      );
    },
    search: (text, limit) =>
      index
        .search(text)
        .slice(0, limit)
        .map(({ id }) => id),
  };
}
