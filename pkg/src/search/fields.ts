// Finds the texts that a field's name leads to.
import { isObject } from '../common/json.js';

export type Path = (string | number)[];

/** As in a selector, a dot goes into an object, and `\.` is a dot in a name. */
export function stepsOf(field: string): string[] {
  return field.split(/(?<!\\)\./).map((step) => step.replaceAll('\\.', '.'));
}

/**
 * Visits each string and number at or under the steps, in order. Arrays are entered wherever they come. `path` holds
 * only during the visit.
 */
export function eachText(root: unknown, steps: string[], visit: (text: string, path: Path) => void): void {
  const path: Path = [];
  // A stack of its own, since a document may nest deeper than calls can.
  const waiting: [value: unknown, taken: number, depth: number, step?: string | number][] = [[root, 0, 0]];
  for (let next; (next = waiting.pop());) {
    const [value, taken, depth, step] = next;
    path.length = depth;
    if (step !== undefined) path[depth - 1] = step;
    const name = steps[taken];
    if (Array.isArray(value)) {
      for (let index = value.length; index-- > 0;) waiting.push([value[index], taken, depth + 1, index]);
    } else if (isObject(value)) {
      for (const member of name === undefined ? Object.keys(value).reverse() : [name])
        if (Object.hasOwn(value, member)) waiting.push([value[member], taken + 1, depth + 1, member]);
    } else if (name === undefined && (typeof value === 'string' || typeof value === 'number')) {
      visit(String(value), path);
    }
  }
}
