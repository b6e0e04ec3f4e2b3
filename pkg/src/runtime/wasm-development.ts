// Finds the binary where a bundler's development server may be serving it, since no one way to name it suits them all.
import { fetchWasm } from './fetch-wasm.js';

export async function findWasm(): Promise<Response | URL> {
  const beside = await fetchWasm(new URL('./settee.wasm', import.meta.url));
  // Up to version 7, Vite moves this code away from the binary, but resolves a URL that starts with a package's name.
  const isFound = beside.ok && !beside.headers.get('content-type')?.startsWith('text/html');
  return isFound ? beside : new URL('settee/settee.wasm', import.meta.url);
}
