// Undo and redo of one handle's own edits. A step names letters and not indexes, so others' edits cannot outdate it.
import type { SpliceOptions, TextCursor, TextPatch, TextSelection } from '../types/text.js';
import { cursorAt, indexOfCursor } from './cursors.js';
import {
  type Label,
  type Piece,
  type Stretch,
  append,
  isOfFirstLetters,
  lastOf,
  originalsOf,
  slice,
  stretchOf,
} from './labels.js';
import type { Span } from './letters.js';
import { PatchList, mapIndex } from './patches.js';
import type { Replica } from './replica.js';

const PAUSE_MILLISECONDS = 1000;
const MAX_STEPS = 1000;
/** One key types or deletes at most a surrogate pair. Anything longer is a step of its own. */
const KEYSTROKE_UNITS = 2;

type Cursors = [anchor: TextCursor, head: TextCursor];

interface Step {
  /** The originals of what it inserted. */
  inserted: Stretch[];
  removed: Piece[];
  /** What was selected before it. */
  selection?: Cursors;
  /** What was selected before the step that it has undone. */
  reverse?: Cursors;
}

/** The step that further edits may join. */
interface OpenStep {
  step: Step;
  firstRun: number;
  /** Where and when the last keystroke ended, if the last edit was one. */
  index?: number;
  time: number;
}

export class UndoStack {
  readonly #replica: Replica;
  readonly #steps = { undo: [] as Step[], redo: [] as Step[] };
  #open: OpenStep | undefined;

  constructor(replica: Replica) {
    this.#replica = replica;
  }

  can(direction: 'undo' | 'redo'): boolean {
    return this.#steps[direction].length > 0;
  }

  endStep(): void {
    this.#open = undefined;
  }

  /** Call it with others' edits, which may move the place where typing goes on. */
  follow(patches: TextPatch[]): void {
    if (this.#open?.index) this.#open.index = mapIndex(this.#open.index, patches);
  }

  /** Call it before an edit is made, and then `record` for each of its patches. */
  begin(patches: readonly TextPatch[], { undo, selection }: SpliceOptions): void {
    const [{ index, deleteCount, insert }, time] = [patches[0] as TextPatch, Date.now()];
    const isTyped = patches.length === 1 && undo !== 'separate' && insert.length <= KEYSTROKE_UNITS;
    const goesOn = (open: OpenStep) =>
      isTyped &&
      deleteCount <= KEYSTROKE_UNITS &&
      (open.index === index || open.index === index + deleteCount) &&
      time - open.time < PAUSE_MILLISECONDS &&
      !insert.includes('\n');
    if (!this.#open || !(undo === 'join' || goesOn(this.#open))) {
      const step: Step = { inserted: [], removed: [], selection: selection && this.#cursorsOf(selection) };
      if (this.#steps.undo.push(step) > MAX_STEPS) this.#steps.undo.shift();
      this.#steps.redo = [];
      this.#open = { step, firstRun: this.#replica.endStroke(), time };
    }
    this.#open.index =
      isTyped && (insert || deleteCount <= KEYSTROKE_UNITS) ? index + insert.length : undefined;
    this.#open.time = time;
  }

  record(removed: Piece[], inserted: Piece[]): void {
    const { step, firstRun } = this.#open as OpenStep;
    for (const piece of removed) {
      // What a step has both typed and deleted is not to come back. Keystrokes of two steps can share a piece.
      let older = piece.count;
      while (older > 0 && this.#replica.isTypedSince(firstRun, piece.strand, piece.from + older - 1)) older--;
      if (older > 0) step.removed.push(slice(piece, 0, older));
    }
    for (const piece of inserted) append(step.inserted, stretchOf(piece));
  }

  /** Reverts the last step that still has an effect. */
  revert(direction: 'undo' | 'redo'): { patches: TextPatch[]; selection: TextSelection } | undefined {
    this.endStep();
    for (let step; (step = this.#steps[direction].pop());) {
      const [list, inverse] = [new PatchList(), { inserted: [], removed: [] } as Step];
      for (const stretch of step.inserted) this.#remove(stretch, list, inverse);
      for (const piece of step.removed) this.#restore(piece, list, inverse);
      if (inverse.inserted.length + inverse.removed.length === 0) continue;
      const [anchor = list.end, head = list.end] =
        step.selection?.map((cursor) => indexOfCursor(this.#replica.letters, cursor)) ?? [];
      this.#steps[direction === 'undo' ? 'redo' : 'undo'].push({
        ...inverse,
        selection: step.reverse,
        reverse: step.selection,
      });
      return { patches: list.finish(), selection: { anchor, head } };
    }
    return undefined;
  }

  /** The ends of a selection keep to the letters inside it. */
  #cursorsOf({ anchor, head }: TextSelection): Cursors {
    const cursor = (index: number, other: number) =>
      cursorAt(this.#replica.letters, index, index < other ? 'right' : 'left');
    return [cursor(anchor, head), cursor(head, anchor)];
  }

  #remove(stretch: Stretch, patches: PatchList, inverse: Step): void {
    const { letters } = this.#replica;
    for (const piece of letters.showing(stretch)) {
      const span = letters.find([piece.strand, piece.from]) as Span;
      const index = letters.indexOf(span, piece.from - span.from);
      this.#replica.splice(index, piece.text.length, '');
      patches.add(index, piece.text, '');
      inverse.removed.push(piece);
    }
  }

  /** Each copy goes directly before what it repeats, so whatever others have put in between stays there. */
  #restore(removed: Piece, patches: PatchList, inverse: Step): void {
    const { letters } = this.#replica;
    const parts = letters
      .holding(stretchOf(removed))
      .map(([{ from }, start, end]) =>
        slice(removed, from + start - removed.from, from + end - removed.from),
      );
    for (const part of parts) {
      const originals = originalsOf(part);
      // A copy repeats letters of one run, and none that a `cancel` or a discard has brought back already.
      const isOneCopy = !isOfFirstLetters(originals[0]) && letters.showing(originals).length === 0;
      const size = isOneCopy ? part.count : 1;
      let left = letters.before([part.strand, part.from]);
      for (let offset = 0; offset < part.count; offset += size) {
        const original: Label = [originals[0], originals[1] + offset];
        if (!isOneCopy && letters.showing([...original, 1]).length > 0) continue;
        const { text } = slice(part, offset, offset + size);
        left = lastOf(this.#replica.replace(left, [], text, original).at(-1) as Piece);
        const span = letters.find(left) as Span;
        patches.add(letters.indexOf(span, left[1] + 1 - span.from) - text.length, '', text);
        append(inverse.inserted, [...original, size]);
      }
    }
  }
}
