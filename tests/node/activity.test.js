// Who changed what and when, and what is unsent.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, open, rows, text } from 'settee';
import { follow, idsOf, reopener, typeLong } from '../support/activity.js';
import { MapDisk } from '../support/backend-suite.js';
import { device, devices, fixture, seeded } from '../support/helpers.js';

const collections = { notes: { merge: { body: text(), visits: counter(), tasks: rows('id') } } };
const byTime = { info: true, map: (note, emit) => emit(note._info.updatedAt, note._info.meta) };
const metas = async (items, id) => (await items.history(id)).map((change) => change.meta);

/** What `info` should say, from the whole history. */
async function infoFromHistory(items, id) {
  const made = (await items.history(id)).filter(({ at }) => at > 0);
  const { at = 0, meta } = made.at(-1) ?? {};
  return { createdAt: made[0]?.at ?? 0, updatedAt: at, ...(meta !== undefined && { meta }) };
}

test('the default meta is on every kind of change', async (t) => {
  const db = await device(t, { collections, meta: { by: 'al' } });
  const notes = db.collection('notes');
  const first = await notes.create({ _id: 'n', body: 'a', visits: 0 });
  await notes.save({ ...first, title: 'x' });
  await notes.update('n', (note) => void note.visits++);
  const typed = await notes.splice('n', ['body'], 1, 0, 'b');
  await notes.reset('n', ['visits'], 7);
  await notes.putAttachment('n', 'f', new Blob(['f']));
  await notes.removeAttachment('n', 'f');
  await notes.cancel('n', typed);
  await notes.restore('n', first._version);
  await notes.remove('n');
  await notes.undelete('n');
  await db.transaction((tx) => tx.collection('notes').update('n', (note) => void note.visits++));
  await db.stream('notes', 'n').append({ kind: 'seen' });
  assert.deepEqual(await metas(notes, 'n'), Array(13).fill({ by: 'al' }));
  await notes.createMany([{ _id: 'm' }]);
  assert.deepEqual(await metas(notes, 'm'), [{ by: 'al' }]);
});

test("a call's own meta wins member by member, and a function is asked each time", async (t) => {
  let user = { by: 'al', app: 2 };
  const notes = (await device(t, { meta: () => user })).collection('notes');
  const write = (meta) => notes.update('n', (note) => void note.n++, { meta });
  await notes.create({ _id: 'n', n: 0 }, { meta: { by: 'import', why: 'new', app: undefined } });
  user = { by: 'bo' };
  await write();
  await write('plain');
  await write(null);
  user = undefined;
  await write();
  const expected = [{ by: 'import', app: 2, why: 'new' }, { by: 'bo' }, 'plain', null, undefined];
  assert.deepEqual(await metas(notes, 'n'), expected);
});

test('a faulty meta stores nothing', async (t) => {
  await assert.rejects(open('x', { storage: 'memory', meta: { at: new Map() } }), { name: 'invalid_value' });
  for (const [meta, error] of [
    [async () => ({}), { name: 'bad_request' }],
    [() => ({ n: 1n }), { name: 'invalid_value' }],
    [() => assert.fail('Signed out'), { message: 'Signed out' }],
  ]) {
    const db = await device(t, { meta });
    await assert.rejects(db.collection('notes').create({}), error);
    assert.deepEqual(await db.collection('notes').all(), []);
    await db.put({ _id: 'plain documents have none' });
  }
});

test('derived changes get no meta, and stay one change', async (t) => {
  const old = await device(t);
  await old.collection('people').create({ _id: 'p', first: 'Al' });
  const definitions = { ...collections, people: { upgrades: [({ first }) => ({ name: first })] } };
  const both = await Promise.all(
    ['al', 'bo'].map((by) => device(t, { collections: definitions, meta: { by } })),
  );
  for (const db of both) {
    await db.pull(old);
    await db.collection('people').upgradeAll();
    await db.collection('notes').seed('s', { tasks: [{ id: 1 }] });
    await db.collection('notes').update('s', (note) => void (note.tasks[0].done = true));
  }
  await both[0].syncOnce(both[1]);
  assert.deepEqual(await metas(both[0].collection('people'), 'p'), [undefined, undefined]);
  const derived = (await both[0].collection('notes').history('s')).filter(({ at }) => at === 0);
  assert.ok(derived.length > 1 && derived.every(({ meta }) => meta === undefined));
  assert.equal(derived.filter(({ parents }) => parents.length === 0).length, 1);
});

test('info gives the first and the last change, for one item or many', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: 1000 });
  const notes = (await device(t)).collection('notes');
  await notes.create({ _id: 'n' }, { meta: { by: 'al' } });
  await notes.seed('s', { a: 1 });
  await notes.create({ _id: 'n' }, { scope: 'north' });
  t.mock.timers.setTime(5000);
  await notes.update('n', (note) => void (note.a = 1), { meta: { by: 'bo' } });
  const edited = { createdAt: 1000, updatedAt: 5000, meta: { by: 'bo' } };
  assert.deepEqual(await notes.info('n'), edited);
  assert.deepEqual(await notes.info(['s', 'none', 'n']), [{ createdAt: 0, updatedAt: 0 }, undefined, edited]);
  assert.deepEqual(await notes.info('n', { scope: 'north' }), { createdAt: 1000, updatedAt: 1000 });
  t.mock.timers.setTime(6000);
  await notes.remove('n', { meta: 'gone' });
  assert.deepEqual(await notes.info('n'), { createdAt: 1000, updatedAt: 6000, meta: 'gone' });
  await notes.erase('n');
  assert.equal(await notes.info('n'), undefined);
  await assert.rejects(notes.info(5), { name: 'invalid_id' });
  await assert.rejects(notes.info('n', { scop: '' }), { name: 'bad_request' });
});

test('devices agree on info, whatever their clocks and the order of arrival', async (t) => {
  t.mock.timers.enable({ apis: ['Date'] });
  for (let seed = 0; seed < 10; seed++) {
    const [random, all] = [seeded(seed), await devices(t, 3, { collections })];
    for (const db of all) {
      t.mock.timers.setTime(1 + random.below(1e6));
      await db.collection('notes').create({ _id: 'n', visits: 0 });
    }
    for (let step = 0; step < 20; step++) {
      t.mock.timers.setTime(1 + random.below(1e6));
      const [db, other] = [random.pick(all), random.pick(all)];
      await db.collection('notes').update('n', (note) => void note.visits++, { meta: { step } });
      if (db !== other && random.chance(0.4)) await db.pull(other);
      if (random.chance(0.1)) await db.compact();
    }
    for (const other of [1, 2, 1]) await all[0].syncOnce(all[other]);
    const expected = await infoFromHistory(all[0].collection('notes'), 'n');
    for (const db of all) assert.deepEqual(await db.collection('notes').info('n'), expected, `seed ${seed}`);
  }
});

test('info is right for a sealed history, also after a restart and a late edit', async (t) => {
  const [start, late] = [reopener(t), await device(t, { collections, meta: 'late' })];
  const first = await start({ collections, meta: 'first' });
  await first.collection('notes').create({ _id: 'n', body: '' });
  const { createdAt } = await first.collection('notes').info('n');
  await late.pull(first);
  await typeLong(first.collection('notes'), 'n');
  await first.close();
  const db = await start({ collections, meta: 'second' });
  const notes = db.collection('notes');
  await notes.splice('n', ['body'], 0, 0, 'b');
  const info = await notes.info('n');
  assert.deepEqual([info.createdAt, info.meta], [createdAt, 'second']);
  assert.deepEqual(await db.check(), { ok: true, faults: [] });
  await late.collection('notes').update('n', (note) => void (note.title = 'x'));
  await db.syncOnce(late);
  for (const one of [db, late])
    assert.deepEqual(await one.collection('notes').info('n'), await infoFromHistory(notes, 'n'));
  assert.deepEqual(await db.check(), { ok: true, faults: [] });
});

test('info and views by time cover what 0.1.0 stored, before and after a rebuild', async (t) => {
  const disk = new MapDisk();
  for (const [number, row] of fixture('storage-format-1.json').rows)
    disk.rows.set(number, new Uint8Array(Buffer.from(row, 'base64')));
  const db = await reopener(t, disk)({ collections: { notes: { views: { byTime } } } });
  const notes = db.collection('notes');
  const expected = await infoFromHistory(notes, 'note');
  assert.ok(expected.createdAt > 0);
  for (let round = 0; round < 2; round++) {
    assert.deepEqual(await notes.info('note'), expected);
    assert.equal((await notes.query('byTime')).rows.find(({ id }) => id === 'note').key, expected.updatedAt);
    assert.equal((await db.check()).ok, true);
    await db.rebuild();
  }
});

test('a view sorts by the last change, and nothing else sees `_info`', async (t) => {
  t.mock.timers.enable({ apis: ['Date'], now: 1000 });
  const upgrades = [(old) => ({ names: Object.keys(old) })];
  const names = { map: (note, emit) => emit(Object.keys(note).sort()) };
  const upgraded = { info: true, map: (note, emit) => emit(note._info.createdAt, note.names) };
  const old = await device(t);
  await old.collection('shaped').create({ a: 1 });
  const definitions = { notes: { views: { byTime, names } }, shaped: { upgrades, views: { upgraded } } };
  const db = await device(t, { collections: definitions });
  const notes = db.collection('notes');
  await notes.createMany([{ _id: 'a' }, { _id: 'b' }, { _id: 'c' }]);
  const shows = follow(t, notes.live.query('byTime', { descending: true }), (result) => idsOf(result?.rows));
  t.mock.timers.setTime(2000);
  await notes.update('a', (note) => void (note.x = 1), { meta: 'al' });
  await notes.remove('b');
  await shows(['a', 'c']);
  const [row] = (await notes.query('byTime', { startkey: 1500, include_docs: true })).rows;
  assert.deepEqual(row, { id: 'a', key: 2000, value: 'al', doc: await notes.get('a') });
  assert.deepEqual((await notes.query('names')).rows[0].key, ['_id', '_version']);
  await db.pull(old);
  const [{ key, value }] = (await db.collection('shaped').query('upgraded')).rows;
  assert.deepEqual([key, value], [1000, ['a']]);
  await assert.rejects(open('x', { storage: 'memory', views: { byTime } }), { name: 'bad_request' });
});

test("a collection's changes list each item once, by scope and in pages", async (t) => {
  const db = await device(t);
  const notes = db.collection('notes');
  await notes.createMany([{ _id: 'a' }, { _id: 'b' }, { _id: 'c' }]);
  await notes.create({ _id: 'x' }, { scope: 'north' });
  await db.collection('other').create({});
  const { last_seq: since } = await notes.changes({ since: 'now' });
  await notes.remove('b');
  await notes.update('a', (note) => void (note.n = 1));
  await db.put({ _id: 'plain' });
  const result = await notes.changes({ since });
  assert.deepEqual(result.results, [
    { id: 'b', scope: '', removed: true },
    { id: 'a', scope: '', removed: false },
  ]);
  assert.deepEqual((await notes.changes({ since: result.last_seq })).results, []);
  assert.deepEqual(idsOf((await notes.changes()).results), ['c', 'b', 'a']);
  assert.deepEqual(idsOf((await notes.changes({ scope: 'north' })).results), ['x']);
  assert.deepEqual(idsOf((await notes.changes({ scopes: [] })).results), []);
  const paged = [];
  for (let page = { last_seq: 0 }; page.results?.length !== 0; paged.push(...page.results))
    page = await notes.changes({ scopes: '*', since: page.last_seq, limit: 1, include_docs: true });
  assert.deepEqual(idsOf(paged), ['c', 'x', 'b', 'a']);
  assert.deepEqual([paged[2].doc, paged[3].doc], [undefined, await notes.get('a')]);
  for (const options of [{ since: -1 }, { limit: 'x' }, { live: true }, { scopes: 'north' }])
    await assert.rejects(notes.changes(options), { name: 'bad_request' });
});

/** The differences that an edit makes to a value. */
async function diffOf(t, value, edit, how = 'create') {
  const notes = (await device(t, { collections })).collection('notes');
  const first = await (how === 'seed' ? notes.seed('n', value) : notes.create(value, { id: 'n' }));
  const second = await notes.update('n', (note) => void edit(note));
  return notes.diff('n', first._version, second._version);
}

test('a diff names members, and leaves out what is the same', async (t) => {
  const value = { body: 'It leaks', visits: 1, site: { floor: 1, room: 'a' }, old: null, same: [1] };
  const edit = (note) => {
    Object.assign(note, { body: 'It still leaks', visits: 3, added: { a: 1 } }).site.floor = 2;
    delete note.old;
  };
  assert.deepEqual(await diffOf(t, value, edit), [
    { path: ['added'], after: { a: 1 } },
    { path: ['body'], before: 'It leaks', after: 'It still leaks' },
    { path: ['old'], before: null },
    { path: ['site', 'floor'], before: 1, after: 2 },
    { path: ['visits'], before: 1, after: 3 },
  ]);
});

for (const [name, how] of [
  ['tasks', 'create'],
  ['list', 'create'],
  ['tasks', 'seed'],
  ['list', 'seed'],
]) {
  test(`a diff has one entry for each row of ${name} that differs, after ${how}`, async (t) => {
    const row = (label) => (name === 'tasks' ? { id: label, label } : { label });
    const diff = (edit) => diffOf(t, { [name]: [...'abcd'].map(row) }, (note) => edit(note[name]), how);
    assert.deepEqual(await diff((list) => list.unshift(row('z'))), [{ path: [name, 0], after: row('z') }]);
    assert.deepEqual(await diff((list) => list.splice(1, 1)), [{ path: [name, 1], before: row('b') }]);
    assert.deepEqual(await diff((list) => list.unshift(list.pop())), [
      { path: [name, 0], before: row('d'), after: row('d'), movedFrom: 3 },
    ]);
    assert.deepEqual(await diff((list) => (list.shift(), (list[1].done = true))), [
      { path: [name, 0], before: row('a') },
      { path: [name, 1, 'done'], after: true },
    ]);
  });
}

test('a diff, applied to the first version, gives the second', async (t) => {
  const notes = (await device(t)).collection('notes');
  const [random, versions] = [seeded(1), [await notes.create({ _id: 'n', list: [] })]];
  for (let step = 0; step < 60; step++) {
    const edit = ({ list }) => {
      const at = () => random.below(list.length);
      if (list.length < 3 || random.chance(0.4)) list.splice(at(), 0, { n: random.below(3) });
      else if (random.chance(0.3)) list.splice(at(), 1);
      else if (random.chance(0.5)) list.splice(at(), 0, ...list.splice(at(), 1));
      else list[at()].n += 1;
    };
    versions.push(await notes.update('n', edit));
  }
  for (let round = 0; round < 200; round++) {
    const [from, to] = [random.pick(versions), random.pick(versions)];
    const diff = await notes.diff('n', from._version, to._version);
    const left = diff.map((entry) => entry.movedFrom ?? ('after' in entry ? -1 : entry.path[1]));
    const list = structuredClone(from.list).filter((_, index) => !left.includes(index));
    for (const { path, after } of diff.filter((entry) => 'after' in entry))
      if (path.length === 2) list.splice(path[1], 0, after);
      else list[path[1]].n = after;
    assert.deepEqual(list, to.list);
  }
});

test('a diff shows files, creation and removal whole, and names its errors', async (t) => {
  const db = await device(t);
  const notes = db.collection('notes');
  const first = await notes.create({ _id: 'n', title: 'a' });
  const file = async (content) => notes.putAttachment('n', 'f', new Blob([content]));
  const [one, two] = [await file('one'), await file('three')];
  const path = ['_attachments', 'f'];
  assert.deepEqual(await notes.diff('n', first._version, one._version), [
    { path, after: one._attachments.f },
  ]);
  assert.deepEqual(await notes.diff('n', one._version), [
    { path, before: one._attachments.f, after: two._attachments.f },
  ]);
  assert.deepEqual(await notes.diff('n', [], first._version), [{ path: [], after: { title: 'a' } }]);
  await notes.update('n', (note) => void (note.title = 'b'));
  await notes.remove('n');
  assert.deepEqual(await notes.diff('n', first._version), [{ path: [], before: { title: 'a' } }]);
  await assert.rejects(notes.diff('n', ['unknown']), { name: 'version_unavailable' });
  await assert.rejects(notes.diff('n', first._version[0]), { name: 'bad_request' });
  await assert.rejects(notes.diff('n'), { name: 'bad_request' });
  await assert.rejects(notes.diff('none', []), { name: 'not_found' });
  await db.compact({ trimBefore: Date.now() + 1000 });
  await assert.rejects(notes.diff('n', first._version), { name: 'version_unavailable' });
  await notes.erase('n');
  await assert.rejects(notes.diff('n', []), { name: 'erased' });
});

test('an upgrade is no difference', async (t) => {
  const old = await device(t);
  const first = await old.collection('people').create({ _id: 'p', first: 'Al' });
  const db = await device(t, { collections: { people: { upgrades: [({ first }) => ({ name: first })] } } });
  await db.pull(old);
  const people = db.collection('people');
  await people.update('p', (person) => void (person.name = 'Bo'));
  assert.deepEqual(await people.diff('p', first._version), [{ path: ['name'], before: 'Al', after: 'Bo' }]);
  assert.deepEqual(await people.diff('p', []), [{ path: [], after: { name: 'Bo' } }]);
});

test('unsent lists what pending counts, for each peer and selection', async (t) => {
  const [db, peer, other] = await devices(t, 3);
  const shows = follow(t, db.live.unsent(peer));
  await shows([]);
  await db.collection('notes').create({ _id: 'n' }, { scope: 'north' });
  await db.bulkDocs([{ _id: 'b' }, { _id: 'a' }, { _id: '_local/never' }]);
  const item = { collection: 'notes', scope: 'north', id: 'n' };
  await shows([{ id: 'a' }, { id: 'b' }, item]);
  assert.deepEqual(await db.unsent(peer, { ids: ['b'] }), [{ id: 'b' }]);
  await peer.put({ _id: 'theirs' });
  await db.syncOnce(peer);
  await shows([]);
  assert.equal((await db.unsent(other)).length, await db.pending(other));
  await db.collection('notes').remove('n', { scope: 'north' });
  await shows([item]);
  await assert.rejects(db.unsent(peer, { id: 'a' }), { name: 'bad_request' });
  await assert.rejects(db.unsent(), { name: 'bad_request' });
});

test('unsent stays equal to pending through writes, purges and syncs', async (t) => {
  const [db, peer] = await devices(t, 2);
  const [random, notes] = [seeded(3), db.collection('notes')];
  const steps = [
    (id) => db.upsert(id, (doc) => ({ ...doc, n: random.next() })),
    (id) => peer.upsert(id, (doc) => ({ ...doc, m: random.next() })),
    (id) => db.purge(id),
    (id) => notes.create({ _id: id }),
    (id) => notes.remove(id),
    (id) => notes.undelete(id),
    (id) => db.push(peer, { ids: [id] }),
    () => db.pull(peer),
    () => db.push(peer),
    () => db.forgetPeer(peer),
  ];
  for (let step = 0; step < 300; step++) {
    const isExpected = (error) => assert.match(error.name, /^(not_found|conflict)$/);
    await random
      .pick(steps)(`d${random.below(6)}`)
      .catch(isExpected);
    const [list, again] = await Promise.all([db.unsent(peer), db.unsent(peer)]);
    assert.deepEqual([list.length, again], [await db.pending(peer), list], `step ${step}`);
  }
});

test('the live forms follow another tab', async (t) => {
  const start = reopener(t);
  const [here, there] = [await start(), await start({ meta: 'there' })].map((db) => db.collection('notes'));
  const first = await here.create({ _id: 'n', title: 'a' }, { meta: 'here' });
  const info = follow(t, here.live.info('n'), (info) => info?.meta);
  const infos = follow(t, here.live.info(['m', 'n']), (infos) => infos?.map((info) => info?.meta));
  const changes = follow(t, here.live.changes({ since: 'now', scopes: '*' }), (result) =>
    idsOf(result?.results),
  );
  const diff = follow(t, here.live.diff('n', first._version));
  await Promise.all([info('here'), infos([undefined, 'here']), changes([]), diff([])]);
  await there.update('n', (note) => void (note.title = 'b'));
  await Promise.all([info('there'), changes(['n']), diff([{ path: ['title'], before: 'a', after: 'b' }])]);
  await there.create({ _id: 'm' });
  await there.create({ _id: 'x' }, { scope: 'north' });
  await Promise.all([infos(['there', 'there']), changes(['n', 'm', 'x'])]);
});

test('a computed screen joins rows with their info, the trash and what is unsent', async (t) => {
  const [db, peer] = [await device(t, { meta: 'al' }), await device(t)];
  const notes = db.collection('notes');
  await notes.createMany([{ _id: 'a' }, { _id: 'b' }]);
  const screen = db.live.compute(async (read) => {
    const items = read.collection('notes');
    const infos = await items.info(idsOf(await items.all()));
    const [removed, unsent] = [await items.all({ removed: true }), await read.unsent(peer)];
    return [infos.map(({ meta }) => meta), idsOf(removed), idsOf(unsent)];
  });
  const shows = follow(t, screen);
  await shows([['al', 'al'], [], ['a', 'b']]);
  await db.push(peer);
  await shows([['al', 'al'], [], []]);
  await notes.remove('b');
  await shows([['al'], ['b'], ['b']]);
  await notes.undelete('b', { meta: 'bo' });
  await shows([['al', 'bo'], [], ['b']]);
});
