// Reads a large file from one response, in pieces of one size, and no faster than they are taken.
import type { Session } from './session.js';

export interface DownloadedPiece {
  bytes: Uint8Array;
  /** False if the server has ignored the offset, and sends the whole file. */
  isPartial: boolean;
}

/** Returns a function that gives the next piece, or nothing at the end. Aborting the request ends the download. */
export function download(
  session: Session,
  request: Request,
  offset: number,
  pieceBytes: number,
): () => Promise<DownloadedPiece | undefined> {
  let [bytes, filled, isPartial] = [new Uint8Array(pieceBytes), 0, false];
  let resume = () => {};
  const run = async (stream: ReadableStreamDefaultController<DownloadedPiece>) => {
    const take = async (chunk: Uint8Array, status: number) => {
      isPartial = status === 206;
      while (chunk.length > 0) {
        const part = chunk.subarray(0, pieceBytes - filled);
        bytes.set(part, filled);
        [chunk, filled] = [chunk.subarray(part.length), filled + part.length];
        if (filled < pieceBytes) return;
        stream.enqueue({ bytes, isPartial });
        [bytes, filled] = [new Uint8Array(pieceBytes), 0];
        if ((stream.desiredSize ?? 0) <= 0) await new Promise<void>((resolve) => (resume = resolve));
      }
    };
    await session.send(request, { offset, take });
    if (filled > 0) stream.enqueue({ bytes: bytes.subarray(0, filled), isPartial });
    stream.close();
  };
  const reader = new ReadableStream<DownloadedPiece>({
    start: (stream) => void run(stream).catch((error: unknown) => stream.error(error)),
    pull: () => resume(),
  }).getReader();
  return async () => (await reader.read()).value;
}
