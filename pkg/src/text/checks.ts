// Checks an edit before any of it is made, so that one that is refused changes nothing.
import { badRequest, tooLarge } from '../common/errors.js';
import { checkText } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { SpliceOptions, TextPatch } from '../types/text.js';
import type { Letters } from './letters.js';

/** The engine's limit on a splice. */
const MAX_INSERTED_BYTES = 4 * 2 ** 20;

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/** Whether an index is inside a surrogate pair, in the text that some patches leave. */
function splitsPair(letters: Letters, index: number, patches: TextPatch[]): boolean {
  for (let at = patches.length - 1; at >= 0; at--) {
    const { index: start, deleteCount, insert } = patches[at] as TextPatch;
    if (index < start) continue;
    if (index < start + insert.length) return insert.charCodeAt(index - start) >> 10 === 0xdc00 >> 10;
    index += deleteCount - insert.length;
  }
  return letters.isInsideLetter(index);
}

export function checkIndex(letters: Letters, index: unknown): number {
  if (isCount(index) && index <= letters.length && !letters.isInsideLetter(index)) return index;
  throw badRequest(
    `An index must be a whole number from 0 to ${letters.length}, and not inside a surrogate pair.`,
  );
}

/** Returns copies of the patches that do something. */
export function checkPatches(letters: Letters, given: readonly TextPatch[]): TextPatch[] {
  if (!Array.isArray(given)) throw badRequest('`edit` takes an array of patches.');
  const patches: TextPatch[] = [];
  let { length } = letters;
  for (const patch of given as unknown[]) {
    const { index, deleteCount, insert = '' } = Object(patch) as Partial<TextPatch>;
    if (!isCount(index) || !isCount(deleteCount))
      throw badRequest('A splice takes an index and a count of units to delete, both whole numbers from 0.');
    const end = index + deleteCount;
    if (
      end > length ||
      splitsPair(letters, index, patches) ||
      (end > index && splitsPair(letters, end, patches))
    )
      throw badRequest(
        `Cannot splice: ${index} to ${end} goes past the end of the text, or splits a surrogate pair.`,
      );
    const mayBeTooLarge = checkText(insert, 'text to insert').length > MAX_INSERTED_BYTES / 3;
    if (mayBeTooLarge && new Blob([insert]).size > MAX_INSERTED_BYTES)
      throw tooLarge('A splice may insert at most 4 MB.');
    length += insert.length - deleteCount;
    if (deleteCount > 0 || insert) patches.push({ index, deleteCount, insert });
  }
  return patches;
}

export function checkSpliceOptions(letters: Letters, given: SpliceOptions | undefined): SpliceOptions {
  if (given === undefined) return {};
  const options = knownOptions(given, { origin: true, selection: true, undo: true }, 'A splice');
  if (![undefined, 'join', 'separate'].includes(options.undo))
    throw badRequest("The option `undo` must be 'join' or 'separate'.");
  const { anchor, head } = Object(options.selection) as Record<string, unknown>;
  if ('selection' in options && ![anchor, head].every((end) => isCount(end) && end <= letters.length))
    throw badRequest(
      'The option `selection` must be `{ anchor, head }`, two indexes into the text before the edit.',
    );
  return options;
}
