// An item's history as people think of it: a burst of typing is one step, and so is the cancelling of one.
import type { ItemChange, Op } from 'settee';
import { counted } from './words';

/** A longer silence, in milliseconds, starts a new step. */
const LONGEST_GAP = 30_000;
const LONGEST_QUOTE = 200;

export interface Step {
  /** The id of its last change. */
  id: string;
  parents: string[];
  at: number;
  /** The name of the device that made it, by its own account. */
  by: string | undefined;
  changes: ItemChange[];
}

function readMeta({ meta }: ItemChange, name: string): string | undefined {
  const value = (meta as Record<string, unknown> | null | undefined)?.[name];
  return typeof value === 'string' ? value : undefined;
}

export function isTyping(op: Op): boolean {
  return op.op === 'ins' || op.op === 'cut';
}

function continuesTyping(last: ItemChange, next: ItemChange): boolean {
  const ops = [...last.ops, ...next.ops];
  return (
    last.parents.length > 0 &&
    ['by', 'device'].every((name) => readMeta(last, name) === readMeta(next, name)) &&
    next.at - last.at < LONGEST_GAP &&
    ops.every((op) => isTyping(op) && String(op.path) === String(ops[0]?.path))
  );
}

/** `canJoin` keeps apart two changes that would otherwise be one step. */
export function toSteps(
  history: ItemChange[],
  canJoin: (last: ItemChange, next: ItemChange) => boolean = () => true,
): Step[] {
  const steps = new Map<string, Step>();
  /** For each change, the first change of its step. */
  const firsts = new Map<string | undefined, string | undefined>();
  const continues = (last: ItemChange, next: ItemChange) =>
    (last.cancels ?? next.cancels)
      ? firsts.get(last.cancels) === firsts.get(next.cancels)
      : continuesTyping(last, next);
  for (const change of history) {
    const { id, parents, at } = change;
    const previous = parents.length === 1 ? steps.get(parents[0] as string) : undefined;
    const last = previous?.changes.at(-1);
    if (previous && last && continues(last, change) && canJoin(last, change)) {
      steps.delete(previous.id);
      previous.changes.push(change);
      steps.set(id, { ...previous, id, at });
    } else {
      steps.set(id, { id, parents, at, by: readMeta(change, 'by'), changes: [change] });
    }
    firsts.set(id, steps.get(id)?.changes[0]?.id);
  }
  return [...steps.values()];
}

/** The ids of the changes that stand cancelled. A cancel that was itself cancelled does not count. */
export function cancelledIn(history: ItemChange[]): Set<string> {
  const cancelled = new Set<string>();
  for (const { id, cancels } of history.toReversed())
    if (cancels && !cancelled.has(id)) cancelled.add(cancels);
  return cancelled;
}

export function quote(text: string): string {
  return `“${text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE).toWellFormed()}…` : text}”`;
}

/** The letters of each insertion, by the id that later ops name it with. A renewed line break counts as none. */
function runsOf(ops: Op[]): Map<unknown, string[]> {
  const insertions = ops.filter(({ op }) => op === 'ins');
  return new Map(
    insertions.map(({ run, text, copy }) => [run, copy && text === '\n' ? [''] : Array.from(text as string)]),
  );
}

/**
 * What some typing came to, such as `Typed “north”`. Letters that it typed and took back do not count. The text that it
 * deleted is looked up in `history`.
 */
export function describeTyping(ops: Op[], history: ItemChange[] = []): string {
  const [own, earlier] = [runsOf(ops), runsOf(history.flatMap((change) => change.ops))];
  const cuts = ops
    .filter(({ op }) => op === 'cut')
    .map(({ run, from, to }) => ({ run, from: Number(from), to: Number(to) }))
    .filter(({ run, from, to }) => !own.get(run)?.fill('', from, to));
  const typed = [...own.values()].flat().join('').trim();
  const removed = cuts.map(({ run, from, to }) => earlier.get(run)?.slice(from, to).join(''));
  // Letters are in order within an insertion, but nothing here says how two insertions lie.
  const isOnePassage = cuts.every(({ run }) => run === cuts[0]?.run) && !removed.includes(undefined);
  const order = cuts
    .map((_, index) => index)
    .sort((left, right) => Number(cuts[left]?.from) - Number(cuts[right]?.from));
  const passage =
    isOnePassage &&
    order
      .map((index) => removed[index])
      .join('')
      .trim();
  const letters = cuts.reduce((sum, { from, to }) => sum + to - from, 0);
  const deleted = passage === false ? counted(letters, 'character') : passage && quote(passage);
  if (typed) return deleted ? `Replaced ${deleted} with ${quote(typed)}` : `Typed ${quote(typed)}`;
  return deleted ? `Deleted ${deleted}` : 'Changed the spacing';
}
