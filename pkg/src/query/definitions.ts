// Checks the views and indexes that `open` is given.
import { badRequest } from '../errors.js';
import { type Fields, checkObject, isObject } from '../json.js';
import type { OpenOptions } from '../options.js';
import { Index, type Mapper } from './index-code.js';
import { BUILT_IN, type Reducer } from './reducers.js';
import type { QueryDefinitions } from './types.js';
import type { ViewError } from './view-error.js';

/** The options of `open` that concern queries. */
export interface QuerySettings {
  indexes: Index[];
  inBackground: boolean;
  designDocuments: boolean;
  onViewError: ((error: ViewError) => void) | undefined;
}

function sourceOf(code: unknown, role: 'map' | 'reduce', view: string): string {
  const fault = `The \`${role}\` of the view "${view}"`;
  if (typeof code !== 'function') {
    throw badRequest(
      `${fault} must be a function${role === 'reduce' ? ", '_count', '_sum' or '_stats'" : ''}.`,
    );
  }
  if (Symbol.toStringTag in code) throw badRequest(`${fault} cannot be async, or a generator.`);
  // The space tells a function whose text begins with `_` from a built-in one.
  return ` ${String(code)}`;
}

function defineViews(collection: string | undefined, views: Fields): Index[] {
  const defined = new Map<string, Index>();
  const define = (name: string, chain: string[]): Index => {
    const known = defined.get(name);
    if (known) return known;
    if (chain.includes(name)) throw badRequest(`The view "${name}" is chained to itself.`);
    const { map, reduce, from, group_level, version, events } = checkObject(views[name], `view "${name}"`);
    let parent;
    if (from !== undefined) {
      if (typeof from === 'string' && Object.hasOwn(views, from)) parent = define(from, [...chain, name]);
      if (!parent?.identity.reduce)
        throw badRequest(`The \`from\` of the view "${name}" must name a view that has a \`reduce\`.`);
    }
    if (
      group_level !== undefined &&
      !(parent && Number.isSafeInteger(group_level) && Number(group_level) >= 0)
    )
      throw badRequest(
        `The \`group_level\` of the view "${name}" must be a whole number, and needs \`from\`.`,
      );
    const builtIn =
      typeof reduce === 'string' && (reduce === '_count' || BUILT_IN.has(reduce)) ? reduce : undefined;
    const identity = {
      name,
      collection,
      group_level: group_level as number | undefined,
      map: sourceOf(map, 'map', name),
      reduce: reduce === undefined ? undefined : (builtIn ?? sourceOf(reduce, 'reduce', name)),
      version,
      events: events === true || undefined,
    };
    const index = new Index(
      identity,
      parent,
      map as Mapper,
      builtIn ? BUILT_IN.get(builtIn) : (reduce as Reducer),
    );
    defined.set(name, index);
    return index;
  };
  return Object.keys(views).map((name) => define(name, []));
}

function defineIndex(collection: string | undefined, name: string, definition: unknown): Index {
  const fields = isObject(definition) ? definition.fields : definition;
  if (
    !Array.isArray(fields) ||
    fields.length === 0 ||
    !fields.every((field) => typeof field === 'string' && field)
  )
    throw badRequest(`The index "${name}" must list the names of its fields.`);
  if (fields[0] === '_id') throw badRequest(`The index "${name}" is of no use: \`_id\` is always indexed.`);
  if (isObject(definition) && Object.keys(definition).length > 1)
    throw badRequest(`The index "${name}" can have only \`fields\`.`);
  return new Index({ name, collection, fields: fields as string[] }, undefined);
}

function defineAll(
  collection: string | undefined,
  { views = {}, indexes = {} }: QueryDefinitions<never>,
): Index[] {
  return [
    ...defineViews(collection, checkObject(views, 'option `views`')),
    ...Object.entries(checkObject(indexes, 'option `indexes`')).map(([name, index]) =>
      defineIndex(collection, name, index),
    ),
  ];
}

export function querySettings(options: OpenOptions): QuerySettings {
  const {
    collections = {},
    indexing = 'background',
    designDocuments = false,
    onViewError,
  } = checkObject(options, 'options');
  if (indexing !== 'background' && indexing !== 'on-query')
    throw badRequest("The option `indexing` must be 'background' or 'on-query'.");
  if (typeof designDocuments !== 'boolean')
    throw badRequest('The option `designDocuments` must be true or false.');
  if (onViewError !== undefined && typeof onViewError !== 'function')
    throw badRequest('The option `onViewError` must be a function.');
  const indexes = defineAll(undefined, options);
  for (const [name, definition] of Object.entries(checkObject(collections, 'option `collections`')))
    indexes.push(...defineAll(name, checkObject(definition, 'collection')));
  return { indexes, inBackground: indexing === 'background', designDocuments, onViewError };
}
