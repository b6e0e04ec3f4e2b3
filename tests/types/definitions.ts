// Types flow from what `open` is given to items, views and rules.
import type { Collection, Database, Json, OpenOptions, SchemaIssue } from 'settee';
import { counter, defineCollection, each, open, rows, set, text, value } from 'settee';
import * as v from 'valibot';
import { z } from 'zod';
import { typeOf } from './expect.js';

const schema = z.object({
  site: z.string(),
  visits: z.number(),
  tags: z.array(z.string()),
  checklist: z.array(z.object({ id: z.string(), label: z.string().optional() })),
  position: z.object({ x: z.number() }).nullable(),
  votes: z.record(z.string(), z.number()),
});

const people = defineCollection({
  schema: v.object({ name: v.string() }),
  upgrades: [(old: { first: string }) => ({ name: old.first }), (old) => old],
  views: { byName: { map: (person) => typeOf(person.name).is<string>(true) } },
});

const db = await open('typed', {
  collections: {
    reports: {
      schema,
      merge: {
        visits: counter(),
        tags: set(),
        checklist: rows('id', { label: text() }),
        position: value(),
        votes: each(counter()),
      },
      views: {
        bySite: { map: (report) => typeOf(report.visits).is<number>(true), reduce: '_sum' },
        top: { from: 'bySite', map: (row) => typeOf(row.value).is<Json>(true) },
        byTime: { events: true, map: (event) => typeOf(event.time).is<number>(true) },
        // @ts-expect-error The schema has no such member.
        wrong: { map: (report, emit) => emit(report.cite) },
      },
    },
    notes: {
      merge: { body: text(), tags: set<string>() },
      views: { byTag: { map: (note) => typeOf(note.tags).is<string[] | undefined>(true) } },
    },
    people,
  },
  views: { byType: { map: (doc) => typeOf(doc._rev).is<string>(true) } },
});

// Items.
const reports = db.collection('reports');
const report = (await reports.all())[0];
typeOf(report.site).is<string>(true);
typeOf(report._invalid).is<SchemaIssue[] | undefined>(true);
typeOf((await db.collection('people').get('p'))?.name).is<string | undefined>(true);
typeOf((await db.collection('notes').create({})).body).is<string | undefined>(true);
typeOf((await db.collection('notes').create({ other: 1 })).other).is<unknown>(true);
typeOf((await db.collection('undefined').create({})).anything).is<unknown>(true);
typeOf((await db.collection<{ n: number }>('own').create({ n: 1 })).n).is<number>(true);
await reports.update('r', (draft) => typeOf(draft.tags).is<string[]>(true));
await db.transaction(async (all) =>
  typeOf((await all.collection('people').create({ name: 'Al' })).name).is<string>(true),
);
// @ts-expect-error A member is missing.
await reports.create({ site: 'A' });
// @ts-expect-error A member has the wrong type.
await reports.save({ ...report, visits: 'many' });
// @ts-expect-error The rule says that it is a string.
await db.collection('notes').create({ body: 7 });

// Views.
typeOf((await reports.query('bySite', { include_docs: true })).rows[0].doc?.site).is<string | undefined>(
  true,
);
typeOf((await reports.find({ selector: {} })).docs[0].visits).is<number>(true);
typeOf((await reports.query<number>('bySite')).rows[0].value).is<number>(true);
await Promise.all([db.query('byType'), db.query('design/view'), db.collection('people').query('byName')]);
// @ts-expect-error That view is another collection's.
await reports.query('byTag');
// @ts-expect-error There is no such view.
await db.query('bySite');

// Rules.
// @ts-expect-error A string is no counter.
await open('a', { collections: { reports: { schema, merge: { site: counter() } } } });
// @ts-expect-error The schema has no such member.
await open('a', { collections: { reports: { schema, merge: { cite: text() } } } });
const checklist = rows('id', { label: counter() });
// @ts-expect-error A row's label is no counter.
await open('a', { collections: { reports: { schema, merge: { checklist } } } });
// @ts-expect-error A nested number is no text.
await open('a', { collections: { reports: { schema, merge: { position: { x: text() } } } } });
// @ts-expect-error That is no rule.
await open('a', { collections: { reports: { merge: { site: 'text' } } } });
// @ts-expect-error That is no schema.
await open('a', { collections: { reports: { schema: { site: 'string' } } } });

// Code that knows nothing of the definitions takes them all the same.
declare const options: OpenOptions;
const loose: Database[] = [db, await open('a'), await open('a', options)];
await loose[0].collection('reports').query('any');
typeOf((await loose[0].collection('reports').all())[0].site).is<unknown>(true);
await (await open('a', options)).collection('reports').query('any');
await (db.collection('people') satisfies Collection<{ name: string }>).all();
await db.syncOnce(loose[0]);

// Streams.
const stream = db.stream<{ amount: number }>('accounts', 'a');
typeOf(await stream.state((total, event) => total + event.amount, 0)).is<number>(true);
// @ts-expect-error That is not this stream's event.
await stream.append({ amount: 'some' });
