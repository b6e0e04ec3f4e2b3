// The id of a change record, for code that must run without the engine: the validator, and readers of a server's feed.
import { joinId, splitId } from './ids.js';

const PART = '(?:[^:%]|%25|%3A)';

/** Its groups are the scope, the collection, the item and the record's name. It keeps to ES5, for the validator. */
export const RECORD_ID = /* @__PURE__ */ new RegExp(
  `^~(${PART}*):(${PART}+):(${PART}+):([0-9a-f]{32}|blob-[0-9a-f]{64})$`,
);

export interface ItemId {
  scope: string;
  collection: string;
  id: string;
}

/** Undefined for the id of a plain document. */
export function parseRecordId(documentId: string): (ItemId & { isBlob: boolean }) | undefined {
  if (!RECORD_ID.test(documentId)) return undefined;
  const [scope, collection, id, name] = splitId(documentId.slice(1)) as [string, string, string, string];
  return { scope, collection, id, isBlob: name.startsWith('blob-') };
}

/** What the ids of an item's records have before their last colon. */
export function recordPrefix({ scope = '', collection = '', id }: Partial<ItemId> & { id: string }): string {
  return `~${joinId(scope, collection, id)}`;
}
