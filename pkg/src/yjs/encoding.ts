// Turns Yjs updates into the `type` and `data` of a delta, and back.
import * as Y from 'yjs';
import { fromBase64, toBase64 } from '../common/bytes.js';

/** Yjs's first encoding as it is, which takes no waiting and so can be stored while the page closes. */
const PLAIN = 'yjs';
/** Its second encoding, as a zlib stream. */
const COMPRESSED = 'yjs-2-zlib';

const MAX_INFLATED_BYTES = 128 * 2 ** 20;
/** Yjs takes quadratic time over a long list of updates. */
const UPDATES_PER_MERGE = 16;

export interface Content {
  type: string;
  data: string;
}

/** An update, in the encoding that it was stored in. */
export interface Update {
  bytes: Uint8Array;
  isV2: boolean;
}

async function transform(bytes: Uint8Array, codec: CompressionStream): Promise<Uint8Array> {
  const reader = new Blob([bytes as Uint8Array<ArrayBuffer>]).stream().pipeThrough(codec).getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  for (let length = 0, read; !(read = await reader.read()).done; chunks.push(read.value)) {
    length += read.value.length;
    if (length > MAX_INFLATED_BYTES)
      await reader.cancel().then(() => Promise.reject(new RangeError('Too large.')));
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

/** Joins updates that are in Yjs's first encoding. */
export function join(updates: Uint8Array[]): Uint8Array {
  if (updates.length <= UPDATES_PER_MERGE) return Y.mergeUpdates(updates);
  const size = Math.ceil(updates.length / UPDATES_PER_MERGE);
  const groups = Array.from({ length: Math.ceil(updates.length / size) }, (_, group) =>
    join(updates.slice(group * size, (group + 1) * size)),
  );
  return Y.mergeUpdates(groups);
}

export function toPlain(update: Uint8Array): Content {
  return { type: PLAIN, data: toBase64(update) };
}

export async function toCompressed(updateV2: Uint8Array): Promise<Content> {
  return { type: COMPRESSED, data: toBase64(await transform(updateV2, new CompressionStream('deflate'))) };
}

/** Undefined if it is damaged, or from a later version. */
export async function toUpdate({ type, data }: Content): Promise<Update | undefined> {
  const isV2 = type === COMPRESSED;
  if (!isV2 && type !== PLAIN) return undefined;
  const inflater = isV2 && new DecompressionStream('deflate');
  try {
    const bytes = inflater ? await transform(fromBase64(data), inflater) : fromBase64(data);
    // Yjs would otherwise apply the part before a fault.
    (isV2 ? Y.decodeUpdateV2 : Y.decodeUpdate)(bytes);
    return { bytes, isV2 };
  } catch {
    return undefined;
  }
}

export function apply(doc: Y.Doc, { bytes, isV2 }: Update): void {
  (isV2 ? Y.applyUpdateV2 : Y.applyUpdate)(doc, bytes);
}
