import { exponentialDelay, sleep } from '../../common/delays.js';
import { SetteeError } from '../../common/errors.js';
import { LeaderElection } from '../../common/leader-election.js';
import { hasWebLocks } from '../../common/web-locks.js';
import type { Seq } from '../../couch/remote-database.js';
import { isFatal, needsAction } from '../../couch/retry.js';
import type { Processes } from '../../runtime/custom-storage.js';
import { ErrorReporter } from '../failures.js';
import { type SetAside, type Subject, keyOf, listAfter } from './checkpoint.js';
import { type FeedTask, inSteps, resume, workThrough } from './progress.js';

/** How a consumer or a publisher reports failures. */
export interface FollowerOptions {
  /** Told of each failure to read the feed or to save progress. It tries again by itself. */
  onError?: (error: Error) => void;
  /** Told of each change that is set aside. */
  onSetAside?: (entry: SetAside) => void;
}

/** Works through a changes feed from a stored checkpoint, until it is stopped. */
export class Follower {
  /** @internal */
  readonly [Symbol.toStringTag] = 'Follower';
  readonly #task: FeedTask<Subject>;
  readonly #errors: ErrorReporter;
  readonly #ending = new AbortController();
  readonly #sharedName: (() => Promise<string>) | undefined;
  #candidacy: { name: string; election: LeaderElection<never> } | undefined;
  readonly #unlock: (() => void) | undefined;
  /** This tab's time as leader. */
  #term = new AbortController();
  #hasLed = false;
  #fault: Error | undefined;
  #running: Promise<void> = Promise.resolve();
  #waiting: { since: Seq; end: AbortController } | undefined;

  /**
   * @internal Of the tabs that give one `sharedName`, one does the work. It may change with the URL or the login. Among
   * processes, it is the one that has the `lock`.
   */
  constructor(
    task: FeedTask<Subject>,
    options: FollowerOptions,
    sharedName?: () => Promise<string>,
    lock?: { processes: Processes; name: string },
  ) {
    this.#task = task;
    this.#errors = new ErrorReporter(options.onError);
    this.#sharedName = hasWebLocks() && !lock ? sharedName : undefined;
    if (lock) this.#unlock = lock.processes.request(lock.name, 'exclusive', () => this.#lead());
    else if (this.#sharedName) void this.#join();
    else this.#lead();
  }

  /** Why the last attempt to read the feed or to save progress failed, until one succeeds. */
  get error(): Error | undefined {
    return this.#errors.error;
  }

  /** @internal Aborts when it stops. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  /**
   * Resolves once every change is handled or set aside, whichever tab or process did it. It waits out a bad network.
   * It rejects as `unauthorized`, `forbidden`, `not_found` or `stopped`, or with the error that stopped it.
   */
  async settled(): Promise<void> {
    const { signal } = this.#ending;
    for (let looks = 1; !signal.aborted; looks++) {
      try {
        if (await this.#isSettled(signal)) return;
      } catch (error) {
        if (needsAction(error) || isFatal(error)) throw error;
      }
      await sleep(exponentialDelay(looks, 10, 1000), signal);
    }
    if (this.#fault) throw this.#fault;
    throw isFatal(this.error)
      ? (this.error as Error)
      : new SetteeError('stopped', 'It was stopped before it had settled.');
  }

  /** Lists the changes that are set aside, oldest first. */
  async setAside(): Promise<SetAside[]> {
    return (await this.#task.checkpoint.load()).setAside;
  }

  /** Handles changes that were set aside, all unless some are given, here and as they are now. Resolves to those that fail again. */
  async retry(entries?: readonly Subject[]): Promise<SetAside[]> {
    const task = this.#task;
    const wanted = entries && new Set(entries.map(keyOf));
    const listed = (await this.setAside()).filter((entry) => wanted?.has(keyOf(entry)) ?? true);
    const failures: SetAside[] = [];
    for (const subjects of inSteps(listed, task.step)) {
      const failed = await task.handle(await task.feed.reread(subjects));
      await this.#updateSetAside(subjects, failed);
      failures.push(...failed);
    }
    return failures;
  }

  /** Takes changes off the list of those set aside, without handling them. */
  async dismiss(entries: readonly Subject[]): Promise<void> {
    await this.#task.dismiss?.([...entries]);
    await this.#updateSetAside([...entries], []);
  }

  /** Waits for the change in hand, saves the checkpoint, and ends. A handler must not await it. */
  async stop(): Promise<void> {
    this.#ending.abort();
    this.#term.abort();
    await this.#running;
    this.#candidacy?.election.close();
    this.#unlock?.();
  }

  /** @internal Stops because its database has closed, for a `fault` if there is one. */
  abandon(fault: Error | undefined): void {
    if (fault) this.#errors.report(fault);
    this.#fault = fault;
    void this.stop();
  }

  async #updateSetAside(subjects: Subject[], failed: SetAside[]): Promise<void> {
    await this.#task.checkpoint.update((stored) => ({
      ...stored,
      setAside: listAfter(stored.setAside, subjects, failed),
    }));
  }

  async #isSettled(signal: AbortSignal): Promise<boolean> {
    const { since } = await this.#task.checkpoint.load(signal);
    // The checkpoint was reset while the feed was idle, which the feed cannot show.
    if (since !== this.#waiting?.since) this.#waiting?.end.abort();
    return since !== undefined && (await this.#task.feed.read(since, false, signal)).isEnd;
  }

  /** Stands for election under the name that it has now. With no name it works alone, and so reports why. */
  async #join(): Promise<void> {
    const name = await this.#sharedName?.().catch(() => undefined);
    if (this.#ending.signal.aborted) return;
    if (name === undefined && !this.#candidacy && !this.#hasLed) this.#lead();
    if (name === undefined || name === this.#candidacy?.name) return;
    this.#term.abort();
    this.#candidacy?.election.close();
    const election = new LeaderElection<never>(name, {
      elected: () => this.#lead(),
      deposed: () => this.#term.abort(),
      received() {},
      pinged() {},
      waiting: () => void this.#join(),
    });
    this.#candidacy = { name, election };
  }

  #lead(): void {
    if (this.#ending.signal.aborted) return;
    this.#hasLed = true;
    const { signal } = (this.#term = new AbortController());
    this.#running = this.#running.then(async () => {
      await this.#errors.repeat((retrying) => this.#round(!retrying, signal), signal);
      if (!signal.aborted) void this.stop();
    });
  }

  async #round(wait: boolean, signal: AbortSignal): Promise<void> {
    const since = await resume(this.#task, signal);
    if (this.#sharedName) await this.#join();
    signal.throwIfAborted();
    const end = new AbortController();
    signal.addEventListener('abort', () => end.abort(), { signal: end.signal });
    this.#waiting = { since, end };
    const page = await this.#task.feed
      .read(since, wait, end.signal)
      .catch((error: unknown) => {
        if (!end.signal.aborted) throw error;
      })
      .finally(() => end.abort());
    this.#waiting = undefined;
    if (page) await workThrough(this.#task, since, page, signal);
    // A server that ends its waits at once, with nothing, must not be asked without pause.
    if (page?.isEnd && wait) await sleep(50, signal);
  }
}
