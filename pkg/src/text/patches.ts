// Turns letters that come and go into patches.
import type { TextPatch } from '../types/text.js';
import { slice, stretchOf, widthOf } from './labels.js';
import type { Letters, Span } from './letters.js';

/** Joins the patches that touch. */
export class PatchList {
  readonly #patches: { index: number; removed: string; insert: string }[] = [];

  /** Where the last patch ends. */
  get end(): number {
    const { index = 0, insert = '' } = this.#patches.at(-1) ?? {};
    return index + insert.length;
  }

  add(index: number, removed: string, insert: string): void {
    const last = this.#patches.at(-1);
    if (last && index === last.index + last.insert.length) {
      last.removed += removed;
      last.insert += insert;
    } else if (last && index + removed.length === last.index) {
      Object.assign(last, { index, removed: removed + last.removed, insert: insert + last.insert });
    } else if (removed || insert) {
      this.#patches.push({ index, removed, insert });
    }
  }

  /**
   * An `update` replaces the break after an edited line by a copy, which no editor should see. The patches must run from
   * left to right, and `letters` be their result.
   */
  dropRenewals(letters: Letters): this {
    for (const patch of this.#patches) {
      const { index, removed, insert } = patch;
      for (const lineBreak of ['\r\n', '\n']) {
        const kept = insert.length - lineBreak.length;
        if (
          !insert.endsWith(lineBreak) ||
          !removed.endsWith(lineBreak) ||
          !letters.at(index + kept)?.original
        )
          continue;
        Object.assign(patch, { removed: removed.slice(0, -lineBreak.length), insert: insert.slice(0, kept) });
        break;
      }
    }
    return this;
  }

  finish(): TextPatch[] {
    return this.#patches
      .filter(({ removed, insert }) => removed !== insert)
      .map(({ index, removed, insert }) => ({ index, deleteCount: removed.length, insert }));
  }
}

/** The patches from one state of a text to another. A letter stays if its label shows in both. */
export function patchesBetween(before: Letters, after: Letters): PatchList {
  const [patches, starts] = [new PatchList(), new Map<Span, number>()];
  after.spans().reduce((start, span) => (starts.set(span, start), start + span.text.length), 0);
  let done = 0;
  const keep = (start: number, length: number) => {
    patches.add(done, '', after.value.slice(done, start));
    done = start + length;
  };
  for (const old of before.spans().filter(({ text }) => text)) {
    let passed = 0;
    for (const [span, start, end] of after.holding(stretchOf(old))) {
      const [index, offset] = [
        (starts.get(span) as number) + start * widthOf(span),
        span.from + start - old.from,
      ];
      const { text } = slice(span, start, end);
      // Two devices can make one run in different places, and the one that counts may arrive later.
      if (index < done || text !== slice(old, offset, offset + end - start).text) continue;
      patches.add(done, slice(old, passed, offset).text, '');
      keep(index, text.length);
      passed = offset + end - start;
    }
    patches.add(done, slice(old, passed).text, '');
  }
  keep(after.length, 0);
  return patches;
}

/** Where an index is after some patches. It stays before what is inserted at its very place. */
export function mapIndex(index: number, patches: readonly TextPatch[]): number {
  for (const { index: start, deleteCount, insert } of patches)
    if (index > start) index = Math.max(index - deleteCount, start) + insert.length;
  return index;
}
