// Steps add up. Creating again, seeding and resetting state a value.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, each, rows, set, text, value } from 'settee';
import { create, edit, eitherWay, fork, inTurn, losers } from '../support/fork.js';
import { device, fields } from '../support/helpers.js';

const merge = { n: counter(), t: text(), tags: set(), votes: each(counter()), stats: { likes: counter() } };
const remove = (items) => items.remove('i');
const seed = (value) => (items) => items.seed('i', value);
const reset = (path, value) => (items) => items.reset('i', path, value);
const twice = (t, setting, change, expected) => eitherWay(t, { merge, ...setting }, change, change, expected);

test('two first steps both count', async (t) => {
  const like = edit((d) => {
    d.n = (d.n ?? 0) + 1;
    d.votes = { ...d.votes, yes: 1 };
    d.stats = { likes: 1 };
  });
  const expected = { n: 2, votes: { yes: 2 }, stats: { likes: 2 } };
  for (const start of [{}, { n: null, votes: {}, stats: null }]) await twice(t, { start }, like, expected);
  const again = inTurn(
    edit((d) => (delete d.n, delete d.votes, delete d.stats)),
    like,
  );
  await twice(t, { start: { n: 9, votes: { yes: 9, no: 1 }, stats: { likes: 9 } } }, again, expected);
});

test('a writer without rules counts where others have', async (t) => {
  const { left, right, sync } = await fork(t, {
    merge,
    lateMerge: {},
    start: { n: 0 },
    early: edit((d) => d.n++),
    late() {},
  });
  await Promise.all([left, right, right].map(edit((d) => d.n++)));
  await sync();
  assert.deepEqual([(await left.get('i')).n, await left.conflicts('i')], [4, []]);
});

test('a step too large for an increment is listed beside another such', async (t) => {
  const leap = edit((d) => (d.n += 1e18));
  for (const early of [
    leap,
    inTurn(
      leap,
      edit((d) => (d.n += 1024)),
    ),
  ]) {
    const { conflicts, left } = await fork(t, { merge, start: { n: 0 }, early, late: leap });
    assert.deepEqual(losers(conflicts), [[['n'], 1e18]]);
    await edit((d) => (d.n -= 2048))(left);
    assert.deepEqual(await left.conflicts('i'), []);
  }
});

test('an item that is created again has what was given, once', async (t) => {
  const start = { n: 5, t: 'old', list: [1, 'a'], tags: ['a'], gone: 1 };
  const fresh = { n: 0, t: 'fresh', list: ['b'], tags: ['b'] };
  const again = inTurn(
    edit((d) => d.n++),
    remove,
    create(fresh),
  );
  await twice(t, { start }, again, fresh);
  await eitherWay(
    t,
    { merge, start },
    inTurn(
      again,
      edit((d) => ((d.t += ' start'), d.list.push('c'))),
    ),
    inTurn(
      again,
      edit((d) => ((d.t = `A ${d.t}`), d.list.unshift('a'))),
    ),
    { ...fresh, t: 'A fresh start', list: ['a', 'b', 'c'] },
  );
  const { item, conflicts } = await fork(t, {
    merge,
    start,
    early: inTurn(remove, create({ n: 5, t: 'one' })),
    late: inTurn(remove, create({ n: 0, t: 'two' })),
  });
  assert.deepEqual(
    [fields(item), losers(conflicts)],
    [
      { n: 0, t: 'two' },
      [
        [['n'], 5],
        [['t'], 'one'],
      ],
    ],
  );
});

test('a text or a list that is deleted and begun again on two devices appears once', async (t) => {
  const again = inTurn(
    edit((d) => (delete d.t, delete d.list)),
    edit((d) => Object.assign(d, { t: 'same', list: ['a'] })),
  );
  await twice(t, { start: { t: 'same', list: ['a'] } }, again, { t: 'same', list: ['a'] });
});

test('two resets give their value, with the steps that neither had seen', async (t) => {
  const add = edit((d) => (d.n += 2));
  await twice(t, { start: { n: 7 } }, reset(['n'], 0), { n: 0 });
  await eitherWay(t, { merge, start: { n: 7 } }, inTurn(add, reset(['n'], 0)), reset(['n'], 0), { n: 0 });
  await eitherWay(t, { merge, start: { n: 7 } }, add, reset(['n'], 0), { n: 2 });
  await twice(t, { start: { votes: { a: 3, b: 1 } } }, reset(['votes'], { a: 0 }), { votes: { a: 0 } });
  await twice(t, { start: { t: 'old' } }, reset(['t'], 'new'), { t: 'new' });
});

test('reset and splice find a row by its index or its id, and name a path that leads nowhere', async (t) => {
  const rules = { list: each({ n: counter() }), whole: value() };
  const items = (await device(t, { collections: { c: { merge: rules } } })).collection('c');
  await items.seed('i', {
    list: [
      { id: 'a', n: 1 },
      { id: 'b', n: 2 },
    ],
    whole: { n: 1 },
  });
  await items.reset('i', ['list', 'b', 'n'], 0);
  await items.splice('i', ['list', 0, 'note'], 0, 0, 'Hi');
  assert.deepEqual((await items.get('i')).list, [
    { id: 'a', n: 1, note: 'Hi' },
    { id: 'b', n: 0 },
  ]);
  for (const path of [[], ['list', 'c', 'n'], ['list', 2], ['none', 'n'], ['whole', 'n'], ['_id']])
    await assert.rejects(items.reset('i', path, 0), { name: 'bad_request' }, String(path));
  await assert.rejects(items.reset('other', ['n'], 0), { name: 'not_found' });
});

test('a seed gives way to a real value, and never mixes with another seed', async (t) => {
  const [first, second] = [
    { t: 'Default.', list: ['a'], n: 1 },
    { t: 'Real.', list: ['b'], n: 2 },
  ];
  for (const [early, late] of [
    [seed(first), create(second)],
    [create(second), seed(first)],
  ])
    assert.deepEqual(fields((await fork(t, { merge, early, late })).item), second);
  const { item, conflicts } = await fork(t, { merge, early: seed(first), late: seed(second) });
  const [shown, listed] = item.n === 1 ? [first, second] : [second, first];
  assert.deepEqual([fields(item), Object.fromEntries(losers(conflicts))], [shown, listed]);
  await eitherWay(t, { merge }, seed(first), create(first), first);
});

test('edits of a seed merge, whether or not each device had seen the other seed it', async (t) => {
  const start = seed({ t: 'The roof', tags: ['a', 'b', 'a'], list: [{ id: 1, n: 1 }] });
  await eitherWay(
    t,
    { merge: { ...merge, list: rows('id', { n: counter() }) } },
    inTurn(
      start,
      edit((d) => ((d.t += ' leaks'), d.tags.shift(), d.list[0].n++)),
    ),
    inTurn(
      start,
      edit((d) => ((d.t = 'The north roof'), d.tags.push('c'), d.list[0].n++)),
    ),
    { t: 'The north roof leaks', tags: ['b', 'c'], list: [{ id: 1, n: 3 }] },
  );
});

test('an object that was stored whole merges by member once its rule is gone', async (t) => {
  await eitherWay(
    t,
    { startMerge: { site: value() }, merge: {}, start: { site: { a: 0, b: 0 } } },
    edit((d) => (d.site.a = 1)),
    edit((d) => (d.site.b = 1)),
    { site: { a: 1, b: 1 } },
  );
});
