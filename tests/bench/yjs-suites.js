// The suite that weighs a Yjs document's records on the server, and the rows of its table. Sizes need no browser.
import { createDatabase } from '../support/couch.js';
import { devices } from '../support/helpers.js';
import { edit, encodedSize, stored } from '../support/yjs.js';
import { editsOf, paper, textOf } from './typing.js';

const [EDITS_PER_PUSH, PUSHES_PER_SESSION] = [200, 25];
/** Below this, a record's id and frame outweigh its content. */
const LEAST_STATE_BYTES = 5000;

/** Two devices take turns at typing, and each turn has a new Y.Doc. All the item's live records count. */
async function weigh(context, edits) {
  const [remote, dbs] = [await createDatabase(context), await devices(context, 3)];
  const recordBytes = async () => Buffer.byteLength(JSON.stringify(await remote.documents()));
  await dbs[0].collection('reports').create({ _id: 'r' });
  await dbs[0].push(remote.url);
  let [done, worst, state] = [0, 0];
  for (let session = 0; done < edits.length; session++) {
    const db = dbs[session % 2];
    await db.pull(remote.url);
    const { doc, provider, text } = await edit(db);
    for (let push = 0; push < PUSHES_PER_SESSION && done < edits.length; push++) {
      for (const [index, deleted, inserted] of edits.slice(done, (done += EDITS_PER_PUSH)))
        doc.transact(() => (text.delete(index, deleted), text.insert(index, inserted)));
      await provider.flush();
      await db.push(remote.url);
      state = encodedSize(doc);
      if (state > LEAST_STATE_BYTES) worst = Math.max(worst, (await recordBytes()) / state);
    }
    await provider.close();
    await db.push(remote.url);
  }
  await dbs[2].pull(remote.url);
  if ((await stored(dbs[2])) !== textOf(edits)) throw new Error('A new device has another text.');
  return { state: state / 1000, end: (await recordBytes()) / state, worst };
}

export const YJS_SUITES = {
  yjs: {
    contenders: ['Settee'],
    samples: 1,
    prepare: ({ typed }) =>
      Object.entries({ ...(typed && { recorded: editsOf(typed) }), paper: paper(100_000) }),
    async sample({ context }, traces) {
      const results = {};
      for (const [label, edits] of traces)
        for (const [figure, value] of Object.entries(await weigh(context, edits)))
          results[`yjs ${label} ${figure}`] = value;
      return results;
    },
  },
};

/** Each is a figure's name, its label, its limit and its unit. */
export const YJS_LIMITS = [
  ['recorded', 'the recorded trace'],
  ['paper', '100,000 edits of the paper'],
].flatMap(([name, trace]) => [
  [`yjs ${name} end`, `A Yjs document's live records over its encoded state, after ${trace}`, 3, '×'],
  [`yjs ${name} worst`, 'The same at its worst, after any push', 3, '×'],
]);
