// Full-text search. The work is in `settee/search`.
import type { Fields } from '../common/json.js';
import type { Document } from './documents.js';
import type { Item } from './items.js';

/** What `searchable` from `settee/search` gives. */
export interface Searchable<Field extends string = string> {
  readonly kind: 'searchable';
  readonly fields: readonly Field[];
}

/** The options of `search`. */
export interface SearchOptions {
  /** The most hits to give. Without it there are all, and each is read from storage. */
  limit?: number;
  /** How many of the best to leave out. */
  skip?: number;
  /** Unless it is false, each word also finds the longer words that begin with it. */
  prefix?: boolean;
  /** Whether a hit needs `'all'` the words, which is the default, or `'any'`. */
  match?: 'all' | 'any';
}

/** The place of one word that was found. */
export interface SearchMatch {
  /** As it was given to `searchable`. */
  field: string;
  /** The names and indexes that lead to the text. */
  path: (string | number)[];
  /** In UTF-16 units of the text as it is stored, so `text.slice(start, end)` is the word. */
  start: number;
  end: number;
}

/** An item that a search found. */
export interface SearchHit<T extends object = Fields> {
  item: Item<T>;
  /** Higher is better. It compares only with the scores of the same search. */
  score: number;
  /** By field, and then in the order of the text. */
  matches: SearchMatch[];
}

/** A plain document that a search found. */
export interface DocumentHit<T extends object = Fields> extends Omit<SearchHit, 'item'> {
  doc: Document<T>;
}
