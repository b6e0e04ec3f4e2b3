// Refuses the options that a call does not know. One that was ignored could widen what is read, written or sent.
import { badRequest } from './errors.js';
import { typeName } from './realms.js';

/** @internal Every name of `Options`, and no other: the compiler checks a list of this type against the interface. */
export type OptionNames<Options> = { readonly [Name in keyof Required<Options>]: true };

/** The fewest letters to insert, delete, replace or swap to turn one word into the other. */
function editDistance(from: string, to: string): number {
  let beforeLast: number[] = [];
  let last = Array.from({ length: to.length + 1 }, (_, length) => length);
  for (let row = 1; row <= from.length; row++) {
    const costs = [row];
    for (let column = 1; column <= to.length; column++) {
      const isSwap = from[row - 1] === to[column - 2] && from[row - 2] === to[column - 1];
      costs[column] = Math.min(
        Number(last[column]) + 1,
        Number(costs[column - 1]) + 1,
        Number(last[column - 1]) + Number(from[row - 1] !== to[column - 1]),
        isSwap ? Number(beforeLast[column - 2]) + 1 : Infinity,
      );
    }
    [beforeLast, last] = [last, costs];
  }
  return Number(last[to.length]);
}

/** Case and underscores count for nothing, since CouchDB's names and JavaScript's differ in just those. */
function nearestName(unknown: string, names: string[]): string | undefined {
  const simplify = (name: string) => name.slice(0, 50).toLowerCase().replace(/[_-]/g, '');
  const distances = names.map((name) => editDistance(simplify(unknown), simplify(name)));
  const least = Math.min(...distances);
  return least <= Math.max(1, Math.min(unknown.length / 3, 3)) ? names[distances.indexOf(least)] : undefined;
}

function suggestion(unknown: string, names: string[]): string {
  const near = nearestName(unknown, names);
  if (near) return `Did you mean \`${near}\`?`;
  return names.length > 0 ? `It takes ${names.map((name) => `\`${name}\``).join(', ')}.` : 'It takes none.';
}

/**
 * @internal A plain copy of the options that were given, without those that are undefined. Null counts as none.
 * `owner` begins the error's sentence, as "`push`" or 'The view "byDate"' would. `advice` has a sentence for each
 * name that users bring from elsewhere, to say what takes its place.
 */
export function knownOptions<Options extends object>(
  given: Options | null | undefined,
  names: OptionNames<NoInfer<Options>>,
  owner: string,
  advice: Readonly<Record<string, string>> = {},
): Options {
  const options: Record<string, unknown> = {};
  if (given === undefined || given === null) return options as Options;
  const kind = typeName(given);
  if (kind !== 'Object' && kind !== 'Module')
    throw badRequest(`${owner} takes its options as an object, but was given a value of type ${kind}.`);
  for (const name in given) {
    if (Object.hasOwn(names, name)) continue;
    const help = Object.hasOwn(advice, name) ? advice[name] : suggestion(name, Object.keys(names));
    throw badRequest(`${owner} has no option \`${name.slice(0, 50)}\`. ${help}`);
  }
  for (const name in names) {
    const value = (given as Record<string, unknown>)[name];
    if (value !== undefined) options[name] = value;
  }
  return options as Options;
}
