// Reads the bytes of what users give as a file. Types are told by name, since a frame or a test runner has its own.
import { type Bytes, fromBase64, fromLatin1 } from './bytes.js';
import { SetteeError, badRequest, tooLarge } from './errors.js';
import { typeName } from './realms.js';

const MAX_FILE_BYTES = 256 * 2 ** 20;
const DATA_URL = /^data:([^,]*?)(;base64)?,/i;

/** @internal */
export function isBlob(value: unknown): value is Blob {
  return ['Blob', 'File'].includes(typeName(value));
}

/** @internal The bytes of a buffer or of a view of one, not copied. Anything else has none. */
export function bytesOf(value: unknown): Uint8Array | undefined {
  const isBuffer = ['ArrayBuffer', 'SharedArrayBuffer'].includes(typeName(value));
  try {
    if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    return isBuffer ? new Uint8Array(value as ArrayBuffer) : undefined;
  } catch {
    throw badRequest("The file's buffer has been transferred, and holds nothing.");
  }
}

/** @internal */
export async function readBlob(blob: Blob): Promise<Bytes> {
  try {
    if (typeof blob.arrayBuffer === 'function') return new Uint8Array(await blob.arrayBuffer());
    // That of jsdom can be read in no other way.
    const reader = new FileReader();
    await new Promise((resolve, reject) => {
      Object.assign(reader, { onload: resolve, onerror: reject }).readAsArrayBuffer(blob);
    });
    return new Uint8Array(reader.result as ArrayBuffer);
  } catch (cause) {
    const message = 'The file could not be read. It may have been changed or removed since it was chosen.';
    throw new SetteeError('bad_request', message, { status: 400, cause });
  }
}

function fromPercentEncoding(text: string): Bytes {
  const ascii = text.toWellFormed().replace(/[^\0-\x7f]+/g, encodeURIComponent);
  return fromLatin1(
    ascii.replace(/%([\da-f]{2})/gi, (_, digits: string) => String.fromCharCode(parseInt(digits, 16))),
  );
}

/** @internal */
export function isDataUrl(value: unknown): boolean {
  return typeof value === 'string' && DATA_URL.test(value);
}

/** @internal */
export function checkSize(bytes: number): void {
  if (bytes > MAX_FILE_BYTES) throw tooLarge('A file may be at most 256 MB.');
}

function decodeText(text: string): { bytes: Bytes; type?: string } {
  const [header = '', type, base64] = DATA_URL.exec(text) ?? [];
  // Line breaks and escapes hide the exact size. None makes a byte longer than three characters.
  checkSize((text.length - header.length) / (header && !base64 ? 3 : 1.4));
  const content = text.slice(header.length);
  if (!header) return { bytes: fromBase64(content) };
  return { type, bytes: base64 ? fromBase64(content.replace(/%3d/gi, '=')) : fromPercentEncoding(content) };
}

/** @internal A file's content, and the type that it states. A buffer is copied, so that the caller may reuse it at once. */
export function contentOf(data: unknown): { content: Blob | Bytes; type?: string } {
  if (typeof data === 'string') {
    const { bytes, type } = decodeText(data);
    checkSize(bytes.length);
    return { content: bytes, type };
  }
  if (isBlob(data)) {
    checkSize(data.size);
    return { content: data, type: data.type };
  }
  const view = bytesOf(data);
  if (!view) throw badRequest('A file must be a Blob, bytes, a base64 string or a data URL.');
  checkSize(view.length);
  return { content: view.slice() };
}
