// A view's functions as the engine calls them: in batches, on JSON text, and never throwing.
import type { Json } from '../common/json.js';
import { typeName } from '../common/realms.js';
import { ViewError } from '../common/view-error.js';
import type { IndexCode, UpgradeCode } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';
import type { Emit } from '../types/queries.js';
import type { DocumentHit, SearchOptions } from '../types/search.js';
import type { Reducer } from './reducers.js';

/** A slow map hands back what it has after this long, so that the page can run. */
const SLICE_MILLISECONDS = 8;

export type Mapper = (input: { _id?: string; key?: Json }, emit: Emit) => unknown;

/** What the engine is told. Any change to it makes a new index. */
export interface IndexIdentity {
  name: string;
  collection: string | undefined;
  fields?: readonly string[];
  group_level?: number;
  /** The source of each function, or the name of a built-in one. */
  map?: string;
  reduce?: string;
  version?: unknown;
  /** Whether it maps each item's changes, in place of its value. */
  events?: boolean;
  /** Whether its rows are in the order of their keys across all scopes, and not scope by scope. */
  crossing?: true;
  /** All that the rows of a packed index depend on. */
  packed?: unknown;
  /** Whether each item comes with `_info`. */
  info?: boolean;
}

/** Which functions may have changed their behaviour without changing their text. The engine checks their results. */
export interface Doubts {
  map?: boolean;
  reduce?: boolean;
  /** Whether the app has promised to change a `version` then. */
  versioned?: boolean;
}

/** What a search may ask of the indexer. */
export interface Upkeep {
  catchUp(index: Index, summarise: boolean): Promise<unknown>;
  follow(index: Index): void;
}

/** The work of an index that lays out its own rows. It comes from `settee/search`. */
export interface PackedIndex {
  /** Does one commit's worth, and resolves to whether more is due. `merges` stands for a view's summaries. */
  advance(connection: Connection, merges: boolean): Promise<boolean>;
  /** Drops the words that nothing has any more. */
  compact(connection: Connection): Promise<void>;
  search(
    connection: Connection,
    upkeep: Upkeep,
    text: string,
    options?: SearchOptions,
  ): Promise<DocumentHit[]>;
}

interface Code {
  map?: Mapper;
  reduce?: Reducer;
  upgrade?: UpgradeCode;
  doubts?: Doubts;
}

/** As CouchDB stores what a function gives: null for what JSON lacks, and U+FFFD for a lone surrogate. */
function stringify(value: unknown): string {
  const text = JSON.stringify(value) ?? 'null';
  if (!text.includes('\\ud')) return text;
  return text.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape === '\\\\' ? escape : '\ufffd'));
}

/** Unlike other faults of a map, this one would cost every row, so it fails the query. */
class AsyncResult extends TypeError {}

function rejectPromise(result: unknown): void {
  if (typeof result !== 'object' || typeName(result) !== 'Promise') return;
  (result as Promise<unknown>).catch(() => {});
  throw new AsyncResult('It returned a promise, but the functions of a view cannot be async.');
}

export class Index implements IndexCode {
  readonly definition: string;
  readonly doubts: string;
  declare readonly packed?: PackedIndex;
  /** Whether it, or a view that it is chained to, has a `version`. */
  readonly isVersioned: boolean;
  readonly upgrade: UpgradeCode | undefined;
  /** The documents that the map threw on. The engine may map one twice, so they wait here for its commit. */
  readonly skipped = new Map<string, ViewError>();
  /** Shared along a chain, since work on one view runs the functions of those before it. */
  readonly #last: { failure?: ViewError };
  readonly #map: Mapper | undefined;
  readonly #reduce: Reducer | undefined;
  readonly #code: Code;
  #crossing: Index | undefined;

  constructor(
    readonly identity: IndexIdentity,
    readonly parent: Index | undefined,
    code: Code = {},
  ) {
    const { map, reduce, upgrade, doubts = {} } = (this.#code = code);
    this.definition = stringify(identity);
    this.doubts = JSON.stringify(doubts);
    this.isVersioned = Boolean(doubts.versioned || parent?.isVersioned);
    this.upgrade = upgrade;
    this.#map = map;
    this.#reduce = reduce;
    this.#last = parent ? parent.#last : {};
  }

  /** The same rows in their order across scopes. Nothing of it is stored until a query needs it. */
  get crossing(): Index {
    return (this.#crossing ??= new Index({ ...this.identity, crossing: true }, this.parent, this.#code));
  }

  /** Why a function last gave the engine nothing. */
  get failure(): ViewError | undefined {
    return this.#last.failure;
  }

  map(documents: string): string | undefined {
    const map = this.#map;
    const lines: string[] = [];
    const inputs = JSON.parse(documents) as Parameters<Mapper>[0][];
    const deadline = performance.now() + SLICE_MILLISECONDS;
    for (const input of inputs) {
      const id = input._id ?? JSON.stringify(input.key);
      const emitted: unknown[] = [];
      try {
        rejectPromise(map?.(input, (key, value) => void emitted.push(key, value)));
        lines.push(stringify(emitted));
      } catch (cause) {
        const error = new ViewError(this.identity.name, id, 'map', cause);
        if (cause instanceof AsyncResult) return void (this.#last.failure = error);
        this.skipped.set(id, error);
        lines.push('[]');
      }
      if (lines.length % 4 === 1 && performance.now() > deadline) break;
    }
    return lines.join('\n');
  }

  /** What one document emits, as a JSON array of keys and values in turn. It throws if the map is async. */
  emittedBy(document: string): string {
    const emitted: unknown[] = [];
    try {
      const input = JSON.parse(document) as Parameters<Mapper>[0];
      const map = this.#map;
      rejectPromise(map?.(input, (key, value) => void emitted.push(key, value)));
      return stringify(emitted);
    } catch (cause) {
      if (cause instanceof AsyncResult) throw cause;
      return '[]';
    }
  }

  reduce(keys: string | undefined, values: string): string | undefined {
    try {
      return this.#reduceParsed(this.#parseKeys(keys), JSON.parse(values) as Json[], keys === undefined);
    } catch (cause) {
      const id = keys === undefined ? undefined : this.#culprit(keys, values);
      this.#last.failure = new ViewError(this.identity.name, id, 'reduce', cause);
      return undefined;
    }
  }

  /** The built-in functions never look at them. */
  #parseKeys(keys: string | undefined): [Json, string][] | null {
    return keys === undefined || this.identity.reduce?.startsWith('_s')
      ? null
      : (JSON.parse(keys) as [Json, string][]);
  }

  #reduceParsed(keys: [Json, string][] | null, values: Json[], rereduce: boolean): string {
    const reduce = this.#reduce;
    const result = reduce?.(keys, values, rereduce);
    rejectPromise(result);
    return stringify(result);
  }

  /** The first row that the function fails on by itself, or else the first of all. */
  #culprit(keysText: string, valuesText: string): string | undefined {
    const [keys, values] = [JSON.parse(keysText) as [Json, string][], JSON.parse(valuesText) as Json[]];
    const failsAlone = (key: [Json, string], position: number) => {
      try {
        return !this.#reduceParsed([key], values.slice(position, position + 1), false);
      } catch {
        return true;
      }
    };
    return (keys.find(failsAlone) ?? keys[0])?.[1];
  }
}
