// A block holds some words in order, each with its postings: the cells where it occurs, and how often in each.
// A cell is one field of one slot, numbered `slot * fields + field`.
import { utf8 } from '../common/bytes.js';
import { Reader, Writer, decodeText } from './bytes.js';

/** Above the store's 8 kB, a block lies outside its pages, and is read by itself. */
const BLOCK_BYTES = 16 << 10;

/** The number of sorted words that come before this one. */
export function rankOf(words: string[], word: string): number {
  let [low, high] = [0, words.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((words[middle] as string) < word) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Block {
  readonly words: string[];
  readonly #bytes: Uint8Array;
  /** Where the postings of each word start, and where the last end. */
  readonly #starts: Uint32Array;

  constructor(bytes: Uint8Array) {
    const reader = new Reader(bytes);
    const textLength = reader.number();
    this.words = decodeText(bytes.subarray(reader.place, (reader.place += textLength))).split('\n');
    const lengths = this.words.map(() => reader.number());
    this.#bytes = bytes;
    this.#starts = new Uint32Array(lengths.length + 1);
    let start = (this.#starts[0] = reader.place);
    lengths.forEach((length, index) => (this.#starts[index + 1] = start += length));
  }

  /** About how much memory it takes. */
  get size(): number {
    return this.#bytes.length + 40 * this.words.length;
  }

  eachPosting(index: number, visit: (cell: number, count: number) => void): void {
    const [reader, end] = [new Reader(this.#bytes, this.#starts[index]), this.#starts[index + 1] as number];
    for (let cell = 0; reader.place < end;) {
      const code = reader.number();
      cell += code & 2 ? -(code >>> 2) : code >>> 2;
      visit(cell, code & 1 ? reader.number() : 1);
    }
  }
}

function encodeBlock(words: string[], lengths: number[], postings: Uint8Array): Uint8Array {
  const [out, text] = [new Writer(), utf8(words.join('\n'))];
  out.number(text.length);
  out.raw(text);
  for (const length of lengths) out.number(length);
  out.raw(postings);
  return out.take();
}

/** Makes the blocks of a segment. Words come in order, each after its postings. */
export class BlockWriter {
  readonly #blocks: Uint8Array[] = [];
  readonly #firstWords: string[] = [];
  readonly #postings = new Writer();
  #words: string[] = [];
  #lengths: number[] = [];
  #letters = 0;
  #wordStart = 0;
  #cell = 0;

  /** Slots are used again, so cells mostly rise, but need not. */
  posting(cell: number, count: number): void {
    const step = cell - this.#cell;
    this.#postings.number(Math.abs(step) * 4 + (step < 0 ? 2 : 0) + (count > 1 ? 1 : 0));
    if (count > 1) this.#postings.number(count);
    this.#cell = cell;
  }

  /** A word with no postings is left out. */
  endWord(word: string): void {
    const { length } = this.#postings;
    if (length === this.#wordStart) return;
    this.#words.push(word);
    this.#lengths.push(length - this.#wordStart);
    this.#letters += word.length;
    this.#wordStart = length;
    this.#cell = 0;
    if (length + this.#letters >= BLOCK_BYTES) this.#endBlock();
  }

  /** The blocks, and then their directory: a block of their first words, with no postings. */
  finish(): Uint8Array[] {
    this.#endBlock();
    const lengths = this.#firstWords.map(() => 0);
    return [...this.#blocks, encodeBlock(this.#firstWords, lengths, new Uint8Array())];
  }

  #endBlock(): void {
    if (this.#words.length === 0) return;
    this.#firstWords.push(this.#words[0] as string);
    this.#blocks.push(encodeBlock(this.#words, this.#lengths, this.#postings.take()));
    [this.#words, this.#lengths, this.#letters, this.#wordStart] = [[], [], 0, 0];
  }
}
