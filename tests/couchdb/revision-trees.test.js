import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device, seeded } from '../support/helpers.js';

/** Revisions of a random tree, in a random order, each with some of its ancestry. */
function randomWrites(random, _id) {
  const paths = [];
  for (let count = 0; count < 9; count++) {
    const parent =
      paths.length > 0 && random.chance(0.9) ? (random.chance(0.7) ? paths.at(-1) : random.pick(paths)) : [];
    paths.push([
      random
        .below(2 ** 30)
        .toString(16)
        .padStart(32, '0'),
      ...parent,
    ]);
  }
  const write = (path) => ({
    _id,
    _revisions: {
      start: path.length,
      ids: path.slice(0, random.chance(0.7) ? undefined : 1 + random.below(3)),
    },
    _deleted: path[0].endsWith('0'),
  });
  return Array.from({ length: 8 }, () => write(random.pick(paths)));
}

const describe = (leaves) => leaves.map(({ ok }) => [ok._rev, ok._deleted, ok._revisions.ids.length]).sort();

test('random histories leave the same leaves here as on CouchDB', async (t) => {
  for (const revsLimit of [1000, 2, 4]) {
    const [remote, db] = [await createDatabase(t, 'q=1'), await device(t, { revsLimit })];
    await remote.ask('PUT', '_revs_limit', String(revsLimit));
    const histories = Array.from({ length: 100 }, (_, seed) => randomWrites(seeded(seed), `seed-${seed}`));
    for (const step of histories[0].keys()) {
      const docs = histories.map((writes) => writes[step]);
      await Promise.all([remote.bulk(docs, { new_edits: false }), db.bulkDocs(docs, { new_edits: false })]);
    }
    for (const [{ _id }] of histories) {
      const [here, there] = [
        await db.get(_id, { open_revs: 'all', revs: true }),
        await remote.get(_id, 'open_revs=all&revs=true'),
      ];
      assert.deepEqual(describe(here), describe(there), `${_id}, limit ${revsLimit}`);
    }
  }
});
