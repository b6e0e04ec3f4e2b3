// What every live form has in common: subscribers, a value, and the loop that keeps it current.
import { sleep } from '../common/delays.js';
import { OVERTAKEN, type SetteeError, hasName } from '../common/errors.js';
import { Listeners } from '../common/listeners.js';
import type { Connection } from '../runtime/connection.js';
import type { Live } from '../types/live.js';
import { type Hub, type Round, hubOf } from './hub.js';
import type { Snapshot, Source } from './snapshot.js';

/** A read that took longer than this is followed by as long a pause, so that it cannot starve a pull. */
const SLOW_MILLISECONDS = 20;
const LONGEST_PAUSE = 1000;
/** A read that falls further behind starts afresh. */
const MAX_ROUNDS = 1000;

/** Whether a round may have changed a result. With `'counts'` it has left the rows alone. */
export type Verdict = boolean | 'counts';

/** @internal */
export abstract class LiveValue<T> implements Live<T> {
  readonly [Symbol.toStringTag] = 'Live';
  error: Error | undefined;
  loading = true;
  /** React keeps a value while the next loads, if both have the same. */
  lineage: unknown[] | undefined;
  protected readonly hub: Hub;
  readonly #sources: Iterable<Source> | undefined;
  readonly #listeners = new Listeners<T | undefined>();
  #value: T | undefined;
  #unfollow: (() => void) | undefined;
  /** Those that the value does not reflect. What one means that came during a read depends on its result. */
  #rounds: Round[] = [];
  #mustStartAfresh = false;
  #isOutdated = false;
  #isReading = false;
  /** The callers of `outdate`. */
  readonly #awaiting: (() => void)[] = [];

  /** With `sources` it reads snapshots, and is shown what changes in those. */
  constructor(connection: Connection, sources?: Iterable<Source>) {
    this.hub = hubOf(connection);
    this.#sources = sources;
  }

  /** Judges by the last result. */
  protected abstract judge(round: Round): Verdict;

  /** Gives the same object if nothing differs. With `afresh`, rounds may have been missed. */
  protected abstract update(afresh: boolean): Promise<T | undefined>;

  readonly getSnapshot = (): T | undefined => this.#value;

  readonly subscribe = (listener: (value: T | undefined) => void): (() => void) => {
    if (!this.#unfollow) this.#start();
    const unsubscribe = this.#listeners.add(listener, this.#value);
    return () => {
      unsubscribe();
      if (this.#listeners.isEmpty) this.#stop();
    };
  };

  /** The rounds since the last call, which end at the hub's snapshot. */
  protected takeRounds(): Round[] {
    return this.#rounds.splice(0);
  }

  /** Reads a snapshot of the latest commit. The indexes that snapshots need of these sources catch up first. */
  protected async readLatest<R>(
    indexed: Iterable<Source>,
    read: (snapshot: Snapshot, rounds: Round[]) => Promise<R>,
  ): Promise<R> {
    await this.hub.refresh(indexed);
    const rounds = this.takeRounds();
    return this.hub.read((snapshot) => read(snapshot, rounds));
  }

  /** Has `update` called again. Resolves once it has ended, or at once if nobody follows the value. */
  outdate(): Promise<void> {
    this.#isOutdated = true;
    return new Promise((resolve) => {
      this.#awaiting.push(resolve);
      this.#wake();
    });
  }

  #start(): void {
    try {
      this.#unfollow = this.hub.add({
        sources: this.#sources,
        advance: (round) => this.#advance(round),
        closing: (fault?: SetteeError) => {
          this.#stop();
          if (fault) this.#publish(this.#value, fault);
        },
      });
      this.#mustStartAfresh = true;
      this.#wake();
    } catch (error) {
      this.#publish(this.#value, error as Error);
    }
  }

  #stop(): void {
    this.#unfollow?.();
    [this.#unfollow, this.#rounds] = [undefined, []];
  }

  #judge(round: Round): Verdict {
    return this.error ? round.reports.some((report) => !report.isEmpty) : this.judge(round);
  }

  #advance(round: Round): boolean {
    const verdict = !this.loading && this.#judge(round);
    if (verdict || this.#isReading) this.#rounds.push(round);
    if (this.#rounds.length > MAX_ROUNDS) [this.#rounds, this.#mustStartAfresh] = [[], true];
    this.#isOutdated ||= verdict !== false && !this.#isReading;
    if (verdict) this.#wake();
    return verdict === true;
  }

  #wake(): void {
    if (!this.#isReading) void this.#catchUp();
  }

  #isBehind(): boolean {
    if (!this.#unfollow) return false;
    return this.#isOutdated || this.#mustStartAfresh || this.#rounds.some((round) => this.#judge(round));
  }

  async #catchUp(): Promise<void> {
    this.#isReading = true;
    while (this.#isBehind()) {
      const [afresh, started] = [this.#mustStartAfresh || this.error !== undefined, performance.now()];
      const awaiting = this.#awaiting.splice(0);
      this.#mustStartAfresh = this.#isOutdated = false;
      if (afresh) this.#rounds = [];
      try {
        const value = await this.update(afresh);
        if (this.#unfollow) this.#publish(value, undefined);
      } catch (error) {
        if (hasName(error, OVERTAKEN)) {
          this.#mustStartAfresh = true;
          this.#awaiting.push(...awaiting.splice(0));
        } else if (this.#unfollow) this.#publish(this.#value, asError(error));
      }
      for (const resolve of awaiting) resolve();
      const took = performance.now() - started;
      if (took > SLOW_MILLISECONDS && !this.loading && this.#isBehind())
        await sleep(Math.min(took, LONGEST_PAUSE));
    }
    [this.#isReading, this.#rounds] = [false, []];
    for (const resolve of this.#awaiting.splice(0)) resolve();
  }

  #publish(value: T | undefined, error: Error | undefined): void {
    const isSameError = error?.message === this.error?.message;
    if (Object.is(value, this.#value) && isSameError && !this.loading) return;
    this.#value = value;
    if (!isSameError) this.error = error;
    this.loading = false;
    this.#listeners.tell(() => this.#value);
  }
}

/** An app's function may throw anything. */
function asError(thrown: unknown): Error {
  const isError = typeof (thrown as Partial<Error> | undefined)?.message === 'string';
  return isError ? (thrown as Error) : new Error(String(thrown), { cause: thrown });
}
