// npm test [-- --quick] [-- FILE...]: builds, checks the size, starts CouchDB, and runs every test or just the named files.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { build } from './lib/build.js';
import { CouchDB } from './lib/couchdb.js';
import { root, run } from './lib/process.js';
import { checkSize } from './lib/size.js';
import { ensureChromium, ensureFirefox, ensureSqliteNode, ensureWebKit } from './lib/tools.js';

const args = process.argv.slice(2);
const named = args.filter((arg) => !arg.startsWith('--'));
const allFiles = () =>
  readdirSync(join(root, 'tests'), { recursive: true })
    .filter((file) => file.endsWith('.test.js') && !file.includes('node_modules'))
    .map((file) => join('tests', file));

const quick = args.includes('--quick');
build({ quick });
if (named.length === 0 && !quick) await checkSize();
if (named.length === 0) run('cargo', ['test', '--locked']);

// Installed here, so that test files that run side by side do not each try.
ensureChromium();
if (named.length === 0) [ensureFirefox, ensureSqliteNode, ensureWebKit].forEach((ensure) => ensure());
const couch = process.env.COUCH_URL ? undefined : await CouchDB.start();
const env = { ...process.env, COUCH_URL: couch?.url ?? process.env.COUCH_URL };
const runner = ['--test', '--test-reporter=spec', '--test-concurrency=2', '--test-timeout=1200000'];
const tests = spawn(process.execPath, [...runner, ...(named.length > 0 ? named : allFiles())], {
  cwd: root,
  env,
  stdio: 'inherit',
});
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => tests.kill(signal));
const [status] = await once(tests, 'exit');
await couch?.stop();
process.exit(status ?? 1);
