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
import { shrink } from './wasm/shrink.js';

const generated = join(root, 'pkg/src/generated');
const dist = join(root, 'pkg/dist');

/** Built like the others, for the tests, but not exported. */
const INTERNAL_ENTRY_POINTS = ['pkg/dist/storage/storage.js'];

// LLVM inlines a function that has one caller almost whatever its size. The huge functions that result share few bytes
// with each other, and gzip badly. No setting lowers that bonus, so every other cost is raised in proportion.
const INLINING_SCALE = 30;
const INLINING = { 'instr-cost': 5, 'call-penalty': 25, threshold: 10 };
const RELEASE_FLAGS = [
  ...Object.entries(INLINING).map(([name, cost]) => `-Cllvm-args=-inline-${name}=${cost * INLINING_SCALE}`),
  // A value of more than two words moves with one instruction, and not word by word.
  '-Cllvm-args=-max-store-memcpy=2',
  // Merges more of the repeated tests that `?` and `await` leave.
  '-Cllvm-args=-jump-threading-threshold=12',
  // Strength reduction gives each loop more locals, and the browser optimises hot loops itself.
  '-Cllvm-args=-disable-lsr',
  // Names that say which instance of a generic function each is, for profiles.
  '-Csymbol-mangling-version=v0',
];

const targetFolder = (profile) =>
  resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', WASM_TARGET, profile);

/** The path of the release binary with the names of its functions. */
export const namedBinary = () => join(targetFolder('release'), 'bound/named.wasm');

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
  const what = ['--lib', '--crate-type', 'cdylib', '--target', WASM_TARGET, '--profile', profile];
  run('cargo', ['rustc', '--locked', ...what, '--', ...(profile === 'release' ? RELEASE_FLAGS : [])], {
    env,
  });

  const folder = targetFolder(profile);
  const [compiled, finished] = [join(folder, 'settee.wasm'), join(folder, 'bound/settee.wasm')];
  if (!existsSync(finished) || statSync(finished).mtimeMs < statSync(compiled).mtimeMs) {
    const flags = ['--target', 'web', '--omit-default-module-path', '--out-name', 'engine'];
    run('wasm-bindgen', [compiled, ...flags, '--out-dir', join(folder, 'bound')]);
    if (profile === 'release') shrink(join(folder, 'bound'));
    else cpSync(join(folder, 'bound/engine_bg.wasm'), finished);
  }
  mkdirSync(generated, { recursive: true });
  const readBound = (name) => readFileSync(join(folder, 'bound', name), 'utf8');
  const glue = readBound(profile === 'release' ? 'settee.js' : 'engine.js');
  writeFileSync(join(generated, 'engine.js'), restartableGlue(glue));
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
  const targets = [bin, ...Object.values(exports), ...INTERNAL_ENTRY_POINTS].flatMap((target) =>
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
