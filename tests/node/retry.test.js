// The waits of the one retry policy, which are too long to sit through.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const contents = "export * from './retry.ts'; export * from './replies.ts';";
const resolveDir = fileURLToPath(new URL('../../pkg/src/couch', import.meta.url));
const [{ text }] = buildSync({
  stdin: { contents, resolveDir },
  bundle: true,
  format: 'esm',
  write: false,
}).outputFiles;
const { ReplyError, recoveryFrom, retryDelay } = await import(
  `data:text/javascript,${encodeURIComponent(text)}`
);

const live = (error, failures) =>
  recoveryFrom(error, { isLive: true, failures, hasRenewedLogin: false }, 30_000);

test('waits double up to half a minute, and differ between clients', () => {
  const down = new ReplyError(502, undefined);
  for (const wait of [(failures) => live(down, failures).backoff, (failures) => retryDelay(down, failures)]) {
    const [one, other] = [0, 1].map(() => Array.from({ length: 2000 }, (_, failures) => wait(failures)));
    one.forEach((delay, failures) => {
      const longest = Math.min(500 * 2 ** failures, 30_000);
      assert.ok(delay >= longest / 2 && delay < longest, `${delay} ms after ${failures} failures`);
    });
    assert.ok(one.filter((delay, index) => delay === other[index]).length < 20);
  }
});

test('`Retry-After` is obeyed for up to an hour, and comes on top of the backoff', () => {
  const busy = (milliseconds) => new ReplyError(503, undefined, milliseconds);
  assert.deepEqual(
    [7000, 1e12].map((asked) => live(busy(asked), 0).retryAfter),
    [7000, 3_600_000],
  );
  assert.ok(retryDelay(busy(7000), 0) >= 7250);
});
