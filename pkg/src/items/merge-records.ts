// Merges the records of an item that is not in a database here.
import { fromEngine } from '../common/errors.js';
import type { ItemId } from '../common/record-id.js';
import { mergeRecords } from '../generated/engine.js';
import type { Difference, ItemInfo } from '../types/activity.js';
import type { Document } from '../types/documents.js';
import type { Item, ItemChange, Version } from '../types/items.js';

export interface Merged {
  /** Absent if it was removed or erased. */
  item?: Item;
  info?: ItemInfo;
  changes?: ItemChange[];
  /** The changes after `since`. Absent if the item has not reached that version. */
  recent?: ItemChange[];
  previous?: Item;
  /** In pieces. */
  diff?: Difference[][];
  /** A change lacks its parent, or the `version` has not been reached. */
  lacksRecords: boolean;
}

/** The engine must have been loaded. */
export function mergeItem(
  request: Partial<ItemId> & { version?: Version; withChanges: boolean; since?: Version },
  records: Document[],
): Merged {
  try {
    return JSON.parse(mergeRecords(JSON.stringify(request), JSON.stringify(records))) as Merged;
  } catch (thrown) {
    throw fromEngine(thrown);
  }
}
