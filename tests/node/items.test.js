import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, rows, set, text, value } from 'settee';
import { edit, fork } from '../support/fork.js';
import { device, devices, fields, fixture } from '../support/helpers.js';

const merge = { body: text(), n: counter(), tasks: rows('id') };
const options = { collections: { c: { merge } } };

function record(letter, body, item = 'i') {
  return { _id: `~:c:${item}:${letter.repeat(32)}`, _rev: `1-${letter.repeat(32)}`, settee: 1, ...body };
}

function setting(id, parents, path, value) {
  return { changes: [{ id, parents, at: 1, ops: [{ op: 'set', path, value }] }] };
}

test('items are created, listed by id, removed and created again', async (t) => {
  const items = (await device(t)).collection('c');
  await items.createMany(['b2', 'a', 'b1', 'c', 'b3'].map((_id) => ({ _id, old: { x: 1 } })));
  await items.remove('b3');
  const ids = async (options) => (await items.all(options)).map((item) => item._id).join();
  assert.equal(await ids(), 'a,b1,b2,c');
  assert.equal(await ids({ prefix: 'b' }), 'b1,b2');
  assert.equal(await ids({ after: 'a', limit: 2 }), 'b1,b2');
  assert.equal(await ids({ after: 'c', prefix: 'b', descending: true }), 'b2,b1');
  assert.equal(await ids({ after: 'c', prefix: 'b' }), '');
  assert.equal(await items.get('b3'), undefined);
  assert.deepEqual(fields(await items.create({ fresh: 1 }, { id: 'b3' })), { fresh: 1 });
});

test('save records only the difference from the version that was read', async (t) => {
  const items = (await device(t, options)).collection('c');
  const stale = await items.create({ title: 'a', body: 'one', n: 0 }, { id: 'i' });
  await items.update('i', (d) => ((d.body += ' two'), d.n++));
  const saved = await items.save({ ...stale, title: 'b', n: 1 });
  assert.deepEqual(fields(saved), { title: 'b', body: 'one two', n: 2 });
  assert.equal(saved._version.length, 1);
  await items.save(saved);
  assert.equal((await items.history('i')).length, 3, 'no difference, no change');
});

test('updates in one tab follow one another, and may return a copy', async (t) => {
  const items = (await device(t)).collection('c');
  await items.create({ n: 0 }, { id: 'i' });
  await Promise.all(Array.from({ length: 20 }, () => items.update('i', async (d) => ({ ...d, n: d.n + 1 }))));
  assert.deepEqual(fields(await items.update('i', (d) => (d.inner = { a: 1 }))), { n: 20, inner: { a: 1 } });
});

test('scopes keep items with one id apart', async (t) => {
  const items = (await device(t)).collection('c');
  await items.create({ v: 'default' }, { id: 'i' });
  const scoped = await items.create({ v: 'team' }, { id: 'i', scope: 'team:1' });
  await items.save({ ...scoped, v: 'saved' });
  assert.deepEqual(
    (await items.all({ scope: 'team:1' })).map(({ v, _scope }) => [v, _scope]),
    [['saved', 'team:1']],
  );
  assert.deepEqual((await items.all()).map(fields), [{ v: 'default' }]);
});

test('the history has meta, and any version can be read and restored', async (t) => {
  const items = (await device(t, options)).collection('c');
  const first = await items.create(
    { body: 'draft', n: 1, tasks: [{ id: 1 }, { id: 2 }] },
    { id: 'i', meta: { by: 'al' } },
  );
  const change = await items.splice('i', ['body'], 0, 5, 'final', { meta: 'second' });
  await items.update('i', (d) => ((d.n = 9), d.tasks.reverse().pop()));
  await items.remove('i');
  const history = await items.history('i');
  assert.deepEqual(
    history.map(({ meta }) => meta),
    [{ by: 'al' }, 'second', undefined, undefined],
  );
  assert.deepEqual([history[1].id, history[1].parents], [change, first._version]);
  assert.deepEqual(await items.get('i', { version: first._version }), first);
  assert.deepEqual(fields(await items.restore('i', first._version)), fields(first));
  assert.equal((await items.history('i')).length, 5);
});

test('cancel undoes one change and keeps later work', async (t) => {
  const items = (await device(t, options)).collection('c');
  await items.create(
    {
      title: 'a',
      note: 'a',
      body: 'one two three',
      n: 0,
      tasks: [{ id: 1 }, { id: 2 }, { id: 3 }],
      old: { x: 1 },
    },
    { id: 'i' },
  );
  const { _version } = await items.update('i', (d) => {
    Object.assign(d, { title: 'b', note: 'b', body: 'one three four', n: 5, added: true, old: undefined });
    d.tasks.push(d.tasks.shift());
  });
  await items.update(
    'i',
    (d) => (Object.assign(d, { note: 'later', body: `${d.body}!`, n: 6 }), (d.tasks[2].done = true)),
  );
  const expected = {
    title: 'a',
    note: 'later',
    body: 'one two three!',
    n: 1,
    tasks: [{ id: 1, done: true }, { id: 2 }, { id: 3 }],
    old: { x: 1 },
  };
  const cancelled = await items.cancel('i', _version[0]);
  assert.deepEqual(fields(cancelled), expected);
  assert.deepEqual(await items.cancel('i', _version[0]), cancelled, 'a second cancel changes nothing');
  assert.equal((await items.cancel('i', cancelled._version[0])).body, 'one three four!');
});

test('two devices that cancel one change undo it once', async (t) => {
  const { left, right, sync } = await fork(t, {
    merge,
    start: { body: 'one two', n: 0 },
    early: edit((d) => Object.assign(d, { body: 'one', n: 3 })),
    late() {},
  });
  const { id } = (await left.history('i'))[1];
  await Promise.all([left.cancel('i', id), right.cancel('i', id)]);
  await sync();
  assert.deepEqual(fields(await right.get('i')), { body: 'one two', n: 0 });
});

test('seeds are one change everywhere, and lose to any edit', async (t) => {
  const [a, b] = await devices(t, 2, options);
  await a.collection('c').seed('i', { theme: 'light', list: [1], body: 'Hi' });
  await a.collection('c').update('i', (d) => (d.theme = 'dark'));
  await b.collection('c').seed('i', { body: 'Hi', list: [1], theme: 'light' });
  await a.syncOnce(b);
  assert.deepEqual(fields(await b.collection('c').seed('i', { other: 1 })), {
    theme: 'dark',
    list: [1],
    body: 'Hi',
  });
  assert.equal((await b.collection('c').history('i')).length, 2);
});

test('a transaction commits items and documents together, or nothing', async (t) => {
  const db = await device(t, options);
  const items = db.collection('c');
  await items.createMany([{ _id: 'from', n: 10 }, { _id: 'to', n: 0 }, { _id: 'old' }]);
  const transfer = (receipt) => async (tx) => {
    const accounts = tx.collection('c');
    await accounts.update('from', (d) => (d.n -= 1));
    await accounts.update('from', (d) => (d.n -= 2));
    void accounts.update('to', (d) => (d.n += 3));
    await accounts.remove('old');
    const { _id } = await accounts.create({ n: 1 });
    await accounts.update(_id, (d) => d.n++);
    tx.put(receipt);
    assert.equal((await items.get('from')).n, 10, 'nothing shows before the commit');
    return (await accounts.get('from')).n;
  };
  await db.put({ _id: 'taken' });
  const before = await items.all();
  await assert.rejects(db.transaction(transfer({ _id: 'taken' })), { name: 'conflict' });
  await assert.rejects(
    db.transaction(async (tx) => (await transfer({ _id: 'r' })(tx), assert.fail('mine'))),
    /mine/,
  );
  await assert.rejects(
    db.transaction((tx) => tx.collection('c').update('absent', () => {})),
    { name: 'not_found' },
  );
  assert.deepEqual(await items.all(), before);

  assert.equal(await db.transaction(transfer({ _id: 'r', amount: 3 })), 7);
  assert.deepEqual(
    (await items.all()).map(({ n }) => n),
    [2, 7, 3],
  );
  assert.equal((await db.get('r')).amount, 3);
});

test('an item that waits for a record shows its last whole state, says so, and heals, in any order', async (t) => {
  const chain = [...'abcd'].map((letter, index) =>
    record(letter, setting(letter, index ? ['abcd'[index - 1]] : [], ['step'], index)),
  );
  const orders = (rest) =>
    rest.length
      ? rest.flatMap((first) =>
          orders(rest.filter((other) => other !== first)).map((order) => [first, ...order]),
        )
      : [[]];
  for (const order of orders([0, 1, 2, 3])) {
    const db = await device(t);
    for (let count = 1; count <= 4; count++) {
      await db.bulkDocs([chain[order[count - 1]]], { new_edits: false });
      const whole = [0, 1, 2, 3, 4].find((index) => !order.slice(0, count).includes(index));
      const expected =
        whole === 0 ? undefined : { step: whole - 1, ...(whole < count && { _incomplete: true }) };
      assert.deepEqual(fields(await db.collection('c').get('i')), expected);
      assert.equal((await db.problems()).filter(({ kind }) => kind === 'waiting').length, count - whole);
    }
  }
});

test('malformed, cyclic, forged and future records are kept and reported', async (t) => {
  const db = await device(t);
  const deep = Array.from({ length: 49 }, () => 'a');
  const records = [
    record('0', setting('good', [], ['a'], 1)),
    record('1', { changes: [{ id: 'x', parents: [], at: 1, ops: [{ op: 'explode', path: ['a'] }] }] }),
    record('2', { ...setting('future', [], ['a'], 2), settee: 2 }),
    record('3', setting('self', ['self'], ['a'], 3)),
    record('4', setting('trimmed', [], ['a'], undefined)),
    record('5', setting('deep', [], deep, 5)),
    { ...record('6', setting('second', [], ['a'], 6)), _rev: '2-x' },
    record('7', setting('forged', ['good'], ['_id'], 'someone else')),
    record('8', setting('other', [], ['b'], 1), 'bystander'),
  ];
  await db.bulkDocs(records, { new_edits: false });
  const problems = await db.problems();
  assert.deepEqual(
    problems.map(({ record, kind }) => [record.at(-1), kind]),
    [...'123456'].map((name) => [name, name === '3' ? 'cycle' : 'unusable']),
  );
  assert.match(problems[1].reason, /later version/);
  await db.compact();
  assert.deepEqual(await db.problems(), problems);
  const items = db.collection('c');
  assert.deepEqual(await items.get('i'), { _id: 'i', _version: ['forged'], _incomplete: true, a: 1 });
  assert.deepEqual(fields(await items.get('bystander')), { b: 1 });
  assert.equal((await items.update('i', (d) => d.a++)).a, 2);
});

test('a reserved parent is never shown, and what a later format adds is passed over', async (t) => {
  const db = await device(t);
  const items = db.collection('c');
  const ops = [
    { op: 'explode', path: ['a'] },
    { op: 'set', path: ['b'], value: 2 },
  ];
  const records = [
    record('0', setting('first', ['format-2'], ['a'], 1)),
    record('1', setting('first', ['format-3'], ['a'], 1), 'later'),
  ];
  await db.bulkDocs(records, { new_edits: false });
  assert.deepEqual(await items.get('i'), { _id: 'i', _version: ['first'], a: 1 });
  assert.deepEqual(await items.get('later'), { _id: 'later', _version: ['first'], _incomplete: true, a: 1 });
  const changes = [{ id: 'next', parents: ['first', 'format-2'], at: 2, ops }];
  await db.bulkDocs([record('2', { changes })], { new_edits: false });
  assert.deepEqual(await items.get('i'), { _id: 'i', _version: ['next'], _incomplete: true, a: 1, b: 2 });
  assert.deepEqual(
    (await items.history('i')).map(({ parents }) => parents),
    [[], ['first']],
  );
  assert.equal((await items.update('i', (d) => d.b++))._incomplete, true);
  assert.deepEqual(await db.problems(), []);
});

test('the committed records of merge format 1 fold as they always have', async (t) => {
  const { records, items, conflicts } = fixture('merge-format-1.json');
  const db = await device(t);
  await db.bulkDocs(records, { new_edits: false });
  assert.deepEqual(await db.collection('c').all(), items);
  assert.deepEqual(await db.collection('c').conflicts('note'), conflicts);
});

test('a new item reads as its change folds, whatever the rules make of its value', async (t) => {
  const merge = { tags: set(), whole: value(), body: text(), list: rows('id'), n: counter() };
  const db = await device(t, { collections: { c: { merge } } });
  const values = [
    {},
    { z: { b: [{ y: 1, x: [] }], a: {} }, é: null, a: 'é😀'.repeat(9), body: '', n: -0 },
    { tags: ['b', 'a'], list: [{ id: 2, a: 1 }, { id: 1 }], body: 'text' },
    { tags: ['a', 'b', 'a'] },
    { tags: [{ b: 1, a: 2 }], whole: { b: 1, a: 2 } },
    { tiny: 5e-324 },
  ];
  const items = db.collection('c');
  for (const created of await items.createMany(values, { scope: 's' })) {
    const folded = await items.get(created._id, { scope: 's', version: created._version });
    assert.equal(JSON.stringify(created), JSON.stringify(folded));
  }
  assert.deepEqual(await db.check(), { ok: true, faults: [] });
});

test('the committed records of merge format 2 fold as they always have', async (t) => {
  const { records, items, history } = fixture('merge-format-2.json');
  const db = await device(t);
  await db.bulkDocs(records, { new_edits: false });
  assert.deepEqual(await db.collection('c').all(), items);
  assert.deepEqual(await db.collection('c').history('note'), history);
});
