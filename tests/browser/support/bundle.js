import { build } from 'esbuild';
import { root } from '../../../scripts/lib/process.js';

/** Bundles TypeScript or JSX that imports `settee`. React is its development build, in which StrictMode acts. */
export async function bundle(contents, options = {}) {
  const stdin = { contents, loader: 'tsx', resolveDir: root };
  const { outputFiles } = await build({
    stdin,
    bundle: true,
    write: false,
    format: 'esm',
    jsx: 'automatic',
    logLevel: 'error',
    ...options,
  });
  return outputFiles[0].text;
}
