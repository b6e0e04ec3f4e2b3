// The entry point for Node, whose `fetch` cannot read files.
import { type Open, opener } from '../api/open.js';
import { readWasm } from '../runtime/node-wasm.js';

export * from '../api/exports.js';

/** Opens or creates a database. In Node, it needs `storage: 'memory'`. */
export const open: Open = /* @__PURE__ */ opener(readWasm);
