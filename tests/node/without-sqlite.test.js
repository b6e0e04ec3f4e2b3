import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { openFile, temporaryFile } from '../support/sqlite.js';

test('a Node without `node:sqlite` is told which version is needed', async (t) => {
  // So that this holds on a later Node too.
  if (process.getBuiltinModule('node:sqlite')) t.mock.method(process, 'getBuiltinModule', () => undefined);
  const file = temporaryFile();
  await assert.rejects(openFile(t, file), { name: 'unsupported_platform', message: /Node 22\.13 or later/ });
  assert.ok(!existsSync(file));
});
