// Turns a collection's views into what the indexer runs: over upgraded items, or over events one by one.
import { badRequest } from './errors.js';
import type { Item, ItemChange } from './item-types.js';
import { type Fields, checkObject, isObject } from './json.js';
import type { Emit, QueryOptions } from './query/types.js';
import type { Shape } from './schema/shape.js';
import { type LoggedEvent, type TimelineOptions, toEvents } from './stream-types.js';

export const TIMELINE = '_timeline';

type Mapper<Input> = (input: Input, emit: Emit) => unknown;

/** The id is escaped, since some different strings collate as equal. */
function timelineKey({ time, stream, index }: LoggedEvent<unknown>, nudge = 0): unknown[] {
  return [time, encodeURIComponent(stream), index + nudge];
}

export function timelineQuery({
  scope,
  since,
  until,
  after,
  limit,
  descending,
}: TimelineOptions): QueryOptions {
  const bound = (time: Date | number | undefined) => {
    if (time !== undefined && !Number.isFinite(Number(time)))
      throw badRequest('The options `since` and `until` must be Dates or times in milliseconds.');
    return time === undefined ? undefined : [Number(time)];
  };
  const [first, last] = descending ? [bound(until), bound(since)] : [bound(since), bound(until)];
  const startkey = after ? timelineKey(checkObject(after, 'option `after`'), descending ? -0.5 : 0.5) : first;
  return { scope, startkey, endkey: last, limit, descending } as QueryOptions;
}

function eachEvent(map: Mapper<LoggedEvent>): Mapper<{ _id: string; changes: ItemChange[] }> {
  return ({ _id, changes }, emit) => {
    let time = 0;
    for (const [index, event] of toEvents<LoggedEvent['value']>(changes).entries()) {
      // A slow clock must not put an event before one that it follows.
      time = Math.max(time, event.at);
      const result = map({ ...event, stream: _id, index, time }, emit);
      // The indexer refuses it.
      if (result instanceof Promise) return result;
    }
  };
}

function adapt(view: unknown, shape: Shape | undefined): unknown {
  if (!isObject(view) || typeof view.map !== 'function' || view.from !== undefined) return view;
  const map = view.map as Mapper<unknown>;
  // An index is known by the text of its map, which the wrapper hides.
  const version = [String(map), view.version];
  if (view.events) return { ...view, version, map: eachEvent(map) };
  if (!shape?.version) return view;
  return {
    ...view,
    version: [...version, shape.version],
    map: (item: Item, emit: Emit) => map(shape.upgrade(item), emit),
  };
}

export function viewsToRun(
  { views = {}, timeline }: { views?: object; timeline?: boolean },
  shape: Shape | undefined,
): Fields {
  const all = {
    ...checkObject(views, 'option `views`'),
    ...(timeline === true && {
      [TIMELINE]: { events: true, map: (event: LoggedEvent, emit: Emit) => emit(timelineKey(event), event) },
    }),
  };
  return Object.fromEntries(Object.entries(all).map(([name, view]) => [name, adapt(view, shape)]));
}
