// Runs a live replication in this tab.
import { fromEngine } from '../common/errors.js';
import type { Activity, Replication } from '../generated/engine.js';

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

export class Runner implements Driver {
  readonly #replication: Replication;
  readonly #ended: Promise<void>;
  #isRunning = true;

  constructor(replication: Replication, events: DriverEvents) {
    this.#replication = replication;
    this.#ended = replication
      .run(true, (activity) => events.activity(activity))
      .then(
        () => undefined,
        (thrown) => events.failed(fromEngine(thrown)),
      );
  }

  async check(): Promise<void> {
    if (this.#isRunning)
      await this.#replication.check().catch((thrown) => Promise.reject(fromEngine(thrown)));
  }

  wake(insist: boolean): void {
    if (!this.#isRunning) return;
    if (insist) this.#replication.reconnect();
    else this.#replication.wake();
  }

  stop(): Promise<void> {
    if (this.#isRunning) this.#replication.stop();
    this.#isRunning = false;
    return this.#ended;
  }
}
