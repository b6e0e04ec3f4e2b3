// Two devices that edit one item while apart.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { device, fields } from './helpers.js';

/**
 * Starts both devices from `start` (or from nothing), runs `early` on one and then `late` on the other, and syncs.
 * Each edit is given the collection. Both devices must then agree.
 */
export async function fork(t, { merge, lateMerge = merge, startMerge = merge, start, early, late }) {
  const [origin, a, b] = await Promise.all(
    [startMerge, merge, lateMerge].map((merge) => device(t, { collections: { c: { merge } } })),
  );
  const [left, right] = [a.collection('c'), b.collection('c')];
  if (start) await origin.collection('c').create(start, { id: 'i' });
  await Promise.all([a.pull(origin), b.pull(origin)]);
  await setTimeout(3);
  await early(left);
  // So that the clocks put the edits in this order.
  await setTimeout(10);
  await late(right);
  await a.syncOnce(b);
  const [item, conflicts] = [await left.get('i'), await left.conflicts('i')];
  assert.deepEqual([await right.get('i'), await right.conflicts('i')], [item, conflicts]);
  return { item, conflicts, left, right, sync: () => a.syncOnce(b) };
}

/** Checks the result with the edits in both orders, and that nothing is listed as a conflict. */
export async function eitherWay(t, setting, one, other, expected) {
  for (const [early, late] of [
    [one, other],
    [other, one],
  ]) {
    const { item, conflicts } = await fork(t, { ...setting, early, late });
    assert.deepEqual([fields(item), conflicts], [expected, []]);
  }
}

/** Each conflict's path and value. */
export const losers = (conflicts) => conflicts.map(({ path, value }) => [path, value]);

/** Saves a changed copy, which tells Settee nothing of which objects are the same. */
export const saveCopy = (change) => async (items) => {
  const copy = structuredClone(await items.get('i'));
  change(copy);
  return items.save(structuredClone(copy));
};

/** Runs edits one after another. */
export const inTurn =
  (...edits) =>
  async (items) => {
    for (const step of edits) await step(items);
  };

export const edit = (change) => (items) => items.update('i', change);
export const create = (value) => (items) => items.create(value, { id: 'i' });
