// CouchDB's built-in reduce functions. `_count` is not here, since every index counts its rows anyway.
import { type Json, isObject } from '../common/json.js';

export type Reducer = (keys: [Json, string][] | null, values: Json[], rereduce: boolean) => unknown;

const SUM_ERROR = 'builtin_reduce_error';

/** Gives undefined for what cannot be added. A number counts as an array of one, and a missing part as 0. */
function add(total: Json | undefined, value: Json): Json | undefined {
  if (typeof value === 'number' && !isObject(total) && !Array.isArray(total))
    return Number(total ?? 0) + value;
  if (isObject(value)) {
    if (total !== undefined && !isObject(total)) return undefined;
    const sums = new Map(Object.entries(total ?? {}));
    for (const [name, part] of Object.entries(value)) {
      const sum = add(sums.get(name), part);
      if (sum === undefined) return undefined;
      sums.set(name, sum);
    }
    return Object.fromEntries(sums);
  }
  const [sums, parts] = [[total ?? []].flat(), [value].flat()];
  if (![...sums, ...parts].every((part) => typeof part === 'number')) return undefined;
  parts.forEach((part, index) => (sums[index] = Number(sums[index] ?? 0) + Number(part)));
  return sums;
}

/** As in CouchDB, a value that cannot be added makes the sum an error object, and the query succeeds. */
const sum: Reducer = (_, values) => {
  let total: Json | undefined;
  for (const value of values) {
    if (isObject(value) && value.error === SUM_ERROR) return value;
    total = add(total, value);
    if (total === undefined)
      return {
        error: SUM_ERROR,
        reason: '`_sum` takes numbers, or arrays or objects of numbers.',
        caused_by: value,
      };
  }
  return total;
};

const MEASURES = ['sum', 'count', 'min', 'max', 'sumsqr'] as const;
type Stats = Record<(typeof MEASURES)[number], number>;

function toStats(value: Json): Stats {
  if (typeof value === 'number')
    return { sum: value, count: 1, min: value, max: value, sumsqr: value * value };
  if (isObject(value) && MEASURES.every((name) => typeof value[name] === 'number'))
    return Object.fromEntries(MEASURES.map((name) => [name, value[name]])) as Stats;
  throw new TypeError(`\`_stats\` takes numbers, or arrays of numbers, and not ${JSON.stringify(value)}.`);
}

function combine(values: Json[]): Stats {
  return values.map(toStats).reduce((total, next) => ({
    sum: total.sum + next.sum,
    count: total.count + next.count,
    min: Math.min(total.min, next.min),
    max: Math.max(total.max, next.max),
    sumsqr: total.sumsqr + next.sumsqr,
  }));
}

const stats: Reducer = (_, values) => {
  const [first] = values;
  if (!Array.isArray(first)) return combine(values);
  if (!values.every((value) => Array.isArray(value) && value.length === first.length))
    throw new TypeError('`_stats` takes arrays only if all have the same length.');
  return first.map((_, index) => combine(values.map((value) => (value as Json[])[index] as Json)));
};

export const BUILT_IN = new Map([
  ['_sum', sum],
  ['_stats', stats],
]);
