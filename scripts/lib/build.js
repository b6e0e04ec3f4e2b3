// Builds the WASM engine and the package around it.
import { chmodSync, cpSync, existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { root, run, runPackage } from './process.js';
import { WASM_TARGET, ensurePackages, ensureRust, ensureWasmBindgen } from './tools.js';

const generated = join(root, 'pkg/src/generated');
const dist = join(root, 'pkg/dist');

/** Returns the path of the finished binary. */
function buildEngine(profile) {
  // Panic locations would otherwise put this machine's paths in the binary.
  const cargoHome = process.env.CARGO_HOME ?? join(homedir(), '.cargo');
  const env = { ...process.env, CARGO_ENCODED_RUSTFLAGS: `--remap-path-prefix=${cargoHome}=` };
  run('cargo', ['build', '--locked', '--lib', '--target', WASM_TARGET, '--profile', profile], { env });

  const folder = resolve(root, process.env.CARGO_TARGET_DIR ?? 'target', WASM_TARGET, profile);
  const [compiled, finished] = [join(folder, 'settee.wasm'), join(folder, 'bound/settee.wasm')];
  if (!existsSync(finished) || statSync(finished).mtimeMs < statSync(compiled).mtimeMs) {
    const bound = join(folder, 'bound/engine_bg.wasm');
    const flags = ['--target', 'web', '--omit-default-module-path', '--out-name', 'engine'];
    run('wasm-bindgen', [compiled, ...flags, '--out-dir', join(folder, 'bound')]);
    if (profile === 'release')
      runPackage('wasm-opt', [bound, '-Os', '--strip-debug', '--strip-producers', '-o', finished]);
    else cpSync(bound, finished);
  }
  mkdirSync(generated, { recursive: true });
  for (const name of ['engine.js', 'engine.d.ts']) cpSync(join(folder, 'bound', name), join(generated, name));
  return finished;
}

/** `quick` skips the optimisers. */
export function build({ quick = false } = {}) {
  ensurePackages();
  ensureRust();
  ensureWasmBindgen();
  const binary = buildEngine(quick ? 'quick' : 'release');
  rmSync(dist, { recursive: true, force: true });
  runPackage('tsc', []);
  cpSync(generated, join(dist, 'generated'), { recursive: true });
  cpSync(binary, join(dist, 'settee.wasm'));
  chmodSync(join(dist, 'cli.js'), 0o755);
}
