// The option `conflicts`, as the engine calls it: on JSON text, in the middle of a commit, and never throwing.
import { badRequest } from '../common/errors.js';
import type { Document } from '../types/documents.js';
import type { ConflictChoice } from '../types/open-options.js';

/** @internal A fault keeps the conflict, which loses nothing and lets the pull go on. */
export function mergeApprover(choose: ConflictChoice): (base: string, versions: string) => boolean {
  if (Symbol.toStringTag in choose)
    throw badRequest('The option `conflicts` cannot be async, or a generator.');
  return (base, versions) => {
    try {
      const choice = choose(JSON.parse(base) as Document | null, JSON.parse(versions) as Document[]);
      if (choice === 'merge' || choice === 'keep') return choice === 'merge';
      throw badRequest("The function in the option `conflicts` must return 'merge' or 'keep'.");
    } catch (error) {
      console.error(error);
      return false;
    }
  };
}
