// Cuts the text of a hit at its matches.
import { badRequest } from '../common/errors.js';
import { isObject } from '../common/json.js';
import type { SearchMatch } from '../types/search.js';
import { stepsOf } from './fields.js';

/** A stretch of a text. It is plain text, and never HTML. */
export interface TextPart {
  text: string;
  /** Whether it is a word that the search found. */
  matched: boolean;
}

/**
 * The text at `path` in a hit, as parts that make it up in order. `path` is a field's name, or the `path` of a match.
 * There are no parts if no text is there.
 */
export function highlight(
  hit: ({ item: object } | { doc: object }) & { matches: readonly SearchMatch[] },
  path: string | readonly (string | number)[],
): TextPart[] {
  if (!isObject(hit) || !Array.isArray(hit.matches)) throw badRequest('`highlight` takes a hit of `search`.');
  if (typeof path !== 'string' && !Array.isArray(path))
    throw badRequest("The path for `highlight` must be a field's name or an array.");
  const steps = (typeof path === 'string' ? stepsOf(path) : path).map(String);
  const value = steps.reduce<unknown>(
    (parent, step) =>
      typeof parent === 'object' ? (parent as Record<string, unknown> | null)?.[step] : undefined,
    'item' in hit ? hit.item : hit.doc,
  );
  if (typeof value !== 'string' && typeof value !== 'number') return [];
  const [text, wanted, parts] = [String(value), JSON.stringify(steps), [] as TextPart[]];
  let done = 0;
  const cutAt = (end: number, matched: boolean) => {
    if (end > done) parts.push({ text: text.slice(done, (done = end)), matched });
  };
  for (const { path, start, end } of hit.matches as readonly SearchMatch[]) {
    if (JSON.stringify(path.map(String)) !== wanted) continue;
    cutAt(start, false);
    cutAt(end, true);
  }
  cutAt(text.length, false);
  return parts;
}
