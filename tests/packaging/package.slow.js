// The package as its users' tools see it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';

const TOOLS = ['publint@0.3', '@arethetypeswrong/cli@0.18', 'typescript@5', 'react@19', '@types/react@19'];
const PEERS = ['yjs@13', '@codemirror/state@6', '@codemirror/view@6'];
const STRICT = ['--noEmit', '--strict', '--target', 'es2022'];

test('the tarball', async (t) => {
  const app = await App.create(t, { packages: [...TOOLS, ...PEERS] });
  const { exports } = JSON.parse(readFileSync(app.path('node_modules/settee/package.json'), 'utf8'));
  const modules = Object.keys(exports)
    .filter((path) => !/\.(wasm|json)$/.test(path))
    .map((path) => `settee${path.slice(1)}`);
  const importAll = modules.map((name, index) => `export * as entry${index} from '${name}';`).join('\n');

  await t.test('passes publint', () => app.tool('publint', 'run', app.tarball, '--strict'));

  await t.test('passes Are the Types Wrong', () =>
    app.tool('attw', app.tarball, '--profile', 'esm-only', '--exclude-entrypoints', 'settee.wasm'),
  );

  await t.test("has declarations that pass strict tsc, as do the manual's examples", async () => {
    const { 'sw.ts': worker, 'page.ts': page } = examplesOf('guides/installing.md', '/db');
    app.write({
      'all.ts': importAll,
      'page.ts': page,
      'sw.ts': worker,
      ...examplesOf('guides/frameworks.md', '/db'),
    });
    await app.tool('tsc', ...STRICT, '--module', 'nodenext', 'all.ts', 'page.ts', 'db.ts');
    await app.tool('tsc', ...STRICT, '--module', 'preserve', '--lib', 'es2022,webworker', 'sw.ts');
  });

  await t.test('has entry points that all import in Node, and share one engine', async () => {
    const program = `
      ${importAll}
      import * as settee from 'settee';
      import * as slim from 'settee/slim';
      await settee.open('first', { storage: 'memory' });
      const db = await slim.open('with-no-init', { storage: 'memory' });
      console.log(await db.get('absent').catch((error) => error instanceof settee.SetteeError));`;
    app.write({ 'all.js': program });
    assert.equal(await app.run(process.execPath, 'all.js'), 'true\n');
  });
});
