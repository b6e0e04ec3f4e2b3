// The order of ids, and ids made of parts.

/** Escapes the parts as those of a record's id are, so that no part can pass for two. */
export function joinId(...parts: string[]): string {
  return parts.map((part) => part.replaceAll('%', '%25').replaceAll(':', '%3A')).join(':');
}

export function splitId(id: string): string[] {
  return id.split(':').map((part) => part.replaceAll('%3A', ':').replaceAll('%25', '%'));
}

/** The order of ids in the store, which is that of their code points. `<` would compare UTF-16 units. */
export function compareIds(left: string, right: string): number {
  let index = 0;
  while (index < left.length && left[index] === right[index]) index++;
  return (left.codePointAt(index) ?? -1) - (right.codePointAt(index) ?? -1);
}

/** The range of all ids that go on from these parts. A semicolon is the character after the colon. */
export function rangeUnder(start: string): { startkey: string; endkey: string; inclusive_end: false } {
  return { startkey: `${start}:`, endkey: `${start};`, inclusive_end: false };
}

/** @internal The local document that lists what `createIndex` has made. */
export const CREATED_INDEXES = '_local/settee-indexes';
