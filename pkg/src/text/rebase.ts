// Carries strokes over to a text that has lost letters which they name.
//
// A discard takes letters away, and so does a value that replaces the text. The correction of a refused change also gives
// new labels to what is left of its runs.
import type { Stroke } from '../writes/edit.js';
import { type Label, type Stretch, append, slice, stretchOf } from './labels.js';
import type { Letters } from './letters.js';

/** New labels, by the old ones as strings. */
export type Renaming = Map<string, Label>;

function labelsOf([strand, from, count]: Stretch): Label[] {
  return Array.from({ length: count }, (_, offset) => [strand, from + offset]);
}

/** The letters that one text has and the other lacks, in order. */
function lettersOnlyIn(one: Letters, other: Letters): { label: Label; text: string }[] {
  return one
    .spans()
    .filter(
      (span) =>
        other.holding(stretchOf(span)).reduce((count, [, start, end]) => count + end - start, 0) < span.count,
    )
    .flatMap((span) =>
      labelsOf(stretchOf(span)).map((label, offset) => ({
        label,
        text: slice(span, offset, offset + 1).text,
      })),
    )
    .filter(({ label }) => !other.find(label));
}

/**
 * Pairs the letters that have gone with those that have come, if they read the same. `before` shows the strokes, and
 * `after` only those that were stored in time, which are the first so many.
 */
export function findRenaming(
  before: Letters,
  after: Letters,
  strokes: Stroke[],
  isUnstored: (label: Label) => boolean,
): Renaming {
  const named = strokes.flatMap(({ left, cuts }) => [
    ...(left ? [left] : []),
    ...cuts.map(([strand, from]): Label => [strand, from]),
  ]);
  if (named.every((label) => isUnstored(label) || after.find(label))) return new Map();
  const gone = lettersOnlyIn(before, after).filter(({ label }) => !isUnstored(label));
  const come = lettersOnlyIn(after, before).filter(({ text }) => text);
  const goneNames = new Set(gone.map(({ label }) => String(label)));
  // The last strokes' cuts explain why more letters have come than show of those that have gone.
  const surplus = come.length - gone.filter(({ text }) => text).length;
  const cut = strokes
    .flatMap(({ cuts }) => cuts.flatMap(labelsOf).map(String))
    .filter((name) => goneNames.has(name));
  const cutLater = new Set(cut.slice(cut.length - surplus));
  const renamed = gone.filter(({ label, text }) => text || cutLater.has(String(label)));
  const agree =
    renamed.length === come.length && renamed.every(({ text }, at) => !text || text === come[at]?.text);
  return new Map(agree ? renamed.map(({ label }, at) => [String(label), come[at]?.label as Label]) : []);
}

/** The letter itself, or else the last one before it that is still there. */
function nearest(label: Label, before: Letters, after: Letters, renaming: Renaming): Label | undefined {
  for (let at: Label | undefined = label; at; at = before.before(at)) {
    const found = after.find(at) ? at : renaming.get(String(at));
    if (found) return found;
  }
  return undefined;
}

export function rebase(stroke: Stroke, before: Letters, after: Letters, renaming: Renaming): void {
  stroke.left &&= nearest(stroke.left, before, after, renaming);
  const renamed = (cut: Stretch) =>
    labelsOf(cut).map((label): Stretch => [...(renaming.get(String(label)) ?? label), 1]);
  for (const cut of stroke.cuts.splice(0).flatMap((cut) => (renaming.size > 0 ? renamed(cut) : [cut])))
    for (const part of after.holding(cut)) append(stroke.cuts, stretchOf(slice(...part)));
}
