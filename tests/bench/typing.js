// Typing to replay: a recorded trace, or a made-up paper with the size and the habits of a recorded one.
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { root } from '../../scripts/lib/process.js';
import { seeded } from '../support/helpers.js';

/** A file in the format of the `editing-traces` collection. */
export const readTrace = (file) => JSON.parse(gunzipSync(readFileSync(file)));

/** `[position, deleted, inserted]` for each edit of one person's trace. */
export const editsOf = ({ txns }) => txns.flatMap(({ patches }) => patches);

export function textOf(edits) {
  const letters = [];
  for (const [position, deleted, inserted] of edits) letters.splice(position, deleted, ...inserted);
  return letters.join('');
}

/** English that does not repeat itself, so that it compresses no better than a paper does. */
function prose() {
  const folder = join(root, 'docs');
  const pages = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.md'));
  const text = pages.sort().map((name) => readFileSync(join(folder, name), 'utf8'));
  return text.join('').replace(/[^\n -~]/g, '');
}

/** Single keystrokes, of which 30% delete, with a jump to another place about every 24. */
export function paper(count = 259_778) {
  const [random, letters, edits] = [seeded(1), prose(), []];
  for (let [caret, length, typed] = [0, 0, 0]; edits.length < count;) {
    const far = random.chance(0.1) ? length : 200;
    caret = Math.max(0, Math.min(length, caret + random.below(2 * far + 1) - far));
    if (random.chance(0.5))
      for (let left = Math.min(caret, 1 + random.below(29)); left > 0; left--, length--)
        edits.push([--caret, 1, '']);
    for (let left = 1 + random.below(34); left > 0; left--, length++)
      edits.push([caret++, 0, letters[typed++ % letters.length]]);
  }
  return edits.slice(0, count);
}
