import { open } from 'settee';
import { searchable } from 'settee/search';

export async function openNotes() {
  const collections = { notes: { search: searchable(['title', 'body']) } };
  const db = await open('notes', { indexing: 'on-query', collections });
  const notes = db.collection('notes');
  return {
    store: (batch) => notes.createMany(batch),
    build: () => notes.search('a', { limit: 1 }),
    async save() {
      // The merges that follow a build get their time, as they would in an open app.
      await new Promise((resolve) => setTimeout(resolve, 5000));
      await db.put({ _id: 'strict' });
      await db.close();
    },
    load() {},
    search: async (text, limit) => (await notes.search(text, { limit })).map(({ item }) => item._id),
  };
}
