// The options of `open`.
import type { Json } from '../common/json.js';
import type { ViewError } from '../common/view-error.js';
import type { DatabaseStorage } from './database.js';
import type { CollectionDefinitions } from './definitions.js';
import type { Document } from './documents.js';
import type { EndToEnd } from './end-to-end.js';
import type { Encryption } from './encryption.js';
import type { LogEvent } from './log.js';
import type { ChainedView, IndexDefinition, MapView } from './queries.js';
import type { Rules } from './rules.js';
import type { Schema } from './schema.js';
import type { Searchable } from './search.js';

/**
 * Says whether two concurrent revisions of a plain document may be merged. It gets the revision that they share, or
 * null if there is none, and the two, winner first. It cannot be async.
 */
// Declared as a method, so that it may give its arguments the app's own type.
export type ConflictChoice = {
  choose(base: Document | null, versions: Document[]): 'merge' | 'keep';
}['choose'];

/** The options of `open`, which infers the type parameters. The first three go by collection. */
export interface OpenOptions<
  Schemas = Record<string, Schema>,
  Merges = Record<string, Rules>,
  Views = Record<string, Record<string, unknown>>,
  DocumentViews = Record<string, unknown>,
> {
  /** In Node, use `sqlite(file)` or `'memory'`. Each database in memory is separate, and is gone when it is closed. */
  storage?: 'indexeddb' | 'memory' | DatabaseStorage;
  /** Encrypts all that is stored, with what `encrypted` from `settee/encryption` gives. A plain database is encrypted in place. */
  encryption?: Encryption;
  /** With `'strict'`, the default, a write is on disk when it resolves. `'relaxed'` is faster, but a power cut can undo the last ones. */
  durability?: 'strict' | 'relaxed';
  /** Encrypts items for their way to any peer, with what `endToEnd` from `settee/encryption` gives. It cannot be taken back. */
  endToEnd?: EndToEnd;
  /** Unless it is false, the first write asks the browser never to evict the data. Firefox then asks the user. */
  persist?: boolean;
  /** How many revisions of each branch of a plain document are remembered. The default is 1,000. */
  revsLimit?: number;
  /**
   * With `'merge'`, the default, a pull merges concurrent edits of a plain document. `'keep'` leaves every conflict
   * alone. A function chooses for each document.
   */
  conflicts?: 'merge' | 'keep' | ConflictChoice;
  /**
   * Stored with every change of an item, such as who made it. A function is called at each commit, and cannot be async.
   * A call's own `meta` wins, member by member.
   */
  meta?: Json | (() => Json | undefined);
  /** The schemas, merge rules and views of collections, by name. */
  collections?: CollectionDefinitions<Schemas, Merges, Views>;
  /** The views over plain documents, by name. */
  views?: { [Name in keyof DocumentViews]: MapView<Document> | ChainedView };
  /** Mango indexes over plain documents. They speed up `find`, and never change its result. */
  indexes?: Record<string, IndexDefinition>;
  /** The fields of plain documents that `search` looks in, as `searchable` from `settee/search` gives them. */
  search?: Searchable;
  /** With `'background'`, the default, indexes follow every write. With `'on-query'` they catch up only when they are read. */
  indexing?: 'background' | 'on-query';
  /** Lets `query` take `'design/view'` from a synced design document. That runs the server's code in the page, and needs `'unsafe-eval'`. */
  designDocuments?: boolean;
  /** Told of each document that a map throws on. Without this, the first of each view is logged. */
  onViewError?: (error: ViewError) => void;
  /** Told of each request, commit, retry, refusal and state of a sync. No event holds a body or a credential. */
  log?: (event: LogEvent) => void;
}
