// wasm-bindgen ends each import's name with a hash, which stands in the binary and in the glue, and does not compress.

/** Such a name, as a key of the glue's object of imports. */
const HASHED_NAME = /\b__w\w+_[0-9a-f]{16}(?=:)/g;

/** Numbers the imports instead, and returns the glue that goes with them. */
export function shortenImports({ imports }, glue) {
  const names = new Map();
  const shorten = (name) => names.get(name) ?? names.set(name, `import${names.size}`).get(name);
  const shortGlue = glue.replace(HASHED_NAME, shorten);
  for (const entry of imports) entry.name = names.get(entry.name) ?? entry.name;
  return shortGlue;
}
