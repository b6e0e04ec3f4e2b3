// The database as of one commit, and what differs between two such.
import type { Fields } from '../common/json.js';
import type { Engine } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';
import type { AllDocsOptions, AllDocsResult } from '../types/documents.js';
import type { FindRequest, FindResult, QueryResult } from '../types/queries.js';

/** A collection's name, or undefined for the plain documents. */
export type Source = string | undefined;

interface Queryable {
  query(view: string, options: object): Promise<QueryResult>;
  page(view: string, options: never): Promise<QueryResult>;
  find(request: FindRequest): Promise<FindResult<object>>;
}

/** What lists use of a `Database`. */
export interface Readable extends Queryable {
  allDocs(options: AllDocsOptions): Promise<AllDocsResult>;
  collection(name: string): Queryable & {
    get(id: string, options: object): Promise<object | undefined>;
    info(ids: string[], options: object): Promise<unknown[]>;
    all(options: object): Promise<Fields[]>;
  };
}

/** A document or an item that was written, with its JSON on each side where queries see one. */
export class Change {
  /** Tells it from the others of its source. */
  readonly key: string;
  /** The `_info` of each side, if the collection has a view that maps it. */
  readonly infos: unknown[] = [];
  readonly #derived = new Map<unknown, unknown>();

  constructor(
    readonly scope: string,
    readonly id: string,
    readonly before: string | undefined,
    readonly after: string | undefined,
  ) {
    this.key = keyOf(scope, id);
  }

  /** Works something out once, for all the reads that ask. */
  derive<T>(name: unknown, make: (change: Change) => T): T {
    let value = this.#derived.get(name) as T | undefined;
    if (value === undefined) this.#derived.set(name, (value = make(this)));
    return value;
  }
}

export function keyOf(scope: string, id: string): string {
  return `${scope.length} ${scope}${id}`;
}

export class Snapshot {
  readonly #connection: Connection;
  readonly #open: (pinned: Connection) => Readable;
  #db: Readable | undefined;
  #info: ReturnType<Engine['info']> | undefined;
  #holders = 1;

  /** Its maker holds it, until `release`. */
  constructor(pinned: Connection, open: (pinned: Connection) => Readable) {
    this.#connection = pinned;
    this.#open = open;
  }

  get db(): Readable {
    return (this.#db ??= this.#open(this.#connection));
  }

  get info(): ReturnType<Engine['info']> {
    return (this.#info ??= this.#connection.call((engine) => engine.info()));
  }

  sourceOf(source: Source): Queryable {
    return source === undefined ? this.db : this.db.collection(source);
  }

  async hold<T>(read: (snapshot: Snapshot) => Promise<T>): Promise<T> {
    this.#holders++;
    try {
      return await read(this);
    } finally {
      this.release();
    }
  }

  release(): void {
    if (--this.#holders === 0) void this.#connection.close(false);
  }

  /** Adds this snapshot's side to `infos`. */
  async addInfos(collection: string, changes: Change[]): Promise<void> {
    const byScope = new Map<string, Change[]>();
    for (const change of changes)
      if (!byScope.get(change.scope)?.push(change)) byScope.set(change.scope, [change]);
    for (const [scope, own] of byScope) {
      const ids = own.map(({ id }) => id);
      const infos = await this.db.collection(collection).info(ids, { scope });
      own.forEach((change, position) => change.infos.push(infos[position]));
    }
  }

  /** Undefined if there are more than `limit`. */
  async changesSince(earlier: Snapshot, source: Source, limit: number): Promise<Change[] | undefined> {
    const text = await this.#connection.call((engine) =>
      earlier.#connection.use((before) => engine.changedSince(before, source, limit)),
    );
    if (text === undefined) return text;
    const rows = JSON.parse(text) as Change[];
    return rows.map(({ scope, id, before, after }) => new Change(scope, id, before, after));
  }
}
