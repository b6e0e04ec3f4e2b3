// Lets the app decide on the conflicts of plain documents.
import { badRequest, ignore } from '../common/errors.js';
import { checkObject, checkText, encode } from '../common/json.js';
import { parseReply } from '../runtime/chunked-reply.js';
import type { Connection } from '../runtime/connection.js';
import type { Document, Written } from '../types/documents.js';
import type { ConflictChoice } from '../types/open-options.js';

/**
 * The option `conflicts`, as the engine calls it: on JSON text, in the middle of a commit, and never throwing. A fault
 * keeps the conflict, which loses nothing and lets the pull go on.
 */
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

/** Asks `choose` again whenever another revision has arrived meanwhile. */
export async function resolveConflict<T extends object>(
  connection: Connection,
  id: string,
  choose: (base: Document<T> | null, versions: Document<T>[]) => unknown,
): Promise<Written> {
  if (typeof choose !== 'function') throw badRequest('`resolve` takes a function that chooses the document.');
  for (;;) {
    const chunks = await connection.call((engine) => engine.dispute(checkText(id, 'id')));
    const { base, versions } = parseReply<{ base: Document<T> | null; versions: Document<T>[] }>(chunks);
    const seen = versions.map((version) => version._rev);
    if (seen.length === 1) return { ok: true, id, rev: seen[0] as string };
    const chosen = await choose(base, versions);
    const fields = chosen === null ? { _deleted: true } : checkObject(chosen, 'result');
    const result = encode({ ...fields, _id: id }, 'doc');
    const rev = await connection.write((engine) => engine.resolve(seen, result)).catch(ignore('conflict'));
    if (rev) return { ok: true, id, rev };
  }
}
