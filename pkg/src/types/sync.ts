// The options and results of sync.
import type { SetteeError } from '../common/errors.js';
import type { Fields, Json } from '../common/json.js';
import type { Document } from './documents.js';

/** A password, a bearer token, or the browser's own session cookie. `username` says whose a token is, if it is no JWT. */
export type Credentials =
  { username: string; password: string } | { token: string; username?: string } | 'cookie';

/**
 * Credentials, or a function that gives them. It is asked again with `expired` when the server turns them down, and
 * without when the user may have changed.
 */
export type Auth =
  | Credentials
  | ((context: { expired: boolean }) => Credentials | undefined | Promise<Credentials | undefined>);

/** Selects what to sync by id. */
export interface RouteOptions {
  /** Only the items in these scopes. Plain documents are then left out, unless they are asked for too. */
  scopes?: readonly string[];
  /** Only the items in these collections. Plain documents are then left out, unless they are asked for too. */
  collections?: readonly string[];
  /** Only these plain documents. Items are then left out, unless they are asked for too. */
  ids?: readonly string[];
  /** PouchDB's name for `ids`. */
  doc_ids?: readonly string[];
  /** Whether to sync plain documents at all. A database that is encrypted end to end sends them only if this, or `ids`, asks. */
  documents?: boolean;
  /** Also passes on the design documents that came from another peer. */
  designDocuments?: boolean;
}

/** Says whether a document or a merged item may be sent. An item has `_collection`. `query` is `query_params`. */
export type PushFilter = (
  doc: Document & { _collection?: string; _scope?: string },
  request: { query: Record<string, Json> },
) => unknown;

/** Selects what one direction carries. */
export interface DirectionOptions<Filter> extends RouteOptions {
  /** Only what matches this Mango selector. */
  selector?: Fields;
  /** Only what this passes: for a pull a function on the server, `'design/name'`, and for a push one in the app. */
  filter?: Filter;
  /** Parameters for `filter`. */
  query_params?: Record<string, Json>;
}

/**
 * The options of every kind of sync. Those that select by id hold in both directions. `selector` and `filter` narrow
 * the pull, or the push if nothing is pulled.
 */
export interface SyncOptions extends DirectionOptions<string | PushFilter> {
  /** Options for the pull alone. A document that stops matching its `selector` leaves once its edits have uploaded. */
  pull?: DirectionOptions<string>;
  /** Options for the push alone. What they hold back stays on the device. */
  push?: DirectionOptions<PushFilter>;
  auth?: Auth;
  headers?: HeadersInit;
  /** Makes the requests in place of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** With `'lazy'`, a file is downloaded when it is first read. */
  attachments?: 'eager' | 'lazy';
  /** How many milliseconds a request may go without a byte. The default is 30,000. */
  timeout?: number;
  /** Told of each batch. */
  onProgress?: (progress: SyncProgress) => void;
}

/** The options of live sync. */
export interface LiveSyncOptions extends Omit<SyncOptions, 'onProgress'> {
  direction?: 'both' | 'pull' | 'push';
  /** How often, in milliseconds, the server shows that an idle feed is alive. The default is 10,000. */
  heartbeat?: number;
  /** Tells tabs which syncs are the same, when their URL or filter is a function. Without it, each has its own connection. */
  name?: string;
}

/** Counts of documents and items. */
export interface SyncResult {
  pulled: number;
  pushed: number;
  /** All that this peer has refused and that is still on the list, not only in this run. */
  refused: number;
}

/** How far a sync has got since it started. */
export interface SyncProgress {
  pulled: number;
  pushed: number;
  /** About how many changes the server has yet to list. */
  remaining: number;
  /** Present once the sync has met a file. */
  files?: FileProgress;
}

/** Bytes of files: those that a sync has moved, and those that it knows to be left. */
export interface FileProgress {
  downloaded: number;
  toDownload: number;
  uploaded: number;
  toUpload: number;
}

/** `synced` means that everything is uploaded, nothing is refused, and the server has nothing new. */
export type SyncState =
  'connecting' | 'syncing' | 'synced' | 'offline' | 'unauthorized' | 'refused' | 'stopped';

/** Where a live sync stands. Each change makes a new object. */
export interface SyncStatus {
  readonly state: SyncState;
  /** How many documents and items have unsent writes. */
  readonly pending: number;
  /** When the oldest of those writes was made, in milliseconds since 1970. */
  readonly pendingSince: number | undefined;
  /** How many have unsent writes that this sync's options leave out. They are not among `pending`. */
  readonly excluded: number;
  /** How many documents and items the server has refused. */
  readonly refused: number;
  /** Why the last attempt failed, until one succeeds. */
  readonly error: SetteeError | undefined;
  readonly progress: SyncProgress;
}
