// The suites that measure a text handle.
import { HISTORY_SUITES } from './history-suites.js';

/** The figure, its label, the peer that it is set against, and the most times that peer's figure it should be. */
export const HANDLE_TYPING = [
  ['recorded handle', 'Recorded code: ms to type through a handle, and store it', 'Yjs', 1.5],
  ['recorded batches', 'The same, stored after every 100 edits', 'Yjs', 1.5],
  ['paper handle', 'Generated paper: ms to type through a handle, and store it', 'Yjs', 2],
  ['paper batches', 'The same, stored after every 100 edits', 'Yjs', 2],
];

const FRAME = 16.7;

export const HANDLE_LIMITS = [
  ['handleKeystroke', 'A keystroke through a handle in 1 MB of text, until it is in IndexedDB', FRAME, ' ms'],
  ['handleKeystrokeTail', 'The same, at the 99th percentile', FRAME, ' ms'],
  ['handleKeystrokeRatio', 'The same, over one in 1 kB', 3, '×'],
  ['handlePatch', 'From such a keystroke until another handle has its patch', FRAME, ' ms'],
];

export const HANDLE_SUITES = {
  handle: {
    contenders: ['Settee', 'Yjs'],
    samples: 3,
    prepare: HISTORY_SUITES.typing.prepare,
    async sample({ name, run }, traces) {
      const results = {};
      for (const [label, typing] of traces) {
        results[`${label} handle`] = await run('typeThroughHandle', typing, Infinity);
        results[`${label} batches`] = await run('typeThroughHandle', typing, 100);
      }
      return name === 'Settee' ? { ...results, ...(await run('keystrokesThroughHandle')) } : results;
    },
  },
};
