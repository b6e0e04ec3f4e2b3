// The suite that sets a first pull with end-to-end encryption beside one without, and the rows of its table.
import { randomBytes } from 'node:crypto';
import { endToEnd } from '../../pkg/dist/encryption.js';
import { open } from '../../pkg/dist/node.js';
import { createDatabase } from '../support/couch.js';
import { documents } from './data.js';

export const END_TO_END_TARGET = 1.5;

/** The figure, its label, how many items there are, and what is done to each after that. */
export const END_TO_END_FIGURES = [
  ['pull new', '10,000 new items', 10_000, []],
  [
    'pull edited',
    '500 items of 12 edits, each pushed alone',
    500,
    Array.from({ length: 12 }, (_, n) => retitle(n)),
  ],
  [
    'pull files',
    '100 items with a file of 200 kB',
    100,
    [(items, id) => items.putAttachment(id, 'photo', randomBytes(200_000))],
  ],
];

function retitle(number) {
  return (items, id) => items.update(id, (draft) => void (draft.title = `Edit ${number}`));
}

async function filled(context, count, edits, key) {
  const remote = await createDatabase(context);
  const db = await open('writer', { storage: 'memory', endToEnd: key && endToEnd(() => key) });
  const items = db.collection('items');
  const made = await items.createMany(documents(0, count));
  await db.push(remote.url);
  for (const edit of edits) {
    await Promise.all(made.map(({ _id }) => edit(items, _id)));
    await db.push(remote.url);
  }
  await db.close();
  return remote.url;
}

export const END_TO_END_SUITES = {
  endToEnd: {
    contenders: ['Settee end to end', 'Settee in plain'],
    samples: 3,
    async prepare(context) {
      const raw = randomBytes(32);
      const key = await crypto.subtle.importKey('raw', raw, 'AES-GCM', false, ['encrypt', 'decrypt']);
      const pulls = [];
      for (const [name, , count, edits] of END_TO_END_FIGURES) {
        const [encrypted, plain] = [
          await filled(context, count, edits, key),
          await filled(context, count, edits),
        ];
        pulls.push({ name, count, encrypted, plain });
      }
      return { raw: [...raw], pulls };
    },
    sample: ({ run }, { raw, pulls }) => run('firstPulls', raw, pulls),
  },
};
