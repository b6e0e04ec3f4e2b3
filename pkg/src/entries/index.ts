// The entry point for browsers and bundlers.
import { type Open, opener } from '../api/open.js';

export * from '../api/exports.js';

/** Opens or creates a database. The engine loads here, so importing is safe during server rendering. */
export const open: Open = /* @__PURE__ */ opener(() => new URL('./settee.wasm', import.meta.url));
