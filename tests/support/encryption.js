// A database with a secret planted in everything that it stores. Both Node and pages import this, so it imports nothing.

/** In lower case and one word, so that a search index holds it as it is. */
export const SECRET = 'xylophagous';

export const definitions = (searchable) => ({
  views: { byText: { map: (doc, emit) => emit(doc.text, doc._id) } },
  collections: { [`${SECRET}-reports`]: { search: searchable(['title']), indexes: { byTitle: ['title'] } } },
});

/** Text that does not compress, from a seed. */
function noise(seed, length) {
  let [state, text] = [seed + 1, ''];
  while (text.length < length) text += (state = (state * 48_271) % 2_147_483_647).toString(36);
  return text;
}

/** Fills pages, long values, indexes and the log. `count` documents take about a kilobyte each. */
export async function plant(db, count = 500) {
  const [reports, scope] = [db.collection(`${SECRET}-reports`), `${SECRET}-scope`];
  await db.bulkDocs(
    Array.from({ length: count }, (_, n) => ({
      _id: `${SECRET}-${n}`,
      text: `${SECRET} ${n}`,
      pad: noise(n, 900),
    })),
  );
  await reports.create(
    { _id: `${SECRET}-item`, title: `A ${SECRET} beetle` },
    { scope, meta: { by: SECRET } },
  );
  const file = new Blob([noise(1, 100_000), SECRET]);
  await reports.putAttachment(`${SECRET}-item`, `${SECRET}.txt`, file, { scope });
  await read(db);
  await db.compact();
  await db.put({ _id: `_local/${SECRET}`, text: SECRET });
  await db.put({ _id: `${SECRET}-logged`, text: SECRET });
}

/** Reads by every way that there is. The result is equal for equal databases. */
export async function read(db) {
  const [reports, scope] = [db.collection(`${SECRET}-reports`), `${SECRET}-scope`];
  const file = await reports.getAttachment(`${SECRET}-item`, `${SECRET}.txt`, { scope });
  const { rows } = await db.allDocs({ include_docs: true });
  return {
    documents: rows.length,
    letters: rows.reduce((sum, { doc }) => sum + (doc.pad?.length ?? 0), 0),
    view: (await db.query('byText', { key: `${SECRET} 7` })).rows.map((row) => row.value),
    hits: (await reports.search(SECRET, { scope })).map(({ item }) => item.title),
    found: (await reports.find({ selector: { title: { $gt: 'A' } }, scope })).docs.length,
    file: (await file.text()).slice(-20),
    faults: (await db.check()).faults,
  };
}
