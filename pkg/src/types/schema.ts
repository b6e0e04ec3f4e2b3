// What a collection may declare about the shape of its items.
import type { Fields } from '../common/json.js';

/** @internal */
export interface ValidationResult {
  value?: unknown;
  issues?: readonly { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] }[];
}

/** A validator that follows the Standard Schema specification, as those of Zod and Valibot do. `T` is what it accepts. */
export interface Schema<T = unknown> {
  /** The specification's one member. */
  readonly '~standard': {
    readonly version: 1;
    readonly validate: (value: unknown) => unknown;
    readonly types?: { readonly input: T } | undefined;
  };
}

/** One way in which an item fails its schema. */
export interface SchemaIssue {
  /** Member names and array indexes. It is empty for the item as a whole. */
  path: (string | number)[];
  message: string;
}

/** Turns an item's members into those of the next version. It must depend on nothing but its argument. */
// Declared as a method, so that an upgrade may give its argument the type of the old shape.
export type Upgrade = { upgrade(old: Fields): object }['upgrade'];
