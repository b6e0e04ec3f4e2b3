// npm clones the last commit and builds the engine from nothing, so this is the slowest test.
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { output, root } from '../../scripts/lib/process.js';
import { App } from './support/app.js';
import { checkInNode } from './support/scenario.js';

test('installing from a git URL builds a package that works', async (t) => {
  const settee = `git+${pathToFileURL(root).href.replace(/\/$/, '')}#${output('git', ['rev-parse', 'HEAD'])}`;
  await checkInNode(t, await App.create(t, { settee }));
});
