import { fromEngine } from '../errors.js';
import { matchesSelector } from '../generated/engine.js';
import { encode } from '../json.js';
import { compileRegex } from './regex.js';
import type { Selector } from './types.js';

/** @internal Whether an item passes a selector. A database must have been opened. */
export function matches(selector: Selector, document: object): boolean {
  try {
    return matchesSelector(encode(selector, 'selector'), encode(document, 'doc'), compileRegex);
  } catch (thrown) {
    throw fromEngine(thrown);
  }
}
