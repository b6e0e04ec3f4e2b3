// Tidies an item that devices began from different revisions of its document.
//
// Each beginning states every member, and knows nothing of the others. So it keeps alive what a later revision or an
// edit of the item has deleted, and its values are listed as conflicts of edits that had in truth seen them.
import { type Fields, isObject } from '../../common/json.js';
import { isSameData } from '../../common/same-data.js';
import type { ItemChange, Op } from '../../types/items.js';
import { type Leaf, type Mirror, mirrorsIn, nearestMirror, pathFrom } from './revisions.js';

/** A change that every device makes alike: the value that the item is to have after a version. */
export interface Correction {
  version: string[];
  value: Fields;
  /** The revision that the result mirrors, or else the paths that it takes out. */
  purpose: { rev: string } | { withdrawn: string[][] };
}

/** The item's stored members at a version. */
type Read = (version: string[]) => Promise<Fields>;

/** The names that lead to what an op replaces. An array counts as a whole, and a step replaces nothing. */
function replacedPath({ op, path }: Op): string[] {
  const end = path.findIndex((step) => typeof step !== 'string');
  return (end >= 0 ? path.slice(0, end) : op === 'inc' ? [] : path) as string[];
}

function valueAt(value: unknown, path: string[]): unknown {
  return path.reduce(
    (part, name) => (isObject(part) && Object.hasOwn(part, name) ? part[name] : undefined),
    value,
  );
}

function without(value: Fields, paths: string[][]): Fields {
  const copy = structuredClone(value);
  for (const path of paths) {
    const parent = valueAt(copy, path.slice(0, -1));
    if (isObject(parent)) delete parent[path.at(-1) as string];
  }
  return copy;
}

function withdrawnBy({ at, meta }: ItemChange): unknown[] | undefined {
  return at === 0 && isObject(meta) && Array.isArray(meta.withdrawn) ? meta.withdrawn : undefined;
}

export class Rivals {
  readonly #history: ItemChange[];
  readonly #leaves: Leaf[];
  readonly #mirrors: Mirror[];
  readonly #read: Read;

  constructor(history: ItemChange[], leaves: Leaf[], read: Read) {
    this.#history = history;
    this.#leaves = leaves;
    this.#mirrors = mirrorsIn(history);
    this.#read = read;
  }

  /** Changes to make in one commit, each after the one before. There are none once the item is tidy. */
  async corrections(): Promise<Correction[]> {
    const roots = this.#mirrors.filter(({ isRoot }) => isRoot);
    for (const root of roots)
      for (const other of roots.filter((other) => other !== root)) {
        const withdrawal = await this.#withdrawal(root, other);
        if (withdrawal) return [withdrawal];
      }
    for (const mirror of this.#mirrors) {
      const isLatest =
        mirror === nearestMirror(this.#mirrors, [mirror.rev]) &&
        !this.#mirrors.some((other) => this.#precedes(mirror, other));
      const isUnseen = (other: Mirror) =>
        this.#precedes(other, mirror) && !this.#followers(other).has(mirror.change);
      const outdated = isLatest ? this.#mirrors.filter(isUnseen) : [];
      if (outdated.length > 0) return this.#succession(mirror, outdated);
    }
    return [];
  }

  /** Takes out of one beginning what was edited on top of another, which held the same or was of a later revision. */
  async #withdrawal(root: Mirror, other: Mirror): Promise<Correction | undefined> {
    const [own, others] = [this.#followers(root), this.#followers(other)];
    const edits = this.#history.filter(
      (change) =>
        others.has(change.id) && !own.has(change.id) && change.parents.length > 0 && !withdrawnBy(change),
    );
    const paths = new Set(edits.flatMap(({ ops }) => ops.map((op) => JSON.stringify(replacedPath(op)))));
    for (const change of this.#history.filter(({ parents }) => parents.includes(root.change)))
      for (const path of withdrawnBy(change) ?? []) paths.delete(JSON.stringify(path));
    const [value, edited] = [await this.#read([root.change]), await this.#read([other.change])];
    const isSeen = (path: string[]) =>
      valueAt(value, path) !== undefined &&
      (this.#precedes(root, other) || isSameData(valueAt(value, path), valueAt(edited, path)));
    const withdrawn = [...paths]
      .sort()
      .map((path) => JSON.parse(path) as string[])
      .filter((path) => path.length > 0 && isSeen(path));
    if (withdrawn.length === 0) return undefined;
    return { version: [root.change], value: without(value, withdrawn), purpose: { withdrawn } };
  }

  /** Has a revision follow the earlier ones. Taking out where they differ, and putting it back, ends the conflicts. */
  async #succession(mirror: Mirror, outdated: Mirror[]): Promise<Correction[]> {
    const version = [mirror, ...outdated].map(({ change }) => change).sort();
    const [merged, value] = [await this.#read(version), await this.#read([mirror.change])];
    const earlier = await Promise.all(outdated.map(({ change }) => this.#read([change])));
    const edited = new Set(
      this.#history.flatMap(({ at, ops }) => (at > 0 ? ops.map(({ path }) => path[0]) : [])),
    );
    const disputed = Object.keys(merged)
      .filter((name) => !edited.has(name) && earlier.some((old) => !isSameData(old[name], value[name])))
      .map((name) => [name]);
    const purpose = { rev: mirror.rev };
    return [
      { version, value: without(merged, disputed), purpose },
      { version: [], value, purpose },
    ];
  }

  #precedes(earlier: Mirror, later: Mirror): boolean {
    return pathFrom(this.#leaves, later.rev).indexOf(earlier.rev) > 0;
  }

  /** The ids of its change, and of all that follow that. */
  #followers({ change }: Mirror): Set<string> {
    const ids = new Set([change]);
    for (const { id, parents } of this.#history) if (parents.some((parent) => ids.has(parent))) ids.add(id);
    return ids;
  }
}
