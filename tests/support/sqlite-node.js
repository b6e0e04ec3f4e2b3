// The first import of a test file that needs `node:sqlite`. On a Node that lacks it, the file runs under one that has it.
import { spawnSync } from 'node:child_process';
import { ensureSqliteNode } from '../../scripts/lib/tools.js';

const node = ensureSqliteNode();
if (!process.env.IS_SQLITE_NODE) {
  const narrowing = process.execArgv.filter((argument) => argument.startsWith('--test-name-pattern='));
  const env = {
    ...process.env,
    IS_SQLITE_NODE: 'true',
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --disable-warning=ExperimentalWarning`,
  };
  process.exit(spawnSync(node, [...narrowing, process.argv[1]], { env, stdio: 'inherit' }).status ?? 1);
}
