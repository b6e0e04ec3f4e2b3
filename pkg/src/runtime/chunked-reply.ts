// Reads the engine's long results, which cross in chunks of JSON text.

/** A long result: the reply without its rows, then the rows in chunks, each a JSON array. */
export type ChunkedReply = string[];

export function parseReply<T>(chunks: ChunkedReply): T {
  return JSON.parse(chunks[0] ?? '') as T;
}

export function parseRows<T>(chunks: ChunkedReply): T[] {
  const rows: T[] = [];
  for (const chunk of chunks.slice(1)) for (const row of JSON.parse(chunk) as T[]) rows.push(row);
  return rows;
}

/** The rows as one JSON array, without parsing them. */
export function joinRows(chunks: ChunkedReply): string {
  return `[${chunks
    .slice(1)
    .map((chunk) => chunk.slice(1, -1))
    .join()}]`;
}
