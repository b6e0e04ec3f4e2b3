import assert from 'node:assert/strict';
import { test } from 'node:test';
import { searchable } from 'settee/search';
import { createDatabase } from '../support/couch.js';
import { device, numbered } from '../support/helpers.js';

test('what is evicted or forgotten leaves the search index, and returns with a pull', async (t) => {
  const search = searchable(['body']);
  const [{ url }, db] = [
    await createDatabase(t),
    await device(t, { search, collections: { notes: { search } } }),
  ];
  const notes = db.collection('notes');
  for (const scope of ['north', 'south']) await notes.createMany(numbered(30, { body: 'roof' }), { scope });
  await db.bulkDocs(numbered(30, { body: 'roof' }));
  await db.syncOnce(url);
  const counts = async () =>
    [await notes.search('roof', { scopes: '*' }), await db.search('roof')].map(({ length }) => length);
  assert.deepEqual(await counts(), [60, 30]);

  await db.forget({ scopes: ['north'] });
  await notes.evict(['d0'], { scope: 'south' });
  await db.evict(['d0']);
  assert.deepEqual(await counts(), [29, 29]);

  await notes.refetch(undefined, { scope: 'south' });
  await db.refetch();
  await db.syncOnce(url, { scopes: ['north'] });
  await db.syncOnce(url);
  assert.deepEqual(await counts(), [60, 30]);
});
