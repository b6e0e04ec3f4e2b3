// What a feed speaks of: plain documents, and the items behind change records.
import { parseRecordId } from '../../common/record-id.js';
import type { Document } from '../../types/documents.js';
import type { Item } from '../../types/items.js';
import type { StreamEvent } from '../../types/streams.js';
import type { Subject } from './checkpoint.js';

/** A subject as it is now. */
export interface SubjectState extends Subject {
  doc?: Document | Item;
  deleted?: true;
  purged?: true;
  events?: StreamEvent[];
}

export const ROWS_PER_PAGE = 100;

export function subjectOf(documentId: string): Subject {
  const record = parseRecordId(documentId);
  return record ? { id: record.id, collection: record.collection, scope: record.scope } : { id: documentId };
}

export function stateOf(subject: Subject, doc: SubjectState['doc']): SubjectState {
  const { id, collection, scope } = subject;
  return {
    id,
    ...(collection !== undefined && { collection, scope }),
    ...(doc ? { doc } : { deleted: true }),
  };
}
