// Runs the `settee` command.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { root } from '../../scripts/lib/process.js';

/** Its `stdout` and `stderr` grow while it runs, and `ended` resolves to them with the exit `code`. */
export function startCommand(args, env = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^SETTEE_.*(AUTH|TOKEN)$/.test(name));
  const child = spawn(process.execPath, [join(root, 'pkg/dist/cli.js'), ...args], {
    env: { ...Object.fromEntries(inherited), ...env },
  });
  const run = { child, stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (run[name] += text));
  run.ended = once(child, 'close').then(([code]) => ({ code, stdout: run.stdout, stderr: run.stderr }));
  return run;
}

export const runCommand = (args, env) => startCommand(args, env).ended;
