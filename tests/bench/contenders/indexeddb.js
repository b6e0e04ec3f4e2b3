// A row for each document, with no library.
const result = (request) =>
  new Promise((resolve, reject) =>
    Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }),
  );

export async function create(name) {
  const opening = indexedDB.open(name);
  opening.onupgradeneeded = () => opening.result.createObjectStore('docs', { keyPath: '_id' });
  const db = await result(opening);
  const read = () => db.transaction('docs').objectStore('docs');
  const bulk = (docs) =>
    new Promise((oncomplete, onabort) => {
      const transaction = Object.assign(db.transaction('docs', 'readwrite'), { oncomplete, onabort });
      for (const doc of docs) transaction.objectStore('docs').put(doc);
      transaction.commit();
    });
  return {
    bulk,
    put: (doc) => bulk([doc]),
    get: (id) => result(read().get(id)),
    all: () => result(read().getAll()),
    close: () => db.close(),
  };
}
