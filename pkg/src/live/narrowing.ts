// What the results of `query` and `find` depend on, change by change.
import type { Index } from '../query/index-code.js';
import type { Queries } from '../query/queries.js';
import { covers, scopesOf } from '../items/scopes.js';
import type { ScopesOptions } from '../types/items.js';
import type { FindRequest, QueryOptions, QueryResult } from '../types/queries.js';
import { type Dependency, onSource, onView } from './dependencies.js';
import { sieve } from './sieve.js';
import type { Change, Source } from './snapshot.js';
import { Links, emissionOf, zoneOf } from './view-range.js';

/** A change's documents, before and after, as `find` sees them. */
export function documentsOf(change: Change, queries: Queries, source: Source): unknown[] {
  return change.derive(documentsOf, () =>
    [change.before, change.after].map(
      (text) => text && (JSON.parse(queries.upgrades.get(source)?.(text) ?? text) as unknown),
    ),
  );
}

/** The options of these two are valid JSON. */
export function onFind(queries: Queries, source: Source, request: FindRequest & ScopesOptions): Dependency {
  const isTouched = onSource(source, request);
  if (request.execution_stats) return isTouched;
  const [scopes, mayMatch] = [scopesOf(request), sieve(request.selector)];
  const concerns = (change: Change) =>
    covers(scopes, change.scope) &&
    documentsOf(change, queries, source).some((document) => document && mayMatch(document));
  return { source, isTouched, concerns };
}

function rootOf(index: Index): Index {
  return index.parent ? rootOf(index.parent) : index;
}

/** The view, if its rows follow from the changes of its source, and the result from nothing but its rows. */
export function narrowableView(
  queries: Queries,
  source: Source,
  name: string,
  { stale, update = true, update_seq, attachments }: QueryOptions,
): Index | undefined {
  const index = queries.catalog.declaredView(source, name);
  const isCurrent = !stale && update === true && !update_seq && !attachments;
  return index && isCurrent && !rootOf(index).identity.events ? index : undefined;
}

export function onQuery(
  queries: Queries,
  source: Source,
  name: string,
  given: (QueryOptions & ScopesOptions) | undefined,
  { rows, total_rows }: QueryResult<unknown, unknown, unknown>,
): Dependency {
  const options = given ?? {};
  const [isTouched, index] = [onView(source, options), narrowableView(queries, source, name, options)];
  const links = new Links();
  if (options.include_docs) for (const row of rows) links.add(row);
  if (!index || links.hasRevision) return isTouched;
  const [scopes, zone, root] = [scopesOf(options), zoneOf(options), rootOf(index)];
  const concerns = (change: Change) => {
    if (!covers(scopes, change.scope)) return false;
    if (links.ids.has(change.id)) return true;
    const { before, after, hasSameRows, hasSameKeys } = emissionOf(change, root);
    if (hasSameRows && !options.include_docs) return false;
    if (root !== index || (total_rows !== undefined && !hasSameKeys)) return true;
    const mayBeInRange = (key: unknown) => !zone(key, change.id);
    return before.some(mayBeInRange) || after.some(mayBeInRange);
  };
  return { source, isTouched, concerns };
}
