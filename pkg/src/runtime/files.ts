// Files on their way in and out.
import { fromBase64, isDataUrl, readContent } from '../common/bytes.js';
import { hasName } from '../common/errors.js';
import {
  type Fields,
  MAX_WRITE_MEGABYTES,
  checkObject,
  checkText,
  encodeOptions,
  isObject,
  toJson,
} from '../common/json.js';
import type { SessionHandle, Upload } from '../generated/engine.js';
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

/** @internal A file that is not on the device is fetched from the first server that has it, the latest first. */
export async function readFile(connection: Connection, request: object): Promise<Blob> {
  const text = encodeOptions(request);
  const read = (session?: SessionHandle) => connection.call((engine) => engine.file(text, session));
  const [type, bytes] = await read().catch((error: Error) => {
    if (!hasName(error, 'missing_stub')) throw error;
    return [...connection.fileSources.values()].reduceRight(
      (earlier, source) => earlier.catch(() => source(read)),
      Promise.reject<Awaited<ReturnType<typeof read>>>(error),
    );
  });
  return new Blob([bytes], { type });
}
