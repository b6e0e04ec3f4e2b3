// What a feed speaks of: plain documents, and the items behind change records.
import { parseRecordId } from '../../common/record-id.js';
import type { ItemInfo } from '../../types/activity.js';
import type { Document } from '../../types/documents.js';
import type { Item, Version } from '../../types/items.js';
import type { StreamEvent } from '../../types/streams.js';
import type { StoredError } from '../failures.js';
import type { ItemActivity, Span } from './activity.js';
import type { Subject } from './checkpoint.js';

/** What to read of an item, beside its value. */
export interface Details {
  events?: boolean;
  info?: boolean;
}

/** How far a consumer has got with one item. */
export interface Bookmark {
  rev: unknown;
  epoch: string | undefined;
  handled: Version | undefined;
  /** The version at which it was set aside. */
  failed: Version | undefined;
}

/** Gives items their bookmarks, for a consumer that is told what has changed. */
export type FindBookmarks = <Row extends Subject>(
  items: Row[],
  signal?: AbortSignal,
) => Promise<(Row & { bookmark?: Bookmark })[]>;

/** A subject as it is now. */
export interface SubjectState extends Subject, ItemActivity {
  doc?: Document | Item;
  deleted?: true;
  purged?: true;
  events?: StreamEvent[];
  info?: ItemInfo;
  span?: Span;
  bookmark?: Bookmark;
  /** Says why some of its records were left out. */
  fault?: StoredError;
  /** Because of that, nothing can be said of it, not even that it is absent. */
  isUnreadable?: boolean;
}

export const ROWS_PER_PAGE = 100;

export function subjectOf(documentId: string): Subject {
  const record = parseRecordId(documentId);
  return record ? { id: record.id, collection: record.collection, scope: record.scope } : { id: documentId };
}

/** What the app's functions are shown of it. */
export function shownOf({ ...state }: SubjectState & { seq?: unknown }): SubjectState {
  delete state.seq;
  delete state.span;
  delete state.bookmark;
  delete state.fault;
  delete state.isUnreadable;
  return state;
}

export function stateOf(subject: Subject, doc: SubjectState['doc']): SubjectState {
  const { id, collection, scope } = subject;
  return {
    id,
    ...(collection !== undefined && { collection, scope }),
    ...(doc ? { doc } : { deleted: true }),
  };
}
