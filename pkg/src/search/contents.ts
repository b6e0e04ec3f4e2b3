// What a search index holds as of one commit, and the keys of its rows. docs/internals/storage.md gives the format.
//
// Each document or item has a slot, which says at which sequence number it was indexed. Its words are in the segment
// of that number. An edit adds a new segment and moves the slot on, and that alone voids the old postings.
import { utf8 } from '../common/bytes.js';
import { Reader, Writer } from './bytes.js';
import type { Commit } from './jobs.js';

export const PAGE_BITS = 9;
export const PAGE_SLOTS = 1 << PAGE_BITS;
/** A slot is its sequence number or 0 if it is free, the number of its scope, and how many words each field has. */
export const [SEQ, SCOPE, LENGTHS] = [0, 1, 2];

export const HEAD_KEY = 'head';
export const SCOPES_KEY = 'scopes';
export const pageKey = (page: number): string => `p${page}`;
export const slotKey = (scope: string, id: string): string => `i${scope.length}:${scope}${id}`;
/** The directory comes after the last block. */
export const blockKey = (segment: Segment, block = segment.blocks): string => `b${segment.id}.${block}`;

/** It never changes, but for `live`. */
export interface Segment {
  id: string;
  /** It has the words of the slots whose numbers are above the previous segment's `last`, up to this. */
  last: number;
  blocks: number;
  bytes: number;
  /** How many slots it was made for, and how many of those have not moved on. */
  slots: number;
  live: number;
}

export interface Head {
  /** How far the feed has been read. */
  seq: number;
  /** Oldest first. */
  segments: Segment[];
  /** The stamp of each page of slots, and that of the list of scopes. */
  pages: string[];
  scopes?: string;
  /** The fingerprint of the segmenter, once that has cut any text. */
  segmenter?: string;
}

export interface Contents {
  readonly head: Head;
  readonly pages: readonly Float64Array[];
  readonly scopes: readonly string[];
}

export const EMPTY: Contents = { head: { seq: 0, segments: [], pages: [] }, pages: [], scopes: [] };

/** Stands for the head of an index that another segmenter has cut. The next update starts afresh. */
export const FOREIGN: Head = { ...EMPTY.head };

/** Drawn anew for each write of a row, so that a cache is never misled by another tab or by a commit that failed. */
export function newStamp(): string {
  const [high = 0, low = 0] = crypto.getRandomValues(new Uint32Array(2));
  return ((high >>> 16) * 2 ** 32 + low).toString(36);
}

export function segmentKeys(segment: Segment): string[] {
  return Array.from({ length: segment.blocks + 1 }, (_, block) => blockKey(segment, block));
}

/** `rows` are its blocks and their directory, which go into `puts`. */
export function addSegment(rows: Uint8Array[], last: number, slots: number, puts: Commit['puts']): Segment {
  const bytes = rows.reduce((sum, row) => sum + row.length, 0);
  const segment = { id: newStamp(), last, blocks: rows.length - 1, bytes, slots, live: slots };
  rows.forEach((row, block) => puts.set(blockKey(segment, block), row));
  return segment;
}

export function commitOf(head: Head, puts: Commit['puts'], slight: boolean): Commit {
  puts.set(HEAD_KEY, utf8(JSON.stringify(head)));
  return { puts, seq: head.seq, rows: head.segments.reduce((sum, { live }) => sum + live, 0), slight };
}

export function encodePage(page: Float64Array): Uint8Array {
  const out = new Writer();
  for (const number of page) out.number(number);
  return out.take();
}

export function decodePage(bytes: Uint8Array, fields: number): Float64Array {
  const [page, reader] = [new Float64Array(PAGE_SLOTS * (LENGTHS + fields)), new Reader(bytes)];
  for (let place = 0; place < page.length; place++) page[place] = reader.number();
  return page;
}

export function seqOf({ pages }: Contents, slot: number, fields: number): number {
  return pages[slot >> PAGE_BITS]?.[(slot % PAGE_SLOTS) * (LENGTHS + fields) + SEQ] ?? 0;
}
