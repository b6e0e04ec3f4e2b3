// Follows the objects in a draft's arrays by their identity, so that an edit stays on its element.
import { type Fields, isObject } from '../common/json.js';

/**
 * Mirrors a value. For an array it has the index that each element had when the draft was handed out, or -1, and then
 * what lies inside the elements, by index. Parts with no array of objects or arrays in them are left out.
 */
export type Origins = { [member: string]: Origins } | [sources: number[], inside: Record<number, Origins>];

/** The same parts of a draft, as they were handed out. */
export type DraftLayout =
  Map<string, DraftLayout> | { elements: unknown[]; inside: (DraftLayout | undefined)[] };

/** The engine stores whatever lies deeper as one value. */
const MAX_DEPTH = 48;

function isContainer(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

export function layoutOf(value: unknown, depth = 0): DraftLayout | undefined {
  if (!isContainer(value) || depth >= MAX_DEPTH) return undefined;
  if (Array.isArray(value)) {
    if (!value.some(isContainer)) return undefined;
    return { elements: value.slice(), inside: value.map((element) => layoutOf(element, depth + 1)) };
  }
  let members: Map<string, DraftLayout> | undefined;
  for (const name of Object.keys(value)) {
    const layout = layoutOf((value as Fields)[name], depth + 1);
    if (layout) (members ??= new Map()).set(name, layout);
  }
  return members;
}

/** An object of the entries that have origins, if any has. */
function gather(entries: [string | number, Origins | undefined][]): Record<string, Origins> | undefined {
  const found = entries.filter((entry): entry is [string, Origins] => entry[1] !== undefined);
  return found.length > 0 ? Object.fromEntries(found) : undefined;
}

/** An element that is there twice is the old one in just one place: its own if it is still there, or else the first. */
function sourcesOf(array: unknown[], old: unknown[]): number[] {
  let moved: Map<unknown, number> | undefined;
  return array.map((element, index) => {
    if (!isContainer(element)) return -1;
    if (element === old[index]) return index;
    moved ??= new Map(old.map((element, index) => [element === array[index] ? undefined : element, index]));
    const source = moved.get(element) ?? -1;
    moved.delete(element);
    return source;
  });
}

export function originsOf(value: unknown, layout: DraftLayout | undefined): Origins | undefined {
  if (layout instanceof Map) {
    if (!isObject(value)) return undefined;
    return gather([...layout].map(([name, member]) => [name, originsOf(value[name], member)]));
  }
  if (!layout || !Array.isArray(value) || !value.some(isContainer)) return undefined;
  const sources = sourcesOf(value, layout.elements);
  const inside: Record<number, Origins> = {};
  sources.forEach((source, index) => {
    const origins = source < 0 ? undefined : originsOf(value[index], layout.inside[source]);
    if (origins) inside[index] = origins;
  });
  return [sources, inside];
}

/** The origins of two edits in a row, as if they were one. */
export function joinOrigins(first: Origins | undefined, second: Origins | undefined): Origins | undefined {
  if (!first || !second) return undefined;
  if (Array.isArray(first) && Array.isArray(second)) {
    const [sources, inside] = second;
    const joined = sources.map((source, index): [number, Origins | undefined] => [
      index,
      joinOrigins(first[1][source], inside[index]),
    ]);
    return [sources.map((source) => first[0][source] ?? -1), gather(joined) ?? {}];
  }
  if (Array.isArray(first) || Array.isArray(second)) return undefined;
  const shared = Object.keys(second).filter((name) => Object.hasOwn(first, name));
  return gather(shared.map((name) => [name, joinOrigins(first[name], second[name])]));
}
