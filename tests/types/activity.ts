// The types of history, the trash, created indexes and conversion.
import { type Difference, type ItemInfo, type Unsent, open } from 'settee';
import { convert } from 'settee/convert';
import { z } from 'zod';
import { typeOf } from './expect.js';

const db = await open('typed', {
  meta: () => ({ by: 'al' }),
  collections: {
    reports: {
      schema: z.object({ site: z.string() }),
      views: {
        recent: { info: true, map: (report, emit) => emit(report._info.updatedAt, report.site) },
        // @ts-expect-error Only a view with `info` is given it.
        plain: { map: (report, emit) => emit(report._info) },
      },
    },
  },
});
const reports = db.collection('reports');

typeOf(await reports.info('r')).is<ItemInfo | undefined>(true);
typeOf(await reports.info(['r'])).is<(ItemInfo | undefined)[]>(true);
typeOf(reports.live.info('r').getSnapshot()).is<ItemInfo | undefined>(true);
typeOf((await reports.changes({ include_docs: true })).results[0].doc?.site).is<string | undefined>(true);
typeOf(await reports.diff('r', [])).is<Difference[]>(true);
typeOf((await reports.undelete('r')).site).is<string>(true);
typeOf((await reports.all({ removed: true }))[0].site).is<string>(true);
typeOf(db.live.unsent('https://example.org/db').getSnapshot()).is<Unsent[] | undefined>(true);

await reports.createIndex({ index: { fields: ['site'] }, name: 'bySite' });
await db.deleteIndex((await db.getIndexes()).indexes[1]);
// @ts-expect-error An index needs fields.
await db.createIndex({ index: {} });

await convert(db, 'reports', { selector: {}, map: ({ place }: { place: string }) => ({ site: place }) });
