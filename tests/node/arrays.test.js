// An edit stays on its element, whatever happens to the array around it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, each, rows, set, text } from 'settee';
import { edit, eitherWay, fork, losers, saveCopy } from '../support/fork.js';

const byName = (a, b) => a.name.localeCompare(b.name);

for (const [how, write] of Object.entries({ 'a draft': edit, 'a copy': saveCopy })) {
  test(`rows with other ids are never taken for one, in ${how}`, async (t) => {
    for (const id of ['id', '_id']) {
      const { item } = await fork(t, {
        start: { list: [{ [id]: 1 }, { [id]: 2, bill: 'gas', due: 'May', to: 'city' }] },
        early: write((d) => (d.list[1] = { [id]: 3, bill: 'rent', due: 'May', to: 'city' })),
        late: write((d) => (d.list[1].paid = true)),
      });
      assert.deepEqual(Object.fromEntries(item.list.map((row) => [row[id], row.paid])), {
        1: undefined,
        2: true,
        3: undefined,
      });
    }
  });

  test(`a row is followed by its id when all else in it changes, in ${how}`, async (t) => {
    await eitherWay(
      t,
      {
        start: {
          list: [
            { id: 'a', name: 'x' },
            { id: 'b', name: 'y' },
          ],
        },
      },
      write((d) => ((d.list[0].name = 'z'), d.list.reverse())),
      write((d) => (d.list[0].done = true)),
      {
        list: [
          { id: 'b', name: 'y' },
          { id: 'a', name: 'z', done: true },
        ],
      },
    );
  });

  test(`a tick never lands on the row that took another's place, in ${how}`, async (t) => {
    const row = (name) => ({ name, done: false, count: 1, aisle: 'dairy' });
    for (const names of [['milk', 'eggs'], ['milk']]) {
      const { item } = await fork(t, {
        start: { list: names.map(row) },
        early: write((d) => (d.list = [row('butter')])),
        late: write((d) => (d.list[0].done = true)),
      });
      assert.deepEqual(item.list.toSorted(byName), [row('butter'), { ...row('milk'), done: true }]);
    }
  });

  test(`a row with a like name, or with none yet, is another row, in ${how}`, async (t) => {
    for (const name of ['Pay rent bill', '']) {
      const { item } = await fork(t, {
        start: { list: [{ name: 'Pay gas bill' }] },
        early: write((d) => (d.list = [{ name }])),
        late: write((d) => (d.list[0].paid = true)),
      });
      assert.deepEqual(
        item.list.filter(({ paid }) => paid),
        [{ name: 'Pay gas bill', paid: true }],
      );
    }
  });

  test(`a row that is ticked and sorted keeps a concurrent edit, in ${how}`, async (t) => {
    const start = { list: ['milk', 'eggs', 'jam'].map((name) => ({ name, done: false })) };
    await eitherWay(
      t,
      { start },
      write((d) => ((d.list[0].done = true), d.list.sort((a, b) => a.done - b.done))),
      write((d) => (d.list[0].count = 2)),
      { list: [start.list[1], start.list[2], { name: 'milk', done: true, count: 2 }] },
    );
  });

  test(`cells of a grid merge in place, in ${how}`, async (t) => {
    await eitherWay(
      t,
      {
        start: {
          grid: [
            [0, 0, 0],
            [0, 0, 0],
          ],
          ticks: [false, false],
        },
      },
      write((d) => ((d.grid[0][1] = 5), (d.ticks[0] = true))),
      write((d) => ((d.grid[0][2] = 7), (d.ticks[1] = true))),
      {
        grid: [
          [0, 5, 7],
          [0, 0, 0],
        ],
        ticks: [true, true],
      },
    );
  });

  test(`rules apply inside lists, in ${how}`, async (t) => {
    const merge = { votes: each(counter()), lines: each(text()), list: each({ n: counter(), note: text() }) };
    const start = { votes: [3, 5, 1], lines: ['Roof leaks', 'Gate'], list: [{ n: 1, note: 'Dry wall' }] };
    const both = (d) => (d.votes[1]++, d.list[0].n++);
    await eitherWay(
      t,
      { merge, start },
      write((d) => (both(d), (d.lines[0] += ' badly'), (d.list[0].note += ' inside'))),
      write((d) => (both(d), (d.lines[0] = `North ${d.lines[0]}`), d.votes.push(0))),
      {
        votes: [3, 7, 1, 0],
        lines: ['North Roof leaks badly', 'Gate'],
        list: [{ n: 3, note: 'Dry wall inside' }],
      },
    );
  });
}

test('a row of the draft is followed when it shares nothing with what it was, or all with another', async (t) => {
  await eitherWay(
    t,
    { start: { site: { lists: [[{ name: 'milk' }, { name: 'eggs' }, {}, {}]] } } },
    edit(
      ({
        site: {
          lists: [list],
        },
      }) => (list.shift(), (list[0].name = 'bread'), (list[2].name = 'jam'), list.reverse()),
    ),
    edit(
      ({
        site: {
          lists: [list],
        },
      }) => ((list[1].done = true), (list[3].count = 2)),
    ),
    { site: { lists: [[{ name: 'jam', count: 2 }, {}, { name: 'bread', done: true }]] } },
  );
});

test('of two tuples one shows whole, and the other is listed', async (t) => {
  for (const [start, early, late] of [
    [
      [52.5, 13.4],
      [48.1, 11.6],
      [53.6, 10],
    ],
    [
      [52.5, 13.4],
      [48.1, 13.4],
      [52.5, 10],
    ],
    [
      [1, 2],
      [2, 5],
      [7, 8],
    ],
    [
      ['May', 'June'],
      ['July', 'August'],
      ['March', 'April'],
    ],
    [null, [48.1, 11.6], [53.6, 10]],
  ]) {
    const [one, other] = [early, late].map((place) => edit((d) => (d.place = place)));
    const { item, conflicts } = await fork(t, { start: { place: start }, early: one, late: other });
    assert.deepEqual([item.place, losers(conflicts)], [late, [[['place'], early]]]);
  }
});

test('the same replacement or the same new row on two devices counts once', async (t) => {
  const change = edit((d) => ((d.tags[1] = 'urgent'), d.list.push({ id: 'b', n: 1 })));
  await eitherWay(t, { start: { tags: ['roof', 'urgnet', 'north'], list: [] } }, change, change, {
    tags: ['roof', 'urgent', 'north'],
    list: [{ id: 'b', n: 1 }],
  });
});

test('an array that gains a rule keeps the edits of an app without it', async (t) => {
  await eitherWay(
    t,
    {
      startMerge: {},
      merge: { list: rows('id'), tags: set() },
      lateMerge: {},
      start: { list: [{ id: 1 }], tags: ['a', 'b'] },
    },
    edit((d) => (d.list.push({ id: 2 }), d.tags.push('c'))),
    edit((d) => ((d.list[0].done = true), d.tags.shift())),
    { list: [{ id: 1, done: true }, { id: 2 }], tags: ['b', 'c'] },
  );
});
