// A quick test that turns down most of what a selector does not match, and nothing that it does.
import { compareIds } from '../common/ids.js';
import { isObject } from '../common/json.js';
import { compileRegex } from '../query/regex.js';
import { collate, fieldReader } from './collation.js';

type Test = (value: unknown) => boolean;

const PASS: Test = () => true;

/** Which orders fail each comparison. One that is unsure fails none. */
const FAILS: Record<string, ((order: number) => boolean) | undefined> = {
  $eq: (order) => order < 0 || order > 0,
  $ne: (order) => order === 0,
  $lt: (order) => order >= 0,
  $lte: (order) => order > 0,
  $gt: (order) => order <= 0,
  $gte: (order) => order < 0,
};

function compareAsIds(left: unknown, right: unknown): number {
  return typeof left === 'string' && typeof right === 'string' ? compareIds(left, right) : NaN;
}

/** The test of a value that is there. */
function condition(operator: string, argument: unknown, field: string): Test {
  const [compare, fails] = [field === '_id' ? compareAsIds : collate, FAILS[operator]];
  if (fails) return (value) => !fails(compare(value, argument));
  const operands = argument as unknown[];
  const isIn = (list: unknown[], value: unknown) => list.some((other) => !compare(value, other));
  switch (operator) {
    case '$in':
      return (value) => (Array.isArray(value) ? value : [value]).some((element) => isIn(operands, element));
    case '$all':
      return (value) =>
        Array.isArray(value) && (operands.every((operand) => isIn(value, operand)) || isIn(operands, value));
    case '$exists':
      return () => argument === true;
    case '$beginsWith':
      return (value) => typeof value === 'string' && value.startsWith(argument as string);
    case '$regex': {
      const matches = compileRegex(argument as string) ?? PASS;
      return (value) => typeof value === 'string' && matches(value);
    }
    case '$elemMatch': {
      const matches = sieve(argument);
      return (value) => Array.isArray(value) && value.some((element) => matches(element));
    }
    default:
      return PASS;
  }
}

function member(name: string, argument: unknown, field: string): Test {
  if (name === '$not' || name === '$nor' || name === '') return PASS;
  if (name === '$and' || name === '$or') {
    const tests = (argument as unknown[]).map((part) => sieve(part, field));
    return name === '$and' || tests.length === 0 ? all(tests) : (value) => tests.some((test) => test(value));
  }
  if (!name.startsWith('$')) return sieve(argument, field ? `${field}.${name}` : name);
  const test = condition(name, argument, field);
  if (!field) return test;
  const read = fieldReader(field);
  return (document) => {
    const value = read(document);
    return value === undefined ? name === '$exists' && !argument : Number.isNaN(value) || test(value);
  };
}

function all(tests: Test[]): Test {
  return tests.length === 1 ? (tests[0] as Test) : (value) => tests.every((test) => test(value));
}

/** `selector` is valid JSON. With a `field`, its conditions are about that. */
export function sieve(selector: unknown, field = ''): Test {
  const members = isObject(selector) ? Object.entries(selector) : [];
  if (members.length === 0) return member('$eq', selector, field);
  return all(members.map(([name, argument]) => member(name, argument, field)));
}
