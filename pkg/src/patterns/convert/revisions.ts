// What a plain document's revision tree and its item's history say of each other.
import { type Fields, isObject } from '../../common/json.js';
import type { ItemChange } from '../../types/items.js';

/** A leaf of a revision tree, with its revisions from itself back to the root. */
export interface Leaf {
  body: Fields;
  path: string[];
}

/** A change that gave an item what one revision of a document holds. Every device makes it alike. */
export interface Mirror {
  change: string;
  document: string;
  rev: string;
  /** Whether it follows no other change, and so states every member. */
  isRoot: boolean;
}

export function toLeaf({ _revisions, ...body }: Fields): Leaf {
  const { start, ids } = _revisions as { start: number; ids: string[] };
  return { body, path: ids.map((hash, back) => `${start - back}-${hash}`) };
}

/** In the order of the history. */
export function mirrorsIn(history: ItemChange[]): Mirror[] {
  return history.flatMap(({ id, at, meta, parents }) => {
    const source = at === 0 && isObject(meta) ? meta.converted : undefined;
    return isObject(source)
      ? { change: id, document: source.id as string, rev: source.rev as string, isRoot: parents.length === 0 }
      : [];
  });
}

/** A revision with those before it, or nothing if the tree lacks it. */
export function pathFrom(leaves: Leaf[], rev: string): string[] {
  const path = leaves.find((leaf) => leaf.path.includes(rev))?.path ?? [];
  return path.slice(path.indexOf(rev));
}

/** The last mirror of the latest of these revisions that has one. */
export function nearestMirror(mirrors: Mirror[], path: string[]): Mirror | undefined {
  const rev = path.find((rev) => mirrors.some((mirror) => mirror.rev === rev));
  return mirrors.filter((mirror) => mirror.rev === rev).at(-1);
}
