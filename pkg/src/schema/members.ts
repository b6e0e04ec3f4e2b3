// Walks items beside their merge rules.
import { type Fields, isObject } from '../common/json.js';

/** The member that a `rows` rule knows its rows by. */
export function rowId(rule: unknown): string | undefined {
  return Array.isArray(rule) && rule[0] === 'rows' ? (rule[1] as string) : undefined;
}

export function member(value: unknown, name: string | number): unknown {
  return typeof value === 'object' && value && Object.hasOwn(value, name)
    ? (value as Fields)[name]
    : undefined;
}

/** `rows` and `each` end in the rule for what they hold. */
export function ruleInside(rule: unknown, name: string | number): unknown {
  return Array.isArray(rule) ? rule.at(-1) : member(rule, name);
}

/** `written`, with the members of `base` that it left out and that `known` lacks too: those that its writer has not heard of. */
export function keepUnknown(written: unknown, base: unknown, known: unknown, rule: unknown): unknown {
  const id = rowId(rule);
  if (id !== undefined && Array.isArray(written) && Array.isArray(base)) {
    const indexes = new Map(base.map((row, index) => [member(row, id), index]));
    return written.map((row) => {
      const index = indexes.get(member(row, id)) ?? -1;
      return keepUnknown(row, base[index], member(known, index), ruleInside(rule, index));
    });
  }
  if (!isObject(written) || !isObject(base)) return written;
  return Object.fromEntries([
    ...Object.entries(base).filter(([name]) => member(known, name) === undefined),
    ...Object.entries(written).map(([name, value]) => [
      name,
      keepUnknown(value, member(base, name), member(known, name), ruleInside(rule, name)),
    ]),
  ]) as Fields;
}

/** The value with the member at `path` edited. A path that leads nowhere changes nothing, and is the engine's to refuse. */
export function withMember(
  value: unknown,
  path: readonly unknown[],
  rule: unknown,
  edit: (member: unknown) => unknown,
): unknown {
  if (path.length === 0) return edit(value);
  const [step, ...rest] = path;
  const descend = (name: string | number) =>
    withMember(member(value, name), rest, ruleInside(rule, name), edit);
  if (isObject(value) && typeof step === 'string') return { ...value, [step]: descend(step) };
  if (!Array.isArray(value)) return value;
  const idOf = (row: unknown) => member(row, rowId(rule) ?? '_id') ?? member(row, 'id');
  const isRow = (row: unknown) => String(idOf(row)) === String(step);
  const at = typeof step === 'number' ? step : value.findIndex(isRow);
  return value.map((element: unknown, index) => (index === at ? descend(index) : element));
}
