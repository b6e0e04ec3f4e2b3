// Files on their way in and out.
import { fromBase64, isDataUrl, readContent } from '../common/bytes.js';
import {
  type Fields,
  MAX_WRITE_MEGABYTES,
  checkObject,
  checkText,
  encodeOptions,
  isObject,
  toJson,
} from '../common/json.js';
import type { Upload } from '../generated/engine.js';
import type { Connection } from './connection.js';

/** @internal `index` says which document of a batch it belongs to. */
export async function toUpload(index: number, name: unknown, data: unknown, type: unknown): Promise<Upload> {
  const [fileName, givenType] = [checkText(name, 'file name'), checkText(type ?? '', 'content type')];
  const content = await readContent(data);
  const contentType = givenType || content.type || 'application/octet-stream';
  return { index, name: fileName, type: contentType, bytes: content.bytes };
}

/** @internal A checked copy of a document, without the attachments that JSON cannot carry. They are added to `uploads`. */
export function copyDocument(
  given: unknown,
  label: string,
  index: number,
  uploads: (() => Promise<Upload>)[],
): Fields {
  const document = checkObject(given, 'document');
  const files = document._attachments;
  if (!isObject(files)) return toJson(document, label);
  const inline = Object.entries(checkObject(files, 'attachments')).flatMap(([name, entry]) => {
    const file = isObject(entry) ? checkObject(entry, 'attachment') : undefined;
    const { data, content_type } = file ?? {};
    if ((typeof data !== 'object' || data === null) && !isDataUrl(data))
      return [[name, file ?? entry] as const];
    uploads.push(() => toUpload(index, name, data, content_type));
    return [];
  });
  const _attachments = toJson(Object.fromEntries(inline), `${label}._attachments`, MAX_WRITE_MEGABYTES);
  return { ...toJson({ ...document, _attachments: undefined }, label), _attachments };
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
