// The manual's examples that are files of an app. Each names its file in a comment on its first line.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../../scripts/lib/process.js';

/** The examples of one page, by file name, syncing with the database at `url`. */
export function examplesOf(page, url) {
  const blocks = readFileSync(join(root, 'docs', page), 'utf8').matchAll(/^```(?!js\n)\w+\n([^]*?)^```/gm);
  const files = [...blocks].map(([, code]) => [
    /^(?:\/\/|<!--) (\S+)/.exec(code)[1],
    code.replaceAll('https://example.org/notes', url),
  ]);
  return Object.fromEntries(files);
}
