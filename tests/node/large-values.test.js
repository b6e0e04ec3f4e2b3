// Large arrays and objects cost about their JSON, and merge member by member.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, each, rows, set, text, value } from 'settee';
import { create, edit, eitherWay, fork, inTurn, losers } from '../support/fork.js';
import { device, fields } from '../support/helpers.js';

const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const points = (length, from = 0) => many(length, (n) => [from + (n % 200), Math.floor(n / 200)]);
const row = (n) => ({
  id: `row-${n}`,
  title: `The title of row ${n}`,
  n,
  done: false,
  tags: n % 9 ? [] : ['a'],
});
const size = (json) => JSON.stringify(json).length;
const changed = (start, ...changes) => {
  const copy = structuredClone(start);
  for (const change of changes) change(copy);
  return copy;
};

async function collection(t, merge = {}) {
  const db = await device(t, { collections: { c: { merge } } });
  return { db, items: db.collection('c') };
}

test('a new large value is one op, of at most one and a half times its JSON', async (t) => {
  for (const [big, rule] of [
    [points(40_000)],
    [points(3000)],
    [[points(3000)]],
    [many(5000, (n) => n)],
    [many(500, row)],
    [many(500, row), rows('id', { n: counter() })],
    [many(500, row), each(value())],
    [many(2000, (n) => `tag ${n}`), set()],
    [Object.fromEntries(many(2000, (n) => [n % 2 ? n : `k${n}`, { n }]))],
  ]) {
    const [{ db, items }, other] = [await collection(t, rule && { big: rule }), await collection(t)];
    assert.deepEqual((await items.create({ big }, { id: 'i' })).big, big);
    const [change] = await items.history('i');
    assert.equal(change.ops.filter(({ op }) => op === 'set').length, 1);
    assert.ok(size(change) <= 1.5 * size(big), `${size(change)} bytes for ${size(big)}`);
    await db.push(other.db);
    assert.deepEqual(await other.items.get('i'), await items.get('i'));
  }
});

test('concurrent edits of 40,000 points merge, and cost the value once more', async (t) => {
  const start = { track: points(40_000) };
  const one = (d) => ((d.track[5][0] = -1), d.track.push([-2, -2]));
  const other = (d) => ((d.track[30_000] = [-3, -3]), d.track.splice(20_000, 1));
  const { item, conflicts, left } = await fork(t, { start, early: edit(one), late: edit(other) });
  assert.deepEqual([fields(item), conflicts], [changed(start, one, other), []]);
  assert.ok(size(await left.history('i')) < 2.05 * size(start));
  await left.cancel('i', (await left.history('i')).at(-1).id);
  assert.deepEqual(fields(await left.get('i')), changed(start, one));
});

test('a large value that was reset is edited at its size, and a wholly other one replaces it', async (t) => {
  const { items } = await collection(t);
  await items.create({ track: [1] }, { id: 'i' });
  await items.reset('i', ['track'], points(40_000));
  for (const track of [points(40_000, 1000), []]) {
    assert.deepEqual((await edit((d) => (d.track = track))(items)).track, track);
    assert.ok(size((await items.history('i')).at(-1)) < size(track) + 300);
  }
  await items.reset('i', ['track'], points(3000));
  const before = size(await items.history('i'));
  await edit((d) => d.track.pop())(items);
  assert.ok(size(await items.history('i')) - before < 1.05 * size(points(3000)));
});

test('many elements are appended at their size, and all are edited in one change', async (t) => {
  const { items } = await collection(t);
  await items.create({ track: [[-1, -1]], list: many(500, row) }, { id: 'i' });
  let expected = fields(await items.get('i'));
  for (const change of [
    (d) => d.track.push(...points(3000)),
    (d) => d.track.forEach((point) => point.push(7)),
    (d) => d.list.forEach((entry) => (entry.done = true)),
  ]) {
    expected = changed(expected, change);
    assert.deepEqual(fields(await edit(change)(items)), expected);
  }
  const history = await items.history('i');
  assert.equal(history.length, 4);
  assert.ok(size(history[1]) < 1.05 * size(points(3000)));
  await items.restore('i', [history[0].id]);
  assert.deepEqual(fields(await items.get('i')), { track: [[-1, -1]], list: many(500, row) });
});

test('the rows, texts, counters and lists inside a large value merge by their rules', async (t) => {
  const merge = { list: rows('id', { title: text(), n: counter() }) };
  const start = { list: many(300, row) };
  const one = ({ list: [first] }) => ((first.title = `See: ${first.title}`), first.n++, first.tags.push('z'));
  const other = ({ list: [first] }) => ((first.title += ' too'), first.n++, first.tags.unshift('b'));
  await eitherWay(t, { merge, start }, edit(one), edit(other), changed(start, one, other));
});

test('two devices that start the same large value lose nothing', async (t) => {
  const [merge, list] = [{ list: rows('id') }, many(300, row)];
  const add = (n) => edit((d) => d.list.push(row(n)));
  const same = await fork(t, { merge, early: inTurn(create({ list }), add(300)), late: create({ list }) });
  assert.deepEqual([same.item.list, same.conflicts], [many(301, row), []]);
  const others = many(300, (n) => row(n + 200));
  const { item } = await fork(t, { merge, early: create({ list }), late: create({ list: others }) });
  assert.deepEqual(
    item.list.sort((left, right) => left.n - right.n),
    many(500, row),
  );
  const [first, second] = [points(40_000), points(40_000, 1000)];
  const huge = await fork(t, { early: create({ track: first }), late: create({ track: second }) });
  assert.deepEqual([huge.item.track, losers(huge.conflicts)], [second, [[['track'], first]]]);
});

test('of two edits of one point, the other is listed', async (t) => {
  const move = (x) => edit((d) => (d.track[1][0] = x));
  const { item, conflicts } = await fork(t, {
    start: { track: points(300) },
    early: move(-1),
    late: move(-2),
  });
  assert.deepEqual([item.track[1], conflicts.map((lost) => lost.value)], [[-2, 0], [[-1, 0]]]);
});

test('a pack trims the overwritten members of a large value', async (t) => {
  const [{ db, items }, other] = [await collection(t, { list: rows('id') }), await collection(t)];
  await items.create({ list: many(300, row), last: 'kept' }, { id: 'i' });
  await edit((d) => (d.list[7].title = 'Another'))(items);
  await db.compact({ trimBefore: new Date(Date.now() + 1000) });
  await db.push(other.db);
  assert.deepEqual(await other.items.get('i'), await items.get('i'));
  const history = JSON.stringify(await other.items.history('i'));
  assert.deepEqual([history.includes('row 7"'), history.includes('row 8"')], [false, true]);
});

test('a spread that does not fit, or that expands hugely, is kept and reported', async (t) => {
  const { db, items } = await collection(t);
  const spread = (value, hints, path = ['a']) => ({ op: 'set', path, value, spread: hints });
  const zeros = (length) => spread(Array(length).fill(0), ['r']);
  const bad = [
    [[spread([1], 'r')]],
    [[spread(1, ['r'])]],
    [[spread([1, 2], [{ run: 'r', keys: ['k', 'k'] }])]],
    [[spread([{}], [{ run: 'r', id: 'id' }])]],
    [[spread([1], ['not an id'])]],
    [[spread({ b: 1 }, [], [])]],
    [[spread({ b: 1 }, [], Array(48).fill('a'))]],
    [[spread(Array(1000).fill(0), ['r'], ['a'.repeat(100_000)])]],
    [[zeros(300_000)]],
    [[zeros(150_000)], [zeros(150_000)]],
  ];
  const good = [[spread({ z: [1, 2], b: 'hi', c: {}, d: { e: 1 } }, [1, 't', true, true, 'r'])]];
  const records = [...bad, good].map((changes, index) => ({
    _id: `~:c:i:${index.toString(16).repeat(32)}`,
    _rev: `1-${'0'.repeat(32)}`,
    settee: 1,
    changes: changes.map((ops, n) => ({ id: `c${index}-${n}`, parents: ['format-2'], at: 1, ops })),
  }));
  await db.bulkDocs(records, { new_edits: false });
  assert.deepEqual(fields(await items.get('i')), { a: { z: [1, 2], b: 'hi', c: {}, d: { e: 1 } } });
  assert.deepEqual(
    (await db.problems()).map(({ kind }) => kind),
    bad.map(() => 'unusable'),
  );
});
