// Who runs a live sync's replication.
import type { Activity } from '../generated/engine.js';

/** What a live sync asks of whoever holds its connection: this tab, or another. */
export interface Driver {
  /** Resolves once the pull has caught up afresh, or the driver has stopped. Rejects if waiting is of no use. */
  check(): Promise<void>;
  /** Ends any wait between attempts. With `insist`, this tab's own login is to be tried. */
  wake(insist: boolean): void;
  stop(): Promise<void>;
}

export interface DriverEvents {
  activity(activity: Activity): void;
  /** The sync cannot go on. */
  failed(error: Error): void;
}
