// What the result of each kind of read depends on. These are called after the read, so its options are valid.
import { CREATED_INDEXES, compareIds } from '../common/ids.js';
import { scopesOf } from '../items/scopes.js';
import type { IdTest, IsTouched } from '../runtime/commit-report.js';
import type { AllDocsOptions, AllDocsResult } from '../types/documents.js';
import type { ListOptions, ReadOptions, ScopeOptions, ScopesOptions } from '../types/items.js';
import type { FindRequest, IndexStatus, QueryOptions } from '../types/queries.js';
import type { Round } from './hub.js';
import type { Change, Source } from './snapshot.js';

/** What a result depends on: whatever a report may name, or of that only the changes that concern it. */
export type Dependency =
  IsTouched | { source: Source; isTouched: IsTouched; concerns(change: Change): boolean };

export function touches({ reports, changes }: Round, dependency: Dependency): boolean {
  if (typeof dependency === 'function') return reports.some(dependency);
  if (!reports.some(dependency.isTouched)) return false;
  try {
    return changes.get(dependency.source)?.some((change) => dependency.concerns(change)) ?? true;
  } catch {
    // A map is async, which the read will say.
    return true;
  }
}

export const onAnything: IsTouched = (report) => !report.isEmpty;

type Bound = string | null | undefined;

/** An option as it reaches the engine, where a `Date` is its JSON. */
function asText(given: string): string {
  return (
    typeof given === 'string' ? given : ((JSON.parse(JSON.stringify(given)) as string) ?? '')
  ).toWellFormed();
}

/** The ids from `start` to `end`, both included. A missing bound is no limit. */
export function between(start: Bound, end: Bound, descending?: boolean): IdTest {
  const [low, high] = (descending ? [end, start] : [start, end]).map((id) => id && asText(id));
  return (first, last) => compareIds(low ?? last, last) <= 0 && compareIds(first, high ?? first) <= 0;
}

function among(ids: readonly string[]): IdTest {
  const all = new Set(ids.map(asText));
  return (first, last) =>
    first === last
      ? all.has(first)
      : [...all].some((id) => compareIds(first, id) <= 0 && compareIds(id, last) <= 0);
}

const scopeOf = (options: ScopeOptions | undefined) => asText(options?.scope ?? '');

/** Whether any item that matters has changed, in the scopes that a read covers. */
function inScopes(collection: string, options: ScopesOptions | undefined, matters?: IdTest): IsTouched {
  const scopes = options?.scopes === undefined ? [scopeOf(options)] : scopesOf(options);
  if (scopes === '*') return (report) => report.touchesItems(collection);
  return (report) => scopes.some((scope) => report.touchesItems(collection, scope, matters));
}

/** With no ids, all but the local documents. */
export function onDocuments(ids: readonly string[] | undefined): IsTouched {
  const matters = ids ? among(ids) : undefined;
  return (report) =>
    report.touchesDocuments(matters) || (matters !== undefined && report.touchesLocalDocuments(matters));
}

export function onAllDocs(given: AllDocsOptions | undefined, result: AllDocsResult<object>): IsTouched {
  const options = given ?? {};
  const { rows, total_rows, update_seq } = result;
  // Nothing past the end of a full page can get into it.
  const lastOfPage = rows.length === options.limit ? rows.at(-1)?.key : undefined;
  const start = options.key ?? options.startkey ?? options.start_key;
  const end = lastOfPage ?? options.key ?? options.endkey ?? options.end_key;
  const matters = options.keys ? among(options.keys) : between(start, end, options.descending);
  return (report) => !report.leavesCounts(total_rows, update_seq) || report.touchesDocuments(matters);
}

export function onItem(collection: string, id: string, options: ReadOptions | undefined): IsTouched {
  return onItems(collection, [id], options);
}

export function onItems(collection: string, ids: string[], options: ReadOptions | undefined): IsTouched {
  const [scope, matters] = [scopeOf(options), among(ids)];
  return options?.version
    ? (report) => report.touchesHistories(collection, scope, matters)
    : (report) => report.touchesItems(collection, scope, matters);
}

export function onHistory(collection: string, id: string, options: ScopeOptions | undefined): IsTouched {
  return onItem(collection, id, { scope: options?.scope, version: [] });
}

export function onItemList(
  collection: string,
  options: ListOptions | undefined,
  items: { _id: string }[],
): IsTouched {
  const prefix = asText(options?.prefix ?? '');
  const after = (options?.after as { _id?: string } | undefined)?._id ?? (options?.after as Bound);
  const lastOfPage = items.length === options?.limit ? items.at(-1)?._id : undefined;
  const isOnPage = between(after, lastOfPage, options?.descending);
  const matters: IdTest = (first, last) =>
    isOnPage(first, last) &&
    (first.startsWith(prefix) || (compareIds(first, prefix) < 0 && compareIds(prefix, last) <= 0));
  return inScopes(collection, options, matters);
}

/** A map or a selector can pass anything in its source. Links, totals and chained views stay within that source too. */
export function onSource(
  collection: string | undefined,
  options: ((FindRequest | QueryOptions) & ScopesOptions) | undefined,
): IsTouched {
  return collection === undefined ? (report) => report.touchesDocuments() : inScopes(collection, options);
}

export function onView(
  collection: string | undefined,
  options: (QueryOptions & ScopesOptions) | undefined,
): IsTouched {
  const { stale, update = true, update_seq } = options ?? {};
  if (!stale && update === true && !update_seq) return onSource(collection, options);
  // It shows how far the index has got, and one index serves every scope.
  return (report) => report.touchesIndexes || report.touchesSource(collection);
}

export function onIndexes(statuses: IndexStatus[], catalog: { runnable: unknown[] }): IsTouched {
  const collections = statuses.map(({ collection }) => collection);
  // Progress is a share of the database's sequence number, which any write but a local one may raise.
  const isBehind = statuses.some(({ progress }) => progress < 1);
  return (report) =>
    report.touchesIndexes ||
    report.touchesLocalDocuments(among([CREATED_INDEXES])) ||
    catalog.runnable.length !== statuses.length ||
    (isBehind && report.touchesSync) ||
    collections.some((collection) => report.touchesSource(collection));
}
