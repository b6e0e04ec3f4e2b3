// The manual's examples that are files of an app. Each names its file in a comment on its first line.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../../scripts/lib/process.js';

/** The examples of one page or one section of it, by file name, syncing with the database at `url`. */
export function examplesOf(page, url, heading) {
  const text = readFileSync(join(root, 'docs', page), 'utf8');
  const part = heading ? text.split(/^#+ /m).find((section) => section.startsWith(`${heading}\n`)) : text;
  const blocks = part.matchAll(/^```(?!js\n|sh\n)\w+\n([^]*?)^```/gm);
  const files = [...blocks].map(([, code]) => [
    /^(?:\/\/|<!--) ([^\s,]+)/.exec(code)[1],
    code.replaceAll('https://example.org/notes', url),
  ]);
  return Object.fromEntries(files);
}

/** The lines of a page's shell blocks. */
export function commandsOf(page) {
  const blocks = readFileSync(join(root, 'docs', page), 'utf8').matchAll(/^```sh\n([^]*?)\n```/gm);
  return [...blocks].flatMap(([, lines]) => lines.split('\n'));
}
