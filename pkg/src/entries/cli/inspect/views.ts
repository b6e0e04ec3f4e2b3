// What `inspect` shows. Each view is made once as data, for programs, and once as text.
import { hasName } from '../../../common/errors.js';
import type { Item, ItemChange } from '../../../types/items.js';
import { toTable } from '../output.js';
import type { Source } from './source.js';

export interface View {
  data: unknown;
  text: string;
}

export interface Selection {
  scope: string | undefined;
  limit: number;
  after: string | undefined;
  removed: boolean;
}

interface Trouble {
  kind: string;
  collection?: string;
  scope?: string;
  id?: string;
  record?: string;
  reason: string;
}

const LONGEST_CELL = 70;

const clip = (text: string) =>
  text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL - 1).toWellFormed()}…` : text;
const brief = (value: unknown) => clip(JSON.stringify(value) ?? '');
const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? '' : 's'}`;
const paragraphs = (...parts: (string | false)[]) => parts.filter(Boolean).join('\n\n');
const table = (head: string[], rows: string[][], empty: string) =>
  rows.length > 0 ? toTable([head, ...rows]) : empty;

/** A writer's clock may be anything, and a seed has none. */
const timeOf = (at: number | undefined) => (at && new Date(at).toJSON()?.replace(/\.\d+/, '')) || '';

function fieldsOf(value: object): object {
  return Object.fromEntries(
    Object.entries(value).filter(([name]) => !/^_(id|rev|version|scope)$/.test(name)),
  );
}

/** The rows up to the limit, of a list that was read with one more, and a word on the rest. */
function pageOf<Row>(rows: Row[], limit: number): { shown: Row[]; more: boolean; note: string | false } {
  const more = rows.length > limit;
  return {
    shown: rows.slice(0, limit),
    more,
    note: more && 'There are more. Raise --limit, or go on with --after.',
  };
}

async function listTroubles({ db }: Source): Promise<Trouble[]> {
  const [problems, refused, conflicts] = await Promise.all([db.problems(), db.refused(), db.conflicts()]);
  return [
    ...problems,
    ...refused.map(({ collection, scope, id, message }) => ({
      kind: 'refused',
      collection,
      scope,
      id,
      reason: message,
    })),
    ...conflicts.map(({ id }) => ({ kind: 'conflict', id, reason: 'It has revisions that are not merged.' })),
  ];
}

/** Says how many of a collection's items are locked, since they would pass for missing. */
async function noteOnLocked(
  { db }: Source,
  name: string,
  scope?: string,
  id?: string,
): Promise<string | false> {
  const locked = (await db.problems()).filter(
    (problem) =>
      problem.kind === 'locked' &&
      problem.collection === name &&
      problem.scope === (scope ?? problem.scope) &&
      problem.id === (id ?? problem.id),
  );
  const { size } = new Set(locked.map((problem) => JSON.stringify([problem.scope, problem.id])));
  return size > 0 && `End-to-end encryption hides all or part of ${counted(size, 'item')}.`;
}

export async function overview(source: Source): Promise<View> {
  const { db, kind, place } = source;
  const { doc_count: documents, collections } = await db.info();
  const [scopes, problems] = [await db.scopes(), (await listTroubles(source)).length];
  const name = kind === 'sqlite' ? db.name : undefined;
  const rows = Object.entries(collections).map(([collection, { items, bytes }]) => [
    collection,
    `${items}`,
    `${bytes}`,
  ]);
  const facts = [
    ['Source', name ? `${place}, database ${name}` : place],
    ['Plain documents', `${documents}`],
    ['Scopes', clip(scopes.map((scope) => scope || "''").join(', ')) || 'none'],
    ['Problems', problems > 0 ? `${problems}, which --problems lists` : 'none'],
  ];
  return {
    data: { kind, source: place, name, documents, collections, scopes, problems },
    text: paragraphs(
      toTable(facts),
      table(['COLLECTION', 'ITEMS', 'BYTES'], rows, 'There are no collections.'),
    ),
  };
}

/** Only a file can be damaged, since the others have just been copied. Damage may also keep the rest from being read. */
export async function problems(source: Source): Promise<View> {
  const { faults = [] } = source.kind === 'sqlite' ? await source.db.check() : {};
  const others = await listTroubles(source).catch((error: unknown) => {
    if (faults.length === 0 || !hasName(error, 'database_corrupt')) throw error;
    return [];
  });
  const found = [...faults.map((reason): Trouble => ({ kind: 'damage', reason })), ...others];
  const rows = found.map(({ kind, collection = '', scope = '', id = '', reason }) => [
    kind,
    collection,
    scope,
    id,
    reason,
  ]);
  return {
    data: { problems: found },
    text: table(['KIND', 'COLLECTION', 'SCOPE', 'ID', 'REASON'], rows, 'There are no problems.'),
  };
}

export async function documentList({ db }: Source, { limit, after }: Selection): Promise<View> {
  const { rows } = await db.allDocs({
    include_docs: true,
    conflicts: true,
    startkey: after,
    limit: limit + 2,
  });
  const { shown, more, note } = pageOf(
    rows.flatMap(({ doc }) => (doc && doc._id !== after ? doc : [])),
    limit,
  );
  const cells = shown.map((doc) => [doc._id, doc._rev, brief(fieldsOf(doc))]);
  return {
    data: { documents: shown, more },
    text: paragraphs(table(['ID', 'REVISION', 'VALUE'], cells, 'There are no plain documents.'), note),
  };
}

export async function itemList(
  source: Source,
  name: string,
  { scope, limit, after, removed }: Selection,
): Promise<View> {
  const { db } = source;
  const items = db.collection(name);
  const where = scope === undefined ? { scopes: '*' as const } : { scope };
  // `--after` takes only an id, so a page must not end between two scopes that share one.
  const spare = scope === undefined ? (await db.scopes()).length : 0;
  const found = await items.all({ ...where, after, removed, limit: limit + spare + 1 });
  const end = found.findLastIndex(({ _id }) => _id === found[limit - 1]?._id) + 1 || limit;
  const { shown, more, note } = pageOf(found, end);
  const toRow = async (item: Item) => {
    const info = await items.info(item._id, { scope: item._scope });
    return [item._id, item._scope ?? '', timeOf(info?.updatedAt), brief(fieldsOf(item))];
  };
  const locked = await noteOnLocked(source, name, scope);
  const empty = locked ? '' : `There are no ${removed ? 'removed ' : ''}items in ${name}.`;
  const rows = await Promise.all(shown.map(toRow));
  return {
    data: { items: shown, more },
    text: paragraphs(table(['ID', 'SCOPE', 'CHANGED', 'VALUE'], rows, empty), note, locked),
  };
}

function summarize({ ops, move, cancels }: ItemChange): string {
  if (move) return `move to ${move.to || "''"}`;
  const steps = ops.map(({ op, path }) => `${op} ${path.flat().join('.')}`.trim());
  return clip([...(cancels ? [`cancel ${cancels}`] : []), ...new Set(steps)].join(', '));
}

async function scopeOf({ db }: Source, name: string, id: string): Promise<string> {
  for (const removed of [false, true]) {
    const found = await db.collection(name).all({ scopes: '*', prefix: id, removed, limit: 100 });
    const scopes = found.filter(({ _id }) => _id === id).map(({ _scope = '' }) => _scope);
    if (scopes.length > 1)
      throw new Error(`Several scopes have that item. Choose one with --scope: ${JSON.stringify(scopes)}`);
    if (scopes[0] !== undefined) return scopes[0];
  }
  return '';
}

/** The latest changes, up to the limit. */
export async function itemHistory(
  source: Source,
  name: string,
  id: string,
  selection: Selection,
): Promise<View> {
  const [items, scope] = [source.db.collection(name), selection.scope ?? (await scopeOf(source, name, id))];
  const [item, all] = [await items.get(id, { scope }), await items.history(id, { scope })];
  const locked = await noteOnLocked(source, name, item ? scope : selection.scope, id);
  if (!item && all.length === 0) throw new Error(locked || `${name} has no item ${id}.`);
  const [history, conflicts] = [all.slice(-selection.limit), await items.conflicts(id, { scope })];
  const earlier = all.length - history.length;
  const changes = history.map((change) => [
    timeOf(change.at),
    change.id,
    brief(change.meta),
    summarize(change),
  ]);
  const losers = conflicts.map(({ path, value, change }) => [path.flat().join('.'), brief(value), change]);
  return {
    data: { collection: name, scope, id, item: item ?? null, history, more: earlier > 0, conflicts },
    text: paragraphs(
      item ? JSON.stringify(item, undefined, 2) : 'The item is removed, or cannot be shown yet.',
      locked,
      earlier > 0 && `Raise --limit to see ${counted(earlier, 'earlier change')}.`,
      table(['TIME', 'CHANGE', 'META', 'STEPS'], changes, ''),
      table(['CONFLICT AT', 'LOSING VALUE', 'CHANGE'], losers, ''),
    ),
  };
}
