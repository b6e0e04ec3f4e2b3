// Reads the changes feed once.
import { type Connection, parseReply, parseRows } from './connection.js';
import type { Change, ChangesOptions, ChangesResult, Document } from './document-types.js';
import { badRequest } from './errors.js';
import { decodeFiles } from './files.js';
import { typeName } from './realms.js';
import { encodeOptions } from './json.js';

export async function readChanges<T extends object>(
  connection: Connection,
  { filter, ...options }: ChangesOptions<T>,
): Promise<ChangesResult<T>> {
  // The engine must not meet what the filter throws, so it waits here.
  const faults: unknown[] = [];
  const passes = (revision: string) => {
    try {
      const verdict: unknown = faults.length === 0 && filter?.(JSON.parse(revision) as Document<T>);
      if (typeName(verdict) !== 'Promise') return Boolean(verdict);
      (verdict as Promise<unknown>).catch(() => {});
      throw badRequest('The option `filter` cannot be async.');
    } catch (error) {
      faults.push(error);
      return false;
    }
  };
  const pieces = await connection.call((engine) => engine.changes(encodeOptions(options), filter && passes));
  if (faults.length > 0) throw faults[0];
  const results = parseRows<Change<T>>(pieces);
  if (options.binary) results.forEach((change) => decodeFiles(change.doc));
  return { results, last_seq: parseReply<{ last_seq: number }>(pieces).last_seq };
}
