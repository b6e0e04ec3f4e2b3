// What the option `log` is told. No event holds a body, a header or a credential.
import type { ErrorName } from '../common/errors.js';
import type { ItemAddress } from './items.js';
import type { SyncState } from './sync.js';

/** A request to a server has ended. */
export interface RequestEvent {
  type: 'request';
  method: string;
  /** Of its query, only `feed`, `since` and `limit` are kept. */
  url: string;
  /** Absent if no answer came. */
  status?: number;
  /** In milliseconds. */
  duration: number;
  /** The sizes of the two bodies, in bytes. */
  sent: number;
  received: number;
  /** `aborted` means that Settee gave the request up itself, as when a sync stops. */
  error?: ErrorName | 'aborted';
  /** Says why no answer came. A server's own words are never passed on, since they may quote the request. */
  message?: string;
}

/** Something was stored: by the app, by sync, or by another tab or process. Commits in quick succession share an event. */
export interface CommitEvent {
  type: 'commit';
  /** The database's `update_seq` afterwards, if it is known. */
  seq?: number;
  /** The ids of the plain documents that were written. */
  documents: string[];
  /** The items that were written, or of which a server has taken something. */
  items: ItemAddress[];
  /** Present if more was written than is listed. */
  more?: true;
}

/** A sync has failed, and is going to try again. */
export interface RetryEvent {
  type: 'retry';
  error: ErrorName;
  /** How many tries in a row have failed. */
  failures: number;
  /** How many milliseconds it waits first. */
  delay: number;
}

/** A sync has found a write on the refused list. `db.refused()` has the server's reason. */
export interface RefusalEvent extends Partial<ItemAddress> {
  type: 'refusal';
  id: string;
  /** The server's name for the fault, such as `forbidden`. */
  error: string;
}

/** A live sync's state or error has changed. */
export interface StatusEvent {
  type: 'status';
  state: SyncState;
  pending: number;
  refused: number;
  error?: ErrorName;
}

/** An event, as the code that meets it describes it. */
export type Happening = RequestEvent | CommitEvent | RetryEvent | RefusalEvent | StatusEvent;

/** Stamps an event, and hands it to the app. */
export type Log = (happening: Happening) => void;

/** One entry of the log. It is plain JSON. */
export type LogEvent = Happening & {
  /** In milliseconds since 1970. */
  at: number;
  /** The name that was given to `open`. */
  database: string;
};
