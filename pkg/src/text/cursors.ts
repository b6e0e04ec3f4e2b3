// A cursor is `<` or `>` for the side of the letter that it keeps to, and that letter's label. An end of the text has none.
import { badRequest } from '../common/errors.js';
import type { TextCursor } from '../types/text.js';
import { type Label, lastOf, originalsOf } from './labels.js';
import type { Letters } from './letters.js';

const CURSOR = /^([<>])(?:([\w.-]{1,80}):(\d{1,15}))?$/;

export function cursorAt(letters: Letters, index: number, side: 'left' | 'right'): TextCursor {
  const letter = side === 'left' ? index > 0 && letters.at(index - 1) : letters.at(index);
  const [strand, number] = letter ? originalsOf(letter) : [];
  return (side === 'left' ? '<' : '>') + (letter ? `${strand}:${number}` : '');
}

/** A letter that is cut still has a place, and one that an undo has brought back is found as its copy. */
export function indexOfCursor(letters: Letters, cursor: TextCursor): number | undefined {
  const [, side, strand, number] = (typeof cursor === 'string' && CURSOR.exec(cursor)) || [];
  if (!side) throw badRequest('`indexOf` takes a cursor that `cursor` has made.');
  if (!strand) return side === '<' ? 0 : letters.length;
  const place = (label: Label) => {
    const span = letters.find(label);
    return span && letters.indexOf(span, label[1] - span.from + Number(side === '<'));
  };
  // Two devices can each have brought it back, and all must choose the same copy.
  const shown = letters.showing([strand, Number(number), 1]).map((piece) => place(lastOf(piece)) as number);
  return shown.length > 0 ? Math.min(...shown) : place([strand, Number(number)]);
}
