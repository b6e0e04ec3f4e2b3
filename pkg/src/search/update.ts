// Works some records of the feed into a search index, as one new segment.
import { utf8 } from '../common/bytes.js';
import { BlockWriter } from './blocks.js';
import { Reader, Writer } from './bytes.js';
import {
  type Contents,
  LENGTHS,
  PAGE_BITS,
  PAGE_SLOTS,
  SCOPE,
  SCOPES_KEY,
  SEQ,
  type Segment,
  addSegment,
  encodePage,
  newStamp,
  pageKey,
  segmentKeys,
  slotKey,
} from './contents.js';
import { eachText } from './fields.js';
import type { Commit, FeedRecord, Job } from './jobs.js';
import { PART_LENGTH, isUnspaced, partsOf, segmenterFingerprint, wordsOf } from './words.js';

export const RECORDS_PER_READ = 128;

export class Update {
  readonly puts: Commit['puts'] = new Map();
  records = 0;
  readonly #base: Contents;
  readonly #fields: string[][];
  readonly #width: number;
  readonly #segments: Segment[];
  readonly #pages: Float64Array[];
  readonly #changedPages = new Set<number>();
  readonly #scopes: Map<string, number>;
  /** By word: cells and counts, in turn. */
  readonly #postings = new Map<string, number[]>();
  readonly #numbers = new Writer();
  #seq: number;
  #added = 0;
  /** How much text has been cut since the page could last run. */
  #unrested = 0;
  /** The search for a free slot goes on from here. */
  #nextSlot = 0;

  /** `base` stays as it is. `fields` has the steps of each. */
  constructor(base: Contents, fields: string[][]) {
    this.#base = base;
    this.#fields = fields;
    this.#width = LENGTHS + fields.length;
    this.#segments = base.head.segments.map((segment) => ({ ...segment }));
    this.#pages = [...base.pages];
    this.#scopes = new Map(base.scopes.map((scope, number) => [scope, number]));
    this.#seq = base.head.seq;
  }

  /** Takes these records and those after them, until the deadline. Returns whether it got to the end of the feed. */
  *read(first: FeedRecord[], deadline = Infinity): Job<boolean> {
    for (let records = first; records.length > 0;) {
      if (this.records > 0 && performance.now() > deadline) return false;
      yield* this.#take(records);
      ({ records } = yield { after: [this.#seq], limit: RECORDS_PER_READ });
    }
    return true;
  }

  *finish(): Job<Contents> {
    const { head } = this.#base;
    const segments = this.#segments.filter(({ live }) => live > 0);
    for (const segment of this.#segments)
      if (segment.live === 0) for (const key of segmentKeys(segment)) this.puts.set(key, undefined);
    if (this.#added > 0) segments.push(addSegment(yield* this.#blocks(), this.#seq, this.#added, this.puts));
    const stamps = [...head.pages];
    for (const page of this.#changedPages) {
      stamps[page] = newStamp();
      this.puts.set(pageKey(page), encodePage(this.#pages[page] as Float64Array));
    }
    const scopes = [...this.#scopes.keys()];
    const hasNewScopes = scopes.length > this.#base.scopes.length;
    if (hasNewScopes) this.puts.set(SCOPES_KEY, utf8(JSON.stringify(scopes)));
    const segmenter =
      head.segmenter ?? ([...this.#postings.keys()].some(isUnspaced) ? segmenterFingerprint() : undefined);
    return {
      head: {
        seq: this.#seq,
        segments,
        pages: stamps,
        scopes: hasNewScopes ? newStamp() : head.scopes,
        segmenter,
      },
      pages: this.#pages,
      scopes,
    };
  }

  /** One snapshot's feed has each document once, so no slot is met twice. */
  *#take(records: FeedRecord[]): Job<void> {
    const keys = records.map(({ scope, id }) => slotKey(scope, id));
    // The rows of an index that is starting afresh mean nothing.
    const { rows } = yield { get: this.#base.head.seq > 0 ? keys : [] };
    for (const [index, record] of records.entries()) {
      const [key, row] = [keys[index] as string, rows[index]];
      let slot = row && new Reader(row).number();
      if (slot !== undefined) this.#vacate(slot);
      const words: string[][] = [];
      for (const steps of this.#fields) words.push(yield* this.#wordsAt(record.value, steps));
      if (words.some(({ length }) => length > 0)) {
        if (slot === undefined) {
          this.#numbers.number((slot = this.#freeSlot()));
          this.puts.set(key, this.#numbers.take());
        }
        this.#fill(slot, record, words);
      } else if (row) this.puts.set(key, undefined);
      this.#seq = record.seq;
      this.records++;
    }
  }

  *#wordsAt(value: unknown, steps: string[]): Job<string[]> {
    const [texts, words] = [[] as string[], [] as string[]];
    eachText(value, steps, (text) => texts.push(text));
    for (const text of texts) {
      for (const [part] of partsOf(text)) {
        for (const word of wordsOf(part)) words.push(word);
        if ((this.#unrested += part.length) < PART_LENGTH) continue;
        this.#unrested = 0;
        yield {};
      }
    }
    return words;
  }

  /** The numbers of a slot, to write to. */
  #edit(slot: number): Float64Array {
    const [page, start] = [slot >> PAGE_BITS, (slot % PAGE_SLOTS) * this.#width];
    if (!this.#changedPages.has(page))
      this.#pages[page] = this.#pages[page]?.slice() ?? new Float64Array(PAGE_SLOTS * this.#width);
    this.#changedPages.add(page);
    return (this.#pages[page] as Float64Array).subarray(start, start + this.#width);
  }

  #vacate(slot: number): void {
    const numbers = this.#edit(slot);
    const segment = this.#segments.find(({ last }) => (numbers[SEQ] as number) <= last);
    if (segment) segment.live--;
    numbers.fill(0);
  }

  #freeSlot(): number {
    for (;;) {
      const slot = this.#nextSlot++;
      if (!this.#pages[slot >> PAGE_BITS]?.[(slot % PAGE_SLOTS) * this.#width + SEQ]) return slot;
    }
  }

  #fill(slot: number, { seq, scope }: FeedRecord, fields: string[][]): void {
    const numbers = this.#edit(slot);
    if (!this.#scopes.has(scope)) this.#scopes.set(scope, this.#scopes.size);
    numbers[SEQ] = seq;
    numbers[SCOPE] = this.#scopes.get(scope) as number;
    this.#added++;
    for (const [field, words] of fields.entries()) {
      const cell = slot * fields.length + field;
      numbers[LENGTHS + field] = words.length;
      for (const word of words) {
        const postings = this.#postings.get(word);
        if (!postings) this.#postings.set(word, [cell, 1]);
        else if (postings[postings.length - 2] === cell) (postings[postings.length - 1] as number)++;
        else postings.push(cell, 1);
      }
    }
  }

  *#blocks(): Job<Uint8Array[]> {
    const writer = new BlockWriter();
    for (const [index, word] of [...this.#postings.keys()].sort().entries()) {
      if (index % 4096 === 4095) yield {};
      const postings = this.#postings.get(word) as number[];
      for (let place = 0; place < postings.length; place += 2)
        writer.posting(postings[place] as number, postings[place + 1] as number);
      writer.endWord(word);
    }
    return writer.finish();
  }
}
