// Finds the binary for the patterns, whose entry points are the same on every platform.
import type { WasmSource } from './loader.js';
import { findWasm as findOnline } from './wasm-development.js';

export function findWasm(): Promise<WasmSource> {
  // Not imported, since a bundler for browsers would have to resolve it.
  const files = (globalThis.process as Partial<NodeJS.Process> | undefined)?.getBuiltinModule?.(
    'node:fs/promises',
  );
  return files ? files.readFile(new URL('./settee.wasm', import.meta.url)) : findOnline();
}
