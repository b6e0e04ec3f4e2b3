// Merges the records of an item that is not in a database here.
import { fromEngine } from '../common/errors.js';
import type { ItemId } from '../common/record-id.js';
import { mergeRecords } from '../generated/engine.js';
import type { Document } from '../types/documents.js';
import type { Item, ItemChange, Version } from '../types/items.js';

export interface Merged {
  /** Absent if it was removed or erased. */
  item?: Item;
  changes?: ItemChange[];
  /** A change lacks its parent, or the `version` has not been reached. */
  lacksRecords: boolean;
}

/** The engine must have been loaded. */
export function mergeItem(
  request: Partial<ItemId> & { version?: Version; withChanges: boolean },
  records: Document[],
): Merged {
  try {
    return JSON.parse(mergeRecords(JSON.stringify(request), JSON.stringify(records))) as Merged;
  } catch (thrown) {
    throw fromEngine(thrown);
  }
}
