// Reads a response.
import { SetteeError, tooLarge } from '../common/errors.js';

export function decodeChunks(chunks: Uint8Array[]): string {
  const decoder = new TextDecoder();
  return chunks.map((chunk) => decoder.decode(chunk, { stream: true })).join('') + decoder.decode();
}

/** `Retry-After` holds seconds or a date. */
export function retryAfterOf({ headers }: Response): number {
  const text = headers.get('retry-after') ?? '';
  return Math.max(/^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now() || 0, 0);
}

/** Calls `expectBytes` before each wait. Chunks that go to `take` are not kept. */
export async function readChunks(
  { body }: Response,
  maxBytes: number,
  signal: AbortSignal,
  expectBytes: () => void,
  take?: (chunk: Uint8Array) => Promise<void>,
): Promise<Uint8Array[]> {
  const [reader, chunks] = [body?.getReader(), [] as Uint8Array[]];
  // Aborting the request is not enough: Node forgets the signal once it has collected its own copy of the request.
  const cancel = () => void reader?.cancel().catch(() => {});
  if (signal.aborted) cancel();
  signal.addEventListener('abort', cancel);
  for (let length = 0; ;) {
    expectBytes();
    const next = await reader?.read().catch(() => {
      throw new SetteeError('unreachable', 'The connection to the server broke.');
    });
    if (!next || next.done) return chunks;
    if ((length += next.value.length) > maxBytes) throw tooLarge("The server's reply is too large.");
    if (take) await take(next.value);
    else chunks.push(next.value);
  }
}
