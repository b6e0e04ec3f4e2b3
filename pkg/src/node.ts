// The entry point for Node, whose `fetch` cannot read files.
import { readWasm } from './node-wasm.js';
import { type Open, opener } from './open.js';

export * from './api.js';

/** Opens or creates a database. In Node, it needs `storage: 'memory'`. */
export const open: Open = /* @__PURE__ */ opener(readWasm);
