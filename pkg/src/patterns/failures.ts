// What the patterns do with failures: those of the app's handlers, and their own.
import { checkFunction, wholeNumber } from '../common/checks.js';
import { HOUR, sleep } from '../common/delays.js';
import { callListener } from '../common/errors.js';
import type { OptionNames } from '../common/known-options.js';
import { isFatal, retryDelay } from '../couch/retry.js';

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

export function retryOptions({ attempts = 5, backoff = 1000 }: RetryOptions): Required<RetryOptions> {
  return {
    attempts: wholeNumber(attempts, 'attempts', 1, Number.MAX_SAFE_INTEGER),
    backoff: wholeNumber(backoff, 'backoff', 0, HOUR),
  };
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

/** The latest error of something that runs in the background. */
export class ErrorReporter {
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
        await sleep(retryDelay(error, failures++), signal);
      }
    }
  }
}
