// npm run lint checks formatting, lints and types. npm run format applies the formatters.
import { build } from './lib/build.js';
import { run, runPackage } from './lib/process.js';
import { WASM_TARGET, ensurePackages, ensureRust } from './lib/tools.js';

ensurePackages();
ensureRust();
if (process.argv.includes('--fix')) {
  run('cargo', ['fmt']);
  runPackage('prettier', ['--write', '--log-level=warn', '.']);
} else {
  run('cargo', ['fmt', '--check']);
  runPackage('prettier', ['--check', '.']);
  for (const target of [[], ['--target', WASM_TARGET]]) {
    run('cargo', ['clippy', '--locked', '--all-targets', ...target, '--', '-D', 'warnings']);
  }
  // The build runs strict tsc, and writes the types that ESLint needs.
  build({ quick: process.argv.includes('--quick') });
  for (const project of ['www', 'www/src/service-worker']) runPackage('tsc', ['--project', project]);
  runPackage('eslint', ['--max-warnings=0', '.']);
}
