// Waiting, trying again, and keeping a record of what failed.
import { checkFunction, wholeNumber } from '../common/checks.js';
import { SetteeError, callListener } from '../common/errors.js';
import type { OptionNames } from '../common/known-options.js';
import { Complaint } from './replies.js';

/** How often a handler that throws is tried. */
export interface RetryOptions {
  /** How many times in all. The default is 5. */
  attempts?: number;
  /** The first wait, in milliseconds. It doubles with each failure, up to an hour. The default is 1,000. */
  backoff?: number;
}

/** An error as it is stored. */
export interface StoredError {
  name: string;
  /** At most 500 characters, with the credentials of any URL taken out. */
  message: string;
}

/** @internal */
export const RETRY_OPTIONS: OptionNames<RetryOptions> = { attempts: true, backoff: true };

const HOUR = 3_600_000;

export function retryPolicy({ attempts = 5, backoff = 1000 }: RetryOptions): Required<RetryOptions> {
  return {
    attempts: wholeNumber(attempts, 'attempts', 1, Number.MAX_SAFE_INTEGER),
    backoff: wholeNumber(backoff, 'backoff', 0, HOUR),
  };
}

export function delayAfter(failures: number, first: number, longest = HOUR): number {
  return Math.min(first * 2 ** Math.min(failures - 1, 32), longest);
}

/** Spread out, so that the clients of a server that was down do not all return together. */
export function networkDelay(failures: number, error: unknown): number {
  const asked = error instanceof Complaint ? Math.min(error.retryAfter, HOUR) : 0;
  return asked + delayAfter(failures, 250, 15_000) * (1 + Math.random());
}

/** Ends early if the signal aborts. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    signal?.addEventListener('abort', end);
  });
}

export function toStored(thrown: unknown): StoredError {
  const { name, message = thrown } = Object(thrown) as { name?: unknown; message?: unknown };
  const tidy = (text: string) =>
    text
      .slice(0, 5000)
      .replace(/\/\/[^\s/]*@/g, '//')
      .slice(0, 500)
      .toWellFormed();
  return {
    name: typeof name === 'string' ? tidy(name) : 'Error',
    message: typeof message === 'string' ? tidy(message) : 'Something other than an Error was thrown.',
  };
}

/** Trying again cannot cure a malformed request, or a database that is closed. */
export function isFatal(error: unknown): boolean {
  if (error instanceof Complaint) return error.meaning === 'mistake';
  return error instanceof SetteeError && (error.status === 400 || error.name === 'database_closed');
}

/** The latest trouble of something that runs in the background. */
export class Trouble {
  error: Error | undefined;
  readonly #onError: ((error: Error) => void) | undefined;

  constructor(onError: ((error: Error) => void) | undefined) {
    this.#onError = onError && checkFunction(onError, 'option `onError`');
  }

  report(error: unknown): void {
    this.error = error as Error;
    if (this.#onError) callListener(this.#onError, this.error);
  }

  /** Runs `round` over and over, until the signal aborts or an error is fatal. `retrying` says that the last one failed. */
  async repeat(round: (retrying: boolean) => Promise<void>, signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted;) {
      try {
        await round(failures > 0);
        [failures, this.error] = [0, undefined];
      } catch (error) {
        if (signal.aborted) return;
        this.report(error);
        if (isFatal(error)) return;
        await sleep(networkDelay(++failures, error), signal);
      }
    }
  }
}
