// Reads the changes feed once.
import { badRequest } from '../common/errors.js';
import { encodeOptions } from '../common/json.js';
import { typeName } from '../common/realms.js';
import { parseReply, parseRows } from '../runtime/chunked-reply.js';
import type { Connection } from '../runtime/connection.js';
import { decodeFiles } from '../runtime/files.js';
import type { Change, ChangesOptions, ChangesResult, Document } from '../types/documents.js';

export async function readChanges<T extends object>(
  connection: Connection,
  { filter, ...options }: ChangesOptions<T>,
): Promise<ChangesResult<T>> {
  // The engine must not meet what the filter throws, so it waits here.
  const faults: unknown[] = [];
  const passes = (revision: string) => {
    try {
      const isWanted: unknown = faults.length === 0 && filter?.(JSON.parse(revision) as Document<T>);
      if (typeName(isWanted) !== 'Promise') return Boolean(isWanted);
      (isWanted as Promise<unknown>).catch(() => {});
      throw badRequest('The option `filter` cannot be async.');
    } catch (error) {
      faults.push(error);
      return false;
    }
  };
  const chunks = await connection.call((engine) => engine.changes(encodeOptions(options), filter && passes));
  if (faults.length > 0) throw faults[0];
  const results = parseRows<Change<T>>(chunks);
  if (options.binary) results.forEach((change) => decodeFiles(change.doc));
  return { results, last_seq: parseReply<{ last_seq: number }>(chunks).last_seq };
}
