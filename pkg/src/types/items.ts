// The options and results of items.
import type { Fields, Json } from '../common/json.js';
import type { SchemaIssue } from './schema.js';

/** A point in an item's history: the ids of the changes that nothing had followed yet. */
export type Version = readonly string[];

/** A file on an item. */
export interface ItemFile {
  /** The SHA-256 of its bytes, in hex. */
  blob: string;
  type: string;
  length: number;
  /** For a file of over 4 MB, the SHA-256 of each piece. */
  pieces?: string[];
}

/** The members that Settee adds to an item. */
export interface ItemMeta {
  _id: string;
  _version: string[];
  /** Present unless the scope is the default, empty one. */
  _scope?: string;
  /** Present while some of its changes cannot be shown yet. The item is then its last whole state. */
  _incomplete?: true;
  /** Present while a server has refused some of it. `db.refused()` says what and why. */
  _refused?: true;
  /** Present if it fails its collection's schema, as merged or remote data may. It then need not fit its type. */
  _invalid?: SchemaIssue[];
  _attachments?: Record<string, ItemFile>;
}

/** A merged item. */
export type Item<T extends object = Fields> = T & ItemMeta;

/** Says which scope an item is in. The default is the empty one. */
export interface ScopeOptions {
  scope?: string;
}

/** Says which scopes a list is drawn from: one, or with `scopes` several. */
export interface ScopesOptions extends ScopeOptions {
  /** `'*'` for all on this device. It cannot be given with `scope`. */
  scopes?: '*' | readonly string[];
}

/** The options of a read. */
export interface ReadOptions extends ScopeOptions {
  /** Reads the item as it was. */
  version?: Version;
}

/** The options of a write. */
export interface WriteOptions extends ScopeOptions {
  /** Stored with the change, for the history. */
  meta?: Json;
}

/** The options of a write that may have been made on an earlier version. */
export interface EditOptions extends WriteOptions {
  /** The version that the user was looking at. The default is the latest. */
  version?: Version;
}

/** The options of `create`. */
export interface CreateOptions extends WriteOptions {
  /** The default is the item's `_id`, or else a new one. */
  id?: string;
}

/** The options of `move`. `scope` is where the item is. */
export interface MoveOptions extends WriteOptions {
  /** The scope to move it to. */
  to: string;
}

/** The options of `putAttachment`. */
export interface AttachOptions extends WriteOptions {
  /** The content type. The default is the Blob's own. */
  type?: string;
}

/** A way to a member, as `splice` and `reset` take it: names, and in an array an index or a row's id. */
export type MemberPath = readonly (string | number | [string])[];

/** The options of `all`. Ids sort by their UTF-8 bytes, and equal ones by their scopes. */
export interface ListOptions extends ScopesOptions {
  prefix?: string;
  /** Starts after this id, for paging. With `scopes` it may be the last item, since two scopes can share an id. */
  after?: string | Pick<ItemMeta, '_id' | '_scope'>;
  limit?: number;
  descending?: boolean;
  /** Lists the removed items in place of the others, each as it was when it was removed. */
  removed?: boolean;
}

/** The options of `undelete`. */
export interface UndeleteOptions extends WriteOptions {
  /** Brings the item back without any files that were trimmed, where it would otherwise fail. */
  dropLostFiles?: boolean;
}

/** A way into an item: a name for an object's member, and `[key]` for an array's. */
export type Path = (string | [string])[];

/** One step of a change. `docs/internals/merge-format.md` lists them. */
export interface Op extends Record<string, Json | undefined> {
  op: 'set' | 'inc' | 'del' | 'make' | 'ins' | 'cut' | 'place' | 'event';
  path: Path;
}

/** One edit of an item. */
export interface ItemChange {
  id: string;
  parents: string[];
  /** The writer's clock, in milliseconds since 1970. */
  at: number;
  meta?: Json;
  /** The id of the change that this one undoes, if `cancel` made it. */
  cancels?: string;
  /** Present if `move` made it. It then has no ops. */
  move?: { from: string; to: string };
  /** Present if letters of its insertions were trimmed. U+007F stands for each. */
  trimmed?: true;
  ops: Op[];
}

/** A value that lost to a concurrent one. It is listed until its path is next written. */
export interface ItemConflict {
  path: Path;
  value: Json;
  /** The id of the change that wrote it. */
  change: string;
  /**
   * For a text, the passage that merged into something that nobody wrote. `value` is then one side's whole text, and is
   * listed until the passage is edited or the text is reset.
   */
  excerpt?: string;
  /** Present if `value` is what concurrent cancels should have left. Cancelling `change` again gives it. */
  cancelled?: true;
}

/** What names an item. */
export interface ItemAddress {
  collection: string;
  scope: string;
  id: string;
}

/** The result of `forget`. */
export interface ScopeEviction {
  evicted: ItemAddress[];
  /** Those of which a server lacks something. */
  kept: ItemAddress[];
}

/** A record that is kept but is no part of its item. */
export interface Problem {
  collection: string;
  scope: string;
  id: string;
  /** The record's document id on the server. */
  record: string;
  /** A `locked` record is encrypted, with a key that this device lacks. */
  kind: 'unusable' | 'waiting' | 'cycle' | 'locked';
  reason: string;
}
