// One worker's hold on one job.
//
// No two clocks are compared. The holder counts from when it sent its last write, and the other workers from when
// they first saw that revision, which is later. So the holder always knows first that its time is up.
import { sleep } from '../../common/delays.js';
import { SetteeError, hasName } from '../../common/errors.js';
import type { RemoteDatabase } from '../../couch/remote-database.js';
import { means } from '../../couch/replies.js';
import { retryDelay } from '../../couch/retry.js';
import type { ErrorReporter } from '../failures.js';
import { type JobDocument, count } from './format.js';

export class Lease {
  readonly #server: RemoteDatabase;
  readonly #errors: ErrorReporter;
  readonly #lease: { id: string; duration: number };
  readonly #lost = new AbortController();
  #job: JobDocument;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(server: RemoteDatabase, job: JobDocument, duration: number, errors: ErrorReporter) {
    this.#server = server;
    this.#job = job;
    this.#errors = errors;
    this.#lease = { id: crypto.getRandomValues(new Uint32Array(3)).join('-'), duration };
  }

  /** The job as it was last written. */
  get job(): JobDocument {
    return this.#job;
  }

  /** Aborts when another worker may have the job. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Resolves to false if another write came first. */
  async claim(stopping: AbortSignal): Promise<boolean> {
    const { state, attempts, lapses } = this.#job;
    const changes = {
      state: 'running' as const,
      attempts: count(attempts) + 1,
      lapses: state === 'running' ? count(lapses) + 1 : lapses,
      lease: this.#lease,
      runAt: undefined,
    };
    return this.#hold(await this.#writeWithRetries(changes, stopping));
  }

  /** Renews the lease until the signal aborts or the job is lost. */
  async keep(done: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(this.#lease.duration / 3, done);
      if (done.aborted || this.signal.aborted) return;
      try {
        // Unanswered, it is given up in time for another try.
        this.#hold(await this.#write({}, AbortSignal.timeout(Math.ceil(this.#lease.duration / 2))));
      } catch (error) {
        this.#errors.report(
          error instanceof SetteeError
            ? error
            : new SetteeError('timeout', 'A lease was not renewed in time.'),
        );
      }
    }
  }

  /** Records how the attempt ended, unless another worker has taken the job. */
  async finish(changes: Partial<JobDocument>, stopping: AbortSignal): Promise<void> {
    await this.#writeWithRetries({ ...changes, lease: undefined }, stopping);
  }

  end(): void {
    clearTimeout(this.#timer);
  }

  #hold(written: LeaseWrite | undefined): boolean {
    // Most of a cluster's copies may have gone to a rival.
    if (written && !written.confirmed)
      throw new SetteeError('server_error', 'The cluster stored too few copies of a lease.', { status: 202 });
    const left = written ? written.sentAt + this.#lease.duration - performance.now() : 0;
    const lose = () => this.#lost.abort(new SetteeError('timeout', "The job's lease has run out."));
    clearTimeout(this.#timer);
    if (left > 0) this.#timer = setTimeout(lose, left);
    else lose();
    return left > 0;
  }

  /** Waits out a bad network, unless the worker is stopping. */
  async #writeWithRetries(
    changes: Partial<JobDocument>,
    stopping: AbortSignal,
  ): Promise<LeaseWrite | undefined> {
    for (let failures = 0; ; failures++) {
      try {
        return await this.#write(changes);
      } catch (error) {
        if (stopping.aborted || isRefusal(error)) throw error;
        this.#errors.report(error);
        await sleep(retryDelay(error, failures), stopping);
      }
    }
  }

  async #write(changes: Partial<JobDocument>, signal?: AbortSignal): Promise<LeaseWrite | undefined> {
    for (;;) {
      const [next, sentAt] = [{ ...this.#job, ...changes, _conflicts: undefined }, performance.now()];
      const written = await this.#server.write(next, signal);
      if (written) {
        this.#job = { ...next, _rev: written.rev };
        return { sentAt, confirmed: written.confirmed };
      }
      // The revision in the way may be this lease's own, from a write whose reply was lost.
      const [current] = await this.#server.read<JobDocument>([next._id], signal);
      if (current?.lease?.id !== this.#lease.id || current._rev === next._rev) return undefined;
      this.#job = current;
    }
  }
}

interface LeaseWrite {
  sentAt: number;
  confirmed: boolean;
}

/** The server would not take this document, as opposed to not hearing of it. */
export function isRefusal(error: unknown): boolean {
  return means(error, 'verdict') || hasName(error, 'invalid_value');
}
