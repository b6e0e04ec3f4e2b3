import { readFile } from 'node:fs/promises';

export function readWasm(): Promise<BufferSource> {
  return readFile(new URL('./settee.wasm', import.meta.url));
}
