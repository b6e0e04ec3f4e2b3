// The suites that measure what a long history costs.
import { createDatabase } from '../support/couch.js';
import { editsOf, paper, textOf } from './typing.js';

/** The JSON of the documents that are not deleted. */
async function bytesOn(remote) {
  const { rows } = await remote.ask('GET', '_all_docs?include_docs=true');
  return rows.reduce((sum, { doc }) => sum + Buffer.byteLength(JSON.stringify(doc)), 0);
}

async function replay({ run, restart, context }, label, typing) {
  const remote = await createDatabase(context);
  await restart();
  const { type, saved } = await run('type', typing, remote.url);
  const bytes = saved === remote.url ? await bytesOn(remote) : Buffer.from(saved, 'base64').length;
  await restart();
  const { load } = await run('loadAndEdit', typing.text, saved);
  return { [`${label} type`]: type, [`${label} bytes`]: bytes / 1000, [`${label} load`]: load };
}

async function firstEdits({ run, restart }) {
  const times = [];
  for (const count of [100, 100_000]) {
    await run('typeOnDisk', `edits-${count}`, paper(count));
    await restart();
    times.push(await run('firstEdit', `edits-${count}`));
  }
  return { firstEditRatio: times[1] / times[0] };
}

async function backlogs({ run, restart, context }) {
  const results = [];
  for (const count of [10_000, 100_000]) {
    await restart();
    results.push(await run('backlog', paper(count), (await createDatabase(context)).url));
  }
  return { typingMemory: results[1].memory, backlogRatio: results[1].push / results[0].push };
}

async function sizes({ run, context }) {
  const [track, typed] = [await createDatabase(context), await createDatabase(context)];
  const json = await run('pushCoordinates', track.url);
  const letters = paper(10_000).filter(([, deleted]) => deleted === 0);
  const edits = letters.slice(0, 3000).map(([, , letter], index) => [index, 0, letter]);
  await run('typeAndPush', edits, typed.url);
  const coordinatesRatio = (await bytesOn(track)) / json;
  return { coordinatesRatio, ...(await run('download', typed.url)), ...(await run('onDevice')) };
}

const once = (sample) => ({ contenders: ['Settee'], samples: 1, sample });

export const HISTORY_SUITES = {
  typing: {
    contenders: ['Settee', 'Yjs', 'Loro'],
    samples: 3,
    prepare({ typed }) {
      const traces = Object.entries({ ...(typed && { recorded: editsOf(typed) }), paper: paper() });
      return traces.map(([label, edits]) => [label, { edits, text: textOf(edits) }]);
    },
    async sample(page, traces) {
      const results = {};
      for (const [label, typing] of traces) Object.assign(results, await replay(page, label, typing));
      return results;
    },
  },
  text: { contenders: ['Settee'], samples: 3, sample: ({ run }) => run('longText') },
  reopening: once(firstEdits),
  backlog: once(backlogs),
  sizes: once(sizes),
};
