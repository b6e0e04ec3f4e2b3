// What queries of a collection read in place of its stored items: their upgrades, or their events one by one.
import { badRequest } from '../common/errors.js';
import { checkObject } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { typeName } from '../common/realms.js';
import type { UpgradeCode } from '../generated/engine.js';
import { toEvents } from '../items/events.js';
import { type Shape, VERSION, versionOf } from '../schema/shape.js';
import type { Item, ItemChange } from '../types/items.js';
import type { Emit, QueryOptions } from '../types/queries.js';
import type { LoggedEvent, TimelineOptions } from '../types/streams.js';

export const TIMELINE = '_timeline';

type Mapper<Input> = (input: Input, emit: Emit) => unknown;

/** The id is escaped, since some different strings collate as equal. */
function timelineKey({ time, stream, index }: LoggedEvent<unknown>, nudge = 0): unknown[] {
  return [time, encodeURIComponent(stream), index + nudge];
}

export function timelineQuery(options: TimelineOptions | undefined): QueryOptions {
  const names = {
    scope: true,
    since: true,
    until: true,
    after: true,
    limit: true,
    descending: true,
  } as const;
  const { scope, since, until, after, limit, descending } = knownOptions(options, names, '`timeline`');
  const bound = (time: Date | number | undefined) => {
    if (time !== undefined && !Number.isFinite(Number(time)))
      throw badRequest('The options `since` and `until` must be Dates or times in milliseconds.');
    return time === undefined ? undefined : [Number(time)];
  };
  const [first, last] = descending ? [bound(until), bound(since)] : [bound(since), bound(until)];
  const startkey = after ? timelineKey(checkObject(after, 'option `after`'), descending ? -0.5 : 0.5) : first;
  return { scope, startkey, endkey: last, limit, descending } as QueryOptions;
}

/** Some of a stream's changes, with the index and the time that the events before them have reached. */
interface Chunk {
  _id: string;
  index: number;
  time: number;
  changes: ItemChange[];
}

export function eachEvent(map: Mapper<LoggedEvent>): Mapper<Chunk> {
  return ({ _id: stream, index, time, changes }, emit) => {
    for (const event of toEvents<LoggedEvent['value']>(changes)) {
      // A slow clock must not put an event before one that it follows.
      time = Math.max(time, event.at);
      const result = map({ ...event, stream, index: index++, time }, emit);
      // The indexer refuses it.
      if (typeName(result) === 'Promise') return result;
    }
  };
}

export const TIMELINE_VIEW = {
  events: true,
  map: (event: LoggedEvent, emit: Emit) => emit(timelineKey(event), event),
};

/** Turns a stored item's JSON into what storing its upgrade would make of it. One whose upgrade fails stays as it is. */
export function upgradeCode(shape: Shape): UpgradeCode {
  return (text) => {
    const stored = JSON.parse(text) as Item;
    if (versionOf(stored) >= shape.version) return undefined;
    const item = shape.upgrade(stored);
    return item._invalid ? undefined : JSON.stringify({ ...item, [VERSION]: shape.version });
  };
}
