// A job, as it is stored and as the app sees it.
import { joinId, splitId } from '../../common/ids.js';
import type { Fields, Json } from '../../common/json.js';
import type { Document } from '../../types/documents.js';
import type { StoredError } from '../failures.js';

/** A job that has failed but has attempts left is `waiting` again. */
export type JobState = 'waiting' | 'running' | 'done' | 'failed';

/** A job, as this device last heard of it. */
export interface Job<Data = Fields, Result = Json> {
  id: string;
  data: Data;
  state: JobState;
  /** How many times a worker has claimed it. */
  attempts: number;
  /** It does not start before this time, in milliseconds since 1970. */
  runAt?: number;
  /** What the handler gave, once it is `done`. */
  result?: Result;
  /** Why the last attempt failed. */
  error?: StoredError;
}

export type JobDocument = Document<
  Omit<Job<unknown, unknown>, 'id'> & {
    type: 'job';
    queue: string;
    /** How many of the attempts ended with the lease running out. */
    lapses?: number;
    lease?: { id: string; duration: number };
  }
>;

export const DEFAULT_QUEUE = 'default';

export function jobId(queue: string, id: string): string {
  return joinId('job', queue, id);
}

/** Any client may have written the document, so its numbers are not taken on trust. */
export function count(value: unknown): number {
  return typeof value === 'number' && value > 0 ? value : 0;
}

export function toJob<Data, Result>({
  _id,
  data,
  state,
  attempts,
  runAt,
  result,
  error,
}: JobDocument): Job<Data, Result> {
  const present = Object.entries({ runAt, result, error }).filter(([, value]) => value !== undefined);
  return {
    id: splitId(_id)[2] ?? _id,
    data: data as Data,
    state,
    attempts: count(attempts),
    ...Object.fromEntries(present),
  };
}
