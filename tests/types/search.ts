// Hits have the types of their collection.
import { open } from 'settee';
import { highlight, searchable } from 'settee/search';
import { z } from 'zod';
import { typeOf } from './expect.js';

const schema = z.object({ title: z.string(), site: z.object({ name: z.string() }) });
const db = await open('typed', {
  search: searchable(['text']),
  collections: { reports: { schema, search: searchable(['title', 'site.name'], { boost: { title: 2 } }) } },
});
const reports = db.collection('reports');

const [hit] = await reports.search('roof', { scopes: '*', limit: 20 });
typeOf(hit.item.title).is<string>(true);
typeOf(highlight(hit, hit.matches[0].path)[0].matched).is<boolean>(true);
typeOf(reports.live.search('roof').getSnapshot()?.[0].item.site.name).is<string | undefined>(true);
typeOf((await db.search<{ text: string }>('roof'))[0].doc.text).is<string>(true);

// @ts-expect-error A boost names one of the fields.
searchable(['title'], { boost: { titel: 2 } });
// @ts-expect-error The fields go through `searchable`.
await open('typed', { search: ['text'] });
// @ts-expect-error Plain documents have no scopes.
await db.search('roof', { scope: 'north' });
