// Passes calls on plain documents to the server. An id or a name from a user never leads to another endpoint.
import { randomBytes, toHex } from '../common/bytes.js';
import { SetteeError, badRequest, notFound } from '../common/errors.js';
import { contentOf, isBlob } from '../common/file-data.js';
import { type Fields, checkObject, checkText, isObject, toJson } from '../common/json.js';
import { parseRecordId } from '../common/record-id.js';
import type { RemoteDatabase, WriteResult } from '../couch/remote-database.js';
import { isAddressable, isDots } from '../couch/url.js';
import { decodeFiles } from '../runtime/files.js';
import type { Document, GetOptions, NotWritten, Written } from '../types/documents.js';

interface Outgoing {
  document: Fields & { _id: string };
  files: Map<string, Blob>;
}

/** Splits off `_design/` or `_local/`. */
function partsOf(given: unknown): [kind: string, name: string] {
  const [, kind = '', name = ''] = /^(_design\/|_local\/)?([^]*)$/.exec(checkText(given, 'id')) ?? [];
  if (name === '' || (!kind && name.startsWith('_')))
    throw badRequest(
      'An id may not be empty, and may start with an underscore only as `_design/` or `_local/`.',
      'invalid_id',
    );
  return [kind, name];
}

async function readWithoutUrl(
  server: RemoteDatabase,
  id: string,
  { rev, ...options }: GetOptions,
): Promise<Document> {
  const [winner] = rev === undefined ? await server.read([id]) : [{ _rev: rev, _conflicts: undefined }];
  const { results } = winner
    ? await server.ask(`_bulk_get?${toQuery(options)}`, { docs: [{ id, rev: winner._rev }] })
    : {};
  const found = (results as { docs?: { ok?: Document }[] }[] | undefined)?.[0]?.docs?.[0]?.ok;
  if (!found) throw notFound('The document does not exist.');
  return options.conflicts && winner?._conflicts ? { ...found, _conflicts: winner._conflicts } : found;
}

function toQuery(options: object): URLSearchParams {
  return new URLSearchParams(Object.entries(options).map(([name, value]) => [name, String(value)]));
}

export async function getDocument(
  server: RemoteDatabase,
  id: string,
  { binary, ...options }: GetOptions,
): Promise<Document> {
  const [kind, name] = partsOf(id);
  const path = kind + encodeURIComponent(name);
  const found = isAddressable(path, [name])
    ? ((await server.ask(`${path}?${toQuery(options)}`)) as Document)
    : await readWithoutUrl(server, id, options);
  if (binary) decodeFiles(found);
  return found;
}

export async function getAttachment(
  server: RemoteDatabase,
  id: string,
  name: string,
  rev: string | undefined,
): Promise<Blob> {
  const { _rev, _attachments = {} } = await getDocument(server, id, rev === undefined ? {} : { rev });
  const isListed = Object.hasOwn(_attachments, checkText(name, 'file name'));
  const content = isListed && (await server.attachment({ id, rev: _rev }, name));
  if (!content) throw notFound('The document has no such attachment.');
  return new Blob([content], { type: _attachments[name]?.content_type });
}

/** `view` is `design/name`. */
export function viewPath(view: unknown): string {
  const [, design = '', name = ''] = /^([^/]+)\/([^]+)$/.exec(checkText(view, "view's name")) ?? [];
  if (!name || isDots(design) || isDots(name)) throw badRequest("A server's view is named as 'design/view'.");
  return `_design/${encodeURIComponent(design)}/_view/${encodeURIComponent(name)}`;
}

/** `_all_docs` and views take their parameters as a body. */
export async function readRows<Result>(
  server: RemoteDatabase,
  path: string,
  { binary, ...query }: { binary?: boolean },
): Promise<Result> {
  const result = await server.ask(path, query);
  if (!Array.isArray(result.rows))
    throw new SetteeError('bad_response', 'The reply did not come from CouchDB.');
  if (binary) for (const row of result.rows as Fields[]) decodeFiles(row.doc);
  return result as Result;
}

function newId(): string {
  return toHex(randomBytes(16));
}

/** A checked copy, with the content of its new attachments apart. */
export function toOutgoing(given: unknown): Outgoing {
  const { _attachments, ...members } = checkObject(given, 'document');
  const _id = partsOf(members._id ?? newId()).join('');
  if (parseRecordId(_id))
    throw badRequest("That id is a change record's. Write items through `collection`.", 'invalid_id');
  const files = new Map<string, Blob>();
  const entries = Object.entries(checkObject(_attachments ?? {}, 'attachments')).map(([name, entry]) => {
    if (!isObject(entry) || entry.data === undefined) return [name, entry];
    const { content, type } = contentOf(entry.data);
    files.set(name, isBlob(content) ? content : new Blob([content]));
    return [name, { content_type: entry.content_type || type || 'application/octet-stream' }];
  });
  const listed = entries.length > 0 && { _attachments: Object.fromEntries(entries) as Fields };
  return { document: toJson({ ...members, _id, ...listed }, 'doc'), files };
}

/** Those with new files go one by one, so that no request holds more than it must. */
export async function writeDocuments(
  server: RemoteDatabase,
  outgoing: Outgoing[],
): Promise<(Written | NotWritten)[]> {
  const light = outgoing.filter(({ files }) => files.size === 0).map(({ document }) => document);
  const rows = (light.length > 0 ? (await server.writeMany(light)).rows : []).values();
  const results: (Written | NotWritten)[] = [];
  for (const { document, files } of outgoing) {
    const row =
      files.size > 0 ? await server.writeWithFiles(document, files) : (rows.next().value as WriteResult);
    const id = document._id;
    results.push(
      row.error ? Object.assign(row.error, { error: true as const, id }) : { ok: true, id, rev: row.rev },
    );
  }
  return results;
}
