// Builds the WASM engine and the package around it.
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { restartableGlue, restartableTypes } from './glue.js';
import { root, run, runPackage } from './process.js';
import { WASM_TARGET, ensurePackages, ensureRust, ensureWasmBindgen } from './tools.js';

const generated = join(root, 'pkg/src/generated');
const dist = join(root, 'pkg/dist');

const OPTIMISER = [
  '-Os',
  // Browsers compile a function when it is first called, and optimise it once it is hot. Huge ones do badly at both.
  '--one-caller-inline-max-function-size=0',
  // Puts the instances of a generic function side by side, where gzip finds what they share.
  '--reorder-functions-by-name',
  '--strip-debug',
  '--strip-producers',
];

/** Returns the path of the finished binary. */
function buildEngine(profile) {
  const cargoHome = process.env.CARGO_HOME ?? join(homedir(), '.cargo');
  const compilerFlags = [
    // Panic locations would otherwise put this machine's paths in the binary.
    `--remap-path-prefix=${cargoHome}=`,
    // Even when optimising for size, LLVM inlines large functions that a library has marked `#[inline]`.
    '-Cllvm-args=-inlinehint-threshold=40',
  ];
  const env = { ...process.env, CARGO_ENCODED_RUSTFLAGS: compilerFlags.join('\x1f') };
  run('cargo', ['build', '--locked', '--lib', '--target', WASM_TARGET, '--profile', profile], { env });

  const folder = resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', WASM_TARGET, profile);
  const [compiled, finished] = [join(folder, 'settee.wasm'), join(folder, 'bound/settee.wasm')];
  if (!existsSync(finished) || statSync(finished).mtimeMs < statSync(compiled).mtimeMs) {
    const bound = join(folder, 'bound/engine_bg.wasm');
    const flags = ['--target', 'web', '--omit-default-module-path', '--out-name', 'engine'];
    run('wasm-bindgen', [compiled, ...flags, '--out-dir', join(folder, 'bound')]);
    if (profile === 'release') runPackage('wasm-opt', [bound, ...OPTIMISER, '-o', finished]);
    else cpSync(bound, finished);
  }
  mkdirSync(generated, { recursive: true });
  const readBound = (name) => readFileSync(join(folder, 'bound', name), 'utf8');
  writeFileSync(join(generated, 'engine.js'), restartableGlue(readBound('engine.js')));
  writeFileSync(join(generated, 'engine.d.ts'), restartableTypes(readBound('engine.d.ts')));
  return finished;
}

/**
 * Bundles the entry points together. They share chunks, and so one engine and one set of classes, and a page with no
 * bundler loads them in two round trips. The chunks and the files of `entries/` lie beside the binary, which they find
 * by their own URL.
 */
function bundleEntryPoints() {
  const { bin, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const targets = [bin, ...Object.values(exports)].flatMap((target) =>
    typeof target === 'string' ? target : Object.values(target),
  );
  const sources = targets
    .filter((target) => target.endsWith('.js'))
    .map((target) => target.replace(/^.*pkg\/dist\/|\.js$/g, ''))
    .map((name) => `${name}=pkg/src/${name.includes('/') ? '' : 'entries/'}${name}.ts`);
  const form = ['--bundle', '--splitting', '--format=esm', '--target=es2022', '--packages=external'];
  runPackage('esbuild', [
    ...sources,
    ...form,
    '--platform=neutral',
    `--outdir=${dist}`,
    '--log-level=warning',
  ]);
}

/** `quick` skips the optimisers. */
export function build({ quick = false } = {}) {
  ensurePackages();
  ensureRust();
  ensureWasmBindgen();
  const binary = buildEngine(quick ? 'quick' : 'release');
  rmSync(dist, { recursive: true, force: true });
  runPackage('tsc', ['--emitDeclarationOnly']);
  bundleEntryPoints();
  cpSync(generated, join(dist, 'generated'), { recursive: true });
  cpSync(binary, join(dist, 'settee.wasm'));
  chmodSync(join(dist, 'cli.js'), 0o755);
}
