// Two devices that edit one item while apart.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { device } from './helpers.js';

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

export const edit = (change) => (items) => items.update('i', change);
export const create = (value) => (items) => items.create(value, { id: 'i' });
