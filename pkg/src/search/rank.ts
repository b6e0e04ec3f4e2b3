// Ranks the slots that a query finds by BM25F, which is BM25 over several fields.
import type { Scopes } from '../items/scopes.js';
import { type Block, rankOf } from './blocks.js';
import type { Cache } from './cache.js';
import { type Contents, LENGTHS, PAGE_SLOTS, SCOPE, SEQ, blockKey } from './contents.js';
import type { Commit, Job } from './jobs.js';
import type { Term } from './words.js';

/** BM25's `k1` and `b`. */
const [SATURATION, LENGTH_WEIGHT] = [1.2, 0.75];
/** A word counts in full, and one that only begins with the term counts half. Whole numbers add up alike in any order. */
const [WHOLE_WORD, LONGER_WORD] = [2, 1];

export interface Query {
  terms: Term[];
  scopes: Scopes;
  needsAll: boolean;
  limit: number;
}

export interface Ranked {
  seq: number;
  score: number;
}

/** Some slots, and the score of each. */
interface Scores {
  slots: number[];
  scores: number[];
}

/** The slots of some scopes. Scores depend on these alone. */
class Selection {
  count = 0;
  /** By slot. It is infinite for a free slot and for one of another scope, so that no posting counts for those. */
  readonly seqs: Float64Array;
  /** By cell. */
  readonly lengths: Uint32Array;
  /** By field. */
  readonly meanLengths: number[];

  constructor(contents: Contents, scopes: Scopes, fields: number) {
    const wanted = new Set(scopes);
    const isWanted = contents.scopes.map((scope) => scopes === '*' || wanted.has(scope));
    const totals = new Float64Array(fields);
    this.seqs = new Float64Array(contents.pages.length * PAGE_SLOTS).fill(Infinity);
    this.lengths = new Uint32Array(this.seqs.length * fields);
    let slot = 0;
    for (const page of contents.pages) {
      for (let start = 0; start < page.length; start += LENGTHS + fields, slot++) {
        if (!page[start + SEQ] || !isWanted[page[start + SCOPE] as number]) continue;
        this.count++;
        this.seqs[slot] = page[start + SEQ] as number;
        for (let field = 0; field < fields; field++)
          (totals[field] as number) += this.lengths[slot * fields + field] = page[
            start + LENGTHS + field
          ] as number;
      }
    }
    this.meanLengths = Array.from(totals, (total) => total / this.count);
  }
}

/** A block that may hold a form of a term, with the `last` of its segment. */
type Source = [form: string, key: string, last: number];

function sourcesOf({ head }: Contents, { forms, isPrefix }: Term, directories: Map<string, Block>): Source[] {
  const sources: Source[] = [];
  for (const segment of head.segments) {
    const { words } = directories.get(blockKey(segment)) as Block;
    for (const form of forms) {
      let block = rankOf(words, form);
      if (block > 0 && words[block] !== form)
        sources.push([form, blockKey(segment, block - 1), segment.last]);
      for (; isPrefix ? words[block]?.startsWith(form) : words[block] === form; block++)
        sources.push([form, blockKey(segment, block), segment.last]);
    }
  }
  return sources;
}

export class Ranker {
  readonly #cache: Cache;
  /** By field. */
  readonly #boosts: number[];
  #selected: [Contents, scopes: string, Selection] | undefined;
  /** A count for each cell, and each slot's place in a list, from 1. Between steps they are all 0, so jobs share them. */
  #counts = new Uint32Array();
  #places = new Uint32Array();

  constructor(cache: Cache, boosts: number[]) {
    this.#cache = cache;
    this.#boosts = boosts;
  }

  /** Best first. Among equals, the one written last comes first. */
  *rank(contents: Contents, query: Query, unstored?: Commit['puts']): Job<Ranked[]> {
    const selection = this.#select(contents, query.scopes);
    const keys = contents.head.segments.map((segment) => blockKey(segment));
    const directories = yield* this.#cache.blocks(keys, unstored);
    let sums: Scores = { slots: [], scores: [] };
    for (const [index, term] of query.terms.entries()) {
      const sources = sourcesOf(contents, term, directories);
      const blocks = yield* this.#cache.blocks(
        sources.map(([, key]) => key),
        unstored,
      );
      const scores = this.#score(selection, this.#count(selection, term, sources, blocks));
      sums = index === 0 ? scores : this.#combine(sums, scores, query.needsAll);
      if (query.needsAll && sums.slots.length === 0) break;
      if (index % 4 === 3) yield {};
    }
    return best(sums, selection.seqs, query.limit);
  }

  #select(contents: Contents, scopes: Scopes): Selection {
    const key = JSON.stringify(scopes);
    if (this.#selected?.[0] !== contents || this.#selected[1] !== key)
      this.#selected = [contents, key, new Selection(contents, scopes, this.#boosts.length)];
    const selection = this.#selected[2];
    if (this.#counts.length < selection.lengths.length) {
      this.#counts = new Uint32Array(selection.lengths.length);
      this.#places = new Uint32Array(selection.seqs.length);
    }
    return selection;
  }

  /** Adds up how often the term is in each cell, and returns the slots that have it. */
  #count({ seqs }: Selection, { isPrefix }: Term, sources: Source[], blocks: Map<string, Block>): number[] {
    const [counts, places, fields] = [this.#counts, this.#places, this.#boosts.length];
    const slots: number[] = [];
    let [newest, weight] = [0, 0];
    const add = (cell: number, count: number) => {
      const slot = (cell / fields) | 0;
      if (!((seqs[slot] as number) <= newest)) return;
      (counts[cell] as number) += count * weight;
      places[slot] ||= slots.push(slot);
    };
    for (const [form, key, last] of sources) {
      const block = blocks.get(key) as Block;
      const { words } = block;
      newest = last;
      for (let at = rankOf(words, form); isPrefix ? words[at]?.startsWith(form) : words[at] === form; at++) {
        weight = words[at] === form ? WHOLE_WORD : LONGER_WORD;
        block.eachPosting(at, add);
      }
    }
    return slots;
  }

  /** All the words that a term finds count as one, so that a rare ending does not outrank the word itself. */
  #score({ count, lengths, meanLengths }: Selection, slots: number[]): Scores {
    const [counts, places, boosts] = [this.#counts, this.#places, this.#boosts];
    const rarity = Math.log(1 + (count - slots.length + 0.5) / (slots.length + 0.5));
    const scores = slots.map((slot) => {
      let frequency = 0;
      for (let field = 0, cell = slot * boosts.length; field < boosts.length; field++, cell++) {
        if (counts[cell] === 0) continue;
        const length = (lengths[cell] as number) / (meanLengths[field] as number);
        const norm = WHOLE_WORD * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
        frequency += ((boosts[field] as number) * (counts[cell] as number)) / norm;
        counts[cell] = 0;
      }
      places[slot] = 0;
      return (rarity * frequency * (SATURATION + 1)) / (frequency + SATURATION);
    });
    return { slots, scores };
  }

  #combine(sums: Scores, { slots, scores }: Scores, needsBoth: boolean): Scores {
    const places = this.#places;
    const result: Scores = needsBoth ? { slots: [], scores: [] } : { slots: [...slots], scores };
    slots.forEach((slot, index) => (places[slot] = index + 1));
    sums.slots.forEach((slot, index) => {
      const [place, sum] = [(places[slot] as number) - 1, sums.scores[index] as number];
      if (place >= 0 && !needsBoth) (scores[place] as number) += sum;
      else if (place >= 0 || !needsBoth) {
        result.slots.push(slot);
        result.scores.push(place >= 0 ? sum + (scores[place] as number) : sum);
      }
    });
    for (const slot of slots) places[slot] = 0;
    return result;
  }
}

function best({ slots, scores }: Scores, seqs: Float64Array, limit: number): Ranked[] {
  const ranked: Ranked[] = [];
  const trim = () =>
    ranked.sort((left, right) => right.score - left.score || right.seq - left.seq).splice(limit);
  let least: Ranked | undefined;
  // From the end, where the newest are, so that equals seldom displace each other.
  for (let index = slots.length; index-- > 0;) {
    const [score, seq] = [scores[index] as number, seqs[slots[index] as number] as number];
    if (least && (score < least.score || (score === least.score && seq < least.seq))) continue;
    if (ranked.push({ seq, score }) < 2 * limit + 32) continue;
    trim();
    least = ranked.at(-1);
  }
  trim();
  return ranked;
}
