// Reads across scopes: the indexes that serve them, and `all` as a `find`.
import { checkFlag } from '../common/checks.js';
import { checkObject, checkText, encodeOptions } from '../common/json.js';
import { type Scopes, scopesOf } from '../items/scopes.js';
import type { ListOptions, ScopesOptions } from '../types/items.js';
import type { FindRequest } from '../types/queries.js';
import { Index } from './index-code.js';

/** The options with `scopes` checked, and as the engine needs it. */
export function withScopes<Options extends object>(options: Options): Options & { scopes?: Scopes } {
  const { scopes, ...rest } = options as ScopesOptions;
  return (scopes === undefined ? rest : { ...options, scopes: scopesOf(options) }) as Options;
}

/** A merge of more scopes than this reads much more than a page of rows. */
const MANY_SCOPES = 32;

/** The engine's reply if `within` leaves out a scope that has rows. */
export interface TooWide {
  tooWide?: true;
}

/** A long list often names every scope that is here, so it is first tried as `'*'`. The result is the same. */
export async function tryAllScopes<Options extends object, Result>(
  options: Options & { scopes?: Scopes },
  read: (options: Options & { scopes?: Scopes }) => Promise<Result & TooWide>,
): Promise<Result> {
  const { scopes } = options;
  if (!Array.isArray(scopes) || scopes.length <= MANY_SCOPES) return read(options);
  // Copied, since the caller may change them while the first read is under way.
  const copy = JSON.parse(encodeOptions(options)) as typeof options;
  const result = await read({ ...copy, scopes: '*', within: scopes });
  return result.tooWide ? read(copy) : result;
}

/** The crossing indexes of one open database. */
export class Crossings {
  /** Those that a query has read. Only these follow writes in the background. */
  readonly used = new Set<Index>();
  readonly #byId = new Map<string, Index>();

  /** A collection's items in the order of their ids. */
  byId(collection: string): Index {
    const index =
      this.#byId.get(collection) ??
      new Index({ name: '_ids', collection, fields: [], crossing: true }, undefined);
    this.#byId.set(collection, index);
    return index;
  }

  /** All that may have stored rows worth keeping, beside these indexes. */
  beside(indexes: Index[]): Index[] {
    const kept = indexes.flatMap((index) => {
      const { collection } = index.identity;
      return collection === undefined ? [] : [index.crossing, this.byId(collection)];
    });
    return [...new Set([...kept, ...this.used])];
  }
}

/** The search that gives what `all` would. `after` is the engine's form of a bookmark. */
export function listRequest(options: ListOptions): FindRequest & ScopesOptions & { after?: string[] } {
  const { scope, scopes, prefix, after, limit, descending = false } = options;
  checkFlag(descending, 'descending');
  const isId = typeof after === 'string';
  const item =
    isId || after === undefined || after === null ? undefined : checkObject(after, 'option `after`');
  const tests = {
    ...(prefix !== undefined && { $beginsWith: checkText(prefix ?? '', 'option `prefix`') }),
    ...(isId && { [descending ? '$lt' : '$gt']: after }),
  };
  return {
    scope,
    scopes,
    selector: Object.keys(tests).length > 0 ? { _id: tests } : {},
    sort: [{ _id: descending ? 'desc' : 'asc' }],
    after: item && [checkText(item._id, 'id'), checkText(item._scope ?? '', 'scope')],
    limit,
  };
}
