// Remembers what was saved from each read of an item, so that saving from it again continues from there.
//
// A form is one read of an item, with all the copies that the app makes of it. Copies made by spreading share its
// `_version` array, and so a hidden member of that array says where an object came from. A deep copy has lost that, and
// is taken for the form that was last saved from its version.
import { isSameData } from '../common/same-data.js';
import type { Item } from '../types/items.js';
import type { EditResult } from '../writes/commit.js';
import type { SaveEdit } from '../writes/edit.js';

/** Holds the item that was handed out, or a `SavePoint`. Unlike a WeakMap's key, it can be read through a framework's proxy. */
const PROVENANCE = Symbol('settee');
/** The characters of JSON that a collection keeps for deep copies. Other forms live as long as their objects. */
const RECENT_CHARACTERS = 2 ** 22;

interface Form {
  /** Whether it is known to be a read of this page, and so cannot have been saved from anywhere else. */
  isRead: boolean;
  last?: {
    /** The latest change that its saves made. */
    change: string | undefined;
    /** All that its saves have said, as one item. */
    stated: string;
    /** The object that was saved last, and what that was made from. */
    copy: string;
    base: string | undefined;
  };
}

/** A point that objects of a form descend from: the read itself, or a save. */
class SavePoint {
  /** The point before, until the save is stored. One that fails counts for nothing. */
  unsettled: SavePoint | undefined;

  constructor(
    readonly form: Form,
    /** The object that was read or saved. */
    readonly holder?: Partial<Item>,
    /** Its JSON at the time, unless that is just what its version shows. */
    readonly text?: string,
  ) {}
}

/** By source, and by the `_version` array of an object that has none. */
const savePoints = new WeakMap<object, SavePoint>();
/** For objects whose `_version` cannot be replaced. */
const savedObjects = new WeakMap<object, { version: unknown; point: SavePoint }>();

function withProvenance(version: string[], provenance: object): string[] {
  return Object.defineProperty(version, PROVENANCE, { value: provenance, configurable: true });
}

function provenanceOf(version: string[]): object | undefined {
  return Object.getOwnPropertyDescriptor(version, PROVENANCE)?.value as object | undefined;
}

/** Marks an item that the app is about to get as a read of its own. `text` is its JSON, if its version shows otherwise. */
export function handOut(item: Item, text?: string): Item {
  withProvenance(item._version, text === undefined ? item : new SavePoint({ isRead: true }, item, text));
  return item;
}

/** Gives a saved object an equal `_version` that names the save, for later copies to inherit. */
function stamp(item: Partial<Item>, version: string[], point: SavePoint): void {
  try {
    // Defined and not assigned, so that a framework that watches the object takes it for no edit.
    if (Object.getOwnPropertyDescriptor(item, '_version')?.writable)
      Object.defineProperty(item, '_version', { value: withProvenance([...version], point) });
  } catch {
    // A proxy may refuse. The object itself is still known.
  }
  savedObjects.set(item, { version: item._version ?? version, point });
}

/** One call of `save`. */
export class PendingSave {
  readonly #from: SavePoint;
  readonly #to: SavePoint;
  readonly #isHolder: boolean;
  readonly #text: string;
  #before: Form['last'];

  constructor(from: SavePoint, item: object, version: string[], value: Item, text: string) {
    this.#from = this.#to = from;
    this.#isHolder = from.holder === item;
    this.#text = text;
    // An effect that saves whenever the object changes must come to rest.
    if (text === from.text) return;
    // `save({ ...form })` saves the form itself, as far as its next save is concerned.
    const { holder } = from;
    const mirrored =
      !this.#isHolder && holder?._version && provenanceOf(holder._version) === provenanceOf(version);
    const original = mirrored && isSameData(holder, value) ? holder : undefined;
    this.#to = Object.assign(new SavePoint(from.form, original ?? item, text), { unsettled: from });
    stamp(item, version, this.#to);
    if (original) stamp(original, version, this.#to);
  }

  /** Whether it is known which read the object came from. */
  get isTraced(): boolean {
    return this.#from.form.isRead || this.#from.text !== undefined;
  }

  /** What the engine needs beside the value. The earlier saves of the item must have ended. */
  members(): Pick<SaveEdit, 'base' | 'form'> {
    const [{ isRead, last }, base] = [this.#from.form, this.#base()];
    if (!last) return { base, form: { isRead } };
    // Only a fresh copy of the same object can mean to take back what the last one said.
    const mayTakeBack = !this.#isHolder && (base === undefined || base === last.base);
    const siblings = last.stated !== base && {
      stated: last.stated,
      copy: mayTakeBack ? last.copy : undefined,
    };
    return { base, form: { isRead, change: last.change, ...siblings } };
  }

  /** Later saves continue from this one. */
  succeed({ change, stated }: Partial<EditResult<unknown>>): void {
    const { form } = this.#from;
    this.#before = form.last;
    const copy = this.#text;
    form.last = { change: change ?? form.last?.change, stated: stated ?? copy, copy, base: this.#base() };
    this.#to.unsettled = undefined;
  }

  /** For a transaction, where a save succeeds before it is committed. */
  commit(change: string | null | undefined): void {
    const { last } = this.#from.form;
    if (last && change) last.change = change;
  }

  /** Undoes `succeed`. */
  rollBack(): void {
    this.#from.form.last = this.#before;
    if (this.#to !== this.#from) this.#to.unsettled = this.#from;
  }

  #base(): string | undefined {
    let point = this.#from;
    while (point.unsettled) point = point.unsettled;
    return point.text;
  }
}

/** The forms of one collection. */
export class Forms {
  /** By item and version, least recently saved first. */
  readonly #recent = new Map<string, { form: Form; weight: number }>();
  #weight = 0;

  /** `item` is the app's own object and `version` its own array. `value` is a copy, and `key` names the item. */
  begin(key: string, item: object, version: string[], value: Item): PendingSave {
    const [name, text] = [key + JSON.stringify(value._version), JSON.stringify(value)];
    const saved = savedObjects.get(item);
    const from = saved?.version === version ? saved.point : this.#savePointOf(version, name);
    this.#remember(name, from.form, text.length);
    return new PendingSave(from, item, version, value, text);
  }

  #savePointOf(version: string[], name: string): SavePoint {
    const provenance = provenanceOf(version);
    if (provenance instanceof SavePoint) return provenance;
    const point =
      savePoints.get(provenance ?? version) ??
      new SavePoint(
        provenance ? { isRead: true } : (this.#recent.get(name)?.form ?? { isRead: false }),
        provenance,
      );
    savePoints.set(provenance ?? version, point);
    return point;
  }

  #remember(name: string, form: Form, weight: number): void {
    this.#forget(name);
    for (const oldest of this.#recent.keys()) {
      if (this.#weight + weight <= RECENT_CHARACTERS) break;
      this.#forget(oldest);
    }
    this.#recent.set(name, { form, weight });
    this.#weight += weight;
  }

  #forget(name: string): void {
    this.#weight -= this.#recent.get(name)?.weight ?? 0;
    this.#recent.delete(name);
  }
}
