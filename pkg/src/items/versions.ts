import type { ItemChange, Version } from '../types/items.js';

/** The version that an item is at once `changes` have followed `version`. */
export function versionAfter(version: Version, changes: ItemChange[]): string[] {
  const followed = new Set(changes.flatMap(({ parents }) => parents));
  return [...version, ...changes.map(({ id }) => id)].filter((id) => !followed.has(id)).sort();
}
