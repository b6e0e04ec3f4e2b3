// The options and results of sync.
import type { SetteeError } from '../errors.js';
import type { ItemChange } from '../item-types.js';
import type { Fields, Json } from '../json.js';

/** A password, a bearer token, or the browser's own session cookie. */
export type Credentials = { username: string; password: string } | { token: string } | 'cookie';

/** Credentials, or a function that gives them. It is asked again, with `expired`, when the server turns them down. */
export type Auth =
  | Credentials
  | ((context: { expired: boolean }) => Credentials | undefined | Promise<Credentials | undefined>);

/** Selects what to sync by id, in both directions. */
export interface RouteOptions {
  /** Only the items in these scopes. Plain documents are then left out, unless they are asked for too. */
  scopes?: readonly string[];
  /** Only the items in these collections. Plain documents are then left out, unless they are asked for too. */
  collections?: readonly string[];
  /** Only these plain documents. Items are then left out, unless they are asked for too. */
  ids?: readonly string[];
  /** Whether to sync plain documents at all. */
  documents?: boolean;
}

/** The options of every kind of sync. */
export interface SyncOptions extends RouteOptions {
  auth?: Auth;
  headers?: HeadersInit;
  /** Makes the requests in place of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** Pulls only the documents that match. One that stops matching leaves the device once its edits have uploaded. */
  selector?: Fields;
  /** Pulls only the documents that this filter function on the server passes: `'design/name'`. */
  filter?: string;
  /** Parameters for `filter`. */
  query_params?: Record<string, Json>;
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
  /** Tells tabs which syncs are the same, when their URL is a function. The default is the function's source. */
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
  /** How many documents and items the server has refused. */
  readonly refused: number;
  /** Why the last attempt failed, until one succeeds. */
  readonly error: SetteeError | undefined;
  readonly progress: SyncProgress;
}

/** A document or an item that a server would not take. */
export interface Refused {
  id: string;
  /** Present for an item, as `scope` and `changes` are. */
  collection?: string;
  scope?: string;
  /** The refused changes. They are out of the item until they are retried. */
  changes?: ItemChange[];
  /** The server's name for the fault, such as `forbidden` or `document_too_large`. */
  error: string;
  reason: string;
  /** Queues it for the next push. */
  retry(): Promise<void>;
  /** Drops the refused writes for good, going back to what the server has. */
  discard(): Promise<void>;
}
