// Cancelling and restoring are exact: in any order, repeated, and on two devices.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, rows, text } from 'settee';
import { edit, fork, inTurn, losers } from '../support/fork.js';
import { device, fields, fixture } from '../support/helpers.js';

const merge = { t: text(), n: counter(), tasks: rows('id') };
const options = { collections: { c: { merge } } };

/** Creates an item as the first state, and updates it to each of the others. */
async function story(t, first, ...states) {
  const items = (await device(t, options)).collection('c');
  await items.create(first, { id: 'i' });
  const ids = [];
  for (const state of states) ids.push((await items.update('i', (d) => Object.assign(d, state)))._version[0]);
  return { items, ids, cancel: async (id) => fields(await items.cancel('i', id)) };
}

const orders = (rest) =>
  rest.length
    ? rest.flatMap((first) =>
        orders(rest.filter((other) => other !== first)).map((order) => [first, ...order]),
      )
    : [[]];

const STATES = [
  { t: 'hello', f: 'A', n: 10, list: ['a', 'b', 'c'] },
  { t: 'hello world', f: 'B', n: 12, list: ['c', 'a', 'b'] },
  { t: 'goodbye world\nagain', f: 'C', n: 12.5, list: ['c', 'd', 'b'] },
  { t: 'farewell all\nagain', f: 'D', n: 3.25, list: ['b', 'd'] },
];

test('cancelling newest first goes back through each state, and cancelling those goes forward', async (t) => {
  const { items, ids, cancel } = await story(t, ...STATES);
  for (let round = 0; round < 3; round++) {
    const cancels = [];
    for (const step of [2, 1, 0]) {
      assert.deepEqual(await cancel(ids[step]), STATES[step]);
      cancels[step] = (await items.get('i'))._version[0];
    }
    for (const step of [0, 1, 2]) assert.deepEqual(await cancel(cancels[step]), STATES[step + 1]);
  }
  assert.deepEqual(await items.conflicts('i'), []);
});

test('cancelling every change in any order, and each twice, gives the first state', async (t) => {
  for (const order of orders([0, 1, 2])) {
    const { items, ids, cancel } = await story(t, ...STATES);
    for (const step of order) assert.deepEqual(await cancel(ids[step]), await cancel(ids[step]));
    assert.deepEqual(fields(await items.get('i')), STATES[0], String(order));
    assert.equal((await items.history('i')).length, 7);
  }
});

test('a cancel keeps what later edits made of its words and rows', async (t) => {
  for (const [states, expected] of [
    [[{ t: 'Give 10 mg' }, { t: 'Give 20 mg' }, { t: 'Give 30 mg' }], { t: 'Give 30 mg' }],
    [[{ t: 'x' }, { t: 'x a' }, { t: 'x b a' }], { t: 'x b ' }],
    [[{ t: 'end' }, { t: 'new line\nend' }, { t: 'new line here\nend' }], { t: ' here\nend' }],
    [[{ t: 'a b' }, { t: 'a\nb' }, { t: 'z a\nb' }], { t: 'z a b' }],
    [[{ n: 100 }, { n: 87.5 }, { n: 75 }], { n: 87.5 }],
    [[{}, { n: 2 }, { n: 5 }], { n: 3 }],
    [
      [{ tasks: [] }, { tasks: [{ id: 1, a: 1 }, { id: 2 }] }, { tasks: [{ id: 1, a: 2 }, { id: 2 }] }],
      { tasks: [{ id: 1, a: 2 }] },
    ],
  ]) {
    const { ids, cancel } = await story(t, ...states);
    assert.deepEqual(await cancel(ids[0]), expected);
    assert.deepEqual(await cancel(ids[1]), states[0]);
  }
});

test('cancelling the first edit of a seed keeps the seed under later edits', async (t) => {
  const items = (await device(t, options)).collection('c');
  await items.seed('i', { t: 'base', list: ['a'] });
  const add = (word) => items.update('i', (d) => ((d.t += ` ${word}`), d.list.push(word)));
  const [first, second] = [await add('one'), await add('two')];
  assert.deepEqual(fields(await items.cancel('i', first._version[0])), { t: 'base two', list: ['a', 'two'] });
  assert.deepEqual(fields(await items.cancel('i', second._version[0])), { t: 'base', list: ['a'] });
});

test('a change that is cancelled while its item is removed stays so when the item returns', async (t) => {
  const { items, ids, cancel } = await story(t, STATES[0], STATES[1]);
  await items.remove('i');
  const removal = (await items.history('i')).at(-1).id;
  assert.equal(await cancel(ids[0]), undefined);
  assert.deepEqual(await cancel(removal), STATES[0]);
});

test('cancelling the side of a conflict that lost settles it', async (t) => {
  const { left, conflicts } = await fork(t, {
    start: { f: 'A' },
    early: edit((d) => (d.f = 'B')),
    late: edit((d) => (d.f = 'C')),
  });
  assert.equal((await left.cancel('i', conflicts[0].change)).f, 'C');
  assert.deepEqual(await left.conflicts('i'), []);
});

test('an undo and its redo each count once on two devices', async (t) => {
  const { left, right, sync } = await fork(t, {
    merge,
    start: STATES[1],
    early: edit((d) => Object.assign(d, STATES[3], { n: 2 })),
    late() {},
  });
  const after = fields(await left.get('i'));
  let [id] = (await left.get('i'))._version;
  for (const expected of [STATES[1], after, STATES[1], after]) {
    await Promise.all([left.cancel('i', id), right.cancel('i', id)]);
    await sync();
    const item = await right.get('i');
    assert.deepEqual([fields(item), await right.conflicts('i')], [expected, []]);
    [id] = item._version;
  }
});

test('two devices that restore one version get that version, whatever each had done since', async (t) => {
  const start = { t: 'all is good here', n: 10, list: ['a', 'b', 'c'], tasks: [{ id: 1 }, { id: 2 }] };
  const { left, right, sync } = await fork(t, {
    merge,
    start,
    early: edit((d) =>
      Object.assign(d, { t: 'all is bad here', n: 50, list: ['c', 'a'], tasks: [{ id: 2 }] }),
    ),
    late() {},
  });
  await right.update('i', (d) => Object.assign(d, { t: 'all', n: 70, list: ['x'], extra: 1 }));
  const version = [(await left.history('i'))[0].id];
  await Promise.all([left.restore('i', version), right.restore('i', version)]);
  await sync();
  assert.deepEqual([fields(await left.get('i')), await left.conflicts('i')], [start, []]);
});

test('a change that 0.1.0 has cancelled is not undone a second time', async (t) => {
  const { records, cancelled, item } = fixture('cancel-format-1.json');
  const db = await device(t, options);
  await db.bulkDocs(records, { new_edits: false });
  assert.deepEqual(await db.collection('c').cancel('i', cancelled), item);
});

test('an event cannot be cancelled', async (t) => {
  const db = await device(t);
  const events = db.stream('c', 'i');
  await events.append({ sold: 1 });
  const [{ id }] = await db.collection('c').history('i');
  await assert.rejects(db.collection('c').cancel('i', id), { name: 'bad_request', message: /event/ });
});

test('a joined line and a moved row come back, and a repeated cancel leaves later work alone', async (t) => {
  const { items, ids, cancel } = await story(
    t,
    { t: 'a\nb', list: ['a', 'b'] },
    { t: 'a', list: ['b', 'a'] },
  );
  assert.deepEqual(await cancel(ids[0]), { t: 'a\nb', list: ['a', 'b'] });
  await items.update('i', (d) => d.list.splice(1, 0, 'new'));
  assert.deepEqual((await cancel(ids[0])).list, ['a', 'new', 'b']);
});

test('two edits of one value that are cancelled at once are listed, until a cancel is repeated', async (t) => {
  const [start, ...states] = [
    { f: 'a', t: 'x one y' },
    { f: 'b', t: 'x two y' },
    { f: 'c', t: 'x three y' },
  ];
  const early = inTurn(...states.map((state) => edit((d) => Object.assign(d, state))));
  const { left, right, sync } = await fork(t, { merge, start, early, late() {} });
  const [, first, second] = await left.history('i');
  await Promise.all([left.cancel('i', first.id), right.cancel('i', second.id)]);
  await sync();
  const conflicts = await left.conflicts('i');
  assert.deepEqual([Object.fromEntries(losers(conflicts)), conflicts[0].cancelled], [start, true]);
  assert.deepEqual(fields(await left.cancel('i', conflicts[0].change)), start);
  assert.deepEqual(await left.conflicts('i'), []);
});

test('a list of changes is cancelled together, once, or not at all', async (t) => {
  const { items } = await story(t, { t: 'Saw two ducks' });
  const keys = [
    [8, 5, ''],
    [8, 0, 'her'],
    [11, 0, 'x'],
    [11, 1, ''],
    [11, 0, 'ons'],
  ];
  const burst = [];
  for (const key of keys) burst.push(await items.splice('i', ['t'], ...key));
  await items.splice('i', ['t'], 0, 3, 'Fed');

  await assert.rejects(items.cancel('i', ['unknown', ...burst]), { name: 'version_unavailable' });
  await assert.rejects(items.cancel('i', []), { name: 'bad_request' });
  assert.equal((await items.get('i')).t, 'Fed two herons');
  for (let time = 0; time < 2; time++) assert.equal((await items.cancel('i', burst)).t, 'Fed two ducks');
  const cancels = (await items.history('i')).filter((change) => change.cancels);
  assert.deepEqual(
    cancels.map((change) => change.cancels),
    burst.toReversed(),
  );
  assert.equal(
    (
      await items.cancel(
        'i',
        cancels.map((change) => change.id),
      )
    ).t,
    'Fed two herons',
  );
});
