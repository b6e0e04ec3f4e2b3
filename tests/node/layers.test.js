// The check of imports that `npm run lint` makes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { importFaults } from '../../scripts/lib/layers.js';

const faultsOf = (files) => importFaults(new Map(Object.entries(files))).join('\n');

test('imports may go down the layers, within a folder, and to other packages', () => {
  const files = {
    'api/a.ts': "import { b } from './b.js'; import { c } from '../common/c.js'; import fs from 'node:fs';",
    'api/b.ts': "export * from '../common/c.js';",
    'common/c.ts': '',
  };
  assert.equal(faultsOf(files), '');
});

test('an import of any kind may not go up or sideways', () => {
  for (const [text, imported] of [
    ["import { a } from '../api/a.js';", 'api/a.ts'],
    ["import type { A } from '../api/a.js';", 'api/a.ts'],
    ["export * from '../api/a.js';", 'api/a.ts'],
    ["await import('../api/a.js');", 'api/a.ts'],
    ["await import('settee');", 'entries/index.ts'],
    ["import { a } from '../items/a.js';", 'items/a.ts'],
  ])
    assert.equal(
      faultsOf({ 'sync/s.ts': text }),
      `sync/s.ts imports ${imported}, which is not in a layer below it.`,
    );
});

test('a cycle within a folder, and a folder in no layer, are faults', () => {
  const cycle = {
    'sync/a.ts': "import './b.js';",
    'sync/b.ts': "import './deep/c.js';",
    'sync/deep/c.ts': "import type { A } from '../a.js';",
  };
  assert.match(faultsOf(cycle), /circle: sync\/a.ts → sync\/b.ts → sync\/deep\/c.ts → sync\/a.ts$/);
  assert.match(faultsOf({ 'utils/a.ts': '' }), /^utils\/a.ts is in no layer/);
});
