// Between what a text box holds and edits of a string.
import diff from 'fast-diff';

export type TextBox = HTMLInputElement | HTMLTextAreaElement;

function isLowSurrogate(text: string, index: number): boolean {
  return (text.charCodeAt(index) & 0xfc00) === 0xdc00;
}

/** The one replacement that turns `before` into `after`. The caret says which of two equal letters is the new one. */
export function findSplice(before: string, after: string, caret: number) {
  const shortest = Math.min(before.length, after.length);
  let tail = 0;
  while (tail < Math.min(shortest, after.length - caret) && before.at(-1 - tail) === after.at(-1 - tail))
    tail++;
  if (isLowSurrogate(after, after.length - tail)) tail--;
  let index = 0;
  while (index < shortest - tail && before[index] === after[index]) index++;
  if (isLowSurrogate(before, index)) index--;
  return { index, deleteCount: before.length - tail - index, text: after.slice(index, after.length - tail) };
}

/** Changes only the stretches that differ, so that the caret and the selection stay with their text. */
export function showText(box: TextBox, text: string): void {
  // A box would make these changes itself, and shift every later offset.
  const shown = box instanceof HTMLInputElement ? text.replace(/[\r\n]/g, '') : text.replace(/\r\n?/g, '\n');
  if (shown === box.value) return;
  const direction = box.selectionDirection;
  let index = 0;
  for (const [kind, stretch] of diff(box.value, shown)) {
    if (kind === diff.DELETE) box.setRangeText('', index, index + stretch.length, 'preserve');
    if (kind === diff.INSERT) box.setRangeText(stretch, index, index, 'preserve');
    if (kind !== diff.DELETE) index += stretch.length;
  }
  box.selectionDirection = direction;
}
