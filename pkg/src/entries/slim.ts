// The entry point for service workers and custom hosting: the app says where the engine is.
import { type Destroy, destroyer } from '../api/destroy.js';
import { type Open, opener } from '../api/open.js';
import { type WasmSource, loadEngine } from '../runtime/loader.js';

export * from '../api/exports.js';
export type { WasmSource };

/** Loads the engine, `settee/settee.wasm`. Call it before `open`; it need not be awaited. */
export async function init(source: WasmSource | Promise<WasmSource>): Promise<void> {
  await loadEngine(() => source);
}

function findWasm(): never {
  throw new Error('`init` has not been called');
}

/** Opens or creates a database, once `init` has been called. */
export const open: Open = /* @__PURE__ */ opener(findWasm);

/** Deletes a database from this device without opening it, so it needs no key. Unsent writes go too. */
export const destroy: Destroy = /* @__PURE__ */ destroyer(findWasm);
