// Runs a live replication in this tab.
import { fromEngine } from '../common/errors.js';
import type { Replication } from '../generated/engine.js';
import type { Driver, DriverEvents } from './driver.js';

export class LocalDriver implements Driver {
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
