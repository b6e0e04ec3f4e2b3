// The entry point for service workers and custom hosting: the app says where the engine is.
import { type Open, opener } from '../api/open.js';
import { type WasmSource, loadEngine } from '../runtime/loader.js';

export * from '../api/exports.js';
export type { WasmSource };

/** Loads the engine, `settee/settee.wasm`. Call it before `open`; it need not be awaited. */
export async function init(source: WasmSource | Promise<WasmSource>): Promise<void> {
  await loadEngine(() => source);
}

/** Opens or creates a database, once `init` has been called. */
export const open: Open = /* @__PURE__ */ opener(() => {
  throw new Error('`init` has not been called');
});
