// Reads plain documents.
import { type Fields, checkText, encode, encodeOptions } from '../common/json.js';
import { parseReply, parseRows } from '../runtime/chunked-reply.js';
import type { Connection } from '../runtime/connection.js';
import { decodeFiles } from '../runtime/files.js';
import type * as Types from '../types/documents.js';
import { allDocsOptions, bulkGetOptions, getOptions } from './options.js';

export async function getDocument(
  connection: Connection,
  id: string,
  given?: Types.GetOptions,
): Promise<unknown> {
  const options = given === undefined ? given : getOptions(given);
  const text = await connection.call((engine) =>
    engine.get(checkText(id, 'id'), options && encodeOptions(options)),
  );
  const found = JSON.parse(text) as Fields | { ok?: unknown }[];
  if (options?.binary)
    (Array.isArray(found) ? found.map((revision) => revision.ok) : [found]).forEach(decodeFiles);
  return found;
}

export async function bulkGet<T extends object>(
  connection: Connection,
  request: Types.BulkGetOptions,
): Promise<Types.BulkGetResult<T>> {
  const options = bulkGetOptions(request);
  const results = await connection.rows<Types.BulkGetResult<T>['results'][number]>((engine) =>
    engine.bulkGet(encodeOptions(options)),
  );
  if (options.binary)
    results.forEach(({ docs }) => docs.forEach((found) => 'ok' in found && decodeFiles(found.ok)));
  return { results };
}

export async function allDocs<T extends object>(
  connection: Connection,
  options: Types.AllDocsOptions | undefined,
): Promise<Types.AllDocsResult<T>> {
  const query = allDocsOptions(options);
  const chunks = await connection.call((engine) => engine.allDocs(encodeOptions(query), true));
  const rows = parseRows<Types.AllDocsRow<T> | Types.Document<T>>(chunks).map((row): Types.AllDocsRow<T> =>
    '_id' in row ? { id: row._id, key: row._id, value: { rev: row._rev }, doc: row } : row,
  );
  if (query.binary) rows.forEach((row) => decodeFiles(row.doc));
  return { ...parseReply<Types.AllDocsResult<T>>(chunks), rows };
}

export async function revsDiff(
  connection: Connection,
  revisions: Record<string, string[]>,
): Promise<Types.RevsDiffResult> {
  return parseReply(await connection.call((engine) => engine.revsDiff(encode(revisions, 'revisions'))));
}
