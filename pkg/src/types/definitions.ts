// What is declared about a collection, and the types that follow from it.
import type { Fields, Json } from '../common/json.js';
import type { ItemInfo } from './activity.js';
import type { Item } from './items.js';
import type { ChainedView, Emit, IndexDefinition, MapView } from './queries.js';
import type { Ruled, Rules, RulesFor } from './rules.js';
import type { Schema, Upgrade } from './schema.js';
import type { Searchable } from './search.js';
import type { LoggedEvent } from './streams.js';

/** A view over a collection's events. Each row's `id` is that of its stream. */
export interface EventView extends Omit<MapView<never>, 'map'> {
  /** Says that it maps events. */
  events: true;
  info?: false;
  /** Emits the rows of one event. Its parameter may have a type of yours. */
  map: ((event: LoggedEvent<Json>, emit: Emit) => void) | CallableFunction;
}

/** A view whose map also sees when each item was changed, and by whom. */
export interface InfoView<T extends object = Fields> extends MapView<Item<T> & { _info: ItemInfo }> {
  /** Says that each item comes with `_info`. */
  info: true;
  events?: false;
}

/** A view of a collection whose items have the members `T`. */
export type CollectionView<T extends object = Fields> =
  | (MapView<Item<T>> & { events?: false; info?: false })
  | (ChainedView & { events?: false; info?: false })
  | InfoView<T>
  | EventView;

/** The members of the items that a schema accepts, or with none, of those that some rules imply. */
export type FieldsFrom<S, R> =
  S extends Schema<infer T extends object>
    ? T
    : [keyof R] extends [never]
      ? Fields
      : Rules extends R
        ? Fields
        : Partial<Ruled<R>> & Fields;

/** What is declared about a collection. `S` is the type of its schema, `R` of its rules, and `V` names its views. */
export interface CollectionDefinition<S = Schema, R = Rules, V = Record<string, unknown>> {
  /** Checks local writes, and gives items their type. It only checks: its defaults and transforms are not applied. */
  schema?: S & Schema;
  /** The first turns version 0 into 1, and so on. Add to the end, and never change or remove one. */
  upgrades?: readonly Upgrade[];
  /** How its members merge. With a schema, each rule must suit its member. */
  merge?: R & NoInfer<S extends Schema<infer T extends object> ? RulesFor<T, R> : Rules>;
  /** Keeps an index of its events by time, for `db.timeline`. */
  timeline?: boolean;
  /** Its views, by name. */
  views?: { [Name in keyof V]: CollectionView<NoInfer<FieldsFrom<S, R>>> };
  /** They speed up `find`, and never change its result. */
  indexes?: Record<string, IndexDefinition>;
  /** The fields that `search` looks in, as `searchable` from `settee/search` gives them. */
  search?: Searchable;
}

type At<T, Name> = Name extends keyof T ? T[Name] : unknown;

/**
 * The option `collections`. TypeScript infers one type for each member of an object, so the schemas, the rules and
 * the views are gathered by three mapped types.
 */
export type CollectionDefinitions<Schemas, Merges, Views> = {
  [Name in keyof Schemas]: { schema?: Schemas[Name] };
} & {
  [Name in keyof Merges]: { merge?: Merges[Name] };
} & {
  [Name in keyof Views]: CollectionDefinition<
    NoInfer<At<Schemas, Name>>,
    NoInfer<At<Merges, Name>>,
    Views[Name]
  >;
};

/** What a database's definitions say of its types. As it stands, it allows anything. */
export interface DatabaseTypes {
  /** By collection: the members of its items, the names of its views, and what its schema accepts. */
  collections: Record<string, { fields: object; view: string; schema?: unknown }>;
  /** The names of the views over plain documents. */
  view: string;
}

/** What `open` makes of the types of its definitions. */
export interface TypesFrom<Schemas, Merges, Views, DocumentViews> {
  /** By collection: the members of its items, the names of its views, and what its schema accepts. */
  collections: {
    [Name in keyof Schemas | keyof Merges | keyof Views]: {
      fields: FieldsFrom<At<Schemas, Name>, At<Merges, Name>>;
      view: keyof At<Views, Name> & string;
      schema: At<Schemas, Name> extends Schema<infer T extends object> ? T : unknown;
    };
  };
  /** A name with a slash is that of a design document's view. */
  view: (keyof DocumentViews & string) | `${string}/${string}`;
}

export type FieldsOf<
  Types extends DatabaseTypes,
  Name extends keyof Types['collections'],
> = Types['collections'][Name] extends { fields: infer T extends object }
  ? [keyof T] extends [never]
    ? Fields
    : T
  : Fields;

export type ViewOf<
  Types extends DatabaseTypes,
  Name extends keyof Types['collections'],
> = Types['collections'][Name]['view'];

/** What a collection's schema accepts, or `unknown` if it has none. */
export type ShapeOf<
  Types extends DatabaseTypes,
  Name extends keyof Types['collections'],
> = Types['collections'][Name] extends { schema: infer T } ? T : unknown;

/** Gives a definition its types when it is written apart from `open`. It returns its argument. */
export function defineCollection<S, R, V>(
  definition: CollectionDefinition<S, R, V>,
): CollectionDefinition<S, R, V> {
  return definition;
}
