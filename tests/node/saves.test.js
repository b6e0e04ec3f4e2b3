// Saving what was read some time ago, and saving it again.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, each, rows, set, text, value } from 'settee';
import { z } from 'zod';
import { device, devices, fields } from '../support/helpers.js';

const merge = {
  body: text(),
  n: counter(),
  tasks: rows('id'),
  tags: set(),
  votes: each(counter()),
  at: value(),
};
const START = { title: 'Roof', body: 'It', n: 0, done: false, list: ['a'] };

const COLLECTIONS = {
  plain: { merge },
  'with a schema': { merge, schema: z.looseObject({}), upgrades: [(old) => old] },
};

async function start(t, definition = { merge }, first = START) {
  const db = await device(t, { collections: { c: definition } });
  const items = db.collection('c');
  return { db, items, item: await items.create(first, { id: 'i' }) };
}

/** Also checks that the device has not forked the item, or put itself in conflict. */
async function shown(items) {
  const item = await items.get('i');
  assert.deepEqual([item._version.length, await items.conflicts('i')], [1, []]);
  return fields(item);
}

/** Wraps arrays and objects as they are read, as Vue's and Svelte's state does. */
function reactive(target, proxies = new WeakMap()) {
  if (typeof target !== 'object' || target === null) return target;
  const get = (object, name) => reactive(object[name], proxies);
  if (!proxies.has(target)) proxies.set(target, new Proxy(target, { get }));
  return proxies.get(target);
}

/** The ways in which an app hands its form to `save`. */
const HANDINGS = {
  itself: (form) => form,
  'a spread copy': (form) => ({ ...form }),
  'a deep copy': (form) => structuredClone(form),
  'a frozen copy': (form) => Object.freeze({ ...form }),
  'a proxy': (form) => reactive(form),
};

for (const [kind, definition] of Object.entries(COLLECTIONS)) {
  for (const [handing, hand] of Object.entries(HANDINGS)) {
    test(`a form that is saved again as ${handing} continues from its last save (${kind})`, async (t) => {
      const { items, item: form } = await start(t, definition);
      const save = async () => {
        await items.save(hand(form));
        assert.deepEqual(await shown(items), fields(form));
      };
      Object.assign(form, { body: 'It leaks', n: 1, list: ['a', 'b'] });
      await save();
      await save();
      assert.equal((await items.history('i')).length, 2);
      for (form.done of [true, false, true]) await save();
      for (form.body of ['It leaks H', 'It leaks He', 'It leaks Hel', 'It drips', 'It']) await save();
      for (form.title of ['a', 'ab', 'Roof']) await save();
      for (form.n of [5, 2, 0]) await save();
      for (form.list of [['a', 'b', 'c'], ['c', 'a'], ['c', 'ab'], ['a']]) await save();
      Object.assign(form, START);
      await save();
    });
  }

  test(`copies that change different members all hold, in any order of saving (${kind})`, async (t) => {
    const first = { ...START, site: { x: 0, y: 0 }, tasks: [{ id: 1 }, { id: 2 }] };
    const { items, item } = await start(t, definition, first);
    const [one, two] = item.tasks;
    const changes = [
      { title: 'Gate' },
      { body: 'It leaks' },
      { n: 3 },
      { site: { x: 1, y: 0 } },
      { site: { x: 0, y: 1 } },
      { tasks: [{ ...one, done: true }, two] },
      { tasks: [one, two, { id: 3 }] },
      { tasks: [one, two, { id: 4 }] },
      { tasks: [one] },
      { title: 'Gates' },
    ];
    await Promise.all(changes.map((change) => items.save({ ...item, ...change })));
    await items.save(item);
    const tasks = [{ id: 1, done: true }, { id: 3 }, { id: 4 }];
    const expected = { ...START, title: 'Gates', body: 'It leaks', n: 3, site: { x: 1, y: 1 }, tasks };
    assert.deepEqual(await shown(items), expected);
  });
}

test('a copy of a saved object continues from that save, and can take part of it back', async (t) => {
  const { items, item } = await start(t);
  let state = item;
  for (const change of [{ done: true }, { done: false, title: 'Gate' }, { title: 'Roof', n: 1 }, { n: 0 }]) {
    await items.save((state = { ...state, ...change }));
    assert.deepEqual(await shown(items), fields(state));
  }
  assert.deepEqual(state._version, item._version);
});

test('a form that is spread for each save can take back one member while it changes another', async (t) => {
  const { items, item: form } = await start(t);
  for (const change of [{ done: true }, { done: false, title: 'Gate' }, { title: 'Roof', n: 1 }]) {
    await items.save({ ...Object.assign(form, change) });
    assert.deepEqual(await shown(items), fields(form));
  }
});

test('an object that saves itself whenever it is written to comes to rest', async (t) => {
  const { items, item } = await start(t);
  const saves = [];
  const defineProperty = (...args) => {
    assert.ok(saves.length < 10);
    queueMicrotask(() => saves.push(items.save(form)));
    return Reflect.defineProperty(...args);
  };
  const form = new Proxy(item, { defineProperty });
  form.n++;
  await items.get('i');
  await Promise.all(saves);
  assert.deepEqual([saves.length, (await shown(items)).n], [2, 1]);
});

test('two reads of one version are two edits', async (t) => {
  const { items } = await start(t, { merge }, { ...START, body: 'The roof is dry.', tags: ['x'] });
  const [one, [other], idle] = [await items.get('i'), await items.all(), await items.get('i')];
  await items.save({
    ...one,
    n: 1,
    body: 'The north roof is dry.',
    list: ['a', 'b'],
    tags: [],
    title: 'First',
  });
  const edits = { n: 1, body: 'The roof is wet.', list: ['a', 'c'], tags: ['x', 'y'], title: 'Second' };
  await items.save(Object.assign(reactive(other), edits));
  await items.save({ ...idle });
  assert.deepEqual(await shown(items), {
    ...{ title: 'Second', body: 'The north roof is wet.', n: 2 },
    ...{ done: false, list: ['a', 'b', 'c'], tags: ['y'] },
  });
});

test('a late save follows what this device has written since, and wins where both changed one thing', async (t) => {
  const cases = [
    ['body', 'Give 10 mg', 'Give 20 mg', 'Give 15 mg', 'Give 15 mg'],
    ['body', 'one two', 'one', 'zero one two', 'zero one'],
    ['body', '', 'milk', 'eggs', 'milk eggs'],
    ['body', 'Buy', 'Buy milk', 'Buy milk today', 'Buy milk today'],
    ['n', 10, 7, 11, 8],
    ['n', undefined, 1, 1, 2],
    ['votes', [3, 5], [4, 5], [4, 6], [5, 6]],
    ['at', { x: 0, y: 0 }, { x: 1, y: 0 }, { x: 0, y: 1 }, { x: 0, y: 1 }],
    ['point', [1, 2], [3, 4], [5, 2], [5, 2]],
    ['names', ['a', 'b'], ['x', 'b'], ['y', 'b'], ['y', 'b']],
    ['names', ['b', 'a'], ['a', 'b'], ['b', 'a', 'c'], ['a', 'b', 'c']],
    ['names', ['a', 'b'], ['a', 'x', 'b'], ['b', 'a'], ['b', 'a', 'x']],
    ['site', { x: 1 }, undefined, { x: 2 }, { x: 2 }],
    ['site', { x: 1 }, { x: 2 }, undefined, undefined],
    ['tasks', [{ id: 1 }], [], [{ id: 1, done: true }], [{ id: 1, done: true }]],
    ['tasks', [], [{ id: 1, a: 1 }], [{ id: 1, a: 2 }], [{ id: 1, a: 2 }]],
  ];
  for (const [name, first, earlier, later, expected] of cases) {
    const { items, item } = await start(t, { merge }, { [name]: first });
    await items.update('i', (draft) => void (draft[name] = earlier));
    await items.save({ ...item, [name]: later });
    assert.deepEqual((await shown(items))[name], expected, JSON.stringify([first, earlier, later]));
  }
});

test('a late edit finds its row, though the row has no id and was rewritten and moved', async (t) => {
  const { items, item } = await start(t, {}, { rows: [{ name: 'milk' }, { name: 'eggs' }] });
  await items.update('i', (draft) => void (draft.rows.reverse()[0].name = 'hen eggs'));
  await items.update('i', (draft) => void (draft.rows[1].done = true), { version: item._version });
  assert.deepEqual((await shown(items)).rows, [{ name: 'hen eggs', done: true }, { name: 'milk' }]);
});

test('a string that `splice` has made a text merges as one without a rule', async (t) => {
  const { items, item } = await start(t, {}, { note: 'dry roof' });
  await items.splice('i', ['note'], 0, 3, 'wet');
  assert.equal((await items.save({ ...item, note: 'dry roof tiles' })).note, 'wet roof tiles');
});

test('typing through `update` with one version counts once', async (t) => {
  const { items, item } = await start(t);
  for (const body of ['It H', 'It He', 'It Hel', 'It He'])
    await items.update('i', (draft) => void (draft.body = body), { version: item._version });
  assert.equal((await shown(items)).body, 'It He');
});

test('a save that fails counts for nothing, and the next stores all of it', async (t) => {
  const { items, item: form } = await start(t);
  Object.assign(form, { n: 1, tasks: [{ id: 1 }, { id: 1 }] });
  const failing = assert.rejects(items.save(form), { name: 'invalid_value' });
  form.tasks.pop();
  await Promise.all([failing, items.save(form)]);
  assert.deepEqual(await shown(items), fields(form));
});

test("another device's edits stay concurrent with every save of a form", async (t) => {
  const [a, b] = await devices(t, 2, { collections: { c: { merge } } });
  const [here, there] = [a.collection('c'), b.collection('c')];
  const form = await here.create(START, { id: 'i' });
  await here.save(Object.assign(form, { n: 1, body: 'It leaks' }));
  await a.syncOnce(b);
  await there.update('i', (draft) => Object.assign(draft, { title: 'Theirs', n: 11, body: 'Yes It leaks' }));
  await a.syncOnce(b);
  await here.save(Object.assign(form, { n: 2 }));
  await here.save(Object.assign(form, { title: 'Mine', body: 'It leaks badly' }));
  const [item, conflicts] = [await here.get('i'), await here.conflicts('i')];
  assert.deepEqual([item.n, item.body], [12, 'Yes It leaks badly']);
  assert.deepEqual([item.title, ...conflicts.map(({ value }) => value)].sort(), ['Mine', 'Theirs']);
});

test("a late save follows an own edit that has seen another device's, and overwrites nothing unseen", async (t) => {
  for (const [theirs, losers] of [
    [{ n: 5 }, []],
    [{ title: 'Theirs' }, ['Earlier']],
  ]) {
    const [a, b] = await devices(t, 2, { collections: { c: { merge } } });
    const here = a.collection('c');
    const form = await here.create(START, { id: 'i' });
    await a.syncOnce(b);
    const clock = t.mock.method(Date, 'now', () => Date.UTC(2090, 0));
    await b.collection('c').update('i', (draft) => Object.assign(draft, theirs));
    clock.mock.restore();
    await a.syncOnce(b);
    await here.update('i', (draft) => void (draft.title = 'Earlier'));
    assert.deepEqual(fields(await here.save({ ...form, title: 'Later' })), {
      ...START,
      ...theirs,
      title: 'Later',
    });
    assert.deepEqual(
      (await here.conflicts('i')).map(({ value }) => value),
      losers,
    );
  }
});

test("a form that has had to follow another device's edit still does not overwrite it unseen", async (t) => {
  const [a, b] = await devices(t, 2, { collections: { c: { merge } } });
  const here = a.collection('c');
  const form = await here.create(START, { id: 'i' });
  await a.syncOnce(b);
  await b.collection('c').update('i', (draft) => void (draft.title = 'Theirs'));
  await a.syncOnce(b);
  await here.update('i', (draft) => void (draft.body = 'Yes It'));
  for (form.body of ['It H', 'It He']) await here.save(form);
  await here.save(Object.assign(form, { title: 'Mine' }));
  const item = await here.save(Object.assign(form, { body: 'It Hel' }));
  const titles = [item.title, ...(await here.conflicts('i')).map(({ value }) => value)];
  assert.deepEqual([item.body, titles.sort()], ['Yes It Hel', ['Mine', 'Theirs']]);
});

test('a late removal follows own edits, and a late edit brings a removed item back whole', async (t) => {
  const { items, item } = await start(t);
  await items.update('i', (draft) => void draft.n++);
  await items.remove('i', { version: item._version });
  assert.equal(await items.get('i'), undefined);
  await assert.rejects(items.save(item), { name: 'not_found' });
  assert.deepEqual(fields(await items.save({ ...item, title: 'Back' })), { ...START, n: 1, title: 'Back' });
});

test('a copy keeps its scope unless another is given, and `erase` needs the right one', async (t) => {
  const { db, items } = await start(t);
  const item = await items.create({ a: 1 }, { id: 's', scope: 'north' });
  const copies = [
    await items.create({ ...item, _id: 'one' }),
    ...(await items.createMany([{ ...item, _id: 'many' }])),
    await items.seed('seeded', item),
    await db.transaction((tx) => tx.collection('c').create({ ...item, _id: 'together' })),
    await items.create(item, { scope: '' }),
  ];
  assert.deepEqual(
    copies.map(({ _scope }) => _scope),
    ['north', 'north', 'north', 'north', undefined],
  );
  assert.equal((await items.all({ scope: 'north' })).length, 5);

  await assert.rejects(items.erase('one'), { name: 'not_found' });
  await items.create({}, { id: 'one' });
  await items.remove('many', { scope: 'north' });
  for (const id of ['one', 'one', 'many']) await items.erase(id, { scope: 'north' });
  assert.deepEqual(await items.history('many', { scope: 'north' }), []);
});

test("an item's files come along with a copy, and no other can be listed", async (t) => {
  const { db, items } = await start(t);
  const item = await items.putAttachment('i', 'a.txt', new Blob(['Hello']));
  await items.create({ ...item, _id: 'copy' });
  assert.equal(await (await items.getAttachment('copy', 'a.txt')).text(), 'Hello');

  await db.putAttachment('doc', 'b.txt', new Blob(['Other']));
  for (const _attachments of [
    (await db.get('doc'))._attachments,
    (await db.get('doc', { attachments: true }))._attachments,
    { 'c.txt': { blob: '0'.repeat(64), type: 'text/plain', length: 1 } },
    ['b.txt'],
  ]) {
    await assert.rejects(items.create({ _attachments }), { name: 'missing_stub' });
    await assert.rejects(items.save({ ...item, _attachments }), { name: 'missing_stub' });
  }
  assert.equal((await items.all()).length, 2);
  await items.create({ _attachments: {} });
});

test('every call on items refuses an option that it does not know', async (t) => {
  const { db, items, item } = await start(t);
  const calls = {
    create: [{}],
    get: ['i'],
    update: ['i', (draft) => void draft.n++],
    save: [{ ...item, n: 1 }],
    reset: ['i', ['n'], 1],
    remove: ['i'],
  };
  const error = { name: 'bad_request', message: /no option `scop`. Did you mean `scope`/ };
  for (const [name, args] of Object.entries(calls))
    await assert.rejects(
      db.transaction((tx) => tx.collection('c')[name](...args, { scop: 'x' })),
      error,
    );
  Object.assign(calls, {
    ...{ createMany: [[{}]], seed: ['s', {}], all: [], splice: ['i', ['body'], 0, 0, 'x'], history: ['i'] },
    ...{ cancel: ['i', item._version[0]], restore: ['i', item._version], conflicts: ['i'], erase: ['i'] },
    ...{ putAttachment: ['i', 'a', new Blob([])], getAttachment: ['i', 'a'], removeAttachment: ['i', 'a'] },
    ...{ evict: [['i']], upgradeAll: [] },
  });
  for (const [name, args] of Object.entries(calls))
    await assert.rejects(items[name](...args, { scop: 'x' }), error);
  await assert.rejects(
    db.transaction((tx) => tx.get('doc', { rev: '1-a' })),
    { name: 'bad_request' },
  );
  assert.deepEqual(await items.all(null), [item]);
});
