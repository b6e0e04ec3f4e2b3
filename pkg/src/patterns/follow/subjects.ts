// What a feed speaks of: plain documents, and the items behind change records.
import type { Document } from '../../types/documents.js';
import type { Item } from '../../types/items.js';
import type { StreamEvent } from '../../types/streams.js';
import { splitId } from '../ids.js';
import type { Subject } from './checkpoint.js';

/** A subject as it is now. */
export interface Current extends Subject {
  doc?: Document | Item;
  deleted?: true;
  purged?: true;
  events?: StreamEvent[];
}

export const ROWS_PER_PAGE = 100;
export const RECORD_ID = /^~(?:[^:%]|%25|%3A)*(?::(?:[^:%]|%25|%3A)+){2}:(?:[0-9a-f]{32}|blob-[0-9a-f]{64})$/;

export function subjectOf(documentId: string): Subject {
  if (!RECORD_ID.test(documentId)) return { id: documentId };
  const [scope, collection, id = ''] = splitId(documentId.slice(1));
  return { id, collection, scope };
}

export function stateOf(subject: Subject, doc: Current['doc']): Current {
  const { id, collection, scope } = subject;
  return {
    id,
    ...(collection !== undefined && { collection, scope }),
    ...(doc ? { doc } : { deleted: true }),
  };
}
