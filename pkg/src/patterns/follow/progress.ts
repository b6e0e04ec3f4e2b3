// Takes a task through its feed, one page at a time.
import { callListener } from '../../common/errors.js';
import type { Seq } from '../../couch/remote-database.js';
import { type Checkpoint, type SetAside, type Subject, listAfter } from './checkpoint.js';

export interface FeedBatch<Row> {
  rows: (Row & { seq: Seq })[];
  lastSeq: Seq;
  /** The feed had nothing at all. A page may also lack rows because none concerned the task. */
  isEnd: boolean;
  /** About how many rows follow, if that is known. */
  remaining?: number;
}

export interface Feed<Row extends Subject> {
  /** With `wait`, it resolves only once there may be something new. */
  read(since: Seq, wait: boolean, signal?: AbortSignal): Promise<FeedBatch<Row>>;
  /** The subjects as they are now. */
  reread(subjects: Subject[], signal?: AbortSignal): Promise<Row[]>;
}

export interface FeedTask<Row extends Subject> {
  feed: Feed<Row>;
  checkpoint: Checkpoint;
  /** Where to begin if there is no checkpoint. */
  start: 0 | 'now';
  /** Called before the first position is saved. */
  begin?(signal?: AbortSignal): Promise<void>;
  /** Told of what was set aside, and is given up. */
  dismiss?(subjects: Subject[]): Promise<void>;
  /** How many rows `handle` takes at once. */
  step: number;
  /** Resolves to what is to be set aside. If it rejects, the rows come again. */
  handle(rows: Row[], signal?: AbortSignal): Promise<SetAside[]>;
  onSetAside?: (entry: SetAside) => void;
}

/** About how much work a crash can make a slow handler repeat. */
const SAVE_INTERVAL = 1000;

export function inSteps<T>(rows: T[], step: number): T[][] {
  return Array.from({ length: Math.ceil(rows.length / step) }, (_, index) =>
    rows.slice(index * step, (index + 1) * step),
  );
}

/** The stored position, which is first saved if there is none. */
export async function resume<Row extends Subject>(task: FeedTask<Row>, signal?: AbortSignal): Promise<Seq> {
  for (;;) {
    const { since } = await task.checkpoint.load(signal);
    if (since !== undefined) return since;
    const start = task.start === 'now' ? (await task.feed.read('now', false, signal)).lastSeq : 0;
    await task.begin?.(signal);
    await task.checkpoint.update((stored) => ({ ...stored, since: stored.since ?? start }));
  }
}

/**
 * Handles a page that was read from `since`. It gives up when the checkpoint is no longer where it left it: another
 * follower has got further, or it was reset, and the stored position is the true one either way.
 */
export async function workThrough<Row extends Subject>(
  task: FeedTask<Row>,
  since: Seq,
  page: FeedBatch<Row>,
  signal?: AbortSignal,
): Promise<void> {
  let [saved, reached, savedAt] = [since, since, performance.now()];
  let handled: Subject[] = [];
  const save = async (seq: Seq, subjects: Subject[], failed: SetAside[]) => {
    const isSaved = await task.checkpoint.update((stored) =>
      stored.since === saved
        ? { ...stored, since: seq, setAside: listAfter(stored.setAside, subjects, failed) }
        : undefined,
    );
    [saved, reached, savedAt, handled] = [seq, seq, performance.now(), []];
    return isSaved;
  };
  try {
    for (const rows of inSteps(page.rows, task.step)) {
      signal?.throwIfAborted();
      const [failed, seq] = [await task.handle(rows, signal), rows.at(-1)?.seq ?? reached];
      if (failed.length > 0 || performance.now() - savedAt > SAVE_INTERVAL) {
        if (!(await save(seq, [...handled, ...rows], failed))) return;
        for (const entry of failed) if (task.onSetAside) callListener(task.onSetAside, entry);
      } else [reached, handled] = [seq, [...handled, ...rows]];
    }
    reached = page.lastSeq;
  } finally {
    if (reached !== saved) await save(reached, handled, []);
  }
}
