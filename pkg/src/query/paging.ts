// Paging by key, and ranges of keys that share a prefix.
import { badRequest } from '../common/errors.js';
import { knownOptions } from '../common/known-options.js';
import type { Page, PageOptions, QueryOptions, QueryResult, ViewRow } from '../types/queries.js';
import { queryOptions } from './options.js';

/** Collates after every other character. */
const LAST = '\uffff';

/**
 * The range of the keys that begin with these elements, or with this text in any case. Spread it into the options
 * of a query, here or on a server.
 */
export function keyPrefix(
  prefix: readonly unknown[] | string,
  options?: { descending?: boolean },
): { startkey: unknown; endkey: unknown; descending: boolean } {
  const { descending = false } = knownOptions(options, { descending: true }, '`keyPrefix`');
  if (typeof prefix !== 'string' && !Array.isArray(prefix))
    throw badRequest('A key prefix must be an array or a string.');
  const [low, high] =
    typeof prefix === 'string'
      ? [prefix.toLowerCase(), prefix + LAST]
      : [prefix, [...(prefix as unknown[]), { [LAST]: null }]];
  return descending
    ? { startkey: high, endkey: low, descending }
    : { startkey: low, endkey: high, descending };
}

/** @internal Reads one row more than it gives. The next page starts there, so rows that come and go shift nothing. */
export async function readPage<Value, Key, Doc, Options extends PageOptions>(
  query: (options: QueryOptions) => Promise<QueryResult<Value, Key, Doc>>,
  given: Options,
): Promise<Page<Value, Key, Doc, Options>> {
  const options = queryOptions(given, '`page`');
  if (
    !(Number.isSafeInteger(options.limit) && options.limit > 0) ||
    (options as QueryOptions).keys !== undefined
  )
    throw badRequest('A page needs a `limit` of 1 or more, and cannot take `keys`.', 'query_parse_error');
  const result = await query({ ...options, limit: options.limit + 1 });
  const [first] = result.rows.splice(options.limit);
  if (!first) return result;

  // One document can emit one key several times, and only a count tells those rows apart.
  const isTwin = ({ id, key }: ViewRow<Value, Key, Doc>) =>
    id === first.id && JSON.stringify(key) === JSON.stringify(first.key);
  const skip = result.rows.filter(isTwin).length;
  if (skip === options.limit) return { ...result, next: { ...options, skip: (options.skip ?? 0) + skip } };
  const { key, ...rest } = options;
  // Either would undo the start that is set below.
  delete rest.start_key;
  delete rest.start_key_doc_id;
  const next = {
    ...(key !== undefined && { endkey: key }),
    ...rest,
    startkey: first.key,
    startkey_docid: first.id,
    skip,
  };
  return { ...result, next: next as unknown as Options };
}
