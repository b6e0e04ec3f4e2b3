// Files on their way in and out.
import { fromBase64 } from '../common/bytes.js';
import { hasName } from '../common/errors.js';
import { contentOf, isBlob, isDataUrl, readBlob } from '../common/file-data.js';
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
import { MAX_WHOLE_BYTES, PIECE_BYTES, type Spools } from './spools.js';

/** @internal `index` says which document of a batch it belongs to. A buffer is copied before this first waits. */
export async function toUpload(
  spools: Spools,
  index: number,
  name: unknown,
  data: unknown,
  type: unknown,
): Promise<Upload> {
  const [fileName, givenType] = [checkText(name, 'file name'), checkText(type ?? '', 'content type')];
  const { content, type: ownType } = contentOf(data);
  const file = { index, name: fileName, type: givenType || ownType || 'application/octet-stream' };
  const size = isBlob(content) ? content.size : content.length;
  if (size <= MAX_WHOLE_BYTES)
    return { ...file, bytes: isBlob(content) ? await readBlob(content) : content, isSpooled: false };
  const spool = spools.open();
  for (let start = 0; start < size; start += PIECE_BYTES) {
    const piece = content.slice(start, start + PIECE_BYTES);
    await spool.add(isBlob(piece) ? await readBlob(piece) : piece);
  }
  return { ...file, bytes: await spool.finish(), isSpooled: true };
}

/** @internal An attachment of a document that is yet to be read. */
export type PendingUpload = (spools: Spools) => Promise<Upload>;

/** @internal A checked copy of a document, without the attachments that JSON cannot carry. They are added to `uploads`. */
export function copyDocument(given: unknown, label: string, index: number, uploads: PendingUpload[]): Fields {
  const document = checkObject(given, 'document');
  const files = document._attachments;
  if (!isObject(files)) return toJson(document, label);
  const inline = Object.entries(checkObject(files, 'attachments')).flatMap(([name, entry]) => {
    const file = isObject(entry) ? checkObject(entry, 'attachment') : undefined;
    const { data, content_type } = file ?? {};
    if ((typeof data !== 'object' || data === null) && !isDataUrl(data))
      return [[name, file ?? entry] as const];
    uploads.push((spools) => toUpload(spools, index, name, data, content_type));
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
  const read = async (session?: SessionHandle) => {
    // A browser keeps each Blob outside the page's heap, and joins them without copying.
    const pieces: Blob[] = [];
    const take = (piece: Uint8Array<ArrayBuffer>) => void pieces.push(new Blob([piece]));
    const type = await connection.call((engine) => engine.file(text, session, take));
    return new Blob(pieces, { type });
  };
  const otherwise = (next: (error: Error) => Promise<Blob>) => (error: Error) =>
    hasName(error, 'missing_stub') ? next(error) : Promise.reject(error);
  const download = (error: Error) =>
    [...connection.fileSources.values()].reduceRight(
      (earlier, source) => earlier.catch(() => source(read)),
      Promise.reject<Blob>(error),
    );
  // Of two downloads of one large file, the first to end takes the other's pieces.
  return read().catch(otherwise((error) => download(error).catch(otherwise(() => read()))));
}
