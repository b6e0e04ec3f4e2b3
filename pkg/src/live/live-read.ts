// A read that is made again after each commit that can touch it, and tells its listeners when the result differs.
import { Listeners } from '../common/listeners.js';
import type { CommitReport, IsTouched } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import type { Live } from '../types/live.js';

/** A read that took longer than this is followed by as long a pause, so that it cannot starve a pull. */
const SLOW_MILLISECONDS = 20;
const LONGEST_PAUSE = 1000;

const ALWAYS: IsTouched = () => true;

/** @internal */
export class LiveRead<T> implements Live<T> {
  readonly [Symbol.toStringTag] = 'Live';
  error: Error | undefined;
  loading = true;
  readonly #connection: Connection;
  readonly #read: () => Promise<T | undefined>;
  readonly #dependencies: (value: T) => IsTouched;
  readonly #listeners = new Listeners<T | undefined>();
  #value: T | undefined;
  #text: string | undefined;
  #unobserve: (() => void) | undefined;
  #isTouched = ALWAYS;
  /** Those that came during a read. What they mean depends on its result. */
  #unjudged: CommitReport[] = [];
  #isOutdated = false;
  #isReading = false;

  /** `dependencies` is given each result before the app is, since the app may change it. */
  constructor(
    connection: Connection,
    read: () => Promise<T | undefined>,
    dependencies: (value: T) => IsTouched,
  ) {
    this.#connection = connection;
    this.#read = read;
    this.#dependencies = dependencies;
  }

  readonly getSnapshot = (): T | undefined => this.#value;

  readonly subscribe = (listener: (value: T | undefined) => void): (() => void) => {
    if (!this.#isFollowing()) this.#start();
    const unsubscribe = this.#listeners.add(listener, this.#value);
    return () => {
      unsubscribe();
      if (this.#listeners.isEmpty) this.#stop();
    };
  };

  #isFollowing(): boolean {
    return this.#unobserve !== undefined;
  }

  #start(): void {
    try {
      this.#unobserve = this.#connection.observe({
        changed: (report) => {
          if (this.#isReading) this.#unjudged.push(report);
          else if (this.#isTouched(report)) void this.#refresh();
        },
        closing: (fault) => {
          this.#stop();
          if (fault) this.#publish(this.#value, this.#text, fault);
        },
      });
      void this.#refresh();
    } catch (error) {
      this.#publish(this.#value, this.#text, error as Error);
    }
  }

  #stop(): void {
    this.#unobserve?.();
    this.#unobserve = undefined;
  }

  async #refresh(): Promise<void> {
    this.#isOutdated = true;
    if (this.#isReading) return;
    this.#isReading = true;
    while (this.#isOutdated && this.#isFollowing()) {
      this.#isOutdated = false;
      this.#unjudged = [];
      const started = performance.now();
      try {
        const value = await this.#read();
        this.#isTouched = this.#dependencies(value as T);
        if (this.#isFollowing()) this.#publish(value, JSON.stringify(value), undefined);
      } catch (error) {
        this.#isTouched = ALWAYS;
        if (this.#isFollowing()) this.#publish(this.#value, this.#text, error as Error);
      }
      this.#isOutdated ||= this.#unjudged.some(this.#isTouched);
      const took = performance.now() - started;
      if (this.#isOutdated && took > SLOW_MILLISECONDS)
        await new Promise((resolve) => setTimeout(resolve, Math.min(took, LONGEST_PAUSE)));
    }
    this.#isReading = false;
  }

  #publish(value: T | undefined, text: string | undefined, error: Error | undefined): void {
    const isSameError = error?.message === this.error?.message;
    if (text === this.#text && isSameError && !this.loading) return;
    if (text !== this.#text) [this.#value, this.#text] = [value, text];
    if (!isSameError) this.error = error;
    this.loading = false;
    this.#listeners.tell(() => this.#value);
  }
}
