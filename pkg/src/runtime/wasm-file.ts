// Finds the binary in Node, whose `fetch` cannot read files.
import { readFile } from 'node:fs/promises';

export function findWasm(): Promise<BufferSource> {
  return readFile(new URL('./settee.wasm', import.meta.url));
}
