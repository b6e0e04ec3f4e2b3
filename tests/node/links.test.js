import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { test } from 'node:test';
import { root } from '../../scripts/lib/process.js';

const manual = readdirSync(join(root, 'docs'), { recursive: true })
  .filter((name) => name.endsWith('.md'))
  .map((name) => join(root, 'docs', name));
const readme = join(root, 'README.md');

const proseOf = (page) => readFileSync(page, 'utf8').replace(/^```[^]*?^```/gm, '');

function linksOf(page) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)/g)].map(
    ([, path, anchor]) => ({
      file: path ? join(dirname(page), path) : page,
      anchor,
    }),
  );
}

function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

test('every link in the manual leads to a page and a heading that exist', () => {
  const broken = [readme, join(root, 'CHANGELOG.md'), ...manual].flatMap((page) =>
    linksOf(page)
      .filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)))
      .map(({ file, anchor = '' }) => `${relative(root, page)}: ${relative(root, file)}#${anchor}`),
  );
  assert.deepEqual(broken, []);
});

test('the README lists every page of the manual', () => {
  const listed = new Set(linksOf(readme).map(({ file }) => file));
  assert.deepEqual(
    manual.filter((page) => !listed.has(page)),
    [],
  );
});
