// A form's copy of an item, with the edits that have yet to be saved.
import type { Fields } from '../common/json.js';
import type { Item, WriteOptions } from './items.js';

/** The options of a draft. `meta` is stored with each save. */
export interface DraftOptions<T extends object = Fields> extends WriteOptions {
  /** Saves by itself once the user pauses: for 300 milliseconds with `true`, or for this many. */
  autosave?: boolean | number;
  /** What the form shows while there is no such item. The first save then creates it. */
  initial?: T;
}

/** A way to a field: names, and in a list an index or a row's id. */
export type FieldPath = readonly (string | number)[];

/** A field that someone else has changed since the user began to change it. */
export interface DraftConflict {
  readonly path: FieldPath;
  /** What the item has there now. */
  readonly stored: unknown;
}

/** What a form shows. It is a new object whenever something in it changes. */
export interface DraftState<T extends object = Fields> {
  /** The latest members of the item, with the user's edits on top. It is undefined while loading, and if there is no item. */
  readonly value: T | undefined;
  /** The item as it is stored, with `_id`, `_refused` and the like. */
  readonly item: Item<T> | undefined;
  /** True until the first read has ended. */
  readonly loading: boolean;
  /** Whether there are edits that are not yet saved. */
  readonly dirty: boolean;
  /** The fields that have such edits. */
  readonly changed: readonly FieldPath[];
  readonly conflicts: readonly DraftConflict[];
  readonly saving: boolean;
  /** Whether the item has gone since it was shown. `value` is then as it last was, and saving an edit brings it back. */
  readonly removed: boolean;
  /** Why the last save or read failed. The edits stay in `value`. */
  readonly error: Error | undefined;
}

/** The calls that edit a draft. Each works when it is taken off its object. */
export interface DraftActions<T extends object = Fields> {
  /** Sets a member, or the field at a path. Undefined takes it out. */
  readonly set: {
    <Name extends keyof T & string>(name: Name, value: T[Name]): void;
    (path: FieldPath, value: unknown): void;
  };
  /** Gives `change` a copy of the value to edit in place. It cannot be async. */
  readonly update: (change: (value: T) => unknown) => void;
  /** Drops the unsaved edits of one field, or of all. */
  readonly revert: (path?: (keyof T & string) | FieldPath) => void;
  /** Stores the edits so far, in one commit. If that fails, it rejects and they stay. */
  readonly save: () => Promise<void>;
}

/** An item that is open in a form. It is a Svelte store, and follows the item for as long as it has a subscriber. */
export interface Draft<T extends object = Fields> extends DraftActions<T> {
  /** Calls `listener` at once, and whenever the state changes. Returns a function that stops it. */
  readonly subscribe: (listener: (state: DraftState<T>) => void) => () => void;
  readonly getSnapshot: () => DraftState<T>;
}
