// Groups strokes into changes that are small enough for a dense pack, and so for any server.
import type { Stroke } from '../writes/edit.js';
import { isOfFirstLetters } from './labels.js';

const CHANGE_OPS = 1000;
/** An op takes about as much JSON as so many units of text. */
const UNITS_PER_OP = 128;

/** A stroke that cuts many keystrokes, each of which takes an op, is spread over several changes. */
export function inChanges(strokes: Stroke[]): Stroke[][] {
  const changes: Stroke[][] = [];
  let room = 0;
  const begin = (stroke: Stroke): Stroke => {
    if (room < 1) {
      changes.push([]);
      room = CHANGE_OPS;
    }
    const part = { ...stroke, cuts: [], text: '' };
    changes.at(-1)?.push(part);
    return part;
  };
  for (const stroke of strokes) {
    let part = begin(stroke);
    for (const [strand, from, count] of stroke.cuts) {
      for (let done = 0; done < count;) {
        if (room < 1) part = begin(stroke);
        const size = isOfFirstLetters(strand) ? Math.min(count - done, Math.floor(room)) : count;
        part.cuts.push([strand, from + done, size]);
        room -= isOfFirstLetters(strand) ? size : 1;
        done += size;
      }
    }
    part.text = stroke.text;
    room -= 1 + stroke.text.length / UNITS_PER_OP;
  }
  return changes;
}
