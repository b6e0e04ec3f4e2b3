// Loads the WASM engine, once, on first use.
import { SetteeError } from './errors.js';
import instantiate from './generated/engine.js';

/** Where the engine's binary comes from: a URL, its bytes, a response, or a compiled module. */
export type WasmSource = string | URL | BufferSource | Response | WebAssembly.Module;

let loading: Promise<void> | undefined;

async function load(find: () => WasmSource | Promise<WasmSource>): Promise<void> {
  try {
    await instantiate({ module_or_path: await find() });
  } catch (cause) {
    // So that a load that failed for want of a network can be tried again.
    loading = undefined;
    const advice = "Check that settee.wasm is served, and that the page's CSP allows 'wasm-unsafe-eval'.";
    throw new SetteeError(
      'wasm_unavailable',
      `Settee could not load its engine (${String(cause)}). ${advice}`,
      { cause },
    );
  }
}

/** @internal */
export function loadEngine(find: () => WasmSource | Promise<WasmSource>): Promise<void> {
  return (loading ??= load(async () => find()));
}
