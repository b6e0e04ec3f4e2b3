// Reads an item's changes as the events of a stream.
import type { ItemChange } from '../types/items.js';
import type { StreamEvent } from '../types/streams.js';

export function toEvents<Value>(changes: ItemChange[]): StreamEvent<Value>[] {
  return changes.flatMap(({ ops, ...change }) =>
    ops.filter(({ op }) => op === 'event').map(({ value }) => ({ ...change, value: value as Value })),
  );
}
