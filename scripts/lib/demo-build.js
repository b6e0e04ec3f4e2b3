// Bundles the demo into a folder of static files.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { root } from './process.js';

const www = join(root, 'www');
const SETTINGS = { absWorkingDir: www, bundle: true, minify: true, target: 'es2022', logLevel: 'warning' };

/** Needs the package to have been built. Resolves to the folder. */
export async function buildDemo(folder = join(www, 'dist')) {
  rmSync(folder, { recursive: true, force: true });
  cpSync(join(www, 'public'), folder, { recursive: true });
  // Settee looks for its engine beside the script that it is bundled into.
  cpSync(join(root, 'pkg/dist/settee.wasm'), join(folder, 'assets/settee.wasm'));
  await build({
    ...SETTINGS,
    entryPoints: { playground: 'src/playground/main.tsx' },
    outdir: join(folder, 'assets'),
    format: 'esm',
    splitting: true,
    loader: { '.woff2': 'file' },
  });
  return folder;
}
