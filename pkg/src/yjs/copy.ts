// Keeps members of the item that are derived from its embedded document, for lists, views and search.
import type { Collection } from '../api/collection.js';
import { badRequest, ignore } from '../common/errors.js';
import { type Fields, type Json, isObject, toJson } from '../common/json.js';
import { typeName } from '../common/realms.js';
import { isSameData } from '../common/same-data.js';
import type { Deltas } from './deltas.js';

/** A longer string is stored as a text, so that the history gets only the words that change. */
const MAX_WHOLE_LENGTH = 200;
/** Two versions of an app may derive different copies from one document, and must not overwrite each other for ever. */
const WRITES_PER_STATE = 3;

export class Copy {
  readonly #collection: Collection;
  readonly #deltas: Deltas;
  readonly #derive: () => unknown;
  readonly #meta: Json | undefined;
  readonly #texts = new Set<string>();
  #writesLeft = WRITES_PER_STATE;

  constructor(collection: Collection, deltas: Deltas, derive: () => unknown, meta: Json | undefined) {
    this.#collection = collection;
    this.#deltas = deltas;
    this.#derive = derive;
    this.#meta = meta;
  }

  noteChange(): void {
    this.#writesLeft = WRITES_PER_STATE;
  }

  /** Writes the members that differ. A removed item stays removed. */
  async update(): Promise<void> {
    const { id, scope, all } = this.#deltas;
    // An empty document may only be yet to arrive.
    if (this.#writesLeft === 0 || all.length === 0) return;
    const item = await this.#collection.get(id, { scope });
    const members = Object.entries(this.#members());
    const stale = members.filter(([name, value]) => !isSameData(item?.[name], value));
    if (!item || stale.length === 0) return;
    await this.#write(stale, item).catch(ignore('not_found'));
    this.#writesLeft--;
  }

  #members(): Fields {
    const derived = this.#derive();
    if (isObject(derived) && typeName(derived) !== 'Promise') return toJson(derived, 'copy');
    throw badRequest(
      'The option `copy` must return an object with the members to store, and cannot be async.',
    );
  }

  async #write(members: [string, unknown][], item: Fields): Promise<void> {
    const [{ id, scope }, meta] = [this.#deltas, this.#meta];
    for (const [name, value] of members) {
      const isLong = typeof value === 'string' && value.length > MAX_WHOLE_LENGTH;
      if (!isLong || this.#texts.has(name) || typeof item[name] !== 'string') continue;
      await this.#collection.splice(id, [name], 0, 0, '', { scope, meta }).catch(ignore('too_large'));
      this.#texts.add(name);
    }
    await this.#collection.update(id, (draft) => ({ ...draft, ...Object.fromEntries(members) }), {
      scope,
      meta,
    });
  }
}
