// An item's history as people think of it: a burst of typing is one step.
import type { ItemChange, Op } from 'settee';

/** A longer silence, in milliseconds, starts a new step. */
const LONGEST_GAP = 30_000;

export interface Step {
  /** The id of its last change. */
  id: string;
  parents: string[];
  at: number;
  /** The device that made it, by its own account. */
  by: string | undefined;
  changes: ItemChange[];
}

function readMeta({ meta }: ItemChange, name: string): string | undefined {
  const value = (meta as Record<string, unknown> | null | undefined)?.[name];
  return typeof value === 'string' ? value : undefined;
}

function authorOf(change: ItemChange): string | undefined {
  return readMeta(change, 'by');
}

/** The id of the step that this change cancels, if it does. */
export function cancelledBy(change: ItemChange): string | undefined {
  return readMeta(change, 'cancels');
}

function isTyping(op: Op): boolean {
  return op.op === 'ins' || op.op === 'cut';
}

function continues(last: ItemChange, next: ItemChange): boolean {
  const ops = [...last.ops, ...next.ops];
  return (
    last.parents.length > 0 &&
    authorOf(last) === authorOf(next) &&
    next.at - last.at < LONGEST_GAP &&
    !cancelledBy(last) &&
    !cancelledBy(next) &&
    ops.every((op) => isTyping(op) && String(op.path) === String(ops[0]?.path))
  );
}

/** `canJoin` keeps apart two changes that would otherwise be one step. */
export function toSteps(
  history: ItemChange[],
  canJoin: (last: ItemChange, next: ItemChange) => boolean = () => true,
): Step[] {
  const steps = new Map<string, Step>();
  for (const change of history) {
    const { id, parents, at } = change;
    const previous = parents.length === 1 ? steps.get(parents[0] as string) : undefined;
    const last = previous?.changes.at(-1);
    if (previous && last && continues(last, change) && canJoin(last, change)) {
      steps.delete(previous.id);
      previous.changes.push(change);
      steps.set(id, { ...previous, id, at });
    } else {
      steps.set(id, { id, parents, at, by: authorOf(change), changes: [change] });
    }
  }
  return [...steps.values()];
}

/** What a step's typing came to, such as `Typed “north”`. Letters that it typed and took back do not count. */
export function describeTyping(ops: Op[]): string {
  const runs = new Map<unknown, string[]>();
  let deleted = 0;
  for (const { op, run, text, from, to, copy } of ops) {
    // A line break that an edit renews is cut and copied, which comes to nothing.
    if (op === 'ins' && copy) deleted -= Array.from(text as string).length;
    else if (op === 'ins') runs.set(run, Array.from(text as string));
    if (op === 'cut' && !runs.get(run)?.fill('', Number(from), Number(to)))
      deleted += Number(to) - Number(from);
  }
  const typed = [...runs.values()].flat().join('').trim();
  if (typed) return `Typed “${typed}”`;
  return deleted > 0 ? `Deleted ${deleted} ${deleted === 1 ? 'character' : 'characters'}` : 'Typed';
}
