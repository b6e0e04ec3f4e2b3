import { fromEngine } from '../common/errors.js';
import { encode } from '../common/json.js';
import { matchesSelector } from '../generated/engine.js';
import type { Selector } from '../types/queries.js';
import { compileRegex } from './regex.js';

/** @internal Whether an item passes a selector. A database must have been opened. */
export function matches(selector: Selector, document: object): boolean {
  try {
    return matchesSelector(encode(selector, 'selector'), encode(document, 'doc'), compileRegex);
  } catch (thrown) {
    throw fromEngine(thrown);
  }
}
