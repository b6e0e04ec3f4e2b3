// Puts a note's changes into words.
import type { ItemChange, Op } from 'settee';
import { cancelledBy, describeTyping } from '../shared/steps';

function describeTask(ops: Op[]): string {
  const done = ops.find(({ path }) => path[2] === 'done');
  const typing = ops.filter(({ op }) => op === 'ins' || op === 'cut');
  if (ops.some(({ path }) => path[2] === 'id'))
    return `Added the task “${(typing[0]?.text ?? '') as string}”`;
  if (ops.some(({ op }) => op === 'del')) return 'Removed a task';
  if (done) return done.value ? 'Ticked a task' : 'Unticked a task';
  return typing.length > 0 ? `${describeTyping(typing)} in a task` : 'Moved a task';
}

function describeOps(ops: Op[]): string {
  const { op, path = [], value, by }: Partial<Op> = ops[0] ?? {};
  const quoted = typeof value === 'string' ? ` “${value}”` : '';
  switch (path[0]) {
    case undefined:
      return op === 'del' ? 'Deleted the note' : 'Restored the note';
    case 'title':
      return `Set the title${quoted ? ` to${quoted}` : ''}`;
    case 'body':
      return describeTyping(ops);
    case 'checklist':
      return describeTask(ops);
    case 'tags':
      return op === 'del' ? 'Removed a tag' : `Added the tag${quoted}`;
    case 'count':
      return Number(by) < 0
        ? `Subtracted ${-Number(by)} from the count`
        : `Added ${Number(by ?? value)} to the count`;
    case '_attachments':
      return op === 'del' ? 'Removed a photo' : 'Added a photo';
    default:
      return 'Edited the note';
  }
}

export function describe(changes: ItemChange[]): string {
  if (changes[0]?.parents.length === 0) return 'Created the note';
  return changes.some(cancelledBy) ? 'Cancelled a change' : describeOps(changes.flatMap(({ ops }) => ops));
}
