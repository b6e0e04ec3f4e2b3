// The entry point for Node.
import { type Destroy, destroyer } from '../api/destroy.js';
import { type Open, opener } from '../api/open.js';
import { findWasm } from '../runtime/wasm-file.js';

export * from '../api/exports.js';

/** Opens or creates a database. In Node, it needs `storage: sqlite(file)` or `storage: 'memory'`. */
export const open: Open = /* @__PURE__ */ opener(findWasm);

/** Deletes a database from this device without opening it, so it needs no key. Unsent writes go too. */
export const destroy: Destroy = /* @__PURE__ */ destroyer(findWasm);
