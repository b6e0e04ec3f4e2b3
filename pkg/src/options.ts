// The options of `open`.
import type { Rules } from './rules.js';

/** What is declared about a collection. */
export interface CollectionDefinition {
  /** How its members merge. */
  merge?: Rules;
}

/** The options of `open`. */
export interface OpenOptions {
  /** `'memory'` also works in Node. Each such database is separate, and is gone when it is closed. */
  storage?: 'indexeddb' | 'memory';
  /** With `'strict'`, the default, a write is on disk when it resolves. `'relaxed'` is faster, but a power cut can undo the last ones. */
  durability?: 'strict' | 'relaxed';
  /** How many revisions of each branch of a plain document are remembered. The default is 1,000. */
  revsLimit?: number;
  /** With `'merge'`, the default, a pull merges concurrent edits of a plain document. `'keep'` leaves every conflict alone. */
  conflicts?: 'merge' | 'keep';
  collections?: Record<string, CollectionDefinition>;
}
