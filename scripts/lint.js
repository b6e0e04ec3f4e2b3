// npm run lint checks formatting, imports, lints and types. npm run format applies the formatters.
import { join } from 'node:path';
import { build } from './lib/build.js';
import { fail, root, run, runPackage } from './lib/process.js';
import { WASM_TARGET, ensurePackages, ensureRust } from './lib/tools.js';

ensurePackages();
ensureRust();
if (process.argv.includes('--fix')) {
  run('cargo', ['fmt']);
  runPackage('prettier', ['--write', '--log-level=warn', '.']);
} else {
  run('cargo', ['fmt', '--check']);
  runPackage('prettier', ['--check', '.']);
  // It imports a package, so it can load only once the packages are installed.
  const { importFaults, readSources } = await import('./lib/layers.js');
  const faults = importFaults(readSources(join(root, 'pkg/src')));
  if (faults.length > 0) fail(faults.join('\n'));
  for (const target of [[], ['--target', WASM_TARGET]]) {
    run('cargo', ['clippy', '--locked', '--all-targets', ...target, '--', '-D', 'warnings']);
  }
  // The build runs strict tsc, and writes the types that ESLint needs.
  build({ quick: process.argv.includes('--quick') });
  for (const project of ['www', 'www/src/service-worker']) runPackage('tsc', ['--project', project]);
  runPackage('eslint', ['--max-warnings=0', '.']);
}
