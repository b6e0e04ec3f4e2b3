// Finds the binary in a browser, with or without a bundler.

export function findWasm(): URL {
  return new URL('./settee.wasm', import.meta.url);
}
