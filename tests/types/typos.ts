// Misspelt names do not compile where there is a schema, and every other way to write them still does.
import type { Collection, Database, DatabaseTypes, Fields, FindRequest, MemberPath, Selector } from 'settee';
import { open, text } from 'settee';
import { useLive } from 'settee/react';
import { z } from 'zod';
import { typeOf } from './expect.js';

interface Tree {
  name: string;
  children: Tree[];
}
declare const tree: z.ZodType<Tree, Tree>;

const schema = z.object({
  site: z.string(),
  body: z.string().optional(),
  visits: z.number(),
  tags: z.array(z.string()),
  checklist: z.array(z.object({ id: z.string(), label: z.string().nullable() })),
  position: z.object({ x: z.number() }).nullable(),
  votes: z.record(z.string(), z.object({ why: z.string() })),
  state: z.union([z.object({ open: z.boolean() }), z.object({ closedBy: z.string() })]),
  extra: z.unknown(),
  tree,
});
type Report = z.input<typeof schema>;

const db = await open('typed', {
  views: { byType: { map: (doc, emit) => emit(doc.type) } },
  collections: {
    reports: { schema, views: { bySite: { map: (report, emit) => emit(report.site) } } },
    notes: { schema: z.looseObject({ title: z.string() }) },
    team1: { schema },
    drafts: { merge: { body: text() } },
  },
});
const reports = db.collection('reports');
declare const [name, names, index]: [string, string[], number];

// Collections.
// @ts-expect-error Two letters are swapped.
db.collection('reprots');
// @ts-expect-error The last letter is missing.
db.collection('report');
// @ts-expect-error A letter is missing.
db.collection('repots');
// @ts-expect-error A letter is doubled.
db.collection('repports');
// @ts-expect-error A letter is wrong.
db.collection('reportz');
// @ts-expect-error The case is wrong.
db.collection('Reports');
// @ts-expect-error A stream's collection is checked too.
db.stream('reprots', 'r1');
// @ts-expect-error So is a timeline's.
await db.timeline('reprots');
// @ts-expect-error And one in a transaction.
await db.transaction((all) => all.collection('ntoes').get('n1'));
// @ts-expect-error And one in a computation.
db.live.compute((read) => read.collection('ntoes').all());
db.collection(name);
db.collection('visits');
db.collection('votes');
db.collection('nodes');
db.collection('team2');
db.collection('reports2');
db.collection('draft');
db.collection(`reports-${name}`);
db.collection<Fields>('report');
db.stream('reports', 'r1');
export const anyName = <Name extends string>(given: Name) => db.collection(given);
export const anyDatabase = <Types extends DatabaseTypes>(given: Database<Types>) => [
  given.collection('reports').find({ selector: { site: 'A' } }),
  given.stream('reports', 'r1'),
  given.live.query('byType'),
  given.collection('reports').splice('r1', ['body'], 0, 0),
];

// Views.
// @ts-expect-error There is no such view.
reports.live.query('bySight');
// @ts-expect-error Nor for a page.
reports.live.page('bySight', { limit: 5 });
// @ts-expect-error That view is a collection's.
db.live.query('bySite');
// @ts-expect-error The collection has no views.
db.collection('notes').live.query('bySite');
// @ts-expect-error Nor on a snapshot.
db.live.compute((read) => read.collection('reports').query('bySight'));
// @ts-expect-error Nor over plain documents there.
db.live.compute((read) => read.query('byTpye'));
reports.live.query('bySite');
reports.live.query(name);
reports.live.query<number>(name);
db.live.query('byType');
db.live.query('design/view');

// Selectors.
await reports.find({
  selector: {
    _id: { $gt: null },
    '_attachments.photo.type': 'image/png',
    site: { $in: ['A'], $ne: new Date() },
    body: new Date(),
    'position.x': { $gte: 1 },
    position: { x: 1 },
    'tags.0': 'new',
    tags: { $elemMatch: { $regex: '^n' }, $size: 2 },
    checklist: { $allMatch: { label: { $not: { $type: 'null' } } } },
    'votes.al.why': { $exists: true },
    'extra.any.thing': { more: 1 },
    'tree.children.0.children.1.name': 'leaf',
    'a\\.b': 1,
    $or: [{ 'state.open': true }, { 'state.closedBy': 'al' }, { $nor: [{ visits: 0 }] }],
  },
  sort: ['site', { 'position.x': 'desc' }, { visits: 'asc' }, '_id'],
  fields: ['_id', 'checklist.0.label'],
  scopes: '*',
});
// @ts-expect-error There is no such field.
await reports.find({ selector: { cite: 'A' } });
// @ts-expect-error Nor at the end of a path.
await reports.find({ selector: { 'position.y': 1 } });
// @ts-expect-error Nor in a nested selector.
await reports.find({ selector: { position: { y: 1 } } });
// @ts-expect-error Nor in one of several.
await reports.find({ selector: { $or: [{ site: 'A' }, { $not: { cite: 'A' } }] } });
// @ts-expect-error Nor in an element.
await reports.find({ selector: { checklist: { $elemMatch: { lable: 'A' } } } });
// @ts-expect-error A path goes into an array only by an index.
await reports.find({ selector: { 'checklist.label': 'A' } });
// @ts-expect-error There is no such operator.
await reports.find({ selector: { visits: { $gtt: 1 } } });
// @ts-expect-error There is no such option.
await reports.find({ selector: {}, limt: 1 });
// @ts-expect-error The live form is checked.
reports.live.find({ selector: { cite: 'A' } });
// @ts-expect-error So is `explain`.
await reports.explain({ selector: { cite: 'A' } });
// @ts-expect-error And a snapshot's.
db.live.compute((read) => read.collection('reports').find({ selector: { cite: 'A' } }));

// Sorts and fields.
// @ts-expect-error There is no such field.
await reports.find({ selector: {}, sort: ['site', 'vists'] });
// @ts-expect-error Nor with a direction.
await reports.find({ selector: {}, sort: [{ site: 'asc' }, { vists: 'desc' }] });
// @ts-expect-error There is no such direction.
await reports.find({ selector: {}, sort: [{ visits: 'down' }] });
// @ts-expect-error There is no such field to give.
await reports.find({ selector: {}, fields: ['cite'] });

// What is known only at run time passes, as does a collection with no schema or an open one.
declare const [request, selector, path, root]: [FindRequest, Selector, MemberPath, Tree];
const built = { selector: { site: 'A' }, sort: ['visits'] };
await Promise.all([reports.find(request), reports.find({ ...request, limit: 1 }), reports.find(built)]);
await reports.find({ selector: { ...selector, site: 'A', $and: [selector] }, sort: names, fields: names });
await reports.find({
  selector: { [name]: 1, tree: root },
  sort: [{ [name]: 'desc' }, `votes.${name}.why`, `tags.${index}`],
});
await reports.find({ selector: index ? { site: 'A' } : {}, sort: index ? ['site'] : undefined });
await db.collection('notes').find({ selector: { other: 1 }, sort: ['other'] });
await db.collection('drafts').find({ selector: { other: 1 }, sort: ['other'] });
await db.collection<{ n: number }>('own').find({ selector: { other: 1 } });
export const sortedBy = <Key extends keyof Report>(key: Key, value: Report[Key]) =>
  reports.find({ selector: { [key]: value }, sort: [key] });
export const atSite = <Site extends string>(site: Site) => reports.find({ selector: { site } });
export const anyItems = <T extends object>(items: Collection<T>) =>
  Promise.all([items.find({ selector: { n: 1 }, sort: ['n'] }), items.splice('a', ['body'], 0, 0)]);
await anyItems(reports);
export const loose: [Collection<Report>, Database] = [reports, db];

// Paths.
await reports.splice('r1', ['body'], 0, 0, 'Wet');
await reports.splice('r1', ['checklist', 0, 'label'], 0, 0);
await reports.splice('r1', ['checklist', name, 'label'], 0, 0);
await reports.splice('r1', ['checklist', ['c1'], 'label'], 0, 0);
await reports.splice('r1', ['votes', name, 'why'], 0, 0);
await reports.splice('r1', ['tags', index], 0, 0);
await reports.splice('r1', ['extra', 'any'], 0, 0);
await Promise.all([
  reports.splice('r1', path, 0, 0),
  reports.splice('r1', [name], 0, 0),
  reports.splice('r1', names, 0, 0),
]);
await reports.reset('r1', ['position', 'x'], 0);
await db.collection('drafts').splice('d1', ['other'], 0, 0);
export const typeInto = <Key extends 'site' | 'body'>(key: Key) => reports.splice('r1', [key], 0, 0);
// @ts-expect-error There is no such member.
await reports.splice('r1', ['bdoy'], 0, 0);
// @ts-expect-error Nor in a row.
await reports.splice('r1', ['checklist', 'c1', 'lable'], 0, 0);
// @ts-expect-error A number is no text.
await reports.splice('r1', ['visits'], 0, 0);
// @ts-expect-error There is no such member to reset.
await reports.reset('r1', ['vists'], 0);
// @ts-expect-error Nor in a transaction.
await db.transaction((all) => all.collection('reports').reset('r1', ['vists'], 0));

// Computations and pages.
const sites = db.live.compute(async (read) =>
  (await read.collection('reports').all()).map(({ site }) => site),
);
typeOf(sites.getSnapshot()).is<string[] | undefined>(true);
const list = reports.live.page('bySite', { limit: 5, include_docs: true });
typeOf(list.getSnapshot()?.rows[0].doc?.visits).is<number | undefined>(true);
typeOf(list.more()).is<Promise<void>>(true);
typeOf(useLive(() => (index ? list : undefined), [], { keepPrevious: true }).more()).is<Promise<void>>(true);
typeOf(useLive(() => list, []).value?.hasMore).is<boolean | undefined>(true);
// @ts-expect-error Only a page has more.
void useLive(() => sites, []).more;
// @ts-expect-error A snapshot has no writing calls.
db.live.compute((read) => void read.put);
// @ts-expect-error Nor have its collections.
db.live.compute((read) => void read.collection('reports').remove);
