import { checkFunction, checkName, wholeNumber } from '../../common/checks.js';
import { exponentialDelay } from '../../common/delays.js';
import { type Fields, type Json, checkJson, checkObject, rejectUndefined } from '../../common/json.js';
import type { OptionNames } from '../../common/known-options.js';
import { SERVER_OPTIONS, type ServerOptions, type ServerUrl } from '../../couch/client.js';
import { RemoteDatabase, type Seq } from '../../couch/remote-database.js';
import { retryDelay } from '../../couch/retry.js';
import { ErrorReporter, RETRY_OPTIONS, type RetryOptions, retryOptions, toStored } from '../failures.js';
import { DEFAULT_QUEUE, type JobDocument, count, toJob } from './format.js';
import { Lease, isRefusal } from './lease.js';

/** The options of `work`. */
export interface WorkOptions extends RetryOptions, ServerOptions {
  /** Only the jobs whose data matches this Mango selector. */
  selector?: Fields;
  /** How many jobs it runs at once. The default is 1. */
  concurrency?: number;
  /** How many milliseconds a job stays this worker's without a renewal. The default is 30,000. */
  lease?: number;
  /** Told of each failure to reach the server. It tries again by itself. A handler's errors go on the job. */
  onError?: (error: Error) => void;
}

/** @internal */
export const WORK_OPTIONS: OptionNames<WorkOptions> = {
  ...RETRY_OPTIONS,
  ...SERVER_OPTIONS,
  selector: true,
  concurrency: true,
  lease: true,
  onError: true,
};

/** Runs one job, and gives its result. `signal` aborts when the lease is lost, and another worker may run it. */
export type JobHandler<Data = Fields, Result = Json> = (
  data: Data,
  context: { id: string; attempt: number; signal: AbortSignal },
) => Result | void | Promise<Result | void>;

/** A job that was waiting or running when the feed last spoke of it. */
interface OpenJob {
  job: JobDocument;
  /** When it may be claimed, by `performance.now()`. */
  dueAt: number;
  failures: number;
}

const LONGEST_LEASE = 86_400_000;
/** A job that outlives this many workers is taken to be what kills them. */
const MAX_LAPSES = 10;
/** Workers choose among the first few jobs at random, so that they seldom go for the same one. */
const CHOICES = 16;

/** Claims and runs the jobs of one queue on a server, until it is stopped. */
export class Worker {
  /** @internal */
  readonly [Symbol.toStringTag] = 'Worker';
  readonly #server: RemoteDatabase;
  readonly #handler: JobHandler<never, unknown>;
  readonly #policy: Required<RetryOptions>;
  readonly #concurrency: number;
  readonly #lease: number;
  readonly #errors: ErrorReporter;
  readonly #ending = new AbortController();
  readonly #open = new Map<string, OpenJob>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #following: Promise<void>;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** @internal */
  constructor(
    url: ServerUrl,
    handler: JobHandler<never, unknown>,
    options: WorkOptions & { queue?: string },
  ) {
    this.#server = new RemoteDatabase(url, options);
    this.#handler = checkFunction(handler, 'handler');
    this.#policy = retryOptions(options);
    this.#concurrency = wholeNumber(options.concurrency ?? 1, 'concurrency', 1, 1000);
    this.#lease = wholeNumber(options.lease ?? 30_000, 'lease', 100, LONGEST_LEASE);
    this.#errors = new ErrorReporter(options.onError);
    const data = checkObject(options.selector ?? {}, 'option `selector`');
    checkJson(data, 'selector');
    rejectUndefined(data);
    this.#following = this.#follow({
      type: 'job',
      queue: checkName(options.queue ?? DEFAULT_QUEUE, 'option `queue`'),
      state: { $in: ['waiting', 'running'] },
      // Under a member, an empty selector would match only an empty object.
      ...(Object.keys(data).length > 0 && { data }),
    });
  }

  /** Why the last request failed, until the feed next answers. */
  get error(): Error | undefined {
    return this.#errors.error;
  }

  /** Takes no more jobs, and waits for those in hand. A handler must not await it. */
  async stop(): Promise<void> {
    this.#ending.abort();
    clearTimeout(this.#timer);
    await Promise.all([this.#following, ...this.#running.values()]);
  }

  async #follow(selector: Fields): Promise<void> {
    const { signal } = this.#ending;
    let since: Seq = 0;
    await this.#errors.repeat(async (retrying) => {
      const query = { since, selector, limit: 500, include_docs: true, wait: !retrying };
      const { results, last_seq } = await this.#server.changes(query, signal);
      for (const { doc, deleted } of results) if (doc && !deleted) this.#note(doc as unknown as JobDocument);
      since = last_seq;
      this.#dispatch();
    }, signal);
    this.#ending.abort();
    clearTimeout(this.#timer);
  }

  #note(job: JobDocument): void {
    if (this.#open.get(job._id)?.job._rev === job._rev) return;
    const wait =
      job.state === 'running'
        ? Math.min(count(job.lease?.duration) || this.#lease, LONGEST_LEASE)
        : count(job.runAt) - Date.now();
    // With a conflict, the feed may give a winner that did not match.
    if (job.state !== 'waiting' && job.state !== 'running') this.#open.delete(job._id);
    else this.#open.set(job._id, { job, dueAt: performance.now() + wait, failures: 0 });
  }

  #dispatch(): void {
    clearTimeout(this.#timer);
    while (!this.#ending.signal.aborted && this.#running.size < this.#concurrency) {
      const [now, due] = [performance.now(), [] as OpenJob[]];
      let next = Infinity;
      for (const [id, open] of this.#open) {
        if (this.#running.has(id)) continue;
        if (open.dueAt > now) next = Math.min(next, open.dueAt);
        else if (due.push(open) === CHOICES) break;
      }
      const chosen = due[Math.floor(Math.random() * due.length)];
      if (!chosen) {
        if (next < Infinity)
          this.#timer = setTimeout(() => this.#dispatch(), Math.min(next - now + 1, LONGEST_LEASE));
        return;
      }
      const id = chosen.job._id;
      this.#running.set(
        id,
        this.#take(chosen).then(() => (this.#running.delete(id), this.#dispatch())),
      );
    }
  }

  async #take(open: OpenJob): Promise<void> {
    const { job } = open;
    const lease = new Lease(this.#server, job, this.#lease, this.#errors);
    try {
      if (job.state === 'running' && count(job.lapses) + 1 >= MAX_LAPSES) {
        const error = { name: 'timeout', message: `Its lease ran out ${MAX_LAPSES} times.` };
        await lease.finish({ state: 'failed', lapses: MAX_LAPSES, error }, this.#ending.signal);
      } else if (await lease.claim(this.#ending.signal)) await this.#run(lease);
      // If the job is still open, the feed brings its next revision.
      if (this.#open.get(job._id) === open) this.#open.delete(job._id);
    } catch (error) {
      this.#errors.report(error);
      open.dueAt = performance.now() + retryDelay(error, open.failures++);
    } finally {
      lease.end();
    }
  }

  async #run(lease: Lease): Promise<void> {
    const { id, data, attempts } = toJob(structuredClone(lease.job));
    const done = new AbortController();
    const keeping = lease.keep(done.signal);
    let outcome: Partial<JobDocument>;
    try {
      const result = await this.#handler(data as never, { id, attempt: attempts, signal: lease.signal });
      checkJson(result, 'result');
      outcome = { state: 'done', result, error: undefined };
    } catch (error) {
      outcome = this.#failure(lease.job, error);
    }
    done.abort();
    await keeping;
    await lease.finish(outcome, this.#ending.signal).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      return lease.finish(this.#failure(lease.job, error), this.#ending.signal);
    });
  }

  #failure({ attempts, lapses }: JobDocument, thrown: unknown): Partial<JobDocument> {
    const [failures, error] = [Math.max(count(attempts) - count(lapses), 1), toStored(thrown)];
    return failures >= this.#policy.attempts
      ? { state: 'failed', error }
      : { state: 'waiting', error, runAt: Date.now() + exponentialDelay(failures, this.#policy.backoff) };
  }
}
