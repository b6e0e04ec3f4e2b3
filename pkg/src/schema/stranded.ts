// Finds the edits that an older app made to a member while an upgrade was taking that member away.
//
// Such an edit beats the upgrade's deletion, and so stays under a name that the present app no longer reads.
import type { Json } from '../common/json.js';
import type { Item, ItemChange, ItemConflict, Op, Path } from '../types/items.js';
import { withMember } from './members.js';
import { type Shape, VERSION } from './shape.js';

function isUpgrade({ at, parents, ops }: ItemChange): boolean {
  return at === 0 && parents.length > 0 && ops.some(({ path }) => path[0] === VERSION);
}

function isWithin(op: Op, path: Path): boolean {
  return path.every((step, index) => JSON.stringify(step) === JSON.stringify(op.path[index]));
}

/** The edits that came after an upgrade, and those that were concurrent with it. */
function editsAround(
  upgrade: ItemChange,
  history: ItemChange[],
): Record<'later' | 'concurrent', ItemChange[]> {
  const [ancestors, descendants] = [new Set([upgrade.id]), new Set([upgrade.id])];
  for (const { id, parents } of history)
    if (parents.some((parent) => descendants.has(parent))) descendants.add(id);
  for (const { id, parents } of [...history].reverse())
    if (ancestors.has(id)) parents.forEach((parent) => ancestors.add(parent));
  const edits = history.filter(({ id, at }) => at > 0 && !ancestors.has(id));
  return {
    later: edits.filter(({ id }) => descendants.has(id)),
    concurrent: edits.filter(({ id }) => !descendants.has(id)),
  };
}

/** Each is listed until its path is next written. `history` is in the order of merging. */
export function strandedEdits(shape: Shape, stored: Item, history: ItemChange[]): ItemConflict[] {
  const found = new Map<string, ItemConflict>();
  for (const upgrade of history.filter(isUpgrade)) {
    const { later, concurrent } = editsAround(upgrade, history);
    for (const { path } of upgrade.ops.filter(({ op }) => op === 'del')) {
      let value: unknown;
      withMember(stored, path, shape.rules, (member) => (value = member));
      const touches = ({ ops }: ItemChange) => ops.some((op) => isWithin(op, path));
      const edit = value === undefined ? undefined : concurrent.filter(touches).at(-1);
      if (edit && !later.some(touches))
        found.set(JSON.stringify(path), { path, value: value as Json, change: edit.id });
    }
  }
  return [...found.values()];
}
