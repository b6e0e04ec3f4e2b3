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

/** Its index is saved as one JSON text in IndexedDB. With `readsNotes`, the notes are there too, and hits are read. */
export async function openNotes({ readsNotes }) {
  const opening = indexedDB.open('notes');
  opening.onupgradeneeded = () => opening.result.createObjectStore('saved');
  const [database, notes] = [await done(opening), []];
  const saved = (mode) => database.transaction('saved', mode, { durability: 'strict' }).objectStore('saved');
  let index = new MiniSearch(OPTIONS);
  return {
    store: (batch) => notes.push(...batch),
    build: () => index.addAll(notes),
    save() {
      const store = saved('readwrite');
      for (const note of readsNotes ? notes : []) store.put(note, note._id);
      store.put(JSON.stringify(index), 'index');
      return done(store.transaction);
    },
    async load() {
      index = MiniSearch.loadJSON(await done(saved().get('index')), OPTIONS);
    },
    async search(text, limit) {
      const hits = index.search(text).slice(0, limit);
      if (!readsNotes) return hits.map(({ id }) => id);
      const store = saved();
      return (await Promise.all(hits.map(({ id }) => done(store.get(id))))).map(({ _id }) => _id);
    },
  };
}
