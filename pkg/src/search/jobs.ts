// Work on a packed index is a generator. It yields what it wants to read, and the engine answers from one snapshot.
import { SetteeError } from '../common/errors.js';
import type { Fields } from '../common/json.js';
import type { IndexCode, PackedJob } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';

/** The latest state of a document or an item, as its feed has it. */
export interface FeedRecord {
  seq: number;
  scope: string;
  id: string;
  /** Null if it is gone. */
  value: Fields | null;
}

/** The rows under some keys, and the first `limit` records after each of some sequence numbers. */
interface Request {
  get?: string[];
  after?: number[];
  limit?: number;
}

interface Answer {
  rows: (Uint8Array | undefined)[];
  records: FeedRecord[];
}

/** It may be run more than once. With an empty request, it lets the page run. */
export type Job<T> = Generator<Request, T, Answer>;

export interface Commit {
  /** Undefined deletes a row. */
  puts: Map<string, Uint8Array | undefined>;
  /** Whether all its rows go first. */
  clear?: boolean;
  /** For the index's status. */
  seq: number;
  rows: number;
  /** Whether it may wait in memory for the next commit, and be lost before it. */
  slight: boolean;
}

export function damaged(): SetteeError {
  return new SetteeError('database_corrupt', 'A search index is damaged. `rebuild` makes it afresh.');
}

/** With `writes`, the `commit` in the job's result is made, if it has one. */
export async function runJob<T>(
  connection: Connection,
  index: IndexCode,
  start: () => Job<T>,
  { writes = false } = {},
): Promise<T> {
  let job: Job<T>;
  let outcome: { result?: T; commit?: Commit; failure?: Error } = {};
  const advance = (step: () => IteratorResult<Request, T>) => {
    try {
      const { done, value } = step();
      if (!done) return JSON.stringify(value);
      outcome = { result: value, commit: (value as { commit?: Commit } | undefined)?.commit };
    } catch (failure) {
      outcome = { failure: failure as Error };
    }
    const { puts, ...state } = outcome.commit ?? {};
    return JSON.stringify({ done: true, put: puts && [...puts.keys()], ...state });
  };
  const packed: PackedJob = {
    begin: () => advance(() => (job = start()).next()),
    resume: (rows, text) => advance(() => job.next({ rows, records: JSON.parse(text) as FeedRecord[] })),
    row: (key) => outcome.commit?.puts.get(key),
  };
  await connection.call((engine) => engine.runPacked(index, packed, writes));
  if (outcome.failure) throw outcome.failure;
  return outcome.result as T;
}
