// Plain documents: no merge hides a count, and the app can keep any conflict.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'settee';
import { createDatabase } from '../support/couch.js';
import { device, devices, fields } from '../support/helpers.js';

const edit = (db, changes) => db.upsert('d', (doc) => ({ ...doc, ...changes }));
const versionsOn = async (db) =>
  (await db.conflicts()).flatMap(({ winner, losers }) => [winner, ...losers].map(fields));

async function setUp(t, start, options) {
  const [remote, [a, b]] = [await createDatabase(t), await devices(t, 2, options)];
  await remote.put({ _id: 'd', ...start });
  await Promise.all([a.pull(remote.url), b.pull(remote.url)]);
  const sync = async (...order) => {
    for (const db of order) await db.syncOnce(remote.url);
  };
  return { remote, a, b, sync };
}

/** Counts the conflicting versions after two edits, whether one meets the other on the server or they cross. */
async function conflictsAfter(t, start, ours, theirs) {
  const counts = [];
  for (const areCrossing of [false, true]) {
    const { remote, a, b, sync } = await setUp(t, start);
    await Promise.all([edit(a, ours), edit(b, theirs)]);
    if (areCrossing) await Promise.all([a.push(remote.url), b.push(remote.url)]);
    await sync(a, b, a, b);
    counts.push((await versionsOn(a)).length, (await versionsOn(b)).length);
  }
  return [...new Set(counts)];
}

test('a number that both changed is a conflict even if they agree, wherever it lies', async (t) => {
  for (const [start, step] of [
    [{ stock: 10 }, { stock: 9 }],
    [{}, { likes: 1 }],
    [{ bin: { nails: 1.5 } }, { bin: { nails: -1 } }],
    [{ lines: [{ count: 2 }] }, { lines: [{ count: 3 }] }],
  ]) {
    assert.deepEqual(await conflictsAfter(t, start, { ...step, al: 'x' }, { ...step, bo: 'x' }), [2]);
    assert.deepEqual(await conflictsAfter(t, start, step, step), [2], 'wholly alike');
  }
});

test('equal edits of anything else are one, beside numbers that only one side changed or both removed', async (t) => {
  const start = { stock: 10, lines: [{ count: 2, name: 'a' }], old: 1 };
  const same = { done: true, lines: [{ count: 2, name: 'b' }], old: undefined };
  assert.deepEqual(await conflictsAfter(t, start, same, same), [0]);
  assert.deepEqual(await conflictsAfter(t, start, { ...same, stock: 9 }, { ...same, price: 3 }), [0]);
});

test('equal steps stay two when each is merged with the same third edit first', async (t) => {
  const { remote, a, b, sync } = await setUp(t, { stock: 10 });
  await remote.edit('d', { name: 'nails' });
  for (const db of [a, b]) {
    await edit(db, { stock: 9 });
    await db.pull(remote.url);
  }
  await sync(a, b, a);
  assert.deepEqual(await versionsOn(a), Array(2).fill({ stock: 9, name: 'nails' }));
});

test('devices that create a document alike, or resolve a conflict alike, agree', async (t) => {
  const { a, b, sync } = await setUp(t, { stock: 10 });
  await a.put({ _id: 'settings', size: 14, theme: 'dark' });
  await b.put({ _id: 'settings', theme: 'dark', size: 14 });
  for (const db of [a, b]) await edit(db, { stock: 9 });
  await sync(a, b, a);
  for (const db of [a, b])
    await db.resolve('d', (base, [first, second]) => ({ stock: first.stock + second.stock - base.stock }));
  await sync(a, b, a);
  assert.deepEqual([await a.conflicts(), await b.conflicts(), (await a.get('d')).stock], [[], [], 8]);
});

test('a function chooses for each document whether to merge, from the base and the versions', async (t) => {
  const asked = [];
  const conflicts = (base, versions) => {
    asked.push([base, ...versions]);
    return base.type === 'expense' ? 'keep' : 'merge';
  };
  for (const [type, left] of [
    ['note', 0],
    ['expense', 2],
  ]) {
    const { a, b, sync } = await setUp(t, { type, amount: 20 }, { conflicts });
    const base = await a.get('d');
    await Promise.all([edit(a, { amount: 200 }), edit(b, { approved: true })]);
    const versions = [await a.get('d'), await b.get('d')].sort((x, y) => (x._rev < y._rev ? 1 : -1));
    await sync(a, b, a);
    assert.deepEqual(asked.at(-1), [base, ...versions]);
    assert.deepEqual([(await versionsOn(a)).length, (await versionsOn(b)).length], [left, left]);
  }
});

test('a choice that fails keeps the conflict, is logged, and does not stop the pull', async (t) => {
  const logged = t.mock.method(console, 'error', () => {});
  for (const conflicts of [() => assert.fail('mine'), () => true, () => Promise.resolve('merge')]) {
    const { a, b, sync } = await setUp(t, {}, { conflicts });
    await Promise.all([edit(a, { title: 'x' }), edit(b, { body: 'y' })]);
    const before = logged.mock.callCount();
    await sync(a, b);
    assert.deepEqual([(await versionsOn(b)).length, logged.mock.callCount() > before], [2, true]);
  }
  await assert.rejects(open('a', { storage: 'memory', conflicts: async () => 'keep' }), /cannot be async/);
});

test('an edit keeps the digits of the big integers that JavaScript rounds', async (t) => {
  const db = await device(t);
  const big = '"ids":[12345678901234567891,12345678901234567892],"huge":-123456789012345678901234567890';
  await db.import(`{"_id":"d","_rev":"1-a","text":"\\" 12345678901234567000",${big},"old":9007199254740993}`);
  await edit(db, { old: 5, title: 'new' });
  const [, ...lines] = (await new Response(db.export()).text()).split('\n');
  const edited = lines.find((line) => line.includes('"title"'));
  assert.ok(edited.includes(`"text":"\\" 12345678901234567000",${big},"old":5`), edited);
  await assert.rejects(
    db.upsert('d', (doc) => ({ ...doc, ids: doc.ids.slice(1) })),
    { name: 'invalid_value', message: /12345678901234567891 and 12345678901234567892/ },
  );
});

test('one call resolves thousands of leaves, with two writes of the document', async (t) => {
  const db = await device(t);
  const leaves = Array.from({ length: 1200 }, (_, n) => ({ _id: 'd', _rev: `1-${n}`, n }));
  await db.bulkDocs(leaves, { new_edits: false });
  const { update_seq } = await db.info();
  const { rev } = await db.resolve('d', (_, versions) => ({ count: versions.length }));
  const [winner, ...closed] = (await db.get('d', { open_revs: 'all' })).map(({ ok }) => ok);
  assert.deepEqual(winner, { _id: 'd', _rev: rev, count: 1200 });
  assert.deepEqual(
    closed.map(fields),
    Array(1199).fill({ _deleted: true, merged_into: rev, resolved: true }),
  );
  assert.deepEqual(
    [(await db.info()).update_seq - update_seq, await db.conflicts(), await db.check()],
    [2, [], { ok: true, faults: [] }],
  );
});
