// Turns what `import` is given into text that can be read twice, chunk by chunk.
import { badRequest } from '../common/errors.js';
import { bytesOf, isBlob, readBlob } from '../common/file-data.js';
import { typeName } from '../common/realms.js';

/** What `import` takes: a file, its bytes or its text. */
export type ImportSource = Blob | ReadableStream<Uint8Array> | BufferSource | string;

type Chunks<T> = Iterable<T> | AsyncIterable<T>;

const CHUNK_LENGTH = 2 ** 20;

function* cut<T>(length: number, slice: (start: number, end: number) => T): Iterable<T> {
  for (let start = 0; start < length; start += CHUNK_LENGTH) yield slice(start, start + CHUNK_LENGTH);
}

async function* decode(chunks: Iterable<Uint8Array | Promise<Uint8Array>>): AsyncIterable<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const toText = (bytes?: Uint8Array) => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw badRequest('The file is not UTF-8 text. Unpack it or save it as UTF-8, and import it again.');
    }
  };
  for (const chunk of chunks) yield toText(await chunk);
  yield toText();
}

/** @internal Bytes are copied before this first waits, so that the caller may reuse them at once. */
export async function openSource(source: ImportSource): Promise<() => Chunks<string>> {
  if (typeof source === 'string' && source.isWellFormed())
    return () => cut(source.length, (start, end) => source.slice(start, end));
  const bytes = bytesOf(source)?.slice();
  if (bytes) return () => decode(cut(bytes.length, (start, end) => bytes.subarray(start, end)));
  // A browser keeps a large Blob on the disk.
  const file = typeName(source) === 'ReadableStream' ? await new Response(source).blob() : source;
  if (isBlob(file)) return () => decode(cut(file.size, (start, end) => readBlob(file.slice(start, end))));
  throw badRequest('`import` takes a Blob, a stream, bytes, or text with no lone surrogate.');
}
