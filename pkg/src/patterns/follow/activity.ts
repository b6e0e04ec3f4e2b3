// What has happened to an item since a version of it.
import type { Json } from '../../common/json.js';
import { versionAfter } from '../../items/versions.js';
import type { Difference } from '../../types/activity.js';
import type { Item, ItemChange, Version } from '../../types/items.js';

/** What has happened to an item since it was last handled or published. */
export interface ItemActivity<Doc = Item> {
  /** The edits, oldest first, each with the time and the `meta` that its writer gave it. */
  changes?: ItemChange[];
  /** The item before them. Absent if it was not there, or if that version cannot be read any more. */
  previous?: Doc;
  /** How the item differs from `previous`. Absent if that cannot be told. */
  diff?: Difference[];
}

/** The versions that an activity leads from and to. */
export interface Span {
  from: Version;
  to: Version;
}

export function isVersion(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((id) => typeof id === 'string');
}

/** An item that has moved away is gone from its scope, though none of its members has changed. */
function removalOf(previous: Item): Difference[] {
  const members = Object.entries(previous).filter(
    ([name]) => !name.startsWith('_') || name === '_attachments',
  );
  return [{ path: [], before: Object.fromEntries(members) as Json }];
}

export function activityOf(
  item: Item | undefined,
  from: Version,
  { changes = [], previous, diff }: ItemActivity,
): ItemActivity & { span: Span } {
  const differences = item ? diff : previous && removalOf(previous);
  return {
    changes,
    ...(previous && { previous }),
    ...(differences && { diff: differences }),
    span: { from, to: versionAfter(from, changes) },
  };
}
