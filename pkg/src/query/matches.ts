import { badRequest, fromEngine } from '../errors.js';
import { matchesSelector } from '../generated/engine.js';
import { encode } from '../json.js';
import { compileRegex } from './regex.js';
import type { Selector } from './types.js';

/** @internal JSON would drop such a condition, and the selector would then match more than was meant. */
export function refuseUndefined(selector: unknown, path = 'selector'): void {
  if (typeof selector !== 'object' || selector === null) return;
  for (const [name, part] of Object.entries(selector)) {
    if (part === undefined)
      throw badRequest(`${path}.${name} is undefined. Leave it out, or use \`$exists\`.`, 'invalid_value');
    refuseUndefined(part, `${path}.${name}`);
  }
}

/** @internal Whether a document passes a selector, as in a filtered changes feed. A database must have been opened. */
export function matches(selector: Selector, document: object): boolean {
  try {
    return matchesSelector(encode(selector, 'selector'), encode(document, 'doc'), compileRegex);
  } catch (thrown) {
    throw fromEngine(thrown);
  }
}
