// Runs a read, the app's callback and a write again, when another tab wrote in between.
import { sleep } from '../common/delays.js';
import { conflict } from '../common/errors.js';
import type { Connection } from '../runtime/connection.js';
import type { Overtaking } from './locks.js';

const LEAST_ATTEMPTS = 5;
const RETRY_MILLISECONDS = 10_000;
const LONGEST_PAUSE_MILLISECONDS = 64;
/** The name of the engine's error for a write whose read is out of date. Apps never see it. */
const OVERTAKEN = 'overtaken';

/** One run of the read, the callback and the write. */
export interface Attempt {
  /** No other will follow, so it should merge with the writes that came in between, if it can. */
  isLast: boolean;
  /** The attempt sets this if a write of this page overtook its callback. */
  overtaking?: Overtaking;
}

/** For an attempt to throw, when it finds by itself that its read is out of date. */
export function overtaken(message: string): Error {
  return Object.assign(new Error(message), { name: OVERTAKEN });
}

function isOvertaken(thrown: unknown): thrown is Error {
  return thrown instanceof Error && thrown.name === OVERTAKEN;
}

/** The error as the app gets it. */
export function asConflict(thrown: unknown, overtaking: Overtaking): Error {
  if (!isOvertaken(thrown)) return thrown as Error;
  const advice = overtaking ? ' A callback should not make another write to what it is changing.' : '';
  return conflict(thrown.message + advice);
}

export async function retryIfOvertaken<T>(task: (attempt: Attempt) => Promise<T>): Promise<T> {
  const start = Date.now();
  for (let attempts = 1, overtakings = 0; ; attempts++) {
    const attempt: Attempt = {
      isLast: attempts >= LEAST_ATTEMPTS && Date.now() - start > RETRY_MILLISECONDS,
    };
    try {
      return await task(attempt);
    } catch (thrown) {
      // A callback that made the other write itself would only make it again.
      const isFinal =
        attempt.isLast || attempt.overtaking === 'reentry' || (attempt.overtaking && ++overtakings > 1);
      if (isFinal || !isOvertaken(thrown)) throw asConflict(thrown, attempt.overtaking);
    }
    const pause = Math.random() * Math.min(2 ** attempts, LONGEST_PAUSE_MILLISECONDS);
    await sleep(pause);
  }
}

/** Runs `task`, and calls `listener` for each write that the connection ends meanwhile. */
export async function whileWatchingWrites<T>(
  connection: Connection,
  listener: () => void,
  task: () => Promise<T>,
): Promise<T> {
  const stop = connection.observe({ wrote: async () => listener(), closing() {} });
  try {
    return await task();
  } finally {
    stop();
  }
}
