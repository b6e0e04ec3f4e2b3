// Types that turn a misspelt name into a compile error. A name that is known only as `string` always passes.
import type { ItemMeta, ScopesOptions } from './items.js';
import type { FindRequest } from './queries.js';

/**
 * Accepts any argument unless `Typos` holds an object, which says what is wrong. It is compared as a parameter, of a
 * method that every value has, because TypeScript then judges a caller's own type parameter by its constraint. A
 * conditional type in the argument's place would refuse every such caller.
 */
export interface Without<Typos> {
  hasOwnProperty(typo: Fine | Typos): boolean;
}

/** Not `never`, since TypeScript ignores a constraint that comes to that. */
type Fine = string;

/** Keeps TypeScript from unfolding `Found` for a name that is not known yet. */
type Verdict<Found> = [Found] extends [never] ? Fine : { didYouMean: Found };

type IsNever<T> = [T] extends [never] ? true : false;

/** Whether it stands for many names, as `string` does. */
type IsWide<Name extends PropertyKey> = Record<never, never> extends Record<Name, 1> ? true : false;

type Digit = `${0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9}`;

/**
 * Whether one letter was added, left out or swapped with the next. One that was replaced counts only with five others
 * and after the first, since `notes`, `nodes` and `votes` are all words. Digits number names on purpose.
 */
type IsSlip<Given, Meant, Same extends 1[] = []> = [Given, Meant] extends [
  `${infer Letter}${infer Rest}`,
  `${infer Wanted}${infer Others}`,
]
  ? Letter extends Wanted
    ? IsSlip<Rest, Others, [...Same, 1]>
    : [Extract<Letter | Wanted, Digit>] extends [never]
      ? Rest extends Meant
        ? true
        : Others extends Given
          ? true
          : Rest extends Others
            ? Same extends []
              ? false
              : IsLong<Rest, Same>
            : [Rest, Others] extends [`${Wanted}${infer End}`, `${Letter}${infer Ending}`]
              ? End extends Ending
                ? true
                : false
              : false
      : false
  : `${Given & string}${Meant & string}` extends `${infer Extra}${infer More}`
    ? [More, Extract<Extra, Digit>] extends ['', never]
      ? true
      : false
    : true;

type IsLong<Rest, Letters extends 1[]> = Letters extends [1, 1, 1, 1, 1, ...1[]]
  ? true
  : Rest extends `${string}${infer Others}`
    ? IsLong<Others, [...Letters, 1]>
    : false;

type Resembled<Name extends string, Meant> = Meant extends string
  ? true extends IsWide<Meant>
    ? never
    : IsSlip<Lowercase<Name>, Lowercase<Meant>> extends true
      ? Meant
      : never
  : never;

/** A collection needs no definition, so only a name that is nearly that of one with a schema is taken for a typo. */
export type CollectionTypos<Types, Name> = Types extends { collections: infer All }
  ? Name extends keyof All
    ? Fine
    : Verdict<true extends IsWide<Name & string> ? never : Resembled<Name & string, WithSchema<All>>>
  : Fine;

type WithSchema<All> = {
  [Name in keyof All]: All[Name] extends { schema: object } ? Name : never;
}[keyof All];

export type ViewTypos<View, Name> = [View] extends [infer Known]
  ? Name extends Known
    ? Fine
    : true extends IsWide<Name & string>
      ? Fine
      : { noSuchView: Name }
  : Fine;

/** The type of a member, or `never` if there is no such. */
type Member<T, Name> = unknown extends T
  ? unknown
  : T extends readonly (infer Element)[]
    ? Name extends `${number}`
      ? Element
      : never
    : T extends object
      ? Name extends keyof T
        ? T[Name]
        : [keyof T] extends [never]
          ? unknown
          : Name extends `${infer Index extends number & keyof T}`
            ? T[Index]
            : never
      : never;

type Field<T, Name extends string, Depth extends 1[] = []> = [T] extends [never]
  ? never
  : Depth['length'] extends 12
    ? unknown
    : Name extends `${string}\\${string}`
      ? unknown
      : Name extends `${infer First}.${infer Rest}`
        ? Field<Part<T, First>, Rest, [...Depth, 1]>
        : Part<T, Name>;

type Part<T, Name extends string> = Name extends `${number}`
  ? Member<T, Name>
  : true extends IsWide<Name>
    ? unknown
    : Member<T, Name>;

type FieldTypos<T, Name> = Name extends string
  ? IsNever<Field<T, Name>> extends false
    ? Fine
    : { noSuchField: Name }
  : Fine;

type Operator =
  `$${'eq' | 'ne' | 'lt' | 'lte' | 'gt' | 'gte' | 'in' | 'nin' | 'all' | 'size' | 'exists' | 'type' | 'mod' | 'regex' | 'beginsWith' | 'keyMapMatch'}`;

type ElementOf<List> = List extends readonly (infer Element)[] ? Element : never;

/** By way of `infer`, a caller's own type parameter counts as unknown. `Depth` ends the walk through a recursive type. */
type SelectorTypos<T, Given, Depth extends 1[] = []> = Given extends infer Known
  ? Known extends readonly unknown[] | { toJSON: unknown }
    ? Fine
    : Known extends object
      ? unknown extends T
        ? Fine
        : Depth['length'] extends 8
          ? Fine
          : | Fine
            | { [Name in keyof Known]-?: ConditionTypos<T, Name, Known[Name], [...Depth, 1]> }[keyof Known]
      : Fine
  : Fine;

type ConditionTypos<T, Name, Argument, Depth extends 1[]> = Name extends Operator | number | symbol
  ? Fine
  : Name extends '$and' | '$or' | '$nor'
    ? SelectorTypos<T, ElementOf<Argument>, Depth>
    : Name extends '$not'
      ? SelectorTypos<T, Argument, Depth>
      : Name extends '$elemMatch' | '$allMatch'
        ? SelectorTypos<ElementOf<T>, Argument, Depth>
        : Name extends `$${infer Rest}`
          ? true extends IsWide<Rest>
            ? Fine
            : { noSuchOperator: Name }
          : FieldTypos<T, Name> | SelectorTypos<Field<T, Name & string>, Argument, Depth>;

/** Each is a name, or an object of one name and its direction. */
type NameTypos<T, Given> = Given extends string ? FieldTypos<T, Given> : Fine | FieldTypos<T, keyof Given>;

/** `Shape` is what a collection's schema accepts, and `unknown` without one. `Named` is in `sort` or `fields`. */
type FindTypos<Shape, Given, Named> = [Shape] extends [infer Known]
  ? unknown extends Known
    ? Fine
    : SelectorTypos<Stored<Known>, Given> | NameTypos<Stored<Known>, Named>
  : Fine;

type Stored<Shape> = Shape & ItemMeta & { schema_version?: number };

/** In an array, any index or id will do. */
type Step<T, Name> = T extends readonly (infer Element)[]
  ? Element
  : Name extends string | number
    ? true extends IsWide<Name>
      ? unknown
      : Member<T, `${Name}`>
    : unknown extends T
      ? unknown
      : never;

type StepTypos<T, Name, Rest, End> = Name extends unknown
  ? IsNever<Step<T, Name>> extends false
    ? RestTypos<Step<T, Name>, Rest, End>
    : { noSuchMember: Name }
  : never;

/** A path must lead to a member that can be an `End`. */
export type PathTypos<Shape, Path, End = unknown> = [Shape] extends [infer Known]
  ? RestTypos<Known, Path, End>
  : Fine;

type RestTypos<T, Path, End> = unknown extends T
  ? Fine
  : Path extends readonly [infer Name, ...infer Rest]
    ? StepTypos<T, Name, Rest, End>
    : Path extends readonly []
      ? IsNever<Extract<T, End>> extends false
        ? Fine
        : { isNoText: T }
      : Fine;

/** The argument of a collection's `find`, with the types of its `selector`, and of the parts of `sort` and `fields`. */
export type CheckedFind<Shape, Given, Sorted, Named> = FindRequest &
  ScopesOptions & { selector: Given; sort?: readonly Sorted[]; fields?: readonly Named[] } & Without<
    FindTypos<Shape, Given, Sorted | Named>
  >;

/** A part of `sort`. */
export type SortPart = NonNullable<FindRequest['sort']>[number];
