// Loads the WASM engine on first use, and starts it again if it has failed.
import { SetteeError } from '../common/errors.js';
import start from '../generated/engine.js';
import { EngineInstance } from './engine-instance.js';
import { fetchWasm } from './fetch-wasm.js';
import { checkPlatform } from './platform.js';

/** Where the engine's binary comes from: a URL, its bytes, a response, or a compiled module. */
export type WasmSource = string | URL | BufferSource | Response | WebAssembly.Module;

/** Each entry point finds the binary in its own way. */
export type FindWasm = () => WasmSource | Promise<WasmSource>;

let latest: { instance: EngineInstance; started: Promise<EngineInstance> } | undefined;
/** Kept for a second start, since a response can be read only once, and the device may be offline by then. */
let compiled: WebAssembly.Module | undefined;

async function load(instance: EngineInstance, find: () => Promise<WasmSource>): Promise<EngineInstance> {
  try {
    const source = compiled ?? (await find());
    await start(
      typeof source === 'string' || source instanceof URL ? await fetchWasm(source) : source,
      (exports, module) => ((compiled = module), instance.guard(exports)),
    );
    return instance;
  } catch (cause) {
    // So that a load that failed for want of a network can be tried again.
    latest = undefined;
    const advice = compiled
      ? 'The device may be short of memory.'
      : "Check that settee.wasm is served, and that the page's CSP allows 'wasm-unsafe-eval'.";
    throw new SetteeError(
      'wasm_unavailable',
      `Settee could not load its engine (${String(cause)}). ${advice}`,
      { cause },
    );
  }
}

/** @internal */
export async function loadEngine(find: () => WasmSource | Promise<WasmSource>): Promise<EngineInstance> {
  if (!latest || latest.instance.fault) {
    checkPlatform();
    const instance = new EngineInstance();
    latest = { instance, started: load(instance, async () => find()) };
  }
  return latest.started;
}
