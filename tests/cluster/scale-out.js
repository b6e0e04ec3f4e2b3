import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { counter, set } from 'settee';
import { device, devices, eventually, seeded } from '../support/helpers.js';
import { startCluster, startMasters } from './servers.js';

const [CLIENTS, ITEMS, ROUNDS] = [20, 5, 30];
const options = { collections: { tallies: { merge: { count: counter(), marks: set() } } } };

async function summary(db) {
  const items = await db.collection('tallies').all();
  return {
    counted: items.reduce((sum, item) => sum + item.count, 0),
    marked: items.flatMap((item) => item.marks).length,
    incomplete: items.filter((item) => item._incomplete).length,
    documents: (await db.info()).doc_count,
  };
}

/**
 * Every client writes an item and a document each round, with live sync on. A third of the way through, one server
 * is killed; two thirds through, it returns. Clients move to another server on failure, and at random.
 */
async function exercise(t, servers) {
  const [clients, random] = [await devices(t, CLIENTS, options), seeded(1)];
  let moves = 0;
  const connect = (db) => {
    let choice = random.below(servers.length);
    return db.sync(() => (moves++, `${servers[choice++ % servers.length].url}/shared`));
  };
  const syncs = clients.map(connect);
  for (let round = 0; round < ROUNDS; round++) {
    if (round === ROUNDS / 3) await servers[0].kill();
    if (round === (2 * ROUNDS) / 3) await servers[0].resume();
    for (const [index, db] of clients.entries()) {
      const [tallies, id] = [db.collection('tallies'), `tally-${random.below(ITEMS)}`];
      await tallies.seed(id, { count: 0, marks: [] });
      await tallies.update(id, (draft) => (draft.count++, draft.marks.push(`${index}/${round}`)));
      await db.put({ _id: `${index}/${round}` });
      if (random.chance(0.05)) syncs[index] = await syncs[index].stop().then(() => connect(db));
    }
    await setTimeout(500);
  }

  const [writes, stoppedAt] = [CLIENTS * ROUNDS, performance.now()];
  const expected = { counted: writes, marked: writes, incomplete: 0, documents: writes };
  const hasAll = async (db) => isDeepStrictEqual(await summary(db), expected);
  for (const db of clients) await eventually(() => hasAll(db), 240_000);
  const seconds = (performance.now() - stoppedAt) / 1000;
  await Promise.all(syncs.map((sync) => sync.settled()));
  const items = await clients[0].collection('tallies').all();
  for (const db of clients) assert.deepEqual(await db.collection('tallies').all(), items);

  // With every client gone, each server must hold it all by itself.
  await Promise.all(clients.map((db) => db.close()));
  for (const server of servers) {
    const fresh = await device(t, options);
    await eventually(() => fresh.pull(`${server.url}/shared`).then(() => hasAll(fresh)), 240_000);
    assert.deepEqual([await fresh.collection('tallies').all(), await fresh.conflicts()], [items, []]);
  }
  t.diagnostic(
    `${2 * writes} writes, none lost; ${moves - CLIENTS} moves between servers; all clients agreed ${seconds.toFixed(1)} s after the last write`,
  );
}

test('a three-node cluster loses a node', async (t) => exercise(t, await startCluster(t)));
test('one of two masters dies', async (t) => exercise(t, await startMasters(t)));
