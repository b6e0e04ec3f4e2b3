// The entry point for Node.
import { type Open, opener } from '../api/open.js';
import { findWasm } from '../runtime/wasm-file.js';

export * from '../api/exports.js';

/** Opens or creates a database. In Node, it needs `storage: 'memory'`. */
export const open: Open = /* @__PURE__ */ opener(findWasm);
