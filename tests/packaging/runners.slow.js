// The recipe of docs/guides/debugging.md for testing an app, under each runner.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';

const RUNNERS = ['vitest@4', 'jsdom@29', 'jest@30', 'jest-environment-jsdom@30', '@babel/preset-env@7'];
const BABEL = '{ "presets": [["@babel/preset-env", { "targets": { "node": "current" } }]] }';

test('an app is tested under Vitest and under Jest, with jsdom and fake-indexeddb', async (t) => {
  const app = await App.create(t, { from: ['runners'], packages: [...RUNNERS, 'fake-indexeddb@6', 'vue@3'] });
  app.write({ ...examplesOf('guides/debugging.md', '', 'Vitest and Jest'), 'babel.config.json': BABEL });
  const jest = ['node_modules/jest/bin/jest.js', '--json', '--runInBand', '--no-cache'];
  for (const args of [
    ['node_modules/vitest/vitest.mjs', 'run', '--globals', '--environment', 'jsdom', '--reporter=json'],
    jest,
    ['--experimental-vm-modules', ...jest],
  ]) {
    app.write({ '.env': `DATABASE_URL=${(await createDatabase(t)).url}` });
    const { numPassedTests, numTotalTests } = JSON.parse(await app.run('node', '--env-file=.env', ...args));
    assert.deepEqual([numPassedTests, numTotalTests], [3, 3], args.join(' '));
  }
});
