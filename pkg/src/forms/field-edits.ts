// The fields that a user has changed, each with the state of the item in which they began to.
//
// A field that someone else has changed meanwhile is saved as an edit of that state, and not of the latest. The two
// edits then merge by the field's rule, as any concurrent edits do, and neither overwrites the other unseen.
import type { Fields } from '../common/json.js';
import { isSameData } from '../common/same-data.js';
import type { DraftConflict, FieldPath } from '../types/forms.js';
import { ORDER, type Place, compare, find, put, startsWith, toPath } from './places.js';
import { type RowOrder, joinOrders } from './row-order.js';

/** A state of the item that edits can be made from. */
export interface Base {
  /** With `_version`, unless the item is yet to be created. */
  item: Fields;
  /** Whether it is what a save said, which its version need not show. */
  isSent?: true;
}

interface FieldEdit {
  place: Place;
  value: unknown;
  base: Base;
}

/** One edit of a commit. */
export interface Save {
  base: Base;
  value: Fields;
  /** The fields that it sets, with their values at the time. */
  fields: [Place, unknown][];
}

const isOrder = ({ place }: FieldEdit) => place.at(-1) === ORDER;

export class FieldEdits {
  readonly #rule: unknown;
  #edits: FieldEdit[] = [];

  constructor(rule: unknown) {
    this.#rule = rule;
  }

  get paths(): FieldPath[] {
    return this.#edits.map(({ place }) => toPath(place));
  }

  /** The item with the edits on top. */
  over(item: Fields, edits = this.#edits): Fields {
    return [...edits.filter((edit) => !isOrder(edit)), ...edits.filter(isOrder)].reduce(
      (result, { place, value, base }) => put(result, place, value, base.item, this.#rule) as Fields,
      item,
    );
  }

  conflicts(latest: Base): DraftConflict[] {
    return this.#edits
      .filter((edit) => !isOrder(edit) && !this.#fits(edit, latest))
      .map(({ place, value }) => ({ path: toPath(place), stored: this.#find(latest, place)?.value, value }))
      .filter(({ stored, value }) => !isSameData(stored, value))
      .map(({ path, stored }) => ({ path, stored }));
  }

  /** Notes how `changed` differs from the item as the form showed it. */
  record(latest: Base, shown: Fields, changed: Fields): void {
    const editAt = (place: Place) => this.#edits.find((edit) => isSameData(edit.place, place));
    const note = (place: Place, value: unknown) => {
      const edit = editAt(place);
      if (edit) {
        edit.value = isOrder(edit) ? joinOrders(edit.value as RowOrder, value as RowOrder) : value;
        return;
      }
      // A row that has been removed elsewhere shows as an earlier edit of it found it.
      const holdsIt = (base: Base) => {
        const field = this.#find(base, place);
        return field && (value !== undefined || field.value !== undefined);
      };
      const base = [latest, ...this.#edits.map(({ base }) => base)].find(holdsIt) ?? latest;
      this.#edits = [
        ...this.#edits.filter((inner) => !startsWith(inner.place, place)),
        { place, value, base },
      ];
    };
    compare([shown, changed], this.#rule, (place) => editAt(place) !== undefined, note);
  }

  /** Forgets the fields that are as they were. While a save is under way, one may still have to take that back. */
  prune(latest: Base): void {
    const list = (edits: FieldEdit[], { place }: FieldEdit) =>
      find(this.over(latest.item, edits), place.slice(0, -1), this.#rule);
    const isIdle = (edit: FieldEdit) =>
      isOrder(edit)
        ? isSameData(
            list(this.#edits, edit),
            list(
              this.#edits.filter((other) => other !== edit),
              edit,
            ),
          )
        : isSameData(this.#find(edit.base, edit.place), { value: edit.value });
    this.#edits = this.#edits.filter((edit) => !isIdle(edit));
  }

  /** Drops the edits at and under a place. */
  drop(place: Place): void {
    this.#edits = this.#edits.filter((edit) => !startsWith(edit.place, place));
  }

  /** Gives up the bases, for when their versions can no longer be read. */
  rebase(latest: Base): void {
    const shown = this.over(latest.item);
    this.drop([]);
    this.record(latest, latest.item, shown);
  }

  /** As few saves as will do, so that a schema judges fields together. Mostly that is one, of the latest state. */
  plan(latest: Base): Save[] {
    const isStored = ({ item }: Base) => item._version !== undefined;
    const outdated = this.#edits.filter((edit) => isStored(edit.base) && !this.#fits(edit, latest));
    const bases = [...new Set([...outdated.map(({ base }) => base), latest])];
    const baseOf = (edit: FieldEdit) => {
      if (outdated.includes(edit)) return edit.base;
      // Rows are placed among the latest ones.
      return (
        (typeof edit.place.at(-1) === 'string' && bases.find((base) => this.#fits(edit, base))) || latest
      );
    };
    return bases.flatMap((base) => {
      const edits = this.#edits.filter((edit) => baseOf(edit) === base);
      const fields = edits.map(({ place, value }): [Place, unknown] => [place, value]);
      return edits.length > 0 || !isStored(base) ? { base, value: this.over(base.item, edits), fields } : [];
    });
  }

  /** Forgets the fields that a save has stored. What was typed in them meanwhile goes on from what it said. */
  noteSaved({ fields }: Save, sent: Base): void {
    this.#edits = this.#edits.filter(
      (edit) => !fields.some(([place, value]) => place === edit.place && value === edit.value),
    );
    for (const edit of this.#edits)
      if (fields.some(([place]) => startsWith(place, edit.place) || startsWith(edit.place, place)))
        edit.base = sent;
  }

  #find({ item }: Base, place: Place): { value: unknown } | undefined {
    return find(item, place, this.#rule);
  }

  /** Whether the edit means the same when it is made from this other base. */
  #fits(edit: FieldEdit, other: Base): boolean {
    return isSameData(this.#find(edit.base, edit.place), this.#find(other, edit.place));
  }
}
