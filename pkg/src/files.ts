// Files on their way in and out.
import type { Connection } from './connection.js';
import { badRequest } from './errors.js';
import type { Upload } from './generated/engine.js';
import { type Fields, checkText, encodeOptions, isObject } from './json.js';

/** The content of a file. A string is base64, as in CouchDB's JSON. */
export type FileData = Blob | BufferSource | string;

function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  try {
    return Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  } catch {
    throw badRequest('A file given as a string must be base64.');
  }
}

/** A copy, so that the caller may reuse its buffer at once. */
function bytesOf(data: unknown): Uint8Array | Promise<Uint8Array> {
  if (data instanceof Blob) return data.arrayBuffer().then((buffer) => new Uint8Array(buffer));
  if (ArrayBuffer.isView(data))
    return new Uint8Array(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  if (data instanceof ArrayBuffer) return new Uint8Array(data.slice(0));
  if (typeof data === 'string') return fromBase64(data);
  throw badRequest('A file must be a Blob, bytes, or a base64 string.');
}

/** @internal `index` says which document of a batch it belongs to. */
export async function toUpload(index: number, name: unknown, data: unknown, type: unknown): Promise<Upload> {
  const contentType = type ?? ((data instanceof Blob && data.type) || 'application/octet-stream');
  return {
    index,
    name: checkText(name, 'file name'),
    type: checkText(contentType, 'content type'),
    bytes: await bytesOf(data),
  };
}

/** @internal The document without its binary attachments, which JSON cannot carry. They are added to `uploads`. */
export function withoutFiles(document: Fields, index: number, uploads: (() => Promise<Upload>)[]): Fields {
  if (!isObject(document._attachments)) return document;
  const inline = Object.entries(document._attachments).filter(([name, file]) => {
    if (!isObject(file) || typeof file.data !== 'object' || file.data === null) return true;
    uploads.push(() => toUpload(index, name, file.data, file.content_type));
    return false;
  });
  return { ...document, _attachments: Object.fromEntries(inline) };
}

/** @internal Turns a document's base64 attachments into Blobs, in place. */
export function decodeFiles(document: unknown): void {
  if (!isObject(document) || !isObject(document._attachments)) return;
  for (const file of Object.values(document._attachments) as Fields[]) {
    if (typeof file.data === 'string')
      file.data = new Blob([fromBase64(file.data)], { type: file.content_type as string });
  }
}

/** @internal */
export async function readFile(connection: Connection, request: object): Promise<Blob> {
  const sources = [...connection.fileSources.values()].reverse();
  const [type, bytes] = await connection.call((engine) => engine.file(encodeOptions(request), sources));
  return new Blob([bytes], { type });
}
