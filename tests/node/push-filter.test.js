// Random edits and filtered pushes, against what the filter promises.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { devices, seeded } from '../support/helpers.js';

const IDS = ['a', 'b', 'c', 'd'];
const read = (db, id) => db.get(id).catch(() => undefined);

async function exercise(t, random) {
  const [db, peer] = await devices(t, 2);
  const [notes, filter] = [db.collection('notes'), (doc) => doc.isPublic];
  const wasPublic = new Set();
  for (let step = 0; step < 60; step++) {
    const [id, isPublic, choice] = [random.pick(IDS), random.chance(0.4), random.below(10)];
    const doc = await read(db, id);
    if (choice < 3) {
      await db.put({ _id: id, _rev: doc?._rev, isPublic, step });
      if (isPublic) wasPublic.add(id);
    } else if (choice < 4) await (doc && db.remove(doc));
    else if (choice < 6) {
      await notes.seed(id, { isPublic: false });
      await notes.update(id, (note) => void Object.assign(note, { isPublic, step }));
    } else if (choice < 7) await db.compact();
    else {
      const [before, pending] = [await peer.collection('notes').all(), await db.pending(peer, { filter })];
      const { pushed } = await db.push(peer, { filter });
      assert.ok(pushed <= pending, `${pushed} went, but ${pending} were pending`);
      assert.equal(await db.pending(peer, { filter }), 0);
      for (const { id } of (await peer.changes()).results)
        assert.ok(wasPublic.has(id), `${id} was never public`);
      for (const id of IDS) {
        const [ours, theirs, note] = [await read(db, id), await read(peer, id), await notes.get(id)];
        if (!ours || ours.isPublic) assert.deepEqual(theirs, ours);
        else assert.notEqual(theirs?.isPublic, false);
        const expected = note?.isPublic ? note : before.find(({ _id }) => _id === id);
        assert.deepEqual(await peer.collection('notes').get(id), expected);
      }
    }
  }
  await db.push(peer);
  for (const id of IDS) assert.deepEqual(await read(peer, id), await read(db, id));
  assert.deepEqual(await peer.collection('notes').all(), await notes.all());
  await Promise.all([db.close(), peer.close()]);
}

test('a filtered push sends all that passes and nothing else, and a later push sends the rest', async (t) => {
  for (let seed = 0; seed < 40; seed++)
    await exercise(t, seeded(seed)).catch((cause) =>
      Promise.reject(new Error(`Seed ${seed} fails.`, { cause })),
    );
});
