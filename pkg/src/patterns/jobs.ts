// `settee/jobs`: a queue whose jobs are plain documents. Devices add them, and workers claim them on the server.
import type { Database } from '../api/database.js';
import { checkName } from '../common/checks.js';
import { badRequest, hasName, ignore, notFound } from '../common/errors.js';
import { joinId, rangeUnder } from '../common/ids.js';
import { type Fields, type Json, checkJson, checkObject } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { ServerOptions, ServerUrl } from '../couch/client.js';
import { connectionOf } from '../runtime/connection.js';
import type { RetryOptions, StoredError } from './failures.js';
import { DEFAULT_QUEUE, type Job, type JobDocument, type JobState, jobId, toJob } from './queue/format.js';
import { type JobHandler, WORK_OPTIONS, type WorkOptions, Worker } from './queue/worker.js';
import { onDocuments } from '../live/dependencies.js';
import { watchUntil } from './watch.js';

export type {
  Job,
  JobHandler,
  JobState,
  RetryOptions,
  ServerOptions,
  ServerUrl,
  StoredError,
  WorkOptions,
  Worker,
};

/** Names a queue. */
export interface QueueOptions {
  /** The default is `'default'`. */
  queue?: string;
}

/** The options of `add`. */
export interface AddOptions {
  /** Adding an id that exists changes nothing, so a job that several devices add is one job. */
  id?: string;
  /** It does not start before this time, by the worker's clock. */
  runAt?: Date | number;
}

/** The jobs of one queue, as this device has them. */
export class Jobs<Data extends object = Fields, Result = Json> {
  /** @internal */
  readonly [Symbol.toStringTag] = 'Jobs';
  readonly #db: Database;
  readonly #queue: string;

  /** @internal */
  constructor(db: Database, queue: string) {
    this.#db = db;
    this.#queue = queue;
  }

  /** Adds a job. It works offline, and the job syncs like any document. */
  async add(data: Data, options: AddOptions = {}): Promise<Job<Data, Result>> {
    checkJson(checkObject(data, "job's data"), 'data');
    const { id = this.#db.connection.use((engine) => engine.newId()), runAt } = knownOptions(
      options,
      { id: true, runAt: true },
      '`add`',
    );
    if (runAt !== undefined && !(Number(runAt) >= 0))
      throw badRequest('The option `runAt` must be a Date or a time in milliseconds.');
    // Nothing here depends on the device, so equal jobs get equal revisions.
    const job = { _id: this.#idOf(id), type: 'job', queue: this.#queue, state: 'waiting', attempts: 0, data };
    await this.#db.put({ ...job, runAt: runAt && Number(runAt) }).catch(ignore('conflict'));
    return toJob(await this.#db.get<JobDocument>(job._id));
  }

  /** Reads a job. Resolves to undefined if there is none. */
  async get(id: string): Promise<Job<Data, Result> | undefined> {
    const job = await this.#read(id);
    return job && toJob(job);
  }

  /** Lists the jobs by id, which for ids that `add` made is oldest first. */
  async all(options: { state?: JobState } = {}): Promise<Job<Data, Result>[]> {
    const { state } = knownOptions(options, { state: true }, '`all`');
    if (state !== undefined && !['waiting', 'running', 'done', 'failed'].includes(state))
      throw badRequest("The option `state` must be 'waiting', 'running', 'done' or 'failed'.");
    const range = rangeUnder(joinId('job', this.#queue));
    const { rows } = await this.#db.allDocs<JobDocument>({ ...range, include_docs: true });
    return rows.flatMap(({ doc }) =>
      doc && (!state || doc.state === state) ? [toJob<Data, Result>(doc)] : [],
    );
  }

  /** Resolves once sync has brought the job as `done` or `failed`. It rejects as `not_found` if the job is removed. */
  async finished(id: string, options: { signal?: AbortSignal } = {}): Promise<Job<Data, Result>> {
    const { signal } = knownOptions(options, { signal: true }, '`finished`');
    const probe = async () => {
      const job = await this.get(id);
      if (!job) throw noSuchJob(id);
      return job.state === 'done' || job.state === 'failed' ? job : undefined;
    };
    return watchUntil(this.#db.connection, onDocuments([this.#idOf(id)]), probe, signal);
  }

  /** Gives a failed job a fresh set of attempts. Any other job is left as it is. */
  async retry(id: string): Promise<void> {
    await this.#db.upsert<JobDocument>(this.#idOf(id), (job) => {
      if (!job._rev) throw noSuchJob(id);
      const fresh = { state: 'waiting' as const, attempts: 0, lapses: undefined, error: undefined };
      return job.state === 'failed' && { ...(job as JobDocument), ...fresh };
    });
  }

  /** Deletes a job. If a worker claims it before this has synced, it runs all the same, and comes back. */
  async remove(id: string): Promise<void> {
    const job = await this.#read(id);
    if (!job) return;
    // A losing revision would come to the top, and run.
    const leaves = [job._rev, ...(job._conflicts ?? [])];
    const results = await this.#db.bulkDocs(leaves.map((_rev) => ({ _id: job._id, _rev, _deleted: true })));
    if (results.some((result) => hasName(result, 'conflict'))) await this.remove(id);
  }

  /** Runs this queue's jobs from the server at `url`. Their results come back here by sync. */
  work(url: ServerUrl, handler: JobHandler<Data, Result>, options: WorkOptions = {}): Worker {
    return new Worker(url, handler, { ...knownOptions(options, WORK_OPTIONS, '`work`'), queue: this.#queue });
  }

  #idOf(id: string): string {
    return jobId(this.#queue, checkName(id, 'id'));
  }

  async #read(id: string): Promise<JobDocument | undefined> {
    const query = { keys: [this.#idOf(id)], include_docs: true, conflicts: true };
    return (await this.#db.allDocs<JobDocument>(query)).rows[0]?.doc ?? undefined;
  }
}

function noSuchJob(id: string): Error {
  return notFound(`The job \`${id}\` does not exist.`);
}

/** The jobs of one queue of a database. */
export function jobs<Data extends object = Fields, Result = Json>(
  db: Database,
  options: QueueOptions = {},
): Jobs<Data, Result> {
  if (!connectionOf(db)) throw badRequest('`jobs` takes an open database.');
  const { queue = DEFAULT_QUEUE } = knownOptions(options, { queue: true }, '`jobs`');
  return new Jobs(db, checkName(queue, 'option `queue`'));
}

/** As `Jobs.work`, for a process that has no database of its own. */
export function work<Data extends object = Fields, Result = Json>(
  url: ServerUrl,
  handler: JobHandler<Data, Result>,
  options: WorkOptions & QueueOptions = {},
): Worker {
  return new Worker(url, handler, knownOptions(options, { ...WORK_OPTIONS, queue: true }, '`work`'));
}
