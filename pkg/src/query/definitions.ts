// Checks the views and indexes that `open` is given.
import { checkFlag, checkFunction } from '../common/checks.js';
import { badRequest } from '../common/errors.js';
import { type Fields, checkObject, isObject } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { ViewError } from '../common/view-error.js';
import type { UpgradeCode } from '../generated/engine.js';
import type { Shape } from '../schema/shape.js';
import type { CollectionDefinition } from '../types/definitions.js';
import type { Item } from '../types/items.js';
import type { OpenOptions } from '../types/open-options.js';
import { TIMELINE, TIMELINE_VIEW, eachEvent, upgradeCode } from './collection-views.js';
import { Index, type IndexIdentity, type Mapper } from './index-code.js';
import { BUILT_IN, type Reducer } from './reducers.js';
import { isSelfContained } from './self-contained.js';

/** The options of `open` that concern queries. */
export interface QuerySettings {
  indexes: Index[];
  /** For each collection that has upgrades. */
  upgrades: Map<string | undefined, UpgradeCode>;
  /** Makes a Mango index that `open` was not given. */
  defineIndex: (collection: string | undefined, name: string, fields: unknown) => Index;
  inBackground: boolean;
  designDocuments: boolean;
  onViewError: ((error: ViewError) => void) | undefined;
}

/** The hidden side of what `searchable` gives. Only an app that imports that has the code of a search. */
export interface SearchDefinition {
  createIndex(identity: IndexIdentity, upgrade: UpgradeCode | undefined): Index;
}

/** What a set of views and indexes reads: plain documents, or a collection's items through its upgrades. */
interface IndexSource {
  collection?: string;
  shape?: Shape;
  upgrades: readonly unknown[];
}

const VIEW_OPTIONS = {
  map: true,
  reduce: true,
  from: true,
  group_level: true,
  version: true,
  events: true,
  info: true,
} as const;

function codeText(code: unknown, role: 'map' | 'reduce', view: string): string {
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

function mayVary(...functions: unknown[]): boolean {
  return functions.some((code) => typeof code === 'function' && !isSelfContained(code));
}

/** `parentReduce` makes what a chained view maps. */
function defineView(
  source: IndexSource,
  name: string,
  view: Fields,
  parent?: Index,
  parentReduce?: unknown,
): Index {
  const { map, reduce, group_level, version, events, info } = view;
  if (group_level !== undefined && !(parent && Number.isSafeInteger(group_level) && Number(group_level) >= 0))
    throw badRequest(`The \`group_level\` of the view "${name}" must be a whole number, and needs \`from\`.`);
  if (events && (events !== true || parent || source.collection === undefined))
    throw badRequest(
      `The \`events\` of the view "${name}" must be true, and needs a collection and no \`from\`.`,
    );
  if (info && (info !== true || events || parent || source.collection === undefined))
    throw badRequest(
      `The \`info\` of the view "${name}" must be true, and needs a collection and no \`from\` or \`events\`.`,
    );
  const { collection, shape, upgrades } =
    events || parent ? ({ collection: source.collection, upgrades: [] } as IndexSource) : source;
  const builtIn =
    typeof reduce === 'string' && (reduce === '_count' || BUILT_IN.has(reduce)) ? reduce : undefined;
  const identity = {
    name,
    collection,
    group_level: group_level as number | undefined,
    map: codeText(map, 'map', name),
    reduce: reduce === undefined ? undefined : (builtIn ?? codeText(reduce, 'reduce', name)),
    version: shape ? [version, ...upgrades.map(String)] : version,
    events: events === true || undefined,
    info: info === true || undefined,
  };
  const mapInput = map as (input: unknown, emit: Parameters<Mapper>[1]) => unknown;
  const mapUpgraded: Mapper | undefined =
    shape &&
    ((input, emit) => {
      const { _info, ...item } = input as Item;
      return mapInput(info ? { ...shape.upgrade(item), _info } : shape.upgrade(input as Item), emit);
    });
  return new Index(identity, parent, {
    map: events ? (eachEvent(mapInput) as Mapper) : (mapUpgraded ?? mapInput),
    reduce: builtIn ? BUILT_IN.get(builtIn) : (reduce as Reducer),
    doubts: {
      map: map !== TIMELINE_VIEW.map && mayVary(map, parentReduce, ...upgrades),
      reduce: mayVary(reduce),
      versioned: version !== undefined,
    },
  });
}

function defineViews(source: IndexSource, given: Fields): Index[] {
  const views = new Map(
    Object.entries(given).map(([name, view]) => [
      name,
      knownOptions<Fields>(checkObject(view, `view "${name}"`), VIEW_OPTIONS, `The view "${name}"`),
    ]),
  );
  const defined = new Map<string, Index>();
  const define = (name: string, chain: string[]): Index => {
    const known = defined.get(name);
    if (known) return known;
    if (chain.includes(name)) throw badRequest(`The view "${name}" is chained to itself.`);
    const view = views.get(name) as Fields;
    const from = view.from as string | undefined;
    const parentReduce = from === undefined ? undefined : views.get(from)?.reduce;
    if (from !== undefined && parentReduce === undefined)
      throw badRequest(`The \`from\` of the view "${name}" must name a view that has a \`reduce\`.`);
    const parent = from === undefined ? undefined : define(from, [...chain, name]);
    const index = defineView(source, name, view, parent, parentReduce);
    defined.set(name, index);
    return index;
  };
  return [...views.keys()].map((name) => define(name, []));
}

function defineIndex({ collection, shape, upgrades }: IndexSource, name: string, definition: unknown): Index {
  const fields = isObject(definition)
    ? knownOptions(definition, { fields: true }, `The index "${name}"`).fields
    : definition;
  if (
    !Array.isArray(fields) ||
    fields.length === 0 ||
    !fields.every((field) => typeof field === 'string' && field)
  )
    throw badRequest(`The index "${name}" must list the names of its fields.`);
  if (fields[0] === '_id') throw badRequest(`The index "${name}" is of no use: \`_id\` is always indexed.`);
  const version = collection === undefined ? undefined : upgrades.map(String);
  return new Index({ name, collection, fields: [...(fields as string[])], version }, undefined, {
    upgrade: shape && upgradeCode(shape),
    doubts: { map: mayVary(...upgrades) },
  });
}

function defineSearch({ collection, shape, upgrades }: IndexSource, given: unknown): Index {
  const search = given as SearchDefinition | null;
  if (typeof search?.createIndex !== 'function')
    throw badRequest('The option `search` must be `searchable(fields)`, from settee/search.');
  return search.createIndex(
    { name: '_search', collection, version: upgrades.map(String) },
    shape && upgradeCode(shape),
  );
}

function defineAll(
  source: IndexSource,
  {
    views = {},
    indexes = {},
    timeline = false,
    search,
  }: { views?: object; indexes?: object; timeline?: boolean; search?: unknown },
): Index[] {
  checkFlag(timeline, 'timeline');
  return [
    ...defineViews(source, {
      ...checkObject(views, 'option `views`'),
      ...(timeline && { [TIMELINE]: TIMELINE_VIEW }),
    }),
    ...Object.entries(checkObject(indexes, 'option `indexes`')).map(([name, index]) =>
      defineIndex(source, name, index),
    ),
    ...(search === undefined ? [] : [defineSearch(source, search)]),
  ];
}

export function querySettings(
  options: OpenOptions,
  collections: Map<string, CollectionDefinition>,
  shapes: Map<string, Shape | undefined>,
): QuerySettings {
  const { indexing = 'background', designDocuments = false, onViewError } = options;
  if (indexing !== 'background' && indexing !== 'on-query')
    throw badRequest("The option `indexing` must be 'background' or 'on-query'.");
  checkFlag(designDocuments, 'designDocuments');
  if (onViewError !== undefined) checkFunction(onViewError, 'option `onViewError`');
  const indexes = defineAll({ upgrades: [] }, options);
  const upgrades: QuerySettings['upgrades'] = new Map();
  const sources = new Map<string | undefined, IndexSource>();
  for (const [collection, definition] of collections) {
    const shape = definition.upgrades?.length ? shapes.get(collection) : undefined;
    if (shape) upgrades.set(collection, upgradeCode(shape));
    const source = { collection, shape, upgrades: definition.upgrades ?? [] };
    sources.set(collection, source);
    indexes.push(...defineAll(source, definition));
  }
  return {
    indexes,
    upgrades,
    defineIndex: (collection, name, fields) =>
      defineIndex(sources.get(collection) ?? { collection, upgrades: [] }, name, fields),
    inBackground: indexing === 'background',
    designDocuments,
    onViewError,
  };
}
