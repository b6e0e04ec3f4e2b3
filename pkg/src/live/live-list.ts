// A list that is patched with what changed. It holds its rows from the start of its range, those that it skips too.
import type { IsTouched } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import type { Round } from './hub.js';
import { LiveValue, type Verdict } from './live-value.js';
import type { Change, Snapshot, Source } from './snapshot.js';

/** What a row sorts by. */
export type Place = unknown[];

export interface Entry {
  /** That of its document's or item's changes. */
  key: string;
  /** The app has this object, and may have changed it. */
  row: object;
  text: string;
  /** Worked out from `text` when it is first needed. */
  place?: Place;
}

/** What differs between `all`, `allDocs`, `query` and `find`. A method that is unsure throws, and the list is read afresh. */
export interface ListKind {
  source: Source;
  usesIndexes?: boolean;
  isTouched: IsTouched;
  /** Reads up to `limit` rows. `held` are the rows before them. */
  read(snapshot: Snapshot, limit: number, held: Entry[]): Promise<Entry[]>;
  placeOf(row: never): Place;
  compare(left: Place, right: Place): number;
  /** False if the change leaves its rows as they were. */
  alters?(change: Change): boolean;
  /** Where it may have rows afterwards. */
  placesAfter(change: Change): Place[];
  /** The rows that these have afterwards. */
  load(snapshot: Snapshot, changes: Change[]): Promise<Entry[]>;
  /** Whether the round changes the rest of the result. With `apply`, it is taken into account. */
  recounts?(round: Round, changes: Change[], apply: boolean): boolean;
  /** The rest of the result. `last` is its last row, if it has one. */
  reply?(snapshot: Snapshot, last: Entry | undefined): object | Promise<object>;
  /** The member that holds the rows. With none, they are the result. */
  member?: string;
}

export function unsure(): never {
  throw new Error('The list cannot be patched.');
}

/** @internal */
export class LiveList<T> extends LiveValue<T> {
  readonly #kind: ListKind;
  readonly #skip: number;
  /** A page holds one row more than it shows. */
  readonly #isPage: boolean;
  /** It may grow. */
  limit: number;
  #entries: Entry[] = [];
  #byKey = new Map<string, Entry[]>();
  /** Whether the entries reach the end of the range. */
  #hasEnded = false;
  #last: { shown: Entry[]; rows: object[]; reply: string | undefined; value: T } | undefined;

  constructor(connection: Connection, kind: ListKind, skip: number, limit: number, isPage = false) {
    super(connection, [kind.source]);
    this.#kind = kind;
    this.#skip = skip;
    this.limit = limit;
    this.#isPage = isPage;
  }

  protected judge(round: Round): Verdict {
    try {
      const changes = this.#changesIn(round);
      if (changes.some((change) => this.#concerns(change))) return true;
      return !this.#isPage && this.#kind.recounts?.(round, changes, false) ? 'counts' : false;
    } catch {
      return true;
    }
  }

  protected async update(afresh: boolean): Promise<T> {
    if (!afresh) {
      const rounds = this.takeRounds();
      try {
        return await this.hub.read((snapshot) => this.#patch(snapshot, rounds));
      } catch {
        // If that was a fault, the full read meets it too.
      }
    }
    return this.readLatest(this.#kind.usesIndexes ? [this.#kind.source] : [], (snapshot) => {
      const earlier = this.#byKey;
      return this.#complete(snapshot, earlier, true);
    });
  }

  #changesIn({ reports, changes }: Round): Change[] {
    return reports.some(this.#kind.isTouched) ? (changes.get(this.#kind.source) ?? unsure()) : [];
  }

  #concerns(change: Change): boolean {
    if (this.#kind.alters?.(change) === false) return false;
    if (this.#byKey.has(change.key)) return true;
    const last = this.#hasEnded ? undefined : this.#entries.at(-1);
    return this.#kind.placesAfter(change).some((place) => !last || this.#compare(place, last) <= 0);
  }

  #placeOf(entry: Entry): Place {
    return (entry.place ??= this.#kind.placeOf(JSON.parse(entry.text) as never));
  }

  #compare(place: Place, entry: Entry): number {
    const order = this.#kind.compare(place, this.#placeOf(entry));
    return Number.isNaN(order) ? unsure() : order;
  }

  async #patch(snapshot: Snapshot, rounds: Round[]): Promise<T> {
    const concerned = new Map<string, Change>();
    for (const round of rounds) {
      const changes = this.#changesIn(round);
      this.#kind.recounts?.(round, changes, true);
      for (const change of changes)
        if (concerned.has(change.key) || this.#concerns(change)) concerned.set(change.key, change);
    }
    const loaded = concerned.size > 0 ? await this.#kind.load(snapshot, [...concerned.values()]) : [];
    const last = this.#hasEnded ? undefined : this.#entries.at(-1);
    const earlier = new Map<string, Entry[]>();
    for (const key of concerned.keys()) {
      const own = this.#byKey.get(key) ?? [];
      for (const entry of own) this.#entries.splice(this.#entries.indexOf(entry), 1);
      earlier.set(key, own);
      this.#byKey.delete(key);
    }
    for (const entry of loaded)
      if (!last || this.#compare(this.#placeOf(entry), last) <= 0) this.#insert(this.#adopt(entry, earlier));
    return this.#complete(snapshot, earlier, false);
  }

  /** Files an entry, or in its place an earlier one that is equal. */
  #adopt(loaded: Entry, earlier: Map<string, Entry[]>): Entry {
    const candidates = earlier.get(loaded.key);
    const equal = candidates?.findIndex(({ text }) => text === loaded.text) ?? -1;
    const entry =
      equal < 0 ? loaded : Object.assign(candidates?.splice(equal, 1)[0] as Entry, { place: loaded.place });
    if (!this.#byKey.get(entry.key)?.push(entry)) this.#byKey.set(entry.key, [entry]);
    return entry;
  }

  #insert(entry: Entry): void {
    const place = this.#placeOf(entry);
    let [low, high] = [0, this.#entries.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = this.#entries[middle] as Entry;
      const order = this.#compare(place, other);
      // Only the engine knows the order of a document's values under one key.
      if (order === 0 && other.text !== entry.text) unsure();
      if (order < 0) high = middle;
      else low = middle + 1;
    }
    this.#entries.splice(low, 0, entry);
  }

  /** Drops or reads rows at the end, until there are as many as it should hold. */
  async #complete(snapshot: Snapshot, earlier: Map<string, Entry[]>, afresh: boolean): Promise<T> {
    const [limit, spare] = [this.limit, Number(this.#isPage)];
    const wanted = this.#skip + limit + spare;
    const missing = afresh ? wanted : wanted - this.#entries.length;
    if (afresh || (missing > 0 && !this.#hasEnded)) {
      const read = await this.#kind.read(snapshot, missing, afresh ? [] : this.#entries);
      if (afresh) [this.#entries, this.#byKey] = [[], new Map<string, Entry[]>()];
      for (const entry of read) this.#entries.push(this.#adopt(entry, earlier));
      this.#hasEnded = read.length < missing;
    }
    for (const entry of missing < 0 ? this.#entries.splice(wanted) : []) {
      const rest = this.#byKey.get(entry.key)?.filter((other) => other !== entry) ?? [];
      if (rest.length > 0) this.#byKey.set(entry.key, rest);
      else this.#byKey.delete(entry.key);
      this.#hasEnded = false;
    }
    const shown = this.#entries.slice(this.#skip, this.#skip + limit);
    const reply = spare
      ? { hasMore: this.#entries.length === wanted }
      : await this.#kind.reply?.(snapshot, shown.at(-1));
    return this.#present(shown, reply);
  }

  #present(shown: Entry[], rest: object | undefined): T {
    const [last, reply, { member }] = [this.#last, JSON.stringify(rest), this.#kind];
    const hasSameRows =
      last?.shown.length === shown.length && shown.every((entry, at) => entry === last.shown[at]);
    if (hasSameRows && last.reply === reply) return last.value;
    const rows = hasSameRows ? last.rows : shown.map(({ row }) => row);
    const value = member === 'docs' ? { docs: rows, ...rest } : member ? { ...rest, rows } : rows;
    this.#last = { shown, rows, reply, value: value as T };
    return this.#last.value;
  }
}
