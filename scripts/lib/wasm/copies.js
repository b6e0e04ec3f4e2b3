// Speeds up short copies. Browsers leave WASM to run `memory.copy`, which costs more than moving a few words does,
// and the engine makes such a copy for every value that it moves and every name that it writes.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { runPackage } from '../process.js';

const FEATURES = ['bulk-memory', 'multivalue', 'nontrapping-float-to-int', 'reference-types', 'sign-ext'];

/** Copies `width * count` bytes at each end of the range. All are read first, since the ranges may overlap. */
function copyEnds(width, count) {
  const [load, store] =
    width === 8 ? ['i64.load', 'i64.store'] : [`i64.load${width * 8}_u`, `i64.store${width * 8}`];
  const addresses = (start) =>
    Array.from({ length: count }, (_, word) => [
      `offset=${word * width} (local.get ${start})`,
      `(i32.sub (i32.add (local.get ${start}) (local.get $length)) (i32.const ${(word + 1) * width}))`,
    ]).flat();
  const loads = addresses('$from').map((from, word) => `(local.set $word${word} (${load} ${from}))`);
  const stores = addresses('$to').map((to, word) => `(${store} ${to} (local.get $word${word}))`);
  return [...loads, ...stores].join(' ');
}

const below = (length, shorter, longer) =>
  `(if (i32.lt_u (local.get $length) (i32.const ${length})) (then ${shorter}) (else ${longer}))`;
const WORDS = Array.from({ length: 8 }, (_, word) => `(local $word${word} i64)`).join(' ');
const WHOLE = '(memory.copy (local.get $to) (local.get $from) (local.get $length))';
const COPY = `(func $copy (param $to i32) (param $from i32) (param $length i32) ${WORDS} ${below(
  17,
  below(4, below(2, below(1, '', copyEnds(1, 1)), copyEnds(2, 1)), below(8, copyEnds(4, 1), copyEnds(8, 1))),
  below(33, copyEnds(8, 2), below(65, copyEnds(8, 4), WHOLE)),
)})`;

/** Rewrites the binary in this file. */
export function speedUpCopies(file) {
  const textFile = `${file}.wat`;
  runPackage('wasm-dis', [file, '-o', textFile]);
  const text = readFileSync(textFile, 'utf8').replaceAll(/^( +)\(memory\.copy$/gm, '$1(call $$copy');
  writeFileSync(
    textFile,
    text.replace(/^ \(func /m, (first) => `${COPY}\n${first}`),
  );
  runPackage('wasm-as', [textFile, '--debuginfo', ...FEATURES.map((name) => `--enable-${name}`), '-o', file]);
  rmSync(textFile);
}
