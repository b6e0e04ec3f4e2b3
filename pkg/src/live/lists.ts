// Chooses how each list is kept current: by patches where its options allow, and otherwise by reading it again.
import { type Fields, encodeOptions } from '../common/json.js';
import { typeName } from '../common/realms.js';
import type { Connection } from '../runtime/connection.js';
import type { AllDocsOptions, AllDocsResult } from '../types/documents.js';
import type { ListOptions, ScopesOptions } from '../types/items.js';
import type { Live, LivePage } from '../types/live.js';
import type { FindRequest, Page, PageOptions, QueryOptions } from '../types/queries.js';
import { onAllDocs, onItemList, onSource, onView } from './dependencies.js';
import { hubOf } from './hub.js';
import { documentList, foundList, itemList, viewList } from './list-kinds.js';
import { type ListKind, LiveList } from './live-list.js';
import { LiveRead } from './live-read.js';
import { narrowableView, onFind, onQuery } from './narrowing.js';
import type { Source } from './snapshot.js';

/** A list that skips more rows than this does not hold them. */
const MAX_SKIPPED = 1000;

/** The options that patches take into account. */
const RANGE =
  'key startkey start_key endkey end_key inclusive_end descending include_docs conflicts skip limit';
const [ALL, ALL_DOCS, QUERY, FIND] = [
  'scope scopes prefix after descending limit',
  `${RANGE} update_seq`,
  `${RANGE} scope scopes startkey_docid start_key_doc_id endkey_docid end_key_doc_id reduce update`,
  'scope scopes selector sort fields skip limit bookmark use_index conflicts',
].map((names) => names.split(' ')) as [string[], string[], string[], string[]];

/** The options as the engine will see them. Undefined where that is in doubt, which includes most that are faulty. */
function plainOptions(given: unknown): Fields | undefined {
  try {
    if (given === undefined || given === null) return {};
    if (typeof given !== 'object' || typeName(given) !== 'Object') return undefined;
    const options: Fields = {};
    for (const name in given) options[name] = (given as Fields)[name];
    const text = encodeOptions(options);
    return text.includes('\\ud') ? undefined : (JSON.parse(text) as Fields);
  } catch {
    return undefined;
  }
}

function patched<T>(
  connection: Connection,
  given: unknown,
  names: string[],
  kindOf: (options: never, skip: number, hasLimit: boolean) => ListKind | undefined,
  isPage = false,
): LiveList<T> | undefined {
  const plain = plainOptions(given);
  if (!plain || Object.keys(given ?? {}).some((name) => !names.includes(name))) return undefined;
  const { skip = 0, limit = Infinity, ...options } = plain as { skip?: number; limit?: number };
  const isCount = (count: number, least: number, most: number) =>
    Number.isInteger(count) && count >= least && count <= most;
  if (!isCount(skip, 0, MAX_SKIPPED) || !(limit === Infinity || isCount(limit, 1, 2 ** 30))) return undefined;
  try {
    const kind = kindOf(options as never, skip, limit < Infinity);
    return kind && new LiveList(connection, kind, skip, limit, isPage);
  } catch {
    // The ordinary read says what is wrong.
    return undefined;
  }
}

/** Says which lists React may show while this one loads. */
export function named<Form extends { lineage: unknown }>(live: Form, ...lineage: unknown[]): Form {
  live.lineage = lineage;
  return live;
}

/** In each of these, `read` is the ordinary call. */
export function liveAll<T extends { _id: string }>(
  connection: Connection,
  collection: string,
  options: ListOptions | undefined,
  read: () => Promise<T[]>,
): Live<T[]> {
  const live =
    patched<T[]>(connection, options, ALL, (plain) => itemList(collection, plain)) ??
    new LiveRead(connection, read, (items) => onItemList(collection, options, items));
  return named(live, connection, collection, 'all');
}

export function liveAllDocs<T extends AllDocsResult<object>>(
  connection: Connection,
  options: AllDocsOptions | undefined,
  read: () => Promise<T>,
): Live<T> {
  const live =
    patched<T>(connection, options, ALL_DOCS, documentList) ??
    new LiveRead(connection, read, (result) => onAllDocs(options, result));
  return named(live, connection, undefined, 'allDocs');
}

function patchedView<T>(
  connection: Connection,
  source: Source,
  view: string,
  given: unknown,
  isPage: boolean,
) {
  const kindOf = (options: QueryOptions, skip: number) => {
    const index = narrowableView(hubOf(connection).queries, source, view, options);
    const isReduced = options.reduce ?? index?.identity.reduce !== undefined;
    return index && !index.parent && !isReduced ? viewList(index, options, skip) : undefined;
  };
  return patched<T>(connection, given, QUERY, kindOf, isPage);
}

export function liveQuery<T>(
  connection: Connection,
  source: Source,
  view: string,
  given: QueryOptions | undefined,
  read: () => Promise<T>,
): Live<T> {
  const [{ queries }, options] = [hubOf(connection), plainOptions(given)];
  const live =
    patchedView<T>(connection, source, view, given, false) ??
    (options && narrowableView(queries, source, view, options)
      ? new LiveRead(
          connection,
          (snapshot) => snapshot.sourceOf(source).query(view, options) as Promise<T>,
          (result) => onQuery(queries, source, view, options, result as never),
          [source],
        )
      : new LiveRead(connection, read, () => onView(source, given)));
  return named(live, connection, source, 'query', view);
}

export function livePage<Value, Key, Doc>(
  connection: Connection,
  source: Source,
  view: string,
  given: PageOptions,
  read: (options: never) => Promise<Page<Value, Key, Doc, object>>,
): LivePage<Value, Key, Doc> {
  type Rows = NonNullable<ReturnType<LivePage<Value, Key, Doc>['getSnapshot']>>;
  const [{ queries }, options] = [hubOf(connection), plainOptions(given)];
  const size = options?.limit as number;
  let limit = size;
  const grown = () => (limit === size ? (options ?? given) : { ...options, limit }) as never;
  const toRows = ({ rows, next }: Page<Value, Key, Doc, object>): Rows => ({
    hasMore: next !== undefined,
    rows,
  });
  const list = size ? patchedView<Rows>(connection, source, view, given, true) : undefined;
  const live =
    list ??
    (options && narrowableView(queries, source, view, options)
      ? new LiveRead(
          connection,
          async (snapshot) => toRows((await snapshot.sourceOf(source).page(view, grown())) as never),
          (result) => onQuery(queries, source, view, options, result),
          [source],
        )
      : new LiveRead(
          connection,
          async () => toRows(await read(grown())),
          () => onView(source, given),
        ));
  const more = () => {
    const page = live.getSnapshot();
    // A list that is scrolled calls this many times before the next page has come.
    if (page?.hasMore && page.rows.length >= limit) limit += size;
    if (list) list.limit = limit;
    return live.outdate();
  };
  return Object.assign(named(live, connection, source, 'page', view), { more });
}

export function liveFind<T>(
  connection: Connection,
  source: Source,
  given: FindRequest,
  read: () => Promise<T>,
): Live<T> {
  const [{ queries }, request] = [
    hubOf(connection),
    given && (plainOptions(given) as FindRequest | undefined),
  ];
  const kindOf = (plain: FindRequest, _: number, hasLimit: boolean) => {
    // An empty `$and` or `$or` means something else inside another.
    const text = JSON.stringify(plain.selector);
    return /"\$(and|or)":\[\]/.test(text) ? undefined : foundList(queries, source, plain, hasLimit);
  };
  const live =
    (request && patched<T>(connection, given, FIND, kindOf)) ??
    (request
      ? new LiveRead(
          connection,
          (snapshot) => snapshot.sourceOf(source).find(request) as Promise<T>,
          () => onFind(queries, source, request),
          [source],
        )
      : new LiveRead(connection, read, () => onSource(source, given)));
  return named(live, connection, source, 'find');
}

/** Any write to the source can change every score. */
export function liveSearch<T>(
  connection: Connection,
  source: Source,
  options: ScopesOptions | undefined,
  read: () => Promise<T>,
): Live<T> {
  return named(new LiveRead(connection, read, () => onSource(source, options)), connection, source, 'search');
}
