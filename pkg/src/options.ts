// The options of `open`.
import type { Document } from './document-types.js';
import type { Item } from './item-types.js';
import type { QueryDefinitions } from './query/types.js';
import type { ViewError } from './query/view-error.js';
import type { Rules } from './rules.js';

/** What is declared about a collection. */
export interface CollectionDefinition extends QueryDefinitions<Item> {
  /** How its members merge. */
  merge?: Rules;
}

/** The options of `open`. */
export interface OpenOptions extends QueryDefinitions<Document> {
  /** `'memory'` also works in Node. Each such database is separate, and is gone when it is closed. */
  storage?: 'indexeddb' | 'memory';
  /** With `'strict'`, the default, a write is on disk when it resolves. `'relaxed'` is faster, but a power cut can undo the last ones. */
  durability?: 'strict' | 'relaxed';
  /** How many revisions of each branch of a plain document are remembered. The default is 1,000. */
  revsLimit?: number;
  /** With `'merge'`, the default, a pull merges concurrent edits of a plain document. `'keep'` leaves every conflict alone. */
  conflicts?: 'merge' | 'keep';
  collections?: Record<string, CollectionDefinition>;
  /** With `'background'`, the default, indexes follow every write. With `'on-query'` they catch up only when they are read. */
  indexing?: 'background' | 'on-query';
  /** Lets `query` take `'design/view'` from a synced design document. That runs the server's code in the page, and needs `'unsafe-eval'`. */
  designDocuments?: boolean;
  /** Told of each document that a map throws on. Without this, the first of each view is logged. */
  onViewError?: (error: ViewError) => void;
}
