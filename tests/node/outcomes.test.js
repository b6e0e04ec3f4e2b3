// The table of outcomes in docs/internals/merge-format.md, row by row.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, each, rows, set, text, value } from 'settee';
import { create, edit, eitherWay, fork } from '../support/fork.js';

test('edits of different members, however deep, both hold', async (t) => {
  const start = { title: 'a', site: { name: 'n', size: { w: 1, h: 1 } } };
  const [one, other] = [
    edit((d) => ((d.title = 'b'), (d.site.size.w = 2))),
    edit((d) => (delete d.site.name, (d.site.size.h = 3))),
  ];
  await eitherWay(t, { start }, one, other, { title: 'b', site: { size: { w: 2, h: 3 } } });
});

test('of two values for one field the later wins, and the loser is listed until the next write', async (t) => {
  const { item, conflicts, left } = await fork(t, {
    start: { a: 0 },
    early: edit((d) => (d.a = 'early')),
    late: edit((d) => (d.a = 'late')),
  });
  assert.equal(item.a, 'late');
  assert.deepEqual(conflicts, [{ path: ['a'], value: 'early', change: (await left.history('i'))[1].id }]);
  await left.update('i', (d) => (d.other = 1));
  assert.equal((await left.conflicts('i')).length, 1);
  await left.update('i', (d) => (d.a = 'settled'));
  assert.deepEqual(await left.conflicts('i'), []);
});

test('value() takes an object whole', async (t) => {
  const [early, late] = [edit((d) => (d.at.x = 1)), edit((d) => (d.at.y = 1))];
  const { item, conflicts } = await fork(t, {
    merge: { at: value() },
    start: { at: { x: 0, y: 0 } },
    early,
    late,
  });
  assert.deepEqual(
    [item.at, conflicts[0].value],
    [
      { x: 0, y: 1 },
      { x: 1, y: 0 },
    ],
  );
});

test('a clock that is years ahead decides a tie, but loses to an edit that has seen it', async (t) => {
  const early = async (items) => {
    const clock = t.mock.method(Date, 'now', () => Date.UTC(2090, 0));
    await items.update('i', (d) => (d.a = 'future'));
    clock.mock.restore();
  };
  const { item, left, right, sync } = await fork(t, {
    start: { a: 0 },
    early,
    late: edit((d) => (d.a = 'present')),
  });
  assert.equal(item.a, 'future');
  await right.update('i', (d) => (d.a = 'seen'));
  await sync();
  assert.equal((await left.get('i')).a, 'seen');
});

test('an item or a container created twice merges, and equal beginnings appear once', async (t) => {
  const merge = { n: counter(), body: text(), tags: set(), inner: { n: counter(), body: text() } };
  const same = { n: 5, body: 'Hello', tags: ['a'], list: [1, { b: 2 }] };
  await eitherWay(t, { merge }, create({ ...same, x: 1 }), create({ ...same, y: 2 }), {
    ...same,
    x: 1,
    y: 2,
  });
  await eitherWay(
    t,
    { merge, start: {} },
    edit((d) => (d.inner = { ...same, x: 1 })),
    edit((d) => (d.inner = { ...same, y: 2 })),
    { inner: { ...same, x: 1, y: 2 } },
  );
});

test('an edit beats a delete at or above it, and brings back the whole', async (t) => {
  const start = { keep: 1, site: { name: 'n', size: 1 } };
  const grown = { keep: 1, site: { name: 'n', size: 2 } };
  await eitherWay(
    t,
    { start },
    (items) => items.remove('i'),
    edit((d) => (d.site.size = 2)),
    grown,
  );
  await eitherWay(
    t,
    { start },
    edit((d) => delete d.site),
    edit((d) => (d.site.size = 2)),
    grown,
  );
  await eitherWay(
    t,
    { start },
    (items) => items.remove('i'),
    (items) => items.remove('i'),
    undefined,
  );
});

test('increments all count, and a reset keeps those that it had not seen', async (t) => {
  const setting = { merge: { n: counter(), votes: each(counter()) }, start: { n: 10, votes: { a: 0 } } };
  await eitherWay(
    t,
    setting,
    edit((d) => ((d.n += 2), d.votes.a++)),
    edit((d) => ((d.n -= 5), d.votes.a++)),
    { n: 7, votes: { a: 2 } },
  );
  await eitherWay(
    t,
    setting,
    edit((d) => (d.n += 2)),
    edit((d) => delete d.n),
    { n: 2, votes: { a: 0 } },
  );
  // An app with no rule writes the number as a value.
  const { item, conflicts } = await fork(t, {
    ...setting,
    lateMerge: {},
    early: edit((d) => (d.n += 2)),
    late: edit((d) => (d.n = 100)),
  });
  assert.deepEqual([item.n, conflicts], [102, []]);
});

test('all inserted text survives, in its place, and runs do not interleave', async (t) => {
  const setting = { merge: { body: text() }, start: { body: 'The roof leaks badly.' } };
  const [one, other] = [
    edit((d) => (d.body = 'A roof leaks badly!')),
    edit((d) => (d.body = 'The north roof leaks.')),
  ];
  await eitherWay(t, setting, one, other, { body: 'A north roof leaks!' });
  await eitherWay(
    t,
    setting,
    edit((d) => (d.body = '')),
    (items) => items.splice('i', ['body'], 4, 0, 'old '),
    { body: 'old ' },
  );

  const counting = { ...setting, start: { body: 'one two three' } };
  await eitherWay(
    t,
    counting,
    edit((d) => (d.body = 'one three')),
    edit((d) => (d.body = 'one two 3')),
    { body: 'one 3' },
  );

  const type = (word, isBackwards) => async (items) => {
    for (const [index, letter] of [...word].entries())
      await items.splice('i', ['body'], isBackwards ? 1 : 1 + index, 0, letter);
  };
  for (const [isBackwards, expected] of [
    [false, /^<(abc123|123abc)>$/],
    [true, /^<(cba321|321cba)>$/],
  ]) {
    const { item } = await fork(t, {
      ...setting,
      start: { body: '<>' },
      early: type('abc', isBackwards),
      late: type('123', isBackwards),
    });
    assert.match(item.body, expected);
  }
});

test('a diff never splits a surrogate pair', async (t) => {
  // These three share their first UTF-16 unit.
  const { item } = await fork(t, {
    merge: { body: text() },
    start: { body: '😀' },
    early: edit((d) => (d.body = '😁')),
    late: edit((d) => (d.body = '😂')),
  });
  assert.deepEqual([...item.body].sort(), ['😁', '😂']);
});

test('a string or an array that gains a rule on two devices starts from the same content', async (t) => {
  const setting = {
    startMerge: { list: value() },
    merge: { body: text() },
    start: { body: 'one two', list: [1, 2] },
  };
  const [one, other] = [
    edit((d) => ((d.body = `zero ${d.body}`), d.list.unshift(0))),
    edit((d) => ((d.body += ' three'), d.list.push(3))),
  ];
  await eitherWay(t, setting, one, other, { body: 'zero one two three', list: [0, 1, 2, 3] });
  await eitherWay(
    t,
    setting,
    edit((d) => d.list.shift()),
    edit((d) => d.list.push(3)),
    { body: 'one two', list: [2, 3] },
  );
});

test('in a set, adding twice gives one, and adding beats removing', async (t) => {
  const setting = { merge: { tags: set() }, start: { tags: ['a', 'b'] } };
  await eitherWay(
    t,
    setting,
    edit((d) => (d.tags = ['b', 'c'])),
    edit((d) => d.tags.push('c', 'c')),
    { tags: ['b', 'c'] },
  );
  const addAgain = async (items) => (
    await edit((d) => d.tags.pop())(items),
    edit((d) => d.tags.push('b'))(items)
  );
  await eitherWay(
    t,
    setting,
    edit((d) => d.tags.pop()),
    addAgain,
    { tags: ['a', 'b'] },
  );
});

test('a list keeps both insertions, and follows an element that is edited while others move', async (t) => {
  const start = { list: [{ name: 'a' }, { name: 'b' }, { name: 'c' }] };
  const [one, other] = [
    edit((d) => d.list.reverse().push('end')),
    edit((d) => ((d.list[0].done = true), d.list.splice(1, 1))),
  ];
  await eitherWay(t, { start }, one, other, { list: [{ name: 'c' }, { name: 'a', done: true }, 'end'] });
  await eitherWay(
    t,
    { start: { list: [1, 2] } },
    edit((d) => d.list.unshift(0)),
    edit((d) => d.list.push(2)),
    { list: [0, 1, 2, 2] },
  );
});

test('of rows, two moves give one member, and a move and an edit both hold', async (t) => {
  const tasks = [...'abcd'].map((id) => ({ id, note: id }));
  const setting = { merge: { tasks: rows('id', { note: text() }) }, start: { tasks } };
  const moveFirst = (place) => edit((d) => d.tasks.splice(place, 0, d.tasks.shift()));
  const { item } = await fork(t, { ...setting, early: moveFirst(3), late: moveFirst(2) });
  assert.equal(item.tasks.map(({ id }) => id).join(''), 'bcad');
  const edited = [...tasks.slice(1), { id: 'a', note: 'a!' }];
  await eitherWay(t, setting, moveFirst(3), (items) => items.splice('i', ['tasks', 0, 'note'], 1, 0, '!'), {
    tasks: edited,
  });
  await eitherWay(
    t,
    setting,
    edit((d) => d.tasks.pop()),
    edit((d) => (d.tasks[3].done = true)),
    { tasks: tasks.with(3, { ...tasks[3], done: true }) },
  );
});

test('apps with different rules converge, and the kind that loses is a conflict', async (t) => {
  const [early, late] = [edit((d) => (d.body += ' typed')), edit((d) => (d.body = 'replaced'))];
  const { item, conflicts } = await fork(t, {
    merge: { body: text() },
    lateMerge: { body: value() },
    start: { body: 'text' },
    early,
    late,
  });
  assert.equal(item.body, 'replaced');
  assert.deepEqual(
    conflicts.map(({ path, value }) => [path, value]),
    [[['body'], 'text typed']],
  );
});
