// The entry point for bundlers' development servers, where no one way to name the binary suits them all.
import { type Open, opener } from '../api/open.js';

export * from '../api/exports.js';

async function findWasm(): Promise<Response | URL> {
  const beside = await fetch(new URL('./settee.wasm', import.meta.url));
  // Up to version 7, Vite moves this code away from the binary, but resolves a URL that starts with a package's name.
  const isFound = beside.ok && !beside.headers.get('content-type')?.startsWith('text/html');
  return isFound ? beside : new URL('settee/settee.wasm', import.meta.url);
}

/** Opens or creates a database. The engine loads here, so importing is safe during server rendering. */
export const open: Open = /* @__PURE__ */ opener(findWasm);
