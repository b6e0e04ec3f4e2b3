// The names of letters, which stay the same through every edit. `src/crdt/format/label.rs` says how they map to runs.

/** Letters that were typed one after another mostly share a strand, and have numbers that count up. */
export type Label = readonly [strand: string, number: number];

/** So many letters of a strand, from a number on. */
export type Stretch = readonly [strand: string, from: number, count: number];

/** A stretch whose letters each take the same number of UTF-16 units. One that is cut has no text. */
export interface Piece {
  readonly strand: string;
  readonly from: number;
  count: number;
  text: string;
  /** What its first letter is a copy of. What is cut cannot come back, so an undo inserts a copy. */
  readonly original: Label | undefined;
}

const SAME_WIDTH = /[^\ud800-\udfff]+|[\ud800-\udfff]+/g;

export const stretchOf = ({ strand, from, count }: Piece): Stretch => [strand, from, count];
export const lastOf = ({ strand, from, count }: Piece): Label => [strand, from + count - 1];
export const widthOf = ({ text, count }: Piece): number => text.length / count;

export function isSame(one: Label | undefined, other: Label | undefined): boolean {
  return one?.[0] === other?.[0] && one?.[1] === other?.[1];
}

export function shifted(label: Label | undefined, by: number): Label | undefined {
  return label && [label[0], label[1] + by];
}

/** The letters that a piece repeats, or else its own. */
export function originalsOf(piece: Piece): Stretch {
  return piece.original ? [...piece.original, piece.count] : stretchOf(piece);
}

/** The part of a piece from one offset up to another. */
export function slice(piece: Piece, start: number, end = piece.count): Piece {
  const [width, original] = [widthOf(piece), shifted(piece.original, start)];
  const text = piece.text.slice(start * width, end * width);
  return { strand: piece.strand, from: piece.from + start, count: end - start, text, original };
}

export function piecesOf([strand, from]: Label, text: string, original: Label | undefined): Piece[] {
  let offset = 0;
  return (text.match(SAME_WIDTH) ?? []).map((part) => {
    const count = (part.codePointAt(0) as number) > 0xffff ? part.length / 2 : part.length;
    const piece = { strand, from: from + offset, count, text: part, original: shifted(original, offset) };
    offset += count;
    return piece;
  });
}

/** The letters of a run, from an offset on. A run is known by the label of its first letter. */
export function piecesOfRun(first: Label, offset: number, text: string, original?: Label): Piece[] {
  const later = `${first[0]}.${first[1]}`;
  if (offset > 0) return piecesOf([later, offset], text, undefined);
  const width = (text.codePointAt(0) as number) > 0xffff ? 2 : 1;
  return piecesOf(first, text.slice(0, width), original).concat(
    piecesOf([later, 1], text.slice(width), shifted(original, 1)),
  );
}

/** Whether each letter of the strand is a run of its own. */
export function isOfFirstLetters(strand: string): boolean {
  return !strand.includes('.');
}

/** The count of a letter's run, if the run's id has this stem, and otherwise -1. */
export function runCount(stem: string, strand: string, number: number): number {
  if (strand === stem) return number;
  return strand.startsWith(`${stem}.`) ? Number(strand.slice(stem.length + 1)) : -1;
}

/** Adds a stretch to a list, as part of the last if it continues that. */
export function append(stretches: Stretch[], next: Stretch): void {
  const last = stretches.at(-1);
  if (last?.[0] !== next[0] || last[1] + last[2] !== next[1]) stretches.push(next);
  else stretches[stretches.length - 1] = [last[0], last[1], last[2] + next[2]];
}
