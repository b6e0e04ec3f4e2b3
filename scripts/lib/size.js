// Measures what `import { open } from 'settee'` downloads, gzipped, from a release build.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { namedBinary } from './build.js';
import { fail, root } from './process.js';
import { Binary } from './wasm/binary.js';

/** In kB. The build must stay within the budget; the target is what the project aims at. */
const BUDGET = 650;
const TARGET = 380;
/** Libraries with less than this are listed together. */
const SMALL_BYTES = 1500;

const gzipped = (bytes) => gzipSync(bytes, { level: 9 }).length;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

async function minifiedJavaScript() {
  const { build } = await import('esbuild');
  const entryPoints = [join(root, 'pkg/dist/index.js')];
  const { outputFiles } = await build({
    entryPoints,
    bundle: true,
    minify: true,
    format: 'esm',
    logLevel: 'error',
    write: false,
  });
  return outputFiles[0].contents;
}

/** A function belongs where it was written, so an instance of a generic one counts for its library. */
function partOf(name) {
  const [, crate, module] = /\b(\w+)(?:\[\w+\])?::(\w+)/.exec(name) ?? [];
  if (crate === 'settee') return `src/${module}`;
  if (/^(core|alloc|std|hashbrown)$/.test(crate)) {
    if (/drop_in_place|drop_glue/.test(name)) return 'std: dropping values';
    if (/^(iter|fmt)$/.test(module)) return `std: ${module}`;
    return /hash|btree/.test(name.split(' as ')[0]) ? 'std: maps and sets' : 'std: the rest';
  }
  return crate ?? 'bindings that wasm-bindgen writes';
}

/** Parts gzip worse alone than together, so their sizes are scaled to add up to the whole. */
function wasmParts(total) {
  const { functions, data } = new Binary(readFileSync(namedBinary()));
  const pieces = new Map([['data: messages and tables', data.map(({ bytes }) => bytes)]]);
  for (const { name, body } of functions) {
    const part = partOf(name);
    (pieces.get(part) ?? pieces.set(part, []).get(part)).push(body);
  }
  const isSmall = ([part, bytes]) => !part.startsWith('src/') && gzipped(Buffer.concat(bytes)) < SMALL_BYTES;
  const small = [...pieces].filter(isSmall).flatMap(([, bytes]) => bytes);
  const parts = [...[...pieces].filter((entry) => !isSmall(entry)), ['other libraries', small]];
  const sizes = parts.map(([part, bytes]) => [part, gzipped(Buffer.concat(bytes))]);
  const scale = total / sum(sizes.map(([, size]) => size));
  return sizes.map(([part, size]) => [part, size * scale]).sort(([, left], [, right]) => right - left);
}

export async function checkSize() {
  const javaScript = gzipped(await minifiedJavaScript());
  const wasm = gzipped(readFileSync(join(root, 'pkg/dist/settee.wasm')));
  const rows = [
    ['JavaScript', javaScript],
    ['WASM', wasm],
    ...wasmParts(wasm).map(([part, size]) => [`  ${part}`, size]),
    ['The download, gzipped', javaScript + wasm],
  ];
  for (const [part, size] of rows)
    console.log(`${part.padEnd(40)}${(size / 1000).toFixed(1).padStart(6)} kB`);
  const total = (javaScript + wasm) / 1000;
  console.log(
    `The budget is ${BUDGET} kB. The target of ${TARGET} kB is ${total > TARGET ? 'MISSED' : 'met'}.`,
  );
  if (total > BUDGET) fail('The download is over its budget.');
}
