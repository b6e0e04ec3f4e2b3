// Settee 0.1.0, built from its commit. The build is kept in the cache.
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { cache, run } from '../../scripts/lib/process.js';

const COMMIT = '9095219';
const folder = join(cache, `release-${COMMIT}`);

if (!existsSync(join(folder, 'built'))) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  run('git', ['archive', '--output', join(folder, 'source.tar'), COMMIT]);
  run('tar', ['-xf', 'source.tar'], { cwd: folder });
  run(process.execPath, ['scripts/build.js', '--quick'], { cwd: folder });
  writeFileSync(join(folder, 'built'), '');
}

const load = (file) => import(pathToFileURL(join(folder, 'pkg/dist', file)));
export const released = { ...(await load('node.js')), ...(await load('validator.js')) };
