// Works out what the user has done to a field. The browser gives only its new value, and the selection settles the rest.
import type { TextPatch, TextSelection } from '../types/text.js';

/** Strings of this length are compared at once, which is far quicker than unit by unit. */
const STRIDE = 1024;

const isLowSurrogate = (text: string, index: number) => /[\udc00-\udfff]/.test(text.charAt(index));

function commonLength(most: number, agree: (from: number, to: number) => boolean): number {
  let length = 0;
  for (const step of [STRIDE, 1])
    while (length + step <= most && agree(length, length + step)) length += step;
  return length;
}

/**
 * The one replacement that leads from `before` to `after`. Among equal letters there are several, and it is the one that
 * replaces what was `selected`, or else that ends at the `caret`.
 */
export function fieldEdit(before: string, after: string, caret: number, selected?: TextSelection): TextPatch {
  const most = Math.min(before.length, after.length);
  const tail = (text: string, from: number, to: number) => text.slice(text.length - to, text.length - from);
  let start = commonLength(most, (from, to) => before.slice(from, to) === after.slice(from, to));
  let rest = commonLength(most, (from, to) => tail(before, from, to) === tail(after, from, to));
  const { anchor = 0, head = 0 } = selected ?? {};
  const [from, to] = [Math.min(anchor, head), Math.max(anchor, head)];
  if (from < to && from <= start && before.length - to <= Math.min(rest, after.length - from)) {
    [start, rest] = [from, before.length - to];
  } else if (start + rest > most) {
    start = Math.min(Math.max(caret - (after.length - most), most - rest), start);
    rest = most - start;
  }
  if (start > 0 && (isLowSurrogate(before, start) || isLowSurrogate(after, start))) start--;
  if (rest > 0 && isLowSurrogate(before, before.length - rest)) rest--;
  return {
    index: start,
    deleteCount: before.length - rest - start,
    insert: after.slice(start, after.length - rest),
  };
}
