// Which units of a text are which units of the field that shows it.
//
// The two differ in two ways. A field leaves out some line breaks. And it cannot take others' edits while an input
// method is composing a word in it, since that would end the composition.
import type { TextPatch } from '../types/text.js';

type Side = 'inField' | 'inText';

interface Part extends Record<Side, boolean> {
  length: number;
  /** A line break that the field leaves out. It is deleted with the unit after it. */
  isHidden?: true;
}

export class Alignment {
  #parts: Part[] = [];

  /** For a field that shows all of `text` but the single units that `hidden` matches. */
  constructor(text: string, hidden: RegExp) {
    for (const { length } of text.split(hidden))
      this.#parts.push(
        { length, inField: true, inText: true },
        { length: 1, inField: false, inText: true, isHidden: true },
      );
    this.#parts = this.#parts.slice(0, -1).filter(({ length }) => length > 0);
  }

  /** Where the text has units that the field lacks, the index comes before them, unless it `keepsRight`. */
  toText(index: number, keepsRight = false): number {
    let place = this.#split('inField', index);
    while (keepsRight && this.#parts[place]?.inField === false) place++;
    return this.#count('inText', place);
  }

  toField(index: number): number {
    return this.#count('inField', this.#split('inText', index));
  }

  /** Notes an edit of the text, which the field has yet to show. */
  editText({ index, deleteCount, insert }: TextPatch): void {
    const [start, end] = [this.#split('inText', index), this.#split('inText', index + deleteCount)];
    const shown = this.#parts.slice(start, end).filter(({ inField }) => inField);
    const gone = shown.reduce((sum, { length }) => sum + length, 0);
    this.#replace(start, end, [
      { length: insert.length, inField: false, inText: true },
      { length: gone, inField: true, inText: false },
    ]);
  }

  /** Notes an edit of the field, and returns the patches that make it in the text. They spare what the user has not seen. */
  editField({ index, deleteCount, insert }: TextPatch): TextPatch[] {
    const [start, end] = [this.#split('inField', index), this.#split('inField', index + deleteCount)];
    let last = { index: this.#count('inText', start), deleteCount: 0, insert };
    const [patches, kept] = [[last], [{ length: insert.length, inField: true, inText: true }]];
    for (const part of this.#parts.slice(start, end).filter(({ inText }) => inText)) {
      if (part.inField || part.isHidden) {
        last.deleteCount += part.length;
      } else {
        kept.push(part);
        patches.push(
          (last = { index: last.index + last.insert.length + part.length, deleteCount: 0, insert: '' }),
        );
      }
    }
    this.#replace(start, end, kept);
    return patches;
  }

  #replace(start: number, end: number, parts: Part[]): void {
    const all = [...this.#parts.slice(0, start), ...parts, ...this.#parts.slice(end)];
    this.#parts = [];
    for (const part of all.filter(({ length }) => length > 0)) {
      const last = this.#parts.at(-1);
      if (last?.inField && last.inText && part.inField && part.inText) last.length += part.length;
      else this.#parts.push(part);
    }
  }

  /** How many units of one side the first so many parts have. */
  #count(side: Side, parts: number): number {
    return this.#parts.slice(0, parts).reduce((sum, part) => sum + (part[side] ? part.length : 0), 0);
  }

  /** The fewest parts that have `index` units of one side. The last of them is split to fit. */
  #split(side: Side, index: number): number {
    let place = 0;
    for (let part; index > 0 && (part = this.#parts[place]); place++) {
      if (!part[side]) continue;
      if (index < part.length)
        this.#parts.splice(place, 1, { ...part, length: index }, { ...part, length: part.length - index });
      index -= part.length;
    }
    return place;
  }
}
