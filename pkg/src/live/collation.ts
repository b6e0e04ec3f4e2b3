// The order of keys, and the values of fields, as far as they can be told without the engine. NaN stands for "unsure".
import { isObject } from '../common/json.js';

function rank(value: unknown): number {
  if (typeof value === 'string') return 4;
  if (typeof value === 'number') return 3;
  if (typeof value === 'boolean') return 1 + Number(value);
  return value === null ? 0 : Array.isArray(value) ? 5 : 6;
}

/** Unsure of two objects, since the order of their members counts in some places and not in others. */
export function collate(left: unknown, right: unknown): number {
  if (left === right) return 0;
  if (Number.isNaN(left) || Number.isNaN(right)) return NaN;
  const kind = rank(left);
  if (kind !== rank(right)) return kind - rank(right);
  if (kind === 3) return (left as number) - (right as number);
  if (kind === 4) return (left as string).localeCompare(right as string, 'en');
  if (kind === 6) return NaN;
  const [elements, others] = [left as unknown[], right as unknown[]];
  for (let index = 0; index < Math.min(elements.length, others.length); index++) {
    const order = collate(elements[index], others[index]);
    if (order !== 0) return order;
  }
  return elements.length - others.length;
}

/** Returns a function that gives a field's value, or undefined where it is missing. */
export function fieldReader(field: string): (document: unknown) => unknown {
  const steps = field.split('.');
  // What Settee adds to a document depends on the options of the read.
  if (field.includes('\\') || (field.startsWith('_') && field !== '_id')) return () => NaN;
  return (document) => {
    let value = document;
    for (const step of steps) {
      if (Array.isArray(value)) value = /^\+?\d+$/.test(step) ? (value[Number(step)] as unknown) : undefined;
      else value = isObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
    }
    return value;
  };
}
