// A text's letters in order, those that are cut included. They can be found by index and by label.
import { type Label, type Piece, type Stretch, isSame, lastOf, shifted, slice, widthOf } from './labels.js';

const BLOCK_SPANS = 128;

/** A piece in its place. */
export interface Span extends Piece {
  block: Block;
}

/** Blocks let a search by index pass over many spans at once. */
interface Block {
  spans: Span[];
  length: number;
  text: string | undefined;
}

/** The place of the first span that ends after a number. The spans are of one strand, and sorted. */
function search(spans: Span[], number: number): number {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    const { from, count } = spans[middle] as Span;
    if (from + count <= number) low = middle + 1;
    else high = middle;
  }
  return low;
}

function listIn(lists: Map<string, Span[]>, strand: string): Span[] {
  if (!lists.has(strand)) lists.set(strand, []);
  return lists.get(strand) as Span[];
}

export class Letters {
  /** In UTF-16 units. */
  length = 0;
  readonly #first: Block = { spans: [], length: 0, text: '' };
  readonly #blocks = [this.#first];
  readonly #byStrand = new Map<string, Span[]>();
  /** By the strand of what they repeat. */
  readonly #copies = new Map<string, Span[]>();
  #value: string | undefined;
  #hasPairs = false;
  /** The place of the block that was last found by index, and the units before it. Most edits are near the one before. */
  #lastFound: [at: number, before: number] = [0, 0];

  get value(): string {
    return (this.#value ??= this.#blocks
      .map((block) => (block.text ??= block.spans.map(({ text }) => text).join('')))
      .join(''));
  }

  spans(): Span[] {
    return this.#blocks.flatMap(({ spans }) => spans);
  }

  find([strand, number]: Label): Span | undefined {
    const spans = this.#byStrand.get(strand) ?? [];
    const span = spans[search(spans, number)];
    return span && span.from <= number ? span : undefined;
  }

  /** The spans that hold some of a stretch, each with the offsets at which that part starts and ends. */
  holding([strand, from, count]: Stretch): [span: Span, start: number, end: number][] {
    const [spans, found] = [this.#byStrand.get(strand) ?? [], [] as [Span, number, number][]];
    for (let at = search(spans, from), span; (span = spans[at]) && span.from < from + count; at++)
      found.push([span, Math.max(from - span.from, 0), Math.min(from + count - span.from, span.count)]);
    return found;
  }

  /** What shows of some letters, as themselves or as copies. */
  showing(stretch: Stretch): Piece[] {
    const [strand, from, count] = stretch;
    const parts = this.holding(stretch);
    for (const copy of this.#copies.get(strand) ?? []) {
      const start = from - (copy.original as Label)[1];
      if (start < copy.count && start + count > 0)
        parts.push([copy, Math.max(start, 0), Math.min(start + count, copy.count)]);
    }
    return parts.filter(([span]) => span.text).map((part) => slice(...part));
  }

  /** How many units show before a letter of a span. */
  indexOf(span: Span, offset = 0): number {
    let index = offset * widthOf(span);
    for (const block of this.#blocks) {
      if (block === span.block) break;
      index += block.length;
    }
    for (const other of span.block.spans) {
      if (other === span) break;
      index += other.text.length;
    }
    return index;
  }

  /** The letters that hold some units from an index on, each whole. */
  between(index: number, length: number): Piece[] {
    const pieces: Piece[] = [];
    let [at, before] = this.#lastFound;
    while (at > 0 && index < before) before -= (this.#blocks[--at] as Block).length;
    for (
      let block;
      (block = this.#blocks[at + 1] && this.#blocks[at]) && index >= before + block.length;
      at++
    )
      before += block.length;
    this.#lastFound = [at, before];
    index -= before;
    for (let block; (block = this.#blocks[at]); at++) {
      for (const span of block.spans) {
        if (index + length <= 0) return pieces;
        if (span.text && index < span.text.length) {
          const [width, end] = [widthOf(span), Math.min(index + length, span.text.length)];
          pieces.push(slice(span, Math.floor(Math.max(index, 0) / width), Math.ceil(end / width)));
        }
        index -= span.text.length;
      }
    }
    return pieces;
  }

  /** The letter that shows and holds this unit. */
  at(index: number): Piece | undefined {
    return this.between(index, 1)[0];
  }

  /** Whether an index lies between the halves of a surrogate pair. */
  isInsideLetter(index: number): boolean {
    const [first, second] =
      this.#hasPairs && index > 0 && index < this.length ? this.between(index - 1, 2) : [];
    return !second && first?.count === 1;
  }

  /** The span before or after another, shown or not. With none, the first. */
  beside(span: Span | undefined, side: -1 | 1): Span | undefined {
    if (!span) return this.#first.spans[0];
    const { block } = span;
    return (
      block.spans[block.spans.indexOf(span) + side] ??
      this.#blocks[this.#blocks.indexOf(block) + side]?.spans.at(side < 0 ? -1 : 0)
    );
  }

  /** The letter before another, shown or not. */
  before(label: Label): Label | undefined {
    const span = this.find(label);
    if (span && label[1] > span.from) return shifted(label, -1);
    const previous = span && this.beside(span, -1);
    return previous && lastOf(previous);
  }

  /** The span that ends with a letter, once the letters after it have been split off. */
  endingAt(label: Label | undefined): Span | undefined {
    const span = label && this.find(label);
    if (span) this.#split(span, label[1] + 1 - span.from);
    return span;
  }

  /** Puts a piece directly after a span, or with none at the very start. Returns the span that ends with it. */
  insert(left: Span | undefined, piece: Piece): Span {
    const continues =
      left?.strand === piece.strand &&
      left.from + left.count === piece.from &&
      widthOf(left) === widthOf(piece) &&
      isSame(shifted(left.original, left.count), piece.original);
    this.#resize(left?.block ?? this.#first, piece.text.length);
    this.#hasPairs ||= piece.text.length > piece.count;
    if (!continues) return this.#add(left, piece);
    left.count += piece.count;
    left.text += piece.text;
    return left;
  }

  /** Cuts the letters of a span from one offset up to another. */
  cut(span: Span, start: number, end: number): void {
    if (!span.text) return;
    this.#split(span, end);
    const part = this.#split(span, start);
    this.#resize(part.block, -part.text.length);
    part.text = '';
  }

  #resize(block: Block, by: number): void {
    block.length += by;
    this.length += by;
    block.text = this.#value = undefined;
    this.#forgetUnless(block);
  }

  /** Returns the span that starts at the offset. */
  #split(span: Span, offset: number): Span {
    if (offset <= 0 || offset >= span.count) return span;
    const rest = slice(span, offset);
    span.text = span.text.slice(0, span.text.length - rest.text.length);
    span.count = offset;
    return this.#add(span, rest);
  }

  /** The block's length must count the piece already. */
  #add(left: Span | undefined, { strand, from, count, text, original }: Piece): Span {
    const block = left?.block ?? this.#first;
    const span: Span = { strand, from, count, text, original, block };
    block.spans.splice(left ? block.spans.lastIndexOf(left) + 1 : 0, 0, span);
    const others = listIn(this.#byStrand, strand);
    others.splice(search(others, from), 0, span);
    if (original) listIn(this.#copies, original[0]).push(span);
    if (block.spans.length > BLOCK_SPANS) this.#halve(block);
    return span;
  }

  #halve(block: Block): void {
    const next: Block = { spans: block.spans.splice(BLOCK_SPANS / 2), length: 0, text: undefined };
    for (const span of next.spans) {
      span.block = next;
      next.length += span.text.length;
    }
    block.length -= next.length;
    block.text = undefined;
    this.#forgetUnless(block);
    this.#blocks.splice(this.#blocks.lastIndexOf(block) + 1, 0, next);
  }

  #forgetUnless(block: Block): void {
    if (block !== this.#blocks[this.#lastFound[0]]) this.#lastFound = [0, 0];
  }
}
