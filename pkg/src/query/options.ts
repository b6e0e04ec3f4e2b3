// The names of the options of queries.
import { badRequest } from '../common/errors.js';
import { checkObject } from '../common/json.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { INCLUDE_OPTIONS, RANGE_OPTIONS } from '../documents/options.js';
import type { IncludeOptions } from '../types/documents.js';
import type { ScopesOptions } from '../types/items.js';
import type { FindRequest, QueryOptions } from '../types/queries.js';

const QUERY_OPTIONS: OptionNames<QueryOptions & ScopesOptions> = {
  ...INCLUDE_OPTIONS,
  ...RANGE_OPTIONS,
  scope: true,
  scopes: true,
  startkey_docid: true,
  start_key_doc_id: true,
  endkey_docid: true,
  end_key_doc_id: true,
  reduce: true,
  group: true,
  group_level: true,
  update: true,
  stale: true,
};

const FIND_OPTIONS: OptionNames<FindRequest & ScopesOptions> = {
  scope: true,
  scopes: true,
  selector: true,
  sort: true,
  fields: true,
  skip: true,
  limit: true,
  bookmark: true,
  use_index: true,
  conflicts: true,
  execution_stats: true,
};

/** @internal They stay in the order given, since the last one that sets a bound counts. */
export function queryOptions<Options extends QueryOptions>(
  given: Options | undefined,
  owner: string,
): Options {
  return { ...given, ...knownOptions<QueryOptions>(given, QUERY_OPTIONS, owner) } as Options;
}

/** @internal They would add nothing to an item. */
export function rejectForItems(options: IncludeOptions): void {
  const name = (['conflicts', 'attachments', 'binary'] as const).find((name) => options[name]);
  if (name)
    throw badRequest(
      `The option \`${name}\` is for plain documents. Use the collection's \`${name === 'conflicts' ? name : 'getAttachment'}\`.`,
    );
}

/** @internal */
export function findRequest(given: FindRequest, owner: string): FindRequest {
  return knownOptions<FindRequest>(checkObject(given, 'request'), FIND_OPTIONS, owner, {
    descending: "Give `sort: [{ _id: 'desc' }]`, or another field.",
    include_docs: 'It always gives documents.',
  });
}
