// How far a follower has got, and what it has set aside. One local document holds both, so they move together.
import { SetteeError } from '../../common/errors.js';
import { type Fields, isObject } from '../../common/json.js';
import { KeyedQueue } from '../../common/queues.js';
import type { Seq } from '../../couch/remote-database.js';
import type { StoredError } from '../failures.js';

/** Names a plain document or, with `collection` and `scope`, an item. */
export interface Subject {
  id: string;
  collection?: string;
  scope?: string;
}

/** A change that could not be handled. It is listed until a retry or a later change of its subject succeeds. */
export interface SetAside extends Subject {
  error: StoredError;
  /** When it was set aside, in milliseconds since 1970. */
  at: number;
}

/** A database, as far as its local documents go. */
export interface LocalDocuments {
  readLocal(name: string, signal?: AbortSignal): Promise<Fields | undefined>;
  /** Resolves to undefined on a conflict. */
  write(document: { _id: string }): Promise<object | undefined>;
}

export interface Position {
  /** Undefined until it is first saved. */
  since: Seq | undefined;
  setAside: SetAside[];
  /** Only bookmarks that bear it count. */
  epoch?: string;
}

/** A handler that fails on everything is broken, and must not skip the whole feed. */
const MAX_SET_ASIDE = 1000;

export function keyOf({ collection, scope, id }: Subject): string {
  return JSON.stringify([collection, scope, id]);
}

export function setAside({ collection, scope, id }: Subject, error: StoredError): SetAside {
  return { id, ...(collection !== undefined && { collection, scope }), error, at: Date.now() };
}

/** The list once `handled` have been tried, of which `failed` did not succeed. */
export function listAfter(list: SetAside[], handled: Subject[], failed: SetAside[]): SetAside[] {
  const keys = new Set(handled.map(keyOf));
  const next = [...list.filter((entry) => !keys.has(keyOf(entry))), ...failed];
  if (next.length <= MAX_SET_ASIDE) return next;
  throw new SetteeError('too_large', `${MAX_SET_ASIDE} changes are set aside. Retry or dismiss some.`);
}

function toPosition({ since, set_aside, epoch }: Fields = {}): Position {
  return {
    since: typeof since === 'string' || typeof since === 'number' ? since : undefined,
    setAside: Array.isArray(set_aside) ? (set_aside.filter(isObject) as unknown as SetAside[]) : [],
    epoch: typeof epoch === 'string' ? epoch : undefined,
  };
}

export class Checkpoint {
  readonly #store: LocalDocuments;
  readonly #name: string;
  readonly #queue = new KeyedQueue();

  constructor(store: LocalDocuments, name: string) {
    this.#store = store;
    this.#name = name;
  }

  async load(signal?: AbortSignal): Promise<Position> {
    return toPosition(await this.#store.readLocal(this.#name, signal));
  }

  /** Saves what `change` makes of the stored position. Resolves to false if it gives nothing. */
  update(change: (position: Position) => Position | undefined): Promise<boolean> {
    return this.#queue.enqueue('', async () => {
      for (;;) {
        const stored = await this.#store.readLocal(this.#name);
        const next = change(toPosition(stored));
        if (!next) return false;
        const fields = { _rev: stored?._rev, since: next.since, set_aside: next.setAside, epoch: next.epoch };
        if (await this.#store.write({ _id: `_local/${this.#name}`, ...fields })) return true;
      }
    });
  }
}
