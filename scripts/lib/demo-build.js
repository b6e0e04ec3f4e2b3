// Bundles the demo into a folder of static files.
import { createHash } from 'node:crypto';
import { cpSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { extname, join, posix, sep } from 'node:path';
import { build } from 'esbuild';
import { root } from './process.js';

const www = join(root, 'www');
const SETTINGS = {
  absWorkingDir: www,
  bundle: true,
  minify: true,
  target: 'es2022',
  logLevel: 'warning',
  // The package's entry points name all their chunks, so that a page with no bundler fetches them at once.
  logOverride: { 'ignored-bare-import': 'silent' },
};

/** The worker names every file of the notes, and its own text changes when any of them does. */
async function buildServiceWorker(folder) {
  const files = readdirSync(folder, { recursive: true })
    .filter((file) => extname(file) && file !== 'index.html' && !file.includes('playground'))
    .sort();
  const hash = files.reduce(
    (hash, file) => hash.update(readFileSync(join(folder, file))),
    createHash('sha256'),
  );
  const urls = files.map((file) => posix.relative('notes', file.replaceAll(sep, '/')));
  await build({
    ...SETTINGS,
    entryPoints: ['src/service-worker/main.ts'],
    outfile: join(folder, 'notes/service-worker.js'),
    define: {
      FILES: JSON.stringify(['./', ...urls]),
      VERSION: JSON.stringify(hash.digest('hex').slice(0, 12)),
    },
  });
}

/** Needs the package to have been built. Resolves to the folder. */
export async function buildDemo(folder = join(www, 'dist')) {
  rmSync(folder, { recursive: true, force: true });
  cpSync(join(www, 'public'), folder, { recursive: true });
  // Settee looks for its engine beside the script that it is bundled into.
  cpSync(join(root, 'pkg/dist/settee.wasm'), join(folder, 'assets/settee.wasm'));
  await build({
    ...SETTINGS,
    entryPoints: { playground: 'src/playground/main.tsx', notes: 'src/notes/main.tsx' },
    outdir: join(folder, 'assets'),
    format: 'esm',
    splitting: true,
    loader: { '.woff2': 'file' },
  });
  await buildServiceWorker(folder);
  await build({
    ...SETTINGS,
    entryPoints: ['src/service-worker/redirect.ts'],
    outfile: join(folder, 'notes-redirect.js'),
  });
  return folder;
}
