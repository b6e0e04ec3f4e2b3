// Counters add fractions exactly, as decimals.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter } from 'settee';
import { edit, eitherWay, fork, inTurn } from '../support/fork.js';
import { device } from '../support/helpers.js';

const merge = { n: counter() };
const add = (step) => edit((d) => (d.n += step));
const assign = (n) => edit((d) => (d.n = n));

async function counting(t, n) {
  const db = await device(t, { collections: { c: { merge } } });
  const items = db.collection('c');
  await items.create({ n }, { id: 'i' });
  return { db, items };
}

test('the shortest step that explains the new number is taken', async (t) => {
  for (const [start, change, n, decimal] of [
    [0.1, add(0.2), 0.3, '0.2'],
    [0.1, assign(0.3), 0.3, '0.2'],
    [0.14, add(1), 1.14, '1'],
    [1000.1, add(-1000), 0.1, '-1000'],
    [0, add(1 / 3), 1 / 3, '0.3333333333333333'],
    [5, add(-1e-7), 4.9999999, '-0.0000001'],
    [2, add(3), 5, undefined],
  ]) {
    const { items } = await counting(t, start);
    assert.equal((await change(items)).n, n);
    assert.equal((await items.history('i')).at(-1).ops[0].decimal, decimal);
  }
});

test('many cents add up, and an assignment leaves no digits that did not show', async (t) => {
  const { items } = await counting(t, 0);
  for (let cents = 7; cents <= 1400; cents += 7) assert.equal((await add(0.07)(items)).n, cents / 100);
  await inTurn(assign(0), add(1 / 3), add(1000))(items);
  assert.equal((await assign(0)(items)).n, 0);
});

test('concurrent fractional steps add up, also over a reset', async (t) => {
  await eitherWay(t, { merge, start: { n: 0.1 } }, add(0.2), add(0.4), { n: 0.7 });
  await eitherWay(t, { merge, start: { n: 100 } }, add(-12.5), add(-12.5), { n: 75 });
  await eitherWay(t, { merge, start: { n: 1 } }, add(0.14), add(-1), { n: 0.14 });
  await eitherWay(t, { merge, start: {} }, assign(0.1), assign(0.2), { n: 0.3 });
  await eitherWay(t, { merge, start: { n: 9 } }, (items) => items.reset('i', ['n'], 0.1), add(0.2), {
    n: 0.3,
  });
});

test('a fractional step is cancelled exactly and once, and can be redone', async (t) => {
  const { left, right, sync } = await fork(t, { merge, start: { n: 0.1 }, early: add(0.2), late: add(0.7) });
  const { id } = (await left.history('i'))[1];
  await Promise.all([left.cancel('i', id), right.cancel('i', id)]);
  await add(0.01)(right);
  await sync();
  assert.deepEqual([(await left.get('i')).n, await left.conflicts('i')], [0.81, []]);
  await left.cancel('i', (await left.history('i')).find(({ cancels }) => cancels).id);
  assert.equal((await left.get('i')).n, 1.01);
});

test("a late save adds its step to the device's own since", async (t) => {
  const { items } = await counting(t, 0.1);
  const read = await items.get('i');
  await add(0.7)(items);
  assert.equal((await items.save({ ...read, n: read.n + 0.2 })).n, 1);
});

test('numbers beyond the range of decimals are kept as they were written', async (t) => {
  const { items } = await counting(t, 0.5);
  for (const n of [1e-60, 0.25, 1e300, -1.5, 2 ** 60, 0.1]) assert.equal((await assign(n)(items)).n, n);
});

test('a decimal counts only in format 2, within its bounds, and beside the right `by`', async (t) => {
  const { db, items } = await counting(t, 0);
  const [{ id }] = await items.history('i');
  const steps = [
    [[id], 2, '0.5'],
    [[id, 'format-2'], -1, '-0.25'],
    [[id, 'format-2'], 1, '-900'],
    [[id, 'format-2'], 1, '1e-999999'],
    [[id, 'format-2'], 1, `0.${'1'.repeat(41)}`],
    [[id, 'format-2'], 1, 0.5],
  ];
  const records = steps.map(([parents, by, decimal], index) => ({
    _id: `~:c:i:${String(index).repeat(32)}`,
    _rev: `1-${String(index).repeat(32)}`,
    settee: 1,
    changes: [{ id: `c${index}`, parents, at: 1, ops: [{ op: 'inc', path: ['n'], by, decimal }] }],
  }));
  await db.bulkDocs(records, { new_edits: false });
  assert.equal((await items.get('i')).n, 1.75);
  assert.equal((await db.problems()).map(({ record }) => record.at(-1)).join(''), '2345');
});
