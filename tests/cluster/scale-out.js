import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { counter, set } from 'settee';
import { consume } from 'settee/consumer';
import { publish } from 'settee/publish';
import { remote } from 'settee/remote';
import { runCommand } from '../support/cli.js';
import { ask } from '../support/couch.js';
import { device, devices, eventually, seeded } from '../support/helpers.js';
import { startBalancer, startCluster, startMasters } from './servers.js';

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

test('behind round-robin, a consumer and two publishers miss nothing while a node dies and returns', async (t) => {
  const [WRITERS, BATCHES, PER_BATCH] = [4, 25, 10];
  const nodes = await startCluster(t, ['shared', 'cache']);
  let healthy = nodes;
  const [shared, cache] = [
    await startBalancer(t, () => healthy, 'shared'),
    await startBalancer(t, () => healthy, 'cache'),
  ];
  const [latest, deleted] = [new Map(), []];
  const handler = ({ id, doc }) => (doc ? latest.set(id, doc.step) : deleted.push(id));
  const followers = [
    consume(shared, 'all', handler, { collection: 'notes' }),
    publish(shared, cache),
    publish(shared, cache),
  ];
  t.after(() => Promise.all(followers.map((follower) => follower.stop())));

  // Each item is created, and edited a few batches later, so that its records lie on different pages of the feed.
  const writers = await devices(t, WRITERS);
  const syncs = writers.map((db) => db.sync(shared));
  for (let batch = 0; batch < BATCHES + 3; batch++) {
    if (batch === 8) await ((healthy = nodes.slice(1)), nodes[0].kill());
    if (batch === 16) await nodes[0].resume().then(() => (healthy = nodes));
    for (const [writer, db] of writers.entries()) {
      const notes = db.collection('notes');
      const idsOf = (batch) =>
        Array.from(
          { length: batch >= 0 && batch < BATCHES ? PER_BATCH : 0 },
          (_, n) => `${writer}-${batch}-${n}`,
        );
      await notes.createMany(idsOf(batch).map((_id) => ({ _id, step: 1 })));
      for (const id of idsOf(batch - 3)) await notes.update(id, (note) => void (note.step = 2));
    }
    await setTimeout(400);
  }
  await Promise.all(syncs.map((sync) => sync.settled()));

  const count = WRITERS * BATCHES * PER_BATCH;
  await eventually(() => [...latest.values()].filter((step) => step === 2).length === count, 240_000);
  await Promise.all(followers.map((follower) => follower.settled()));
  for (const node of nodes) {
    const published = async () => (await ask('GET', `${node.url}/cache/_all_docs?include_docs=true`)).rows;
    await eventually(
      async () => (await published()).filter(({ doc }) => doc?.step === 2).length === count,
      240_000,
    );
  }
  assert.deepEqual([deleted, await followers[0].setAside(), await followers[1].setAside()], [[], [], []]);
  t.diagnostic(`${count} items of two records each, all consumed and published in their last state`);
});

test('behind round-robin, `remote` reads what other processes wrote while a node dies and returns', async (t) => {
  const [COUNT, STEPS] = [10, 24];
  const nodes = await startCluster(t);
  let healthy = nodes;
  const url = await startBalancer(t, () => healthy, 'shared');
  // Each call has a process of its own, which knows nothing of the one before.
  const tallies = () => remote(url, options).collection('tallies');
  const ids = Array.from({ length: COUNT }, (_, n) => `tally-${n}`);
  await tallies().createMany(ids.map((_id) => ({ _id, step: 0, count: 0 })));
  for (let step = 0; step < STEPS; step++) {
    if (step === STEPS / 3) await ((healthy = nodes.slice(1)), nodes[0].kill());
    // It answers at once, with shards that lack a third of the steps.
    if (step === (2 * STEPS) / 3) await nodes[0].resume().then(() => (healthy = nodes));
    const advance = (tally) => {
      assert.equal(tally.step, step);
      [tally.step, tally.count] = [step + 1, tally.count + 1];
    };
    await Promise.all(ids.map((id) => tallies().update(id, advance)));
  }
  const db = await device(t, options);
  await eventually(() => db.pull(url).then(async () => (await summary(db)).counted === COUNT * STEPS));
  for (const id of ids) assert.deepEqual(await tallies().get(id), await db.collection('tallies').get(id));
  t.diagnostic(`${COUNT * STEPS} updates, each of which saw the one before`);
});

test('`settee setup` sets CORS on every node of a cluster, or with one down on none', async (t) => {
  const [nodes, origin] = [await startCluster(t), 'https://app.example.org'];
  const corsOf = (node) => ask('GET', `${node.url}/_node/_local/_config/cors`);
  const setup = (...args) => runCommand(['setup', `${nodes[0].url}/field`, '--origin', origin, ...args]);
  await ask('PUT', `${nodes[1].url}/_node/_local/_config/chttpd/enable_cors`, '"false"');
  assert.equal((await setup('--header', 'x-team')).code, 0);
  const settings = await Promise.all(nodes.map(corsOf));
  assert.deepEqual(
    settings.map(({ origins }) => origins),
    ['*', origin, '*'],
  );
  assert.ok(settings.every(({ headers }) => headers.endsWith('x-team')));

  await nodes[2].kill();
  assert.match((await setup('--header', 'x-site')).stderr, /Every node must be up/);
  assert.deepEqual(await corsOf(nodes[0]), settings[0]);
});
