// wasm-bindgen's glue is a module that holds one instance for ever. After a trap Settee needs another, and what still
// points into the old one must never reach the new. So the glue is wrapped in a function, and each instance has its own.

function replaceOnce(text, pattern, replacement) {
  if (text.split(pattern).length !== 2)
    throw new Error(`wasm-bindgen's output no longer has one ${pattern}.`);
  return text.replace(pattern, replacement);
}

/** The module's exports are those of the instance that was started last. */
export function restartableGlue(glue) {
  const names = Array.from(glue.matchAll(/^export (?:class|function) (\w+)/gm), ([, name]) => name).join(
    ', ',
  );
  const guarded = replaceOnce(glue, 'wasm = instance.exports;', 'wasm = guard(instance.exports, module);');
  const body = replaceOnce(guarded, /^export \{.*\};$/m, '').replace(/^export /gm, '');
  return `export let ${names};

function makeGlue(guard) {
${body}
async function init(source) {
  const { instance, module } = await __wbg_load(source, __wbg_get_imports());
  __wbg_finalize_init(instance, module);
}
return { init, ${names} };
}

export default async function start(source, guard) {
  const glue = makeGlue(guard);
  await glue.init(source);
  ({ ${names} } = glue);
}
`;
}

export function restartableTypes(types) {
  const start = `export default function start(
  source: BufferSource | Response | WebAssembly.Module,
  guard: (exports: WebAssembly.Exports, module: WebAssembly.Module) => object,
): Promise<void>;
`;
  // The declarations use `Symbol.dispose`, which an app's own TypeScript settings may leave out.
  return `/// <reference lib="esnext.disposable" />\n${replaceOnce(types, /^export type InitInput[^]*/m, start)}`;
}
