import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runCommand, startCommand } from '../support/cli.js';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

test('help lists the commands, and a mistake is named beside the options of its command', async () => {
  const overview = await runCommand(['--help']);
  assert.equal(overview.code, 0);
  assert.match(overview.stdout, /^ {2}publish +Keeps/m);
  assert.match(
    (await runCommand(['publish', '-h'])).stdout,
    /--scope NAME +Only this scope; may be repeated/,
  );
  for (const [expected, ...args] of [
    [/There is no option --onse\.\n\nUsage: settee publish SOURCE TARGET/, 'publish', '--onse'],
    [/TARGET is missing/, 'publish', 'a'],
    [/too many arguments/, 'publish', 'a', 'b', 'c'],
  ]) {
    const { code, stdout, stderr } = await runCommand(args);
    assert.deepEqual([code, stdout], [1, '']);
    assert.match(stderr, expected);
  }
});

test('a login from the environment is not printed, even if the server repeats it', async (t) => {
  const [source, target] = [await Proxy.start(t, await createDatabase(t)), await createDatabase(t)];
  source.fault = ({ headers }) => ({
    status: 500,
    body: { error: 'echo', reason: `${headers.authorization} \x1b[2J` },
  });
  for (const [env, sent] of [
    [{ SETTEE_SOURCE_AUTH: 'al:open sesame' }, `Basic ${btoa('al:open sesame')}`],
    [{ SETTEE_SOURCE_TOKEN: 'a.long.token' }, 'Bearer a.long.token'],
  ]) {
    const { code, stderr } = await runCommand(['publish', source.bareUrl, target.url, '--once'], env);
    assert.equal(source.requests.at(-1).headers.authorization, sent);
    assert.equal(code, 1);
    assert.match(stderr, /\(echo: (Basic|Bearer) \*\*\* \\x1b\[2J\)/);
  }
});

test('a long command shows progress, apart from its result', async (t) => {
  const [source, target] = [await Proxy.start(t, await createDatabase(t)), await createDatabase(t)];
  const run = startCommand(['publish', source.url, target.url, '--once']);
  source.fault = () => eventually(() => run.stderr.includes('Publishing')).then(() => undefined);
  const { code, stdout, stderr } = await run.ended;
  assert.deepEqual([code, stdout], [0, 'The target is up to date.\n']);
  assert.match(stderr, /^Publishing/);
});
