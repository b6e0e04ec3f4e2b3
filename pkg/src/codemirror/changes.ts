// Translates between a handle's patches and CodeMirror's changes. Both count UTF-16 units.
import { ChangeSet, type ChangeSpec, Text } from '@codemirror/state';
import type { TextPatch } from '../types/text.js';

const toText = (text: string) => Text.of(text.split('\n'));
const isPair = (units: string) => /^[\ud800-\udbff][\udc00-\udfff]$/.test(units);
const isInsidePair = (doc: Text, index: number) => index > 0 && isPair(doc.sliceString(index - 1, index + 1));

/** The patches in turn, on a text of this length. Halving keeps a long list from taking quadratic time. */
export function toChanges(patches: readonly TextPatch[], length: number): ChangeSet {
  if (patches.length <= 1) {
    const changes = patches.map(({ index, deleteCount, insert }) => ({
      from: index,
      to: index + deleteCount,
      insert: toText(insert),
    }));
    return ChangeSet.of(changes, length);
  }
  const first = toChanges(patches.slice(0, patches.length >> 1), length);
  return first.compose(toChanges(patches.slice(patches.length >> 1), first.newLength));
}

export function toPatches(changes: ChangeSet): TextPatch[] {
  const patches: TextPatch[] = [];
  changes.iterChanges((from, to, index, _, inserted) =>
    patches.push({ index, deleteCount: to - from, insert: inserted.toString().toWellFormed() }),
  );
  return patches;
}

/** The same changes, widened where they split a surrogate pair or complete one. A handle takes only whole letters. */
export function inWholeLetters(changes: ChangeSet, before: Text, after: Text): ChangeSet {
  const widened: ChangeSpec[] = [];
  let end = 0;
  changes.iterChangedRanges((from, to, newFrom, newTo) => {
    const left = Number(from > end && (isInsidePair(before, from) || isInsidePair(after, newFrom)));
    const right = Number(isInsidePair(before, to) || isInsidePair(after, newTo));
    end = to + right;
    widened.push({ from: from - left, to: end, insert: after.slice(newFrom - left, newTo + right) });
  });
  return ChangeSet.of(widened, before.length);
}

/** Turns the document into this text by one replacement, for when no patches say how. */
export function replacement(doc: Text, text: string): ChangeSet {
  const old = doc.toString();
  const most = Math.min(old.length, text.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === text[start]) start++;
  while (end < most - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  const insert = toText(text.slice(start, text.length - end));
  return ChangeSet.of({ from: start, to: old.length - end, insert }, old.length);
}
