// The entry point for browsers and bundlers.
import { type Destroy, destroyer } from '../api/destroy.js';
import { type Open, opener } from '../api/open.js';

export * from '../api/exports.js';

const findWasm = () => new URL('./settee.wasm', import.meta.url);

/** Opens or creates a database. The engine loads here, so importing is safe during server rendering. */
export const open: Open = /* @__PURE__ */ opener(findWasm);

/** Deletes a database from this device without opening it, so it needs no key. Unsent writes go too. */
export const destroy: Destroy = /* @__PURE__ */ destroyer(findWasm);
