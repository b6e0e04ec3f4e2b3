// Merge rules. They are plain data, which the engine reads.

declare const merges: unique symbol;

/** How one member of an item merges. `T` is the type of value that it is for. */
export interface Rule<T = unknown> {
  readonly [merges]: T;
}

/** Rules by member name. They nest, and a member with no rule merges by its type. */
export interface Rules {
  readonly [member: string]: Rule | Rules;
}

/** The members that some rules imply. */
export type Ruled<R> =
  R extends Rule<infer T> ? T : { -readonly [Name in keyof R]: Ruled<R[Name]> } & Record<string, unknown>;

/** What the rules `R` must be, to suit a value of type `T`. A rule for a member that `T` lacks suits nothing. */
export type RulesFor<T, R> =
  R extends Rule<infer Merged>
    ? Suits<NonNullable<T>, Merged> extends true
      ? R
      : Rule<T>
    : {
        [Name in keyof R]: Name extends keyof NonNullable<T>
          ? RulesFor<NonNullable<T>[Name], R[Name]>
          : never;
      };

/** Looser than assignment: a member that a rule names may be optional or null, and a type that is unknown suits any rule. */
type Suits<T, Merged> = unknown extends T | Merged
  ? true
  : [Merged] extends [(infer Element)[]]
    ? T extends readonly (infer Own)[]
      ? Suits<NonNullable<Own>, Element>
      : false
    : [Merged] extends [object]
      ? T extends object
        ? false extends {
            [Name in keyof T & keyof Merged]-?: Suits<NonNullable<T[Name]>, Merged[Name]>;
          }[keyof T & keyof Merged]
          ? false
          : true
        : false
      : T extends Merged
        ? true
        : false;

function rule<T>(...parts: unknown[]): Rule<T> {
  return parts as unknown as Rule<T>;
}

/** A string that merges word by word. */
export function text(): Rule<string> {
  return rule('text');
}

/**
 * A number whose concurrent increases and decreases add up. An assignment is a step, and `reset` states a value.
 * Fractions add up exactly, as decimals.
 */
export function counter(): Rule<number> {
  return rule('counter');
}

/** An array of distinct values. Adding one twice gives one, and adding beats a concurrent removal. */
export function set<T = unknown>(): Rule<T[]> {
  return rule('set');
}

/** An array of objects that are known by their `id` member, so that edits follow a row when it moves. */
export function rows<const Id extends string, R extends Rules = Record<never, Rule>>(
  id: Id,
  rules?: R,
): Rule<(Ruled<R> & Record<Id, string | number>)[]> {
  return rule('rows', id, rules ?? {});
}

/** An object or array that is replaced whole. The later write wins, and the other is listed as a conflict. */
export function value<T = unknown>(): Rule<T> {
  return rule('value');
}

/** One rule for every member of an object, or every element of a list. */
export function each<R extends Rule | Rules, Container = Record<string, Ruled<R>>>(
  rules: R,
): Rule<Container> {
  return rule('each', rules);
}
