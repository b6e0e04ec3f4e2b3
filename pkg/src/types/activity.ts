// What has changed, when and by whom, and what is yet to be sent.
import type { Fields, Json } from '../common/json.js';
import type { Item, ScopesOptions } from './items.js';

/** When an item was made and last changed, by its writers' clocks. Devices that have the same changes agree on it. */
export interface ItemInfo {
  /** In milliseconds since 1970. Both times are 0 for a seeded or converted item that nobody has edited. */
  createdAt: number;
  updatedAt: number;
  /** That of the latest change. */
  meta?: Json;
}

/** The options of a collection's `changes`. */
export interface ItemChangesOptions extends ScopesOptions {
  /** The `last_seq` of an earlier result on this device. The default is the beginning. */
  since?: number | 'now';
  limit?: number;
  /** Adds each item that is there as `doc`. */
  include_docs?: boolean;
}

/** An item that has changed. */
export interface ChangedItem<T extends object = Fields> {
  id: string;
  scope: string;
  /** Whether it is no longer there. */
  removed: boolean;
  /** Present if it has left only this device. */
  evicted?: true;
  doc?: Item<T>;
}

/** The result of a collection's `changes`. */
export interface ItemChangesResult<T extends object = Fields> {
  results: ChangedItem<T>[];
  last_seq: number;
}

/** One thing that differs between two versions of an item. */
export interface Difference {
  /** Names and indexes that lead to it in the second version. For a removed element, the last is its index in the first. */
  path: (string | number)[];
  /** Absent if it was added. */
  before?: Json;
  /** Absent if it was removed. */
  after?: Json;
  /** Present for an element that has moved within its array: its index in the first version. */
  movedFrom?: number;
}

/** A plain document, or with `collection` and `scope` an item, that has writes which a peer has yet to confirm. */
export interface Unsent {
  id: string;
  collection?: string;
  scope?: string;
}
