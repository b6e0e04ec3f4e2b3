// Finds the binary for an entry point that has one form for every platform.
import type { WasmSource } from './loader.js';
import { findWasm as findBeside } from './wasm-url.js';

/** The package's `imports` choose by platform. A page with no bundler cannot read those, and has the binary beside it. */
export function findWasm(): Promise<WasmSource> {
  return import('#wasm').then((platform) => platform.findWasm(), findBeside);
}
