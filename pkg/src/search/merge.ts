// Merges segments, so that a query reads few of them, and drops the postings that are void.
import { Block, BlockWriter } from './blocks.js';
import { readRows } from './cache.js';
import {
  type Contents,
  type Head,
  type Segment,
  addSegment,
  commitOf,
  segmentKeys,
  seqOf,
} from './contents.js';
import type { Commit, Job } from './jobs.js';

/** A merge makes a segment this many times the largest that goes in, so a posting is rewritten only a few times. */
const GROWTH = 4;
/** It bounds the memory and the commit of a merge. */
const LARGEST_BYTES = 4 << 20;
const MAX_INPUTS = 64;
/** Smaller segments count as this large. */
const SMALLEST_BYTES = 4 << 10;
const POSTINGS_PER_STEP = 50_000;

const sizeOf = ({ bytes, live, slots }: Segment) => Math.max((bytes * live) / slots, SMALLEST_BYTES);

/** Whether merging cannot wait for a lull in the writes. */
export function isCrowded({ segments }: Head): boolean {
  return segments.filter((segment) => sizeOf(segment) < LARGEST_BYTES / GROWTH).length > 4 * MAX_INPUTS;
}

/** Neighbours that are worth merging, or one that is mostly void. With `purges`, any void posting is too many. */
export function chooseMerge({ segments }: Head, purges: boolean): Segment[] | undefined {
  for (let start = 0; start < segments.length; start++) {
    let [total, largest, count] = [0, 0, 0];
    for (const [index, segment] of segments.slice(start, start + MAX_INPUTS).entries()) {
      if ((total += sizeOf(segment)) > LARGEST_BYTES) break;
      largest = Math.max(largest, sizeOf(segment));
      if (total >= largest * GROWTH) count = index + 1;
    }
    if (count > 0) return segments.slice(start, start + count);
  }
  const wasteful = segments.find(({ live, slots }) => live < (purges ? slots : slots / 2));
  return wasteful && [wasteful];
}

/** Goes through the words of one segment. */
class Cursor {
  word: string | undefined;
  readonly #rows: Uint8Array[];
  #block: Block | undefined;
  #index = 0;

  constructor(
    readonly last: number,
    rows: Uint8Array[],
  ) {
    this.#rows = rows.reverse();
    this.#advance();
  }

  take(visit: (cell: number, count: number) => void): void {
    this.#block?.eachPosting(this.#index, visit);
    this.#advance();
  }

  #advance(): void {
    if (++this.#index >= (this.#block?.words.length ?? 0)) {
      const row = this.#rows.pop();
      [this.#block, this.#index] = [row && new Block(row), 0];
    }
    this.word = this.#block?.words[this.#index];
  }
}

export interface Merged {
  inputs: Segment[];
  rows: Uint8Array[];
}

/** It only reads, and so holds up no writer. */
export function* merge(contents: Contents, inputs: Segment[], fields: number): Job<Merged> {
  const [cursors, writer] = [[] as Cursor[], new BlockWriter()];
  for (const segment of inputs)
    cursors.push(new Cursor(segment.last, yield* readRows(segmentKeys(segment).slice(0, -1))));
  let [last, work] = [0, 0];
  const copy = (cell: number, count: number) => {
    const seq = seqOf(contents, Math.floor(cell / fields), fields);
    if (seq > 0 && seq <= last) writer.posting(cell, count);
    work++;
  };
  for (;;) {
    let least: string | undefined;
    for (const { word } of cursors)
      if (word !== undefined && (least === undefined || word < least)) least = word;
    if (least === undefined) return { inputs, rows: writer.finish() };
    for (const cursor of cursors) {
      last = cursor.last;
      if (cursor.word === least) cursor.take(copy);
    }
    writer.endWord(least);
    if ((work += cursors.length) < POSTINGS_PER_STEP) continue;
    work = 0;
    yield {};
  }
}

/** Puts the result in place of its inputs. Later updates do not spoil it, unless they have taken an input away. */
export function replace(head: Head, { inputs, rows }: Merged): Commit | undefined {
  const start = head.segments.findIndex(({ id }) => id === inputs[0]?.id);
  const current = head.segments.slice(start, start + inputs.length);
  if (start < 0 || inputs.some(({ id }, index) => id !== current[index]?.id)) return undefined;
  const puts: Commit['puts'] = new Map(inputs.flatMap(segmentKeys).map((key) => [key, undefined]));
  const [before = 0, live = 0] = [inputs, current].map((all) => all.reduce((sum, { live }) => sum + live, 0));
  const merged = addSegment(rows, (inputs.at(-1) as Segment).last, Math.max(before, live), puts);
  const segments = [...head.segments];
  segments.splice(start, inputs.length, { ...merged, live });
  return commitOf({ ...head, segments }, puts, true);
}
