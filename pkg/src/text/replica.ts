// A handle's replica of a text: what the engine last gave, with the strokes that were typed since.
//
// The merge stays the engine's. It puts a stroke directly after its left letter, whatever has arrived meanwhile, and this
// copy does the same. So the two agree on the order of every letter without either waiting for the other.
import { randomBytes, toBase64 } from '../common/bytes.js';
import type { TextPatch } from '../types/text.js';
import type { Stroke } from '../writes/edit.js';
import {
  type Label,
  type Piece,
  type Stretch,
  append,
  isSame,
  lastOf,
  piecesOf,
  piecesOfRun,
  runCount,
  slice,
  stretchOf,
} from './labels.js';
import { Letters, type Span } from './letters.js';
import { PatchList, patchesBetween } from './patches.js';
import { findRenaming, rebase } from './rebase.js';

/** A span of the engine's layout. */
export type LayoutRow = [strand: string, from: number, count: number, text: string, original?: Label];

/** A longer insertion is a stroke of its own, so that it can be given up alone if there is no room for it. */
const LONGEST_KEYSTROKE = 64;

function piecesOfRow([strand, from, count, text, original]: LayoutRow): Piece[] {
  return text ? piecesOf([strand, from], text, original) : [{ strand, from, count, text, original }];
}

function cut(letters: Letters, stretch: Stretch): void {
  for (const part of letters.holding(stretch)) letters.cut(...part);
}

function insert(letters: Letters, left: Label | undefined, pieces: Piece[]): void {
  pieces.reduce((span: Span | undefined, piece) => letters.insert(span, piece), letters.endingAt(left));
}

function randomStem(): string {
  return toBase64(randomBytes(6)).replaceAll('+', '-').replaceAll('/', '_');
}

export class Replica {
  letters = new Letters();
  /** Those that the engine may lack, or may have lacked at the last read. */
  strokes: Stroke[] = [];
  /** The ids of its own runs are this stem and a count. */
  readonly #stem = randomStem();
  #runs = 0;
  /** How many of its own runs have come back from the engine. */
  #runsRead = 0;
  /** The last stroke while more can join it, with how many letters it has, and the last of them. */
  #open: { stroke: Stroke; count: number; last: Label | undefined } | undefined;

  /** Ends the last stroke, and returns the count that the next run will have. */
  endStroke(): number {
    this.#open = undefined;
    return this.#runs;
  }

  /** Whether this handle typed the letter, in the run of that count or a later one. */
  isTypedSince(run: number, strand: string, number: number): boolean {
    return runCount(this.#stem, strand, number) >= run;
  }

  /** Returns the pieces that it has removed, and those that it has inserted. */
  splice(index: number, deleteCount: number, text: string): [removed: Piece[], inserted: Piece[]] {
    const left = index > 0 ? this.letters.at(index - 1) : undefined;
    const removed = deleteCount > 0 ? this.letters.between(index, deleteCount) : [];
    return [removed, this.replace(left && lastOf(left), removed, text)];
  }

  /** Cuts `removed`, which follow `left`, and inserts `text` directly after `left`. Returns the new pieces. */
  replace(left: Label | undefined, removed: Piece[], text: string, original?: Label): Piece[] {
    const isKeystroke = !original && text.length <= LONGEST_KEYSTROKE;
    const open = (isKeystroke && this.#join(left, removed)) || this.#start(left, removed, original);
    for (const piece of removed) cut(this.letters, stretchOf(piece));
    if (!text) return [];
    const pieces = piecesOfRun(open.stroke.first, open.count, text, original);
    insert(this.letters, left, pieces);
    if (open.count === 0) this.#runs++;
    open.stroke.text += text;
    for (const piece of pieces) [open.count, open.last] = [open.count + piece.count, lastOf(piece)];
    if (!isKeystroke) this.endStroke();
    return pieces;
  }

  #start(left: Label | undefined, removed: Piece[], original: Label | undefined) {
    const stroke: Stroke = { left, cuts: [], first: [this.#stem, this.#runs], text: '', original };
    for (const piece of removed) append(stroke.cuts, stretchOf(piece));
    this.strokes.push(stroke);
    return (this.#open = { stroke, count: 0, last: undefined as Label | undefined });
  }

  /** Typing goes on with the last stroke, and so does deleting in either direction. */
  #join(left: Label | undefined, removed: Piece[]) {
    const open = this.#open;
    if (!open || open.last) return removed.length === 0 && isSame(left, open?.last) ? open : undefined;
    const [{ stroke }, last] = [open, removed.at(-1)];
    const isBackwards = last !== undefined && isSame(lastOf(last), stroke.left);
    if (!isBackwards && !isSame(left, stroke.left)) return undefined;
    const later = isBackwards ? stroke.cuts.splice(0) : [];
    for (const stretch of [...removed.map(stretchOf), ...later]) append(stroke.cuts, stretch);
    stroke.left = left;
    return open;
  }

  /** Takes in the parts of the engine's layout that have changed. */
  merge(rows: LayoutRow[]): TextPatch[] {
    const { letters } = this;
    const patches = new PatchList();
    let left: Label | undefined;
    const add = (piece: Piece) => {
      let span = letters.endingAt(left);
      // The engine has yet to put these directly after the same letter.
      for (
        let next;
        (next = letters.beside(span, 1)) && this.isTypedSince(this.#runsRead, next.strand, next.from);
      )
        span = next;
      span = letters.insert(span, piece);
      if (piece.text) patches.add(letters.indexOf(span, span.count - piece.count), '', piece.text);
      left = lastOf(piece);
    };
    this.#noteRead(rows);
    for (const piece of rows.flatMap(piecesOfRow)) {
      let passed = 0;
      for (const [span, start, end] of letters.holding(stretchOf(piece))) {
        const offset = span.from + start - piece.from;
        if (offset > passed) add(slice(piece, passed, offset));
        if (span.text && !piece.text) {
          patches.add(letters.indexOf(span, start), slice(span, start, end).text, '');
          letters.cut(span, start, end);
        }
        [left, passed] = [[span.strand, span.from + end - 1], offset + end - start];
      }
      if (passed < piece.count) add(slice(piece, passed));
    }
    return patches.dropRenewals(letters).finish();
  }

  /** Starts again from the engine's whole layout, and makes the strokes once more on top of it. */
  reset(rows: LayoutRow[]): TextPatch[] {
    const [before, letters] = [this.letters, new Letters()];
    let last: Span | undefined;
    for (const piece of rows.flatMap(piecesOfRow)) last = letters.insert(last, piece);
    this.#noteRead(rows);
    const renaming = findRenaming(before, letters, this.strokes, (label) =>
      this.isTypedSince(this.#runsRead, ...label),
    );
    for (const stroke of this.strokes) {
      rebase(stroke, before, letters, renaming);
      for (const stretch of stroke.cuts) cut(letters, stretch);
      if (stroke.text && !letters.find(stroke.first))
        insert(letters, stroke.left, piecesOfRun(stroke.first, 0, stroke.text, stroke.original));
    }
    this.letters = letters;
    return patchesBetween(before, letters).dropRenewals(letters).finish();
  }

  /**
   * Shortens the unstored strokes by the letters at their ends that have been deleted again, so that taking back a
   * paste that did not fit makes room. Returns whether there were any, and then `reset` must follow.
   */
  shed(strokes: Stroke[]): boolean {
    let isShorter = false;
    for (const stroke of strokes.filter(({ text }) => text.length > LONGEST_KEYSTROKE)) {
      let [passed, kept] = [0, 0];
      for (const piece of piecesOfRun(stroke.first, 0, stroke.text)) {
        const [span, , end] = this.letters.holding(stretchOf(piece)).findLast(([span]) => span.text) ?? [];
        if (span) kept = passed + slice(piece, 0, span.from + (end as number) - piece.from).text.length;
        passed += piece.text.length;
      }
      isShorter ||= kept < passed;
      stroke.text = stroke.text.slice(0, kept);
    }
    return isShorter;
  }

  #noteRead(rows: LayoutRow[]): void {
    for (const [strand, from, count] of rows)
      if (strand === this.#stem) this.#runsRead = Math.max(this.#runsRead, from + count);
  }
}
