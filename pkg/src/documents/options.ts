// The names of the options of plain documents' calls.
import { checkFunction } from '../common/checks.js';
import { badRequest } from '../common/errors.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import type * as Types from '../types/documents.js';

/** @internal */
export const INCLUDE_OPTIONS: OptionNames<Types.IncludeOptions> = {
  conflicts: true,
  attachments: true,
  binary: true,
};

/** @internal Those that `allDocs` and `query` share. */
export const RANGE_OPTIONS: OptionNames<Omit<Types.AllDocsOptions, keyof Types.IncludeOptions>> = {
  include_docs: true,
  key: true,
  keys: true,
  startkey: true,
  start_key: true,
  endkey: true,
  end_key: true,
  inclusive_end: true,
  descending: true,
  skip: true,
  limit: true,
  update_seq: true,
};

const REVISION_OPTIONS: OptionNames<Omit<Types.GetOptions, 'rev'>> = {
  ...INCLUDE_OPTIONS,
  revs: true,
  revs_info: true,
  deleted_conflicts: true,
  latest: true,
};

const FEED_OPTIONS: OptionNames<Omit<Types.ChangesOptions, 'limit' | 'descending'>> = {
  ...INCLUDE_OPTIONS,
  since: true,
  include_docs: true,
  doc_ids: true,
  selector: true,
  filter: true,
  style: true,
};

const FILTER_ADVICE = {
  query_params: 'A `filter` function can use the variables around it.',
  view: 'Give a `selector` or a `filter` function.',
  ids: 'Did you mean `doc_ids`?',
};

/** @internal */
export function getOptions(
  given: (Types.GetOptions & { open_revs?: unknown }) | undefined,
): Types.GetOptions {
  return knownOptions(given, { ...REVISION_OPTIONS, rev: true, open_revs: true }, '`get`');
}

/** @internal */
export function bulkGetOptions(given: Types.BulkGetOptions): Types.BulkGetOptions {
  const options = knownOptions(given, { ...REVISION_OPTIONS, docs: true }, '`bulkGet`');
  for (const entry of Array.isArray(options.docs) ? options.docs : [])
    knownOptions(entry, { id: true, rev: true }, 'An entry of `docs`');
  return options;
}

/** @internal */
export function allDocsOptions(given: Types.AllDocsOptions | undefined): Types.AllDocsOptions {
  return knownOptions(given, { ...INCLUDE_OPTIONS, ...RANGE_OPTIONS }, '`allDocs`', {
    prefix: 'Give `startkey` and `endkey`.',
    selector: 'Use `find`.',
  });
}

function withFilterChecked<Options extends { filter?: unknown }>(options: Options): Options {
  if (options.filter === undefined || typeof options.filter === 'function') return options;
  throw badRequest(
    "The option `filter` must be a function. A design document's filter runs only on a server, and `selector` and " +
      '`doc_ids` need none.',
  );
}

/** @internal */
export function changesOptions<T extends object>(
  given: Types.ChangesOptions<T> | undefined,
): Types.ChangesOptions<T> {
  const follow = 'Use `subscribe` to follow the changes.';
  const advice = { ...FILTER_ADVICE, live: follow, continuous: follow, feed: follow };
  return withFilterChecked(
    knownOptions(given, { ...FEED_OPTIONS, limit: true, descending: true }, '`changes`', advice),
  );
}

/** @internal */
export function subscribeOptions<T extends object>(
  given: Types.SubscribeOptions<T> | undefined,
): Types.SubscribeOptions<T> {
  const advice = { ...FILTER_ADVICE, live: 'It is always live.' };
  const options = knownOptions(given, { ...FEED_OPTIONS, onError: true }, '`subscribe`', advice);
  if (options.onError !== undefined) checkFunction(options.onError, 'option `onError`');
  return withFilterChecked(options);
}

/** @internal For the calls that take options or a callback in PouchDB, and neither here. */
export function rejectOptions(extra: readonly unknown[], owner: string): void {
  // What `map` and `forEach` add to their callback's arguments is no option.
  if (typeof extra[0] === 'number') return;
  knownOptions(extra[0] as object | undefined, {}, owner, {
    force: 'Use `upsert` to write whatever the revision.',
    new_edits: 'Use `bulkDocs`.',
  });
}
