// The live forms of the reads that say what has changed, and of the trash.
import { scopesOf } from '../items/scopes.js';
import type { Connection } from '../runtime/connection.js';
import type { Difference, ItemChangesOptions, ItemChangesResult } from '../types/activity.js';
import type { Item, ListOptions, ScopeOptions, Version } from '../types/items.js';
import type { Live, LiveItems } from '../types/live.js';
import { onItem, onItems, onSource } from './dependencies.js';
import { named } from './lists.js';
import { LiveRead } from './live-read.js';

/** The reads of a collection. */
interface Reads<T extends object> {
  name: string;
  all(options: ListOptions): Promise<Item<T>[]>;
  info(ids: never, options?: ScopeOptions): Promise<unknown>;
  changes(options?: ItemChangesOptions): Promise<ItemChangesResult<T>>;
  diff(id: string, from: Version, to?: Version, options?: ScopeOptions): Promise<Difference[]>;
}

export function liveActivity<T extends object>(
  connection: Connection,
  items: Reads<T>,
): Pick<LiveItems<T>, 'info' | 'changes' | 'diff'> {
  return {
    info: (ids: string | readonly string[], options?: ScopeOptions) =>
      new LiveRead(
        connection,
        () => items.info(ids as never, options),
        () => onItems(items.name, [ids].flat(), options),
      ) as Live<never>,
    changes(given) {
      let options = given;
      const read = async () => {
        const result = await items.changes(options);
        // "Now" is when it was first read.
        if (options?.since === 'now') options = { ...options, since: result.last_seq };
        return result;
      };
      return new LiveRead(connection, read, () => onSource(items.name, options));
    },
    diff: (id, from, to, options) =>
      new LiveRead(
        connection,
        () => items.diff(id, from, to, options),
        () => onItem(items.name, id, { ...options, version: from }),
      ),
  };
}

/** A report does not say which items were removed. The feed does, so a write to another item costs one short read. */
export function liveTrash<T extends object>(
  connection: Connection,
  items: Reads<T>,
  options: ListOptions,
): Live<Item<T>[]> {
  let last: { seq: number; list: Item<T>[]; keys: Set<string> } | undefined;
  const keyOf = (id: string, scope = '') => JSON.stringify([id, scope]);
  const read = async () => {
    const [known, scopes] = [last, scopesOf(options)];
    last = undefined;
    const { results, last_seq: seq } = await items.changes({ scopes, since: known?.seq ?? 'now' });
    // The sequence goes back when the database is lost.
    const isSame =
      known &&
      seq >= known.seq &&
      !results.some((row) => row.removed || known.keys.has(keyOf(row.id, row.scope)));
    const list = isSame ? known.list : await items.all(options);
    last = {
      seq,
      list,
      keys: isSame ? known.keys : new Set(list.map((item) => keyOf(item._id, item._scope))),
    };
    return list;
  };
  return named(
    new LiveRead(connection, read, () => onSource(items.name, options)),
    connection,
    items.name,
    'trash',
  );
}
