// Checks what is to be searchable, and names its index.
import { badRequest } from '../common/errors.js';
import { type Json, checkObject, checkText, toJson } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { SearchDefinition } from '../query/definitions.js';
import type { Searchable } from '../types/search.js';
import { SearchIndex } from './search-index.js';
import { requireSegmenter } from './words.js';

/** Part of each index's name. It goes up with any change to the rows, or to how words are cut and folded. */
const FORMAT = 1;
const MAX_FIELDS = 32;
const LARGEST_BOOST = 1e6;

/** The options of `searchable`. */
export interface SearchableOptions<Field extends string = string> {
  /** How much a word counts in each field. The default is 1. Changing it needs no new index. */
  boost?: Partial<Record<Field, number>>;
  /** Any change of it builds the index again. */
  version?: Json;
}

/**
 * Makes these fields searchable, as the option `search` of a collection or of `open`. A dot goes into an object, and
 * arrays are searched element by element.
 */
export function searchable<const Field extends string>(
  fields: readonly Field[],
  options?: SearchableOptions<NoInfer<Field>>,
): Searchable<Field> {
  const { boost = {}, version = null } = knownOptions(
    options,
    { boost: true, version: true },
    '`searchable`',
  );
  const names = Array.isArray(fields) ? Array.from(fields, (name) => checkText(name, "field's name")) : [];
  const boosts = new Map(names.map((name) => [name, 1]));
  if (names.length === 0 || names.length > MAX_FIELDS || boosts.size < names.length || boosts.has(''))
    throw badRequest(`\`searchable\` takes an array of the names of 1 to ${MAX_FIELDS} different fields.`);
  for (const [name, factor = 1] of Object.entries(checkObject(boost, 'option `boost`'))) {
    if (!boosts.has(name))
      throw badRequest(`The option \`boost\` names "${name}", which is not among the fields.`);
    if (typeof factor !== 'number' || !(factor > 0 && factor <= LARGEST_BOOST))
      throw badRequest(`The boost of "${name}" must be a number above 0, up to ${LARGEST_BOOST}.`);
    boosts.set(name, factor);
  }
  const own = toJson({ version }, 'option `version`');
  const definition: Searchable<Field> & SearchDefinition = {
    kind: 'searchable',
    fields: [...(names as Field[])],
    createIndex(identity, upgrade) {
      requireSegmenter();
      return new SearchIndex({ ...identity, packed: [FORMAT, names, own] }, upgrade, boosts);
    },
  };
  return definition;
}
