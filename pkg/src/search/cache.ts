// Reads the rows of a search index, and keeps what it has decoded.
import type { Fields } from '../common/json.js';
import { Block } from './blocks.js';
import { decodeText } from './bytes.js';
import {
  type Contents,
  EMPTY,
  FOREIGN,
  HEAD_KEY,
  type Head,
  SCOPES_KEY,
  decodePage,
  pageKey,
} from './contents.js';
import { type Commit, type FeedRecord, type Job, damaged } from './jobs.js';
import { Recent } from './recent.js';
import { segmenterFingerprint } from './words.js';

const [BLOCK_BYTES, VALUE_BYTES] = [16 << 20, 8 << 20];

export function* readRows(keys: string[]): Job<Uint8Array[]> {
  if (keys.length === 0) return [];
  const { rows } = yield { get: keys };
  if (rows.includes(undefined)) throw damaged();
  return rows as Uint8Array[];
}

function parseHead(text: string): Head {
  const head = text ? (JSON.parse(text) as Head) : EMPTY.head;
  return head.segmenter === undefined || head.segmenter === segmenterFingerprint() ? head : FOREIGN;
}

export class Cache {
  readonly #fields: number;
  #contents = EMPTY;
  #head = EMPTY.head;
  #headText = '';
  readonly #blocks = new Recent<Block>(BLOCK_BYTES, (block) => block.size);
  readonly #values = new Recent<string>(VALUE_BYTES, (text) => 2 * text.length + 100);

  constructor(fields: number) {
    this.#fields = fields;
  }

  /** The head, and up to `limit` of the records that the index lacks. */
  *head(limit: number): Job<[Head, FeedRecord[]]> {
    // The head has seldom moved, so the feed is asked in the same step.
    const guess = this.#head.seq;
    const { rows, records } = yield { get: [HEAD_KEY], after: [guess], limit };
    const text = rows[0] ? decodeText(rows[0]) : '';
    if (text !== this.#headText) [this.#head, this.#headText] = [parseHead(text), text];
    const head = this.#head;
    return [head, head.seq === guess ? records : (yield { after: [head.seq], limit }).records];
  }

  *contents(head: Head): Job<Contents> {
    const known = this.#contents;
    if (known.head === head) return known;
    const stale = [...head.pages.keys()].filter((page) => head.pages[page] !== known.head.pages[page]);
    const hasNewScopes = head.scopes !== undefined && head.scopes !== known.head.scopes;
    const rows = yield* readRows([...stale.map(pageKey), ...(hasNewScopes ? [SCOPES_KEY] : [])]);
    const pages = known.pages.slice(0, head.pages.length);
    for (const [index, page] of stale.entries()) {
      pages[page] = decodePage(rows[index] as Uint8Array, this.#fields);
      if (index % 64 === 63) yield {};
    }
    const scopes = hasNewScopes
      ? (JSON.parse(decodeText(rows.at(-1) as Uint8Array)) as string[])
      : known.scopes.slice(0, head.scopes === undefined ? 0 : undefined);
    return (this.#contents = { head, pages, scopes });
  }

  /** Takes what this tab has just written, which saves reading it back. */
  keep(contents: Contents): void {
    this.#contents = contents;
    [this.#head, this.#headText] = [contents.head, JSON.stringify(contents.head)];
  }

  /** `unstored` has the rows that are only in memory. */
  *blocks(keys: string[], unstored?: Commit['puts']): Job<Map<string, Block>> {
    const [found, missing] = [new Map<string, Block>(), [] as string[]];
    for (const key of new Set(keys)) {
      const [row, block] = [unstored?.get(key), this.#blocks.get(key)];
      if (row) found.set(key, new Block(row));
      else if (block) found.set(key, block);
      else missing.push(key);
    }
    for (const [index, row] of (yield* readRows(missing)).entries()) {
      const key = missing[index] as string;
      found.set(key, this.#blocks.set(key, new Block(row)));
      if (index % 32 === 31) yield {};
    }
    return found;
  }

  /** The documents or items at these sequence numbers, as new objects. Typing, and a live search, meet the same again. */
  *values({ segments }: Head, seqs: number[]): Job<Fields[]> {
    // The segment's id tells it from whatever had that number before the database was lost.
    const keys = seqs.map((seq) => `${segments.find(({ last }) => seq <= last)?.id}.${seq}`);
    const texts = keys.map((key) => this.#values.get(key));
    const after = seqs.filter((_, index) => texts[index] === undefined).map((seq) => seq - 1);
    const records = after.length > 0 ? (yield { after, limit: 1 }).records.reverse() : [];
    return texts.map((text, index) => {
      if (text !== undefined) return JSON.parse(text) as Fields;
      const record = records.pop();
      if (!record?.value || record.seq !== seqs[index]) throw damaged();
      this.#values.set(keys[index] as string, JSON.stringify(record.value));
      return record.value;
    });
  }
}
