// Turns users' values into JSON text, refusing what JSON would silently damage.
import { badRequest } from './errors.js';

/** A value that JSON can hold. */
export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

/** The members of a document or an item whose shape is not declared. */
export type Fields = Record<string, unknown>;

/** Nesting below this is not searched for cycles, which keeps the common case fast. */
const CYCLE_SEARCH_DEPTH = 32;
/** Well within what every engine's `JSON.stringify` can recurse through. */
const MAX_DEPTH = 1000;

/** What is wrong, and the way to it, innermost step first. */
interface Fault {
  what: string;
  steps: (string | number)[];
}

function fault(what: string): Fault {
  return { what, steps: [] };
}

function findFault(value: unknown, ancestors: object[]): Fault | undefined {
  switch (typeof value) {
    case 'string':
      return value.isWellFormed() ? undefined : fault('is a string with a lone surrogate');
    case 'number':
      return Number.isFinite(value) ? undefined : fault(`is ${value}`);
    case 'boolean':
    case 'undefined':
      return undefined;
    case 'object':
      return value === null ? undefined : findFaultInObject(value, ancestors);
    default:
      return fault(`is a ${typeof value}`);
  }
}

function findFaultInObject(value: object, ancestors: object[]): Fault | undefined {
  if (ancestors.length >= CYCLE_SEARCH_DEPTH && ancestors.includes(value)) return fault('is cyclic');
  if (ancestors.length >= MAX_DEPTH) return fault(`is nested more than ${MAX_DEPTH} deep`);
  ancestors.push(value);
  const found = findFaultInside(value, ancestors);
  ancestors.pop();
  return found;
}

function findFaultInside(value: object, ancestors: object[]): Fault | undefined {
  if ('toJSON' in value && typeof value.toJSON === 'function') {
    if (value instanceof Date && Number.isNaN(value.getTime())) return fault('is an invalid Date');
    const converted: unknown = (value.toJSON as () => unknown)();
    if (converted !== value) return findFault(converted, ancestors);
  }
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      const found = findFault(value[index], ancestors);
      if (found) return (found.steps.push(index), found);
    }
    return undefined;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) {
    const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (kind !== 'Object') return fault(`is of type ${kind}`);
  }
  for (const name in value) {
    if (!Object.prototype.hasOwnProperty.call(value, name)) continue;
    const found = name.isWellFormed()
      ? findFault((value as Fields)[name], ancestors)
      : fault('has a lone surrogate in its name');
    if (found) return (found.steps.push(name), found);
  }
  return undefined;
}

/** A cycle is found only after some rounds of it. This cuts the way to it at the first repeat. */
function stepsToCycle(root: unknown, steps: Fault['steps']): Fault['steps'] {
  const seen = new Set([root]);
  let value = root;
  const end = steps.findIndex((step) => {
    value = (value as Fields | undefined)?.[step];
    return seen.size === seen.add(value).size;
  });
  return end < 0 ? steps : steps.slice(0, end + 1);
}

/** @internal `label` names the value in the error, at the start of the path. */
export function check(value: unknown, label: string): void {
  const found = findFault(value, []);
  if (!found) return;
  const steps =
    found.what === 'is cyclic' ? stepsToCycle(value, found.steps.reverse()) : found.steps.reverse();
  const spell = (step: string | number) =>
    /^[a-z_$][\w$]*$/i.test(String(step)) ? `.${step}` : `[${JSON.stringify(step)}]`;
  const path = label + steps.slice(0, 20).map(spell).join('');
  throw badRequest(`${path} ${found.what}, which cannot be stored as JSON.`, 'invalid_value');
}

/** @internal */
export function encode(value: unknown, label: string): string {
  check(value, label);
  return JSON.stringify(value) ?? 'null';
}

/** @internal JSON would drop such a condition, and the selector would then match more than was meant. */
export function refuseUndefined(selector: unknown, path = 'selector'): void {
  if (typeof selector !== 'object' || selector === null) return;
  for (const [name, part] of Object.entries(selector)) {
    if (part === undefined)
      throw badRequest(`${path}.${name} is undefined. Leave it out, or use \`$exists\`.`, 'invalid_value');
    refuseUndefined(part, `${path}.${name}`);
  }
}

/** @internal */
export function encodeOptions(options: object | undefined): string {
  if (isObject(options)) refuseUndefined(options.selector);
  return encode(options ?? {}, 'options');
}

/** @internal Strings that cross to the engine outside JSON would lose a lone surrogate without a word. */
export function checkText(text: unknown, label: string): string {
  if (typeof text === 'string' && text.isWellFormed()) return text;
  throw badRequest(
    `The ${label} must be a string with no lone surrogate.`,
    label === 'id' ? 'invalid_id' : 'bad_request',
  );
}

/** @internal */
export function isObject(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** @internal Checked before a value is spread, which would turn a Map or a string into something else. */
export function checkObject<T>(value: T, label: string): T & Fields {
  if (!isObject(value)) throw badRequest(`The ${label} must be an object.`);
  if (Object.getPrototypeOf(value) !== Object.prototype) check(value, label);
  return value;
}
