import { checkFunction } from '../common/checks.js';
import { badRequest, ignore } from '../common/errors.js';
import { type Json, encodeOptions, toJson } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { isSameData } from '../common/same-data.js';
import { toEvents } from '../items/events.js';
import { versionAfter } from '../items/versions.js';
import type { Connection } from '../runtime/connection.js';
import type { Item, ItemChange, Version } from '../types/items.js';
import type { AppendOptions, Fork, StreamEvent } from '../types/streams.js';
import { commit } from '../writes/commit.js';
import type { Edit } from '../writes/edit.js';

/** What a reducer made of a stream up to a version. */
interface Reduction {
  initial: unknown;
  state: unknown;
  version: string[];
  /** The id of the change that came last in the order. */
  last: string | undefined;
}

/** For each database and reducer, by stream, least recently used first. */
const reductions = new WeakMap<Connection, WeakMap<object, Map<string, Reduction>>>();
const STREAMS_PER_REDUCER = 1000;

function reductionsBy(connection: Connection, reducer: object): Map<string, Reduction> {
  const byReducer = reductions.get(connection) ?? new WeakMap<object, Map<string, Reduction>>();
  const byStream = byReducer.get(reducer) ?? new Map<string, Reduction>();
  reductions.set(connection, byReducer.set(reducer, byStream));
  return byStream;
}

function copyState<State>(state: State): State {
  try {
    return structuredClone(state);
  } catch {
    throw badRequest("A stream's state must be data that `structuredClone` can copy.", 'invalid_value');
  }
}

/** The events of one item. They are never changed, and every replica lists them in the same order. */
export class Stream<Value = Json> {
  /** @internal */
  readonly [Symbol.toStringTag] = 'Stream';
  readonly #connection: Connection;
  readonly #item: { collection: string; scope: string; id: string };

  /** @internal */
  constructor(connection: Connection, item: { collection: string; scope: string; id: string }) {
    this.#connection = connection;
    this.#item = item;
  }

  /** Adds an event after all that are here, which also joins a fork. Resolves to the new version. */
  async append(value: Value, options?: AppendOptions): Promise<string[]> {
    const event = toJson(value, 'event');
    if (event === undefined) throw badRequest('An event may not be undefined.', 'invalid_value');
    const { expectedVersion, meta } = knownOptions(
      options,
      { expectedVersion: true, meta: true },
      '`append`',
    );
    const edit: Edit = { action: 'append', ...this.#item, value: event, expectedVersion, meta };
    return [(await commit(this.#connection, { edits: [edit] })).edited[0]?.change as string];
  }

  /** Lists the events, each after those that it follows. With `after`, only those that this version lacks. */
  async events(options?: { after?: Version }): Promise<StreamEvent<Value>[]> {
    const { after = [] } = knownOptions(options, { after: true }, '`events`');
    return toEvents(await this.#changes(after));
  }

  /** The ids of the events that nothing follows yet. More than one means that the history has forked. */
  async version(): Promise<string[]> {
    const item = await this.#connection.call((engine) => engine.getItem(encodeOptions(this.#item)));
    // An item that was removed keeps its events.
    return item ? (JSON.parse(item) as Item)._version : versionAfter([], await this.#changes([]));
  }

  /** Lists every fork, oldest first, also those that have been joined since. */
  async forks(): Promise<Fork[]> {
    const children = new Map<string | null, string[]>();
    for (const { id, parents } of await this.#changes([]))
      for (const parent of parents.length > 0 ? parents : [null])
        children.set(parent, [...(children.get(parent) ?? []), id]);
    return [...children]
      .filter(([, ids]) => ids.length > 1)
      .map(([after, branches]) => ({ after, branches }));
  }

  /**
   * Reduces the events in order. Called again with the same function and an equal `initial`, it reduces only those
   * that are new, unless a fork has arrived. The state is copied, so it must be plain data, and may be changed in place.
   */
  async state<State>(
    reducer: (state: State, value: Value, event: StreamEvent<Value>) => State,
    initial: State,
  ): Promise<State> {
    checkFunction(reducer, 'reducer');
    const [cache, key] = [reductionsBy(this.#connection, reducer), JSON.stringify(this.#item)];
    const start = copyState(initial);
    const [from, changes] = await this.#continue(cache.get(key), start);
    let state = copyState(from.state as State);
    for (const event of toEvents<Value>(changes)) state = reducer(state, event.value, event);
    const reduction = {
      initial: start,
      state: copyState(state),
      version: versionAfter(from.version, changes),
      last: changes.at(-1)?.id ?? from.last,
    };
    cache.delete(key);
    cache.set(key, reduction);
    if (cache.size > STREAMS_PER_REDUCER) cache.delete(cache.keys().next().value as string);
    return state;
  }

  /** Where to go on from, and the changes that follow it in the order. */
  async #continue(cached: Reduction | undefined, initial: unknown): Promise<[Reduction, ItemChange[]]> {
    if (cached?.last && isSameData(cached.initial, initial)) {
      // Some of what was reduced may have been discarded, erased or evicted.
      const changes = await this.#changes(cached.version).catch(ignore('version_unavailable'));
      // If the first new change follows the last old one, all the new sort after all the old.
      if (changes && (changes[0]?.parents.includes(cached.last) ?? true)) return [cached, changes];
    }
    return [{ initial, state: initial, version: [], last: undefined }, await this.#changes([])];
  }

  #changes(after: Version): Promise<ItemChange[]> {
    return this.#connection.rows((engine) =>
      engine.history(encodeOptions({ ...this.#item, version: after })),
    );
  }
}
