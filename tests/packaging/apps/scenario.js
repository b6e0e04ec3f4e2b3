// What every app runs: two devices write apart, sync, merge and query. The server keeps both edits.
export async function runScenario({ open, counter, text }, { url, storage = 'indexeddb' }) {
  const views = { byTitle: { map: (note, emit) => emit(note.title, note.visits), reduce: '_sum' } };
  const options = { storage, collections: { notes: { merge: { body: text(), visits: counter() }, views } } };
  const run = crypto.randomUUID();
  const [a, b] = [await open(`a-${run}`, options), await open(`b-${run}`, options)];
  const edit = (db, change) =>
    db
      .collection('notes')
      .update('roof', (note) => Object.assign(note, change(note), { visits: note.visits + 1 }));

  await a.collection('notes').create({ title: 'Roof', body: 'slates', visits: 0 }, { id: 'roof' });
  for (const db of [a, b]) await db.syncOnce(url);
  await edit(a, ({ body }) => ({ body: `Two ${body}` }));
  await edit(b, ({ body }) => ({ title: 'Barn roof', body: `${body} are loose` }));
  for (const db of [a, b, a]) await db.syncOnce(url);

  const results = [];
  for (const db of [a, b]) {
    const { body } = await db.collection('notes').get('roof');
    const { rows } = await db.collection('notes').query('byTitle', { group: true });
    results.push({ body, rows });
    await db.destroy();
  }
  return results;
}

/** The titles of the server's notes. With no database open, the consumer must load the engine to merge them. */
export async function consumeTitles(consume, url) {
  const titles = [];
  const consumer = consume(url, 'test', ({ doc }) => titles.push(doc.title), {
    collection: 'notes',
    onError: reportError,
  });
  await consumer.settled();
  await consumer.stop();
  return titles;
}
