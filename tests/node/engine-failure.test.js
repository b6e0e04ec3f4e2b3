import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { open } from 'settee';

test('when memory runs out everything settles by name, nothing keeps Node running, and `open` works again', async () => {
  const script = fileURLToPath(new URL('../support/exhaust.js', import.meta.url));
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    ['--wasm-max-mem-pages=1024', script],
    {
      timeout: 120_000,
    },
  );
  const calls = 'call live subscription settled pull status later item close destroy'.split(' ');
  const failed = Object.fromEntries(calls.map((call) => [call, 'engine_failed']));
  assert.deepEqual([JSON.parse(stdout), stderr], [{ argument: failed, task: failed, n: 1 }, '']);
});

test('`open` names what an old browser lacks', async (t) => {
  const method = Object.getOwnPropertyDescriptor(String.prototype, 'isWellFormed');
  t.after(() => Object.defineProperty(String.prototype, 'isWellFormed', method));
  delete String.prototype.isWellFormed;
  await assert.rejects(open('a', { storage: 'memory' }), {
    name: 'unsupported_platform',
    message: /needs String.prototype.isWellFormed, .* Safari 16.4/,
  });
});
