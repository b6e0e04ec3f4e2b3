// Makes the compiler's binary as small to download as it can be.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runPackage } from '../process.js';
import { Binary } from './binary.js';
import { speedUpCopies } from './copies.js';
import { shortenImports } from './imports.js';
import { makeUniform } from './uniform.js';
import { rankByLikeness } from './order.js';
import { silencePanics } from './panics.js';

const SETTINGS = [
  '--debuginfo',
  // Browsers compile a function when it is first called, and optimise it once it is hot. Huge ones do badly at both.
  '--one-caller-inline-max-function-size=12',
  // The lowest addresses are the far end of the stack. This lets small offsets move into loads and stores.
  '--low-memory-unused',
  // gzip does better with the zeros in the data than with the many segments that leave them out.
  '--skip-pass=memory-packing',
];

function optimise(binary, passes, file) {
  writeFileSync(file, binary.toBytes({ names: true }));
  runPackage('wasm-opt', [file, ...SETTINGS, ...passes, '-o', file]);
  return new Binary(readFileSync(file));
}

/**
 * In the folder of wasm-bindgen's output, writes `settee.wasm` with its glue `settee.js`, and for profiles
 * `named.wasm`, which is the same with the names of its functions.
 */
export function shrink(folder) {
  const named = join(folder, 'named.wasm');
  let binary = new Binary(readFileSync(join(folder, 'engine_bg.wasm')));
  const glue = shortenImports(binary, readFileSync(join(folder, 'engine.js'), 'utf8'));
  silencePanics(binary);
  binary = optimise(binary, ['-Os', '--flatten', '--rereloop', '-Os'], named);
  // wasm-opt numbers the locals anew, but likeness must be judged on the bytes as they will be.
  makeUniform(binary);
  rankByLikeness(binary);
  optimise(binary, ['-Os', '--reorder-functions-by-name'], named);
  speedUpCopies(named);
  binary = new Binary(readFileSync(named));
  makeUniform(binary);
  writeFileSync(named, binary.toBytes({ names: true }));
  writeFileSync(join(folder, 'settee.js'), glue);
  writeFileSync(join(folder, 'settee.wasm'), binary.toBytes({ names: false }));
}
