// Runs an app's function on one snapshot, notes what it read, and runs it again when any of that is different.
import { OVERTAKEN, badRequest, hasName } from '../common/errors.js';
import { isBlob } from '../common/file-data.js';
import type { Connection } from '../runtime/connection.js';
import { type Dependency, onAnything, touches } from './dependencies.js';
import type { Round } from './hub.js';
import { LiveValue } from './live-value.js';
import { share } from './share.js';
import type { Readable, Snapshot, Source } from './snapshot.js';

/** One call of the function's. */
export interface Call {
  source: Source;
  args: unknown[];
  make: (db: Readable, args: unknown[]) => Promise<unknown>;
  /** `result` is undefined if the call found no document. */
  dependsOn: (args: unknown[], result: unknown) => Dependency;
  /** Whether it is judged by the changes of its source. */
  isQuery: boolean;
}

export type Track = (call: Call) => Promise<unknown>;

interface Tracked extends Call {
  isRepeatable: boolean;
  dependency: Dependency;
  /** The JSON of what it gave. Undefined if that cannot be compared, or the call cannot be repeated. */
  outcome: string | undefined;
}

/** The app may go on to change what it passed. A function cannot be copied, so such a call is not repeated. */
function copyArguments(args: unknown[]): { copies: unknown[]; isWhole: boolean } {
  let isWhole = true;
  const note = (_: string, value: unknown) => ((isWhole &&= typeof value !== 'function'), value);
  try {
    const copy = (given: unknown) =>
      Object(given) === given ? (JSON.parse(JSON.stringify(given, note) ?? 'null') as unknown) : given;
    return { copies: args.map(copy), isWhole };
  } catch {
    return { copies: args, isWhole: false };
  }
}

/** Makes the call, and notes its outcome before the app can change that. */
async function perform(tracked: Tracked, db: Readable, args: unknown[]): Promise<unknown> {
  const dependencyOf = (result: unknown) => {
    try {
      return tracked.dependsOn(tracked.args, result);
    } catch {
      return onAnything;
    }
  };
  try {
    const result = await tracked.make(db, args);
    tracked.outcome = tracked.isRepeatable && !isBlob(result) ? JSON.stringify([result]) : undefined;
    tracked.dependency = dependencyOf(result);
    return result;
  } catch (error) {
    tracked.outcome = tracked.isRepeatable ? String(error) : undefined;
    tracked.dependency = hasName(error, 'not_found') ? dependencyOf(undefined) : onAnything;
    throw error;
  }
}

/** @internal */
export class LiveCompute<T> extends LiveValue<T> {
  readonly #run: (track: Track) => T | Promise<T>;
  readonly #sources: Set<Source>;
  #calls: Tracked[] = [];
  /** Those of a run whose snapshot became too old. */
  #interrupted: Tracked[] = [];
  #value: T | undefined;

  constructor(connection: Connection, run: (track: Track) => T | Promise<T>) {
    const sources = new Set<Source>();
    super(connection, sources);
    this.#run = run;
    this.#sources = sources;
    this.lineage = [connection];
  }

  protected judge(round: Round): boolean {
    return this.#calls.some(({ dependency }) => touches(round, dependency));
  }

  protected update(afresh: boolean): Promise<T | undefined> {
    return this.readLatest(this.#sources, async (snapshot, rounds) => {
      if (afresh || (await this.#differs(snapshot, rounds)))
        this.#value = share(this.#value, await this.#compute(snapshot));
      return this.#value;
    });
  }

  /** A commit that touches a call may still leave its result as it was. */
  async #differs({ db }: Snapshot, rounds: Round[]): Promise<boolean> {
    const touched = this.#calls.filter(({ dependency }) =>
      rounds.some((round) => touches(round, dependency)),
    );
    for (const call of touched) {
      const { outcome } = call;
      if (outcome === undefined) return true;
      await perform(call, db, call.args).catch(() => {});
      if (call.outcome !== outcome) return true;
    }
    return false;
  }

  async #compute({ db }: Snapshot): Promise<T> {
    // Another tab frees the pages of an old snapshot. Those that were read stay cached, so this run gets further.
    for (const call of this.#interrupted.splice(0))
      if (call.isRepeatable) call.make(db, call.args).catch(() => {});
    const [calls, pending] = [[] as Tracked[], new Set<Promise<unknown>>()];
    let [hasEnded, interruption] = [false, undefined as Error | undefined];
    const track: Track = (call) => {
      if (hasEnded)
        return Promise.reject(badRequest('This `read` belongs to a run of `compute` that has ended.'));
      const { copies, isWhole } = copyArguments(call.args);
      const tracked: Tracked = {
        ...call,
        args: copies,
        isRepeatable: isWhole,
        dependency: onAnything,
        outcome: undefined,
      };
      calls.push(tracked);
      if (call.isQuery) this.#sources.add(call.source);
      const result = perform(tracked, db, call.args);
      const end = (error?: unknown) => {
        if (hasName(error, OVERTAKEN)) interruption = error;
        pending.delete(settled);
      };
      const settled: Promise<void> = result.then(() => end(), end);
      pending.add(settled);
      return result;
    };
    const [outcome] = await Promise.allSettled([(async () => this.#run(track))()]);
    hasEnded = true;
    await Promise.all(pending);
    // The function may have caught it.
    if (interruption) {
      this.#interrupted = calls;
      throw interruption;
    }
    this.#calls = calls;
    this.#sources.clear();
    for (const { isQuery, source } of calls) if (isQuery) this.#sources.add(source);
    if (outcome.status === 'fulfilled') return outcome.value;
    // A snapshot is not to blame for what the function met elsewhere.
    throw hasName(outcome.reason, OVERTAKEN) ? new Error(String(outcome.reason)) : outcome.reason;
  }
}
