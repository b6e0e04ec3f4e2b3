// Puts a note's changes into words.
import type { ItemChange, Op } from 'settee';
import { describeTyping, isTyping, quote } from '../shared/steps';
import { type Note, type Notes, tidy } from './schema';

function describeTask(ops: Op[], before: Note, after: Note, history: ItemChange[]): string {
  const key = String(
    ops.find(({ path }) => path.length > 1)?.path[1] ?? (ops[0]?.keys as string[] | undefined)?.[0],
  );
  const [old, task] = [before, after].map(({ checklist }) => checklist.find(({ id }) => id === key));
  const name = `the task ${quote((old ?? task)?.text ?? '')}`;
  if (!old) return `Added ${name}`;
  if (!task) return `Removed ${name}`;
  if (old.done !== task.done) return `${task.done ? 'Ticked' : 'Unticked'} ${name}`;
  return ops.some(isTyping) ? `${describeTyping(ops, history)} in ${name}` : `Moved ${name}`;
}

function describeTags(before: Note, after: Note): string {
  const [added, removed] = [
    after.tags.find((tag) => !before.tags.includes(tag)),
    before.tags.find((tag) => !after.tags.includes(tag)),
  ];
  return added ? `Added the tag ${quote(added)}` : `Removed the tag ${quote(removed ?? '')}`;
}

/** `changes` are one step, and `history` has the earlier changes that they refer to. */
export async function describeStep(
  notes: Notes,
  id: string,
  changes: ItemChange[],
  history: ItemChange[],
): Promise<string> {
  const [first, last] = [changes[0] as ItemChange, changes.at(-1) as ItemChange];
  if (first.parents.length === 0) return 'Created the note';
  if (first.cancels) {
    const targets = history.filter(({ id }) => changes.some(({ cancels }) => cancels === id));
    if (targets.length === 0) return 'Cancelled a change';
    const what = await describeStep(notes, id, targets, history);
    return what.startsWith('Cancelled: ') ? what.replace('Cancelled', 'Brought back') : `Cancelled: ${what}`;
  }
  const ops = changes.flatMap((change) => change.ops);
  const { op, path = [] }: Partial<Op> = ops[0] ?? {};
  if (path[0] === 'body') return describeTyping(ops, history);
  if (path[0] === '_attachments') return op === 'del' ? 'Removed a photo' : 'Added a photo';
  if (path[0] === 'reportText') return 'Edited the report';
  if (op && path.length === 0) return op === 'del' ? 'Deleted the note' : 'Restored the note';

  const read = async (version: string[]) =>
    tidy((await notes.get(id, { version }).catch(() => undefined)) ?? {});
  const [before, after] = [await read(first.parents), await read([last.id])];
  const step = after.count - before.count;
  switch (path[0]) {
    case 'title':
      return after.title ? `Set the title to ${quote(after.title)}` : 'Cleared the title';
    case 'checklist':
      return describeTask(ops, before, after, history);
    case 'tags':
      return describeTags(before, after);
    case 'count':
      return step < 0 ? `Subtracted ${-step} from the count` : `Added ${step} to the count`;
    default:
      return 'Edited the note';
  }
}
