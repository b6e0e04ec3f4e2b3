import { fromEngine } from '../errors.js';
import { matchesSelector } from '../generated/engine.js';
import { encode } from '../json.js';
import { compileRegex } from './regex.js';
import type { Selector } from './types.js';

/** @internal Whether a document passes a selector, as in a filtered changes feed. A database must have been opened. */
export function matches(selector: Selector, document: object): boolean {
  try {
    return matchesSelector(encode(selector, 'selector'), encode(document, 'doc'), compileRegex);
  } catch (thrown) {
    throw fromEngine(thrown);
  }
}
