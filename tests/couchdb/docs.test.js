// Runs the `js` blocks of each page of the manual, in order, as one program.
//
// A line that ends in `; // → value` must give that value. Memory stands in for IndexedDB, and each
// `https://example.org/NAME` is a new database on the test server, whose admin is `al` with the password `secret`.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { root } from '../../scripts/lib/process.js';
import { ensureSqliteNode } from '../../scripts/lib/tools.js';
import { createDatabase } from '../support/couch.js';
import { temporaryFolder } from '../support/sqlite.js';

const PRELUDE = `
import { deepStrictEqual as assertShown } from 'node:assert';
import { open as openAnywhere } from 'settee';
const opened = [];
const open = async (name, options) => (opened.push(await openAnywhere(name, { ...options, storage: options?.storage?.kind ? options.storage : 'memory' })), opened.at(-1));
`;
const EXAMPLE_URL = /https:\/\/example\.org\/([\w-]+)/g;

async function toProgram(t, blocks) {
  let code = blocks.join('\n');
  const databases = new Map();
  for (const [, name] of code.matchAll(EXAMPLE_URL))
    databases.set(name, databases.get(name) ?? (await createDatabase(t)));
  const [{ admin } = {}] = databases.values();
  code = code
    .replace(EXAMPLE_URL, (_, name) => databases.get(name).url)
    .replaceAll("{ username: 'al', password: 'secret' }", JSON.stringify(admin))
    .replace(/^(import \{.*?)\bopen\b,?(.*\} from 'settee';)$/gm, '$1$2')
    .replace(/^(\s*)(?:console\.log\((.+)\)|(.+)); \/\/ → (.+)$/gm, '$1assertShown($2$3, $4);');
  return `${PRELUDE}${code}\nfor (const db of opened) await db.close();\n`;
}

const pages = [
  'README.md',
  ...readdirSync(join(root, 'docs'), { recursive: true }).map((page) => join('docs', page)),
];
for (const page of pages.filter((page) => page.endsWith('.md'))) {
  const blocks = [...readFileSync(join(root, page), 'utf8').matchAll(/^```js\n([^]*?)^```/gm)].map(
    (match) => match[1],
  );
  if (blocks.length === 0) continue;
  test(`the examples of ${page} run`, async (t) => {
    // Inside the package, so that `settee` resolves to it.
    const program = join(root, 'target/examples', `${page.replaceAll('/', '-')}.mjs`);
    mkdirSync(join(root, 'target/examples'), { recursive: true });
    writeFileSync(program, await toProgram(t, blocks));
    const node = blocks.some((block) => /[:/]sqlite'/.test(block)) ? ensureSqliteNode() : process.execPath;
    await promisify(execFile)(node, [program], { cwd: temporaryFolder(), timeout: 120_000 });
  });
}
