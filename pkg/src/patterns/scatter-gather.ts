// Merges what several shards answer into what one collection would have.
import { badRequest } from '../common/errors.js';
import { compareIds } from '../common/ids.js';
import { compareKeys } from '../generated/engine.js';
import type { Index } from '../query/index-code.js';
import type { QueryOptions, QueryResult, ViewRow } from '../types/queries.js';

type Row = ViewRow<unknown, unknown, unknown>;
type Result = QueryResult<unknown, unknown, unknown>;
/** Puts one query to every shard. */
type Ask = (options: QueryOptions) => Promise<Result[]>;

function rereduce(view: Index, values: unknown[]): unknown {
  if (values.length === 1) return values[0];
  if (view.identity.reduce === '_count') return (values as number[]).reduce((total, count) => total + count);
  const result = view.reduce(undefined, JSON.stringify(values));
  if (result === undefined) throw view.failure as Error;
  return JSON.parse(result);
}

function merge(view: Index, results: Result[], descending: boolean | undefined): Row[] {
  // Each shard's rows are a sorted run, which `sort` merges without sorting again.
  const sorted = results
    .flatMap(({ rows }) => rows.map((row) => ({ row, key: JSON.stringify(row.key) })))
    .sort(
      (left, right) =>
        (compareKeys(left.key, right.key) || compareIds(left.row.id ?? '', right.row.id ?? '')) *
        (descending ? -1 : 1),
    );
  if (sorted[0]?.row.id !== undefined) return sorted.map(({ row }) => row);
  const groups: { row: Row; key: string; values: unknown[] }[] = [];
  for (const { row, key } of sorted) {
    const last = groups.at(-1);
    if (last && compareKeys(last.key, key) === 0) last.values.push(row.value);
    else groups.push({ row, key, values: [row.value] });
  }
  return groups.map(({ row, values }) => ({ key: row.key, value: rereduce(view, values) }));
}

export async function gather(view: Index, ask: Ask, options: QueryOptions): Promise<Result> {
  const { skip = 0, limit, keys, descending } = options;
  if (view.parent)
    throw badRequest('A chained view cannot be gathered: each shard sees only part of a group.');
  if (![skip, limit ?? 0].every((count) => Number.isSafeInteger(count) && count >= 0))
    throw badRequest('`skip` and `limit` must be whole numbers, 0 or more.', 'query_parse_error');
  // Any one shard may hold all the rows that are skipped.
  const end = limit === undefined ? undefined : skip + limit;
  // Rows follow the order of `keys`, so each key is merged by itself.
  const parts = Array.isArray(keys) && keys.length > 0 ? keys.map((key: unknown) => [key]) : [keys];
  const replies = await Promise.all(parts.map((keys) => ask({ ...options, keys, skip: 0, limit: end })));
  const [first = []] = replies;
  const isReduced = first[0]?.total_rows === undefined;
  // As in CouchDB, `descending` leaves reduced rows in the order of `keys`.
  if (descending && !isReduced) replies.reverse();
  const rows = replies.flatMap((results) => merge(view, results, descending));
  const counts = !isReduced && {
    total_rows: first.reduce((total, result) => total + (result.total_rows ?? 0), 0),
  };
  return { ...counts, rows: rows.slice(skip, end) };
}
