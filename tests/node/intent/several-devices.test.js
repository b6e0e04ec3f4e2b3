// Devices edit offline and sync at random. Every row and word is unique, so the result shows what each edit landed on.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'settee';
import { fields } from '../../support/helpers.js';
import { CALLBACKS, anyEdit, edited, firstItem, forEachSeed, options } from './edits.js';

class Team {
  constructor(dbs, chance, log) {
    Object.assign(this, { dbs, chance, log, members: dbs.map((db) => db.collection('c')) });
  }

  async start(first) {
    this.log(JSON.stringify(first));
    const item = await this.members[0].create(first, { id: 'i' });
    await this.settle();
    return item;
  }

  /** Syncs all the devices, and resolves to what they then agree on. */
  async settle() {
    const [hub, ...rest] = this.dbs;
    for (const db of [...rest, ...rest]) await hub.syncOnce(db);
    const views = [];
    for (const items of this.members) views.push([await items.get('i'), await items.conflicts('i')]);
    for (const view of views) assert.deepEqual(view, views[0]);
    this.log(`settled: ${JSON.stringify(views[0])}`);
    return { item: fields(views[0][0]), conflicts: views[0][1] };
  }

  /** Has random devices make `count` edits, with random syncs between. With `mayBeLate`, some save an earlier read. */
  async work(count, edit, mayBeLate = false) {
    const { chance } = this;
    const reads = await Promise.all(this.members.map((items) => items.get('i')));
    for (let step = 0; step < count; step++) {
      const [one, other] = chance.shuffled([0, 1, 2]);
      const items = this.members[one];
      const late = async () => {
        const saved = await items.save(edited(reads[one], edit));
        reads[one] = await items.get('i');
        return saved;
      };
      const updates = Object.entries(CALLBACKS).map(([style, how]) => [
        style,
        () => items.update('i', how(edit)),
      ]);
      const [style, write] = chance.entry({
        ...Object.fromEntries(updates),
        'by save': async () => items.save(edited(await items.get('i'), edit)),
        ...(mayBeLate && { 'by a late save': late }),
      });
      const item = await write();
      this.log(`${one} edits ${style}: ${JSON.stringify(fields(item))}`);
      if (chance.chance(0.25))
        await this.dbs[one].syncOnce(this.dbs[other]).then(() => this.log(`${one} syncs with ${other}`));
    }
    return this.settle();
  }
}

function property(name, seeds, check) {
  test(name, () =>
    forEachSeed(seeds, async (chance, log) => {
      const dbs = await Promise.all([0, 1, 2].map(() => open('test', { storage: 'memory', ...options })));
      try {
        await check(new Team(dbs, chance, log), chance);
      } finally {
        await Promise.all(dbs.map((db) => db.close()));
      }
    }),
  );
}

function assertDistinct(values) {
  assert.deepEqual(
    values.filter((value, index) => values.indexOf(value) < index),
    [],
    'These are there twice.',
  );
}

for (const key of ['tag', 'id']) {
  property(
    `an edit stays on its row, in a list with no rule whose rows have a unique \`${key}\``,
    40,
    async (team, chance) => {
      // What was meant for each row: the marks put on it, and whether anyone removed it.
      const meant = new Map();
      const newRow = (tag = chance.word()) => (meant.set(tag, { marks: [] }), { [key]: tag, kind: 'row' });
      const moves = [
        (rows) => rows.toSpliced(chance.below(rows.length + 1), 0, newRow()),
        (rows, row) => ((meant.get(row[key]).isRemoved = true), rows.filter((other) => other !== row)),
        (rows) => chance.shuffled(rows),
        ...[false, true].map((copies) => (rows, row, mark = chance.word()) => {
          meant.get(row[key]).marks.push(mark);
          return rows.with(rows.indexOf(row), Object.assign(copies ? { ...row } : row, { [mark]: row[key] }));
        }),
      ];
      await team.start({ rows: [newRow(), newRow(), newRow()] });
      const { item, conflicts } = await team.work(
        12,
        (draft) => {
          for (let count = 1 + chance.below(2); count > 0; count--)
            draft.rows = (draft.rows.length > 0 ? chance.pick(moves) : moves[0])(
              draft.rows,
              chance.pick(draft.rows),
            );
        },
        true,
      );
      assertDistinct(item.rows.map((row) => row[key]));
      for (const { [key]: tag, kind, ...marks } of item.rows) {
        assert.equal(kind, 'row');
        for (const [mark, target] of Object.entries(marks))
          assert.equal(tag, target, `${mark} is on another row.`);
      }
      for (const [tag, { marks, isRemoved }] of meant) {
        const row = item.rows.find((row) => row[key] === tag);
        if (!isRemoved)
          assert.deepEqual(
            marks.filter((mark) => !row?.[mark]),
            [],
            `${tag} has lost marks.`,
          );
        if (!isRemoved) assert.ok(row, `${tag} is lost.`);
        else if (marks.length === 0) assert.equal(row, undefined, `${tag} is back.`);
      }
      assert.deepEqual(conflicts, []);
    },
  );
}

property('a text has the words that were written, once each and on their lines', 60, async (team, chance) => {
  // Lines start alike, as those of a list do. Each word names its line.
  const [written, removed, removedLines] = [new Set(), new Set(), new Set()];
  const write = (word) => (written.add(word), word);
  const newWord = (line) => write(`${line}_${chance.word()}`);
  const newLine = (line = chance.word()) => ['-', 'do', newWord(line), newWord(line)];
  const lineOf = (word) => word.split('_')[0];
  const isTagged = (word) => word.includes('_');
  const moves = [
    (lines) => lines.splice(chance.below(lines.length + 1), 0, newLine()),
    (lines, words) => {
      for (const word of lines.splice(lines.indexOf(words), 1)[0])
        removedLines.add(lineOf(word), removed.add(word));
    },
    (_, words, at) => words.splice(at + chance.below(2), 0, newWord(lineOf(words[at]))),
    (_, words, at) => words.filter(isTagged).length > 1 && removed.add(words.splice(at, 1)[0]),
    (_, words, at) => removed.add(words.splice(at, 1, newWord(lineOf(words[at])))[0]),
    // A correction, which another device may make too.
    (_, words, at) => removed.add(words.splice(at, 1, write(`${words[at]}s`))[0]),
  ];
  const join = (lines) => lines.map((words) => `${words.join(' ')}\n`).join('');
  const split = (body) =>
    body
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' '));
  await team.start({ body: join([newLine(), newLine(), newLine()]) });
  const { item, conflicts } = await team.work(6, (draft) => {
    const lines = split(draft.body);
    const words = chance.pick(lines) ?? [];
    const at = words.indexOf(chance.pick(words.filter(isTagged)));
    (at < 0 ? moves[0] : chance.pick(moves))(lines, words, at);
    draft.body = join(lines);
  });
  const words = item.body.split(/\s/).filter((word) => !['', '-', 'do'].includes(word));
  assert.deepEqual(
    [...written].filter((word) => !removed.has(word) && !item.body.includes(word)),
    [],
    'These are lost.',
  );
  if (conflicts.length > 0) return;
  assertDistinct(words);
  assert.deepEqual(
    words.filter((word) => !written.has(word)),
    [],
    'Nobody wrote these.',
  );
  assert.deepEqual(
    words.filter((word) => removed.has(word)),
    [],
    'These are back.',
  );
  for (const line of item.body.split('\n')) {
    const owners = new Set(line.split(' ').filter(isTagged).map(lineOf));
    assert.ok(owners.size <= 1, `"${line}" has words of several lines.`);
  }
});

property('steps add up, and every other value is one that somebody wrote', 30, async (team, chance) => {
  const [totals, written] = [
    { visits: 0, votes: [3, 5, 1] },
    { title: [], point: [], frame: [] },
  ];
  const values = {
    title: () => chance.word(),
    point: () => [chance.next(), chance.next()],
    frame: () => ({ width: chance.next(), height: chance.next() }),
  };
  const write = (item, name) => written[name].push(JSON.stringify((item[name] = values[name]())));
  const first = { votes: [...totals.votes] };
  for (const name in values) write(first, name);
  await team.start(first);
  const { item } = await team.work(
    8,
    (draft) => {
      const [step, at] = [
        chance.pick(Number.isInteger(totals.visits) ? [1, -2, 12.5] : [1, -2]),
        chance.below(3),
      ];
      for (const counts of [draft, totals])
        Object.assign(counts, { visits: (counts.visits ?? 0) + step }).votes[at]++;
      write(draft, chance.pick(Object.keys(values)));
    },
    true,
  );
  assert.deepEqual(item.votes, totals.votes);
  assert.equal(item.visits, totals.visits);
  const sorted = (value) => (value.width ? { width: value.width, height: value.height } : value);
  for (const name in values)
    assert.ok(written[name].includes(JSON.stringify(sorted(item[name]))), `Nobody wrote ${name}.`);
});

/** Each resolves to what must show when several devices do it at once. */
const STATEMENTS = {
  'restoring a version': (first) => [fields(first), (items) => items.restore('i', first._version)],
  'creating the item again': (_, fresh) => [
    fresh,
    async (items) => (await items.remove('i'), items.create(fresh, { id: 'i' })),
  ],
  'resetting counters': (_, { visits }, latest) => [
    { ...latest, visits, votes: latest.votes.with(1, 0) },
    async (items) => (await items.reset('i', ['visits'], visits), items.reset('i', ['votes', 1], 0)),
  ],
};

for (const [name, statement] of Object.entries(STATEMENTS)) {
  property(`${name} on several devices counts once`, 15, async (team, chance) => {
    const first = await team.start(firstItem(chance));
    for (let count = 0; count < 6; count++) await team.members[0].update('i', anyEdit(chance));
    const [expected, state] = statement(first, firstItem(chance), (await team.settle()).item);
    for (const items of team.members) await state(items);
    assert.deepEqual(await team.settle(), { item: expected, conflicts: [] });
  });
}

property('an item that somebody created shows nothing of a seed', 10, async (team, chance) => {
  const real = firstItem(chance);
  const [creator, ...seeders] = chance.shuffled(team.members);
  for (const items of seeders) await items.seed('i', firstItem(chance));
  await creator.create(real, { id: 'i' });
  assert.deepEqual((await team.settle()).item, real);
});

property(
  'cancelling every edit gives the first state, in any order and on any devices',
  40,
  async (team, chance) => {
    const first = await team.start(firstItem(chance));
    await team.work(5, (draft) => anyEdit(chance)(draft));
    const edits = (await team.members[0].history('i')).slice(1).filter(({ at }) => at > 0);
    for (const { id, ops } of chance.shuffled([...edits, ...edits.filter(() => chance.chance(0.4))])) {
      const cancellers = chance.shuffled([0, 1, 2]).slice(0, 1 + chance.below(2));
      team.log(`${cancellers.join(' and ')} cancel ${JSON.stringify(ops)}`);
      for (const one of cancellers) await team.members[one].cancel('i', id);
      await team.settle();
    }
    assert.deepEqual((await team.settle()).item, fields(first));
  },
);

property(
  'what crossed cancels leave of a run of edits is listed, and cancelling that ends the undo',
  30,
  async (team, chance) => {
    const first = await team.start(firstItem(chance));
    for (let count = 0; count < 5; count++)
      await team.members[0].update('i', anyEdit(chance, ['title', 'done', 'site', 'frame', 'body']));
    await team.settle();
    for (const { id } of chance.shuffled(
      (await team.members[0].history('i')).filter(({ at }) => at > 0).slice(1),
    )) {
      const [one, other] = chance.shuffled([0, 1, 2]);
      team.log(`${one} cancels ${id}`);
      await team.members[one].cancel('i', id);
      if (chance.chance(0.3)) await team.dbs[one].syncOnce(team.dbs[other]);
    }
    const leftOver = async () => (await team.settle()).conflicts.find(({ cancelled }) => cancelled);
    for (let rest, round = 0; round < 10 && (rest = await leftOver()); round++)
      await team.members[0].cancel('i', rest.change);
    assert.deepEqual((await team.settle()).item, fields(first));
  },
);

property('cancelling some edits gives what the others alone would have', 30, async (team, chance) => {
  const first = { title: 'first', body: 'Start', visits: 0, names: [], rows: [{ name: 'row' }] };
  await team.start(first);
  const edits = [];
  for (let count = 0; count < 6; count++) {
    const word = chance.word();
    const edit = (item) => {
      Object.assign(item, { title: word, body: `${item.body} ${word}`, visits: item.visits + 2 ** count });
      item.names.push(word);
      item.rows[0][word] = true;
    };
    edits.push({
      edit,
      id: (await team.members[0].update('i', edit))._version[0],
      stays: chance.chance(0.5),
    });
  }
  await team.settle();
  const cancelled = edits.filter(({ stays }) => !stays);
  for (const items of team.members.slice(0, 1 + chance.below(2)))
    for (const { id } of chance.shuffled(cancelled)) await items.cancel('i', id);
  const expected = edits.filter(({ stays }) => stays).reduce((item, { edit }) => edited(item, edit), first);
  assert.deepEqual((await team.settle()).item, expected);
});
