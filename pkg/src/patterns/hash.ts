import { utf8 } from '../common/bytes.js';

/** FNV-1a over UTF-8, stirred so that its low bits are as good as the rest. Stored data depends on it. */
export function hash(text: string): number {
  let state = 0x811c9dc5;
  for (const byte of utf8(text)) state = Math.imul(state ^ byte, 0x01000193);
  state = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
  return (state ^ (state >>> 13)) >>> 0;
}
