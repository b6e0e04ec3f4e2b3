// Turns users' values into JSON text, refusing what JSON would silently damage.
import { SetteeError, badRequest, tooLarge } from './errors.js';
import { membersOf } from './instances.js';
import { typeName } from './realms.js';

/** A value that JSON can hold. */
export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

/** The members of a document or an item whose shape is not declared. */
export type Fields = Record<string, unknown>;

/** Nesting below this is not searched for cycles, which keeps the common case fast. */
const CYCLE_SEARCH_DEPTH = 32;
/** Well within what every engine's `JSON.stringify` can recurse through. */
const MAX_DEPTH = 1000;
const MAX_VALUE_MEGABYTES = 64;
/** @internal Below the most that a string can be, and far above a sensible batch. */
export const MAX_WRITE_MEGABYTES = 256;

/** Thrown while a value is read. It gathers the way to the fault, innermost step first. */
class InvalidValue extends Error {
  readonly steps: (string | number)[] = [];
}

/** A value that holds itself. */
class Cycle extends InvalidValue {
  override message = 'is cyclic';
}

/** A condition of a selector that JSON would drop. */
class UndefinedCondition extends InvalidValue {
  override message = 'is undefined';
}

/** In a `value`, undefined stands for nothing. A `selector` refuses it, since it would match more than was meant. */
type Role = 'value' | 'selector';

function within(step: string | number, thrown: unknown): unknown {
  if (thrown instanceof SetteeError) return thrown;
  const fault =
    thrown instanceof InvalidValue ? thrown : new InvalidValue('throws when it is read', { cause: thrown });
  fault.steps.push(step);
  return fault;
}

function jsonTooLarge(label: string, megabytes: number): SetteeError {
  return tooLarge(`${label} is larger than ${megabytes} MB as JSON.`);
}

function isPlain(object: object): boolean {
  return Object.getPrototypeOf(object) === Object.prototype;
}

/** What an object stands for: the result of its `toJSON`, the value of a Vue ref, or else itself. */
function unwrap(object: Fields): unknown {
  if (typeof object.toJSON !== 'function')
    return !isPlain(object) && object.__v_isRef === true && 'value' in object ? object.value : object;
  const converted: unknown = (object.toJSON as () => unknown)();
  if (converted === null && typeName(object) === 'Date') throw new InvalidValue('is an invalid Date');
  return converted;
}

/** A copy that is one level deep. */
function ownMembers(object: object): Fields {
  if (isPlain(object)) return { ...object };
  const members = membersOf(object);
  if (typeof members === 'string') throw new InvalidValue(members);
  return members;
}

/** Makes a plain copy, and reads each member once: a getter or a proxy cannot then pass the check and store otherwise. */
class Copier {
  readonly #ancestors: object[] = [];
  /** How many characters are left. The count is never too high, and stops a huge value before it is copied. */
  #room: number;

  constructor(
    readonly label: string,
    readonly role: Role,
    readonly megabytes: number,
  ) {
    this.#room = megabytes * 2 ** 20;
  }

  copy(value: unknown): unknown {
    if ((this.#room -= typeof value === 'string' ? value.length + 2 : 2) < 0)
      throw jsonTooLarge(this.label, this.megabytes);
    switch (typeof value) {
      case 'string':
        if (value.isWellFormed()) return value;
        throw new InvalidValue('is a string with a lone surrogate');
      case 'number':
        if (Number.isFinite(value)) return value;
        throw new InvalidValue(`is ${value}`);
      case 'boolean':
      case 'undefined':
        return value;
      case 'object':
        return value && this.#copyObject(value as Fields);
      default:
        throw new InvalidValue(`is a ${typeof value}`);
    }
  }

  #copyObject(object: Fields): unknown {
    const ancestors = this.#ancestors;
    if (ancestors.length >= CYCLE_SEARCH_DEPTH && ancestors.includes(object)) throw new Cycle();
    if (ancestors.length >= MAX_DEPTH) throw new InvalidValue(`is nested more than ${MAX_DEPTH} deep`);
    ancestors.push(object);
    const meant = unwrap(object);
    const copy =
      meant !== object
        ? this.copy(meant)
        : Array.isArray(object)
          ? this.#copyElements(object)
          : this.#copyMembers(object);
    ancestors.pop();
    return copy;
  }

  #copyElements(array: unknown[]): unknown[] {
    const [copy, length] = [[] as unknown[], array.length];
    if (2 * length > this.#room) throw jsonTooLarge(this.label, this.megabytes);
    if (length === 0 && Object.keys(array).length > 0)
      throw new InvalidValue('is an array with named members');
    try {
      while (copy.length < length) {
        const element = this.copy(array[copy.length]);
        if (element === undefined && this.role === 'selector') throw new UndefinedCondition();
        copy.push(element ?? null);
      }
    } catch (thrown) {
      throw within(copy.length, thrown);
    }
    return copy;
  }

  #copyMembers(object: object): Fields {
    const copy = ownMembers(object);
    let name: string | undefined;
    try {
      for (name in copy) {
        if (!Object.prototype.hasOwnProperty.call(copy, name)) continue;
        if (!name.isWellFormed()) throw new InvalidValue('has a lone surrogate in its name');
        const given = copy[name];
        const member = this.copy(given);
        if (member !== given) copy[name] = member;
        if (member !== undefined) this.#room -= name.length + 2;
        else if (this.role === 'selector') throw new UndefinedCondition();
      }
    } catch (thrown) {
      throw within(name ?? '', thrown);
    }
    if (name === undefined && Object.getOwnPropertySymbols(copy).length > 0)
      throw new InvalidValue('has only members that are named by symbols');
    return copy;
  }
}

/** A cycle is found only after some rounds of it. This cuts the way to it at the first repeat. */
function stepsToCycle(root: unknown, steps: InvalidValue['steps']): InvalidValue['steps'] {
  const seen = new Set([root]);
  let value = root;
  const end = steps.findIndex((step) => {
    value = (value as Fields | undefined)?.[step];
    return seen.size === seen.add(value).size;
  });
  return end < 0 ? steps : steps.slice(0, end + 1);
}

function errorFor(thrown: unknown, root: unknown, label: string): unknown {
  const fault = within(label, thrown);
  if (!(fault instanceof InvalidValue)) return fault;
  const { message, cause } = fault;
  const steps = fault.steps.reverse().slice(1);
  const spell = (step: string | number) =>
    /^[a-z_$][\w$]*$/i.test(String(step)) ? `.${step}` : `[${JSON.stringify(step)}]`;
  const path = (fault instanceof Cycle ? stepsToCycle(root, steps) : steps).slice(0, 20).map(spell).join('');
  const ending =
    fault instanceof UndefinedCondition
      ? '. Leave it out, or use `$exists`.'
      : ', which cannot be stored as JSON.';
  return new SetteeError('invalid_value', label + path + ' ' + message + ending, {
    status: 400,
    ...(cause !== undefined && { cause }),
  });
}

function plainCopy(value: unknown, label: string, role: Role, megabytes = MAX_VALUE_MEGABYTES): unknown {
  try {
    return new Copier(label, role, megabytes).copy(value);
  } catch (thrown) {
    throw errorFor(thrown, value, label);
  }
}

/** @internal A plain copy that `JSON.stringify` writes faithfully. `label` names it in an error, at the start of the path. */
export function toJson<T>(value: T, label: string, megabytes?: number): T {
  return plainCopy(value, label, 'value', megabytes) as T;
}

/** @internal Only checks. What is stored must come from `toJson` or `encode`. */
export function checkJson(value: unknown, label: string): void {
  toJson(value, label);
}

/** Escapes and long numbers can make the text of a copy longer than a string may be. */
function stringify(copy: unknown, label: string, megabytes = MAX_VALUE_MEGABYTES): string {
  let text: string | undefined;
  try {
    text = JSON.stringify(copy) ?? 'null';
  } catch {
    // Engines differ in what they throw for that, and nothing else can fail.
  }
  if (text === undefined || text.length > megabytes * 2 ** 20) throw jsonTooLarge(label, megabytes);
  return text;
}

/** @internal */
export function encode(value: unknown, label: string): string {
  return stringify(toJson(value, label), label);
}

/** @internal The JSON array of what `copy` makes of each value by `toJson`. It stops as soon as that is too long. */
export function encodeBatch<T>(values: readonly T[], copy: (value: T, index: number) => unknown): string {
  const texts: string[] = [];
  // Small values are written a few at a time, which takes half as long as one by one.
  for (let index = 0, length = 0, count = 1; index < values.length;) {
    const copies: unknown[] = [];
    for (; copies.length < count && index < values.length; index++)
      copies.push(copy(values[index] as T, index));
    const text = stringify(copies, 'One write', MAX_WRITE_MEGABYTES);
    if ((length += text.length) > MAX_WRITE_MEGABYTES * 2 ** 20)
      throw jsonTooLarge('One write', MAX_WRITE_MEGABYTES);
    texts.push(text.slice(1, -1));
    count = text.length < 2 ** 20 ? 32 : 1;
  }
  return `[${texts.join()}]`;
}

/** @internal JSON would drop such a condition, and the selector would then match more than was meant. */
export function rejectUndefined(selector: unknown): void {
  plainCopy(selector, 'selector', 'selector');
}

/** @internal */
export function encodeOptions(options: object | undefined): string {
  if (!isObject(options) || options.selector === undefined) return encode(options ?? {}, 'options');
  return encode({ ...options, selector: plainCopy(options.selector, 'selector', 'selector') }, 'options');
}

/** @internal Strings that cross to the engine outside JSON would lose a lone surrogate without a word. */
export function checkText(text: unknown, label: string): string {
  if (typeof text === 'string' && text.isWellFormed()) return text;
  throw badRequest(
    `The ${label} must be a string with no lone surrogate.`,
    label === 'id' ? 'invalid_id' : 'bad_request',
  );
}

/** @internal Undefined for text that is no JSON. */
export function tryParse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** @internal */
export function isObject(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * @internal A plain object with the members that this value would be stored with, so that it is safe to spread. A plain
 * one is given back as it is. The members themselves are neither checked nor copied.
 */
export function checkObject<T>(value: T, label: string): T & Fields {
  let object: unknown = value;
  try {
    for (let depth = 0; isObject(object) && depth < MAX_DEPTH; depth++) {
      const meant = unwrap(object);
      if (meant === object) return (isPlain(object) ? object : ownMembers(object)) as T & Fields;
      object = meant;
    }
  } catch (thrown) {
    throw errorFor(thrown, value, label);
  }
  throw badRequest(`The ${label} must be an object.`);
}
