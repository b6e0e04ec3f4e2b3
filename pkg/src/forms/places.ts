// Finds and sets the fields of an item. A row is known by its id, so its fields stay the same ones wherever it moves.
import { badRequest } from '../common/errors.js';
import { type Fields, isObject } from '../common/json.js';
import { isSameData } from '../common/same-data.js';
import { member, rowId, ruleInside } from '../schema/members.js';
import type { FieldPath } from '../types/forms.js';
import { type RowOrder, arrange, orderOf } from './row-order.js';

/** The order of a list's rows counts as a field of its own. */
export const ORDER = null;
/** A member's name, a row's id in an array, or the order of the rows. */
export type Step = string | [id: string] | typeof ORDER;
export type Place = Step[];

const isWhole = (rule: unknown) => Array.isArray(rule) && rule[0] === 'value';

/** The rule for the rows of a list. An object of rules stands for each of them. */
const ruleOfRows = (rule: unknown) => (Array.isArray(rule) ? rule.at(-1) : rule) as unknown;

/** The rows by id, if it is a list in which each has one of its own. */
function rowsOf(list: unknown, rule: unknown): Map<string, unknown> | undefined {
  if (!Array.isArray(list) || (Array.isArray(rule) && rule[0] === 'set')) return undefined;
  const rows = new Map<string, unknown>();
  for (const row of list) {
    const name = rowId(rule);
    const id = name === undefined ? (member(row, '_id') ?? member(row, 'id')) : member(row, name);
    if (typeof id === 'string' || typeof id === 'number') rows.set(String(id), row);
  }
  return rows.size === list.length ? rows : undefined;
}

/** What a step leads to, unless the value is not the kind of container that it needs. */
function enter(value: unknown, step: Step, rule: unknown): { value: unknown; rule: unknown } | undefined {
  if (typeof step === 'string')
    return isObject(value) ? { value: member(value, step), rule: ruleInside(rule, step) } : undefined;
  const rows = rowsOf(value, rule);
  return rows && { value: step && rows.get(step[0]), rule: ruleOfRows(rule) };
}

/** The field, which may be absent. Undefined if what would hold it is not there. */
export function find(value: unknown, place: Place, rule: unknown): { value: unknown } | undefined {
  let found: { value: unknown; rule: unknown } | undefined = { value, rule };
  for (const step of place) found = found && enter(found.value, step, found.rule);
  return found && { value: found.value };
}

function withMember(object: Fields, name: string, value: unknown): Fields {
  const copy = { ...object, [name]: value };
  if (value === undefined) delete copy[name];
  return copy;
}

/** A copy with the field set. What would hold it and is gone comes back as it is in `earlier`. */
export function put(target: unknown, place: Place, field: unknown, earlier: unknown, rule: unknown): unknown {
  const [step, ...rest] = place;
  if (step === undefined) return field;
  const holder = enter(target, step, rule) ? target : earlier;
  const inside = enter(holder, step, rule);
  if (!inside) return target;
  const value = put(inside.value, rest, field, enter(earlier, step, rule)?.value, inside.rule);
  if (typeof step === 'string') return withMember(holder as Fields, step, value);
  const rows = rowsOf(holder, rule) as Map<string, unknown>;
  if (step === ORDER) return arrange(rows, field as RowOrder);
  if (value === undefined) rows.delete(step[0]);
  else rows.set(step[0], value);
  return [...rows.values()];
}

export function startsWith(place: Place, start: Place): boolean {
  return start.length <= place.length && start.every((step, index) => isSameData(step, place[index]));
}

/** Calls `found` for each field that differs. It does not look inside a place for which `isField` holds. */
export function compare(
  [before, after]: [unknown, unknown],
  rule: unknown,
  isField: (place: Place) => boolean,
  found: (place: Place, value: unknown) => void,
  place: Place = [],
): void {
  if (isSameData(before, after)) return;
  const mayEnter = !isWhole(rule) && !isField(place);
  const [old, rows] = mayEnter ? [rowsOf(before, rule), rowsOf(after, rule)] : [];
  if (mayEnter && isObject(before) && isObject(after)) {
    for (const name of new Set([...Object.keys(before), ...Object.keys(after)]))
      compare([member(before, name), member(after, name)], ruleInside(rule, name), isField, found, [
        ...place,
        name,
      ]);
  } else if (old && rows) {
    for (const id of new Set([...old.keys(), ...rows.keys()]))
      compare([old.get(id), rows.get(id)], ruleOfRows(rule), isField, found, [...place, [id]]);
    const ids: [string[], string[]] = [[...old.keys()], [...rows.keys()]];
    if (!isSameData(...ids)) found([...place, ORDER], orderOf(...ids));
  } else {
    found(place, after);
  }
}

export function toPath(place: Place): FieldPath {
  return place.flatMap((step) => step ?? []);
}

export function checkPath(path: unknown): FieldPath {
  const steps: unknown = typeof path === 'string' ? [path] : path;
  const isStep = (step: unknown) => typeof step === 'string' || (Number.isInteger(step) && Number(step) >= 0);
  if (Array.isArray(steps) && steps.length > 0 && steps.every(isStep)) return steps as FieldPath;
  throw badRequest("A field is a member's name, or a path such as `['tasks', 0, 'done']`.");
}

function indexIn(list: unknown[], step: string | number, rule: unknown): number {
  return typeof step === 'number' ? step : [...(rowsOf(list, rule)?.keys() ?? [])].indexOf(step);
}

/** What a path of the app's leads to. */
export function valueAt(value: unknown, [step, ...rest]: FieldPath, rule: unknown): unknown {
  if (step === undefined) return value;
  if (Array.isArray(value)) return valueAt(value[indexIn(value, step, rule)], rest, ruleOfRows(rule));
  return valueAt(member(value, step), rest, ruleInside(rule, step));
}

/** A copy with what a path of the app's leads to replaced. Objects that are missing on the way are made. */
export function withValueAt(
  value: unknown,
  [step, ...rest]: FieldPath,
  field: unknown,
  rule: unknown,
): unknown {
  if (step === undefined) return field;
  if (Array.isArray(value)) {
    const index = indexIn(value, step, rule);
    if (!(index in value)) throw badRequest(`The list has no element \`${step}\`. Add one with \`update\`.`);
    const element = withValueAt(value[index], rest, field, ruleOfRows(rule));
    return (value as unknown[]).flatMap((old, at) =>
      at !== index ? [old] : element === undefined ? [] : [element],
    );
  }
  const object = value ?? {};
  if (!isObject(object) || typeof step !== 'string')
    throw badRequest(`The path cannot go on with \`${step}\`, since what it has reached cannot hold that.`);
  return withMember(object, step, withValueAt(member(object, step), rest, field, ruleInside(rule, step)));
}

/** The place that a path of the app's names, as far as it is one. Inside a list without ids there are none. */
export function toPlace(value: unknown, [step, ...rest]: FieldPath, rule: unknown): Place {
  const rows = rowsOf(value, rule);
  const id = typeof step === 'number' ? [...(rows?.keys() ?? [])][step] : step;
  if (id === undefined || isWhole(rule) || (Array.isArray(value) && !rows)) return [];
  if (rows) return [[id], ...toPlace(rows.get(id), rest, ruleOfRows(rule))];
  return [id, ...toPlace(member(value, id), rest, ruleInside(rule, id))];
}
