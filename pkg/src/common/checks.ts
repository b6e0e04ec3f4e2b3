// Checks the kinds of argument and option that many calls take.
import { badRequest } from './errors.js';
import { checkText } from './json.js';

export function wholeNumber(value: unknown, option: string, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  throw badRequest(`The option \`${option}\` must be a whole number from ${least} to ${most}.`);
}

export function checkName(name: unknown, label: string): string {
  if (checkText(name, label) === '') throw badRequest(`The ${label} may not be empty.`);
  return name as string;
}

export function checkFunction<T>(value: T, label: string): T {
  if (typeof value !== 'function') throw badRequest(`The ${label} must be a function.`);
  return value;
}

export function checkFlag(value: unknown, option: string): asserts value is boolean {
  if (typeof value !== 'boolean') throw badRequest(`The option \`${option}\` must be true or false.`);
}

/** Tests a name against an option's list. With no list, every name passes. */
export function allowing(list: readonly string[] | undefined, option: string): (name: string) => boolean {
  if (list === undefined) return () => true;
  if (!Array.isArray(list) || list.some((name) => typeof name !== 'string'))
    throw badRequest(`The option \`${option}\` must be an array of strings.`);
  const names = new Set(list);
  return (name) => names.has(name);
}
