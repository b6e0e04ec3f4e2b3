import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase, createUser } from '../support/couch.js';
import { devices, fields } from '../support/helpers.js';

const START = { title: 'old', body: 'old', site: { name: 'n', size: 1 }, tags: ['a'] };

async function setUp(t, options) {
  const [remote, [a, b]] = [await createDatabase(t), await devices(t, 2, options)];
  await remote.put({ _id: 'd', ...START });
  await Promise.all([a.pull(remote.url), b.pull(remote.url)]);
  const leaves = async () => (await remote.get('d', 'open_revs=all')).map(({ ok }) => ok);
  const live = async () => (await leaves()).filter((leaf) => !leaf._deleted).map(fields);
  return { remote, a, b, leaves, live };
}

const edit = (db, changes) => db.upsert('d', (doc) => ({ ...doc, ...changes }));

test("an offline edit merges on top of the server's, and its own branch is never sent", async (t) => {
  const { remote, a, leaves } = await setUp(t);
  for (const title of ['1', '2', 'new'])
    await edit(a, { title, site: { name: 'renamed', size: 1 }, tags: undefined });
  await a.compact();
  await remote.edit('d', { body: 'new', site: { name: 'n', size: 2 } });
  await a.syncOnce(remote.url);
  const [only, ...others] = await leaves();
  assert.deepEqual(
    [fields(only), others],
    [{ title: 'new', body: 'new', site: { name: 'renamed', size: 2 } }, []],
  );
  assert.match(only._rev, /^3-/);
  assert.deepEqual([await a.get('d', { conflicts: true }), await a.conflicts()], [only, []]);
});

test('the validator judges the merged edit against the current document', async (t) => {
  const [{ remote, a, live }, user] = [await setUp(t), await createUser(t)];
  await remote.allow(user);
  await remote.validate('function (doc, old) { if (old && old.locked) throw { forbidden: "locked" }; }');
  await edit(a, { title: 'new' });
  await remote.edit('d', { locked: true });
  assert.equal((await a.syncOnce(remote.bareUrl, { auth: user })).refused, 1);
  assert.deepEqual([await live(), (await a.get('d')).title], [[{ ...START, locked: true }], 'new']);
});

test('two devices whose pushes crossed make the same merge, and bystanders make none', async (t) => {
  const { remote, a, b, leaves, live } = await setUp(t);
  await Promise.all([edit(a, { title: 'new', big: 1e15, small: 1e-7 }), edit(b, { body: 'new' })]);
  await Promise.all([a.push(remote.url), b.push(remote.url)]);
  const [bystander] = await devices(t, 1);
  assert.equal((await bystander.syncOnce(remote.url)).pushed, 0);
  await Promise.all([a.pull(remote.url), b.pull(remote.url)]);
  assert.deepEqual(await a.get('d'), await b.get('d'));
  for (const db of [a, b, a]) await db.syncOnce(remote.url);
  assert.deepEqual(
    [await live(), (await leaves()).length],
    [[{ ...START, title: 'new', body: 'new', big: 1e15, small: 1e-7 }], 2],
  );
  assert.deepEqual(await a.conflicts(), []);
});

test('an edit that undoes an earlier one, which another device has merged meanwhile, holds', async (t) => {
  const { remote, a, b, live } = await setUp(t);
  await edit(a, { title: 'mistake' });
  for (const body of ['1', 'new']) await edit(b, { body });
  await Promise.all([a.push(remote.url), b.push(remote.url)]);
  await b.syncOnce(remote.url);
  await edit(a, { title: 'old' });
  await a.syncOnce(remote.url);
  assert.deepEqual(await live(), [{ ...START, body: 'new' }]);
});

test('overlapping edits are listed, and one call resolves them', async (t) => {
  const { remote, a, b, live } = await setUp(t);
  await Promise.all([edit(a, { tags: ['a', 'x'] }), edit(b, { tags: ['a', 'y'] })]);
  await b.putAttachment('d', 'f', (await b.get('d'))._rev, new Blob(['file']));
  for (const db of [a, b, a]) await db.syncOnce(remote.url);
  const [{ id, winner, losers }] = await a.conflicts();
  assert.deepEqual([id, winner.tags, losers.map(({ tags }) => tags)], ['d', ['a', 'y'], [['a', 'x']]]);

  await a.resolve('d', (base, versions) => {
    assert.deepEqual(fields(base), START);
    return { ...versions[0], tags: [...new Set(versions.flatMap(({ tags }) => tags))].sort() };
  });
  for (const db of [a, b]) await db.syncOnce(remote.url);
  assert.deepEqual(
    [(await live()).map(({ tags }) => tags), await a.conflicts(), await b.conflicts()],
    [[['a', 'x', 'y']], [], []],
  );
  assert.equal(await (await b.getAttachment('d', 'f')).text(), 'file');
});

test('an edit against a deletion survives, and is listed on the device that met it', async (t) => {
  for (const isEditFirst of [true, false]) {
    const { remote, a, b, live } = await setUp(t);
    await edit(a, { title: 'new' });
    await b.remove(await b.get('d'));
    const [first, second] = isEditFirst ? [a, b] : [b, a];
    for (const db of [first, second]) await db.syncOnce(remote.url);
    const [{ winner, losers }] = await second.conflicts();
    assert.deepEqual(
      [winner.title, losers.map((loser) => loser._deleted), (await live()).length],
      ['new', [true], 1],
    );
    await second.resolve('d', (base, versions) => (isEditFirst ? versions[0] : null));
    await second.syncOnce(remote.url);
    assert.deepEqual([await second.conflicts(), (await live()).length], [[], isEditFirst ? 1 : 0]);
  }
});

test('files merge by name', async (t) => {
  const { remote, a, b, leaves } = await setUp(t);
  for (const [db, name] of [
    [a, 'a.txt'],
    [b, 'b.txt'],
  ])
    await db.putAttachment('d', name, (await db.get('d'))._rev, new Blob([name]), 'text/plain');
  for (const db of [a, b, a]) await db.syncOnce(remote.url);
  assert.equal((await leaves()).length, 1);
  for (const name of ['a.txt', 'b.txt']) assert.equal(await (await a.getAttachment('d', name)).text(), name);
});

test("with conflicts: 'keep', every conflict is left alone", async (t) => {
  const { remote, a, live } = await setUp(t, { conflicts: 'keep' });
  await edit(a, { title: 'new' });
  await remote.edit('d', { body: 'new' });
  await a.syncOnce(remote.url);
  assert.deepEqual([(await live()).length, (await a.conflicts()).length], [2, 1]);
});

for (const [name, picks, between, expected] of [
  ['differently have a conflict again', ['A', 'B'], undefined, ['A', 'B']],
  ['differently, the other way round, have a conflict again', ['B', 'A'], undefined, ['A', 'B']],
  ['differently, one after a further edit, have a conflict again', ['A', 'B'], { body: 'new' }, ['A', 'B']],
  ['alike agree', ['B', 'B'], undefined, ['B']],
]) {
  test(`two devices that resolve one conflict ${name}`, async (t) => {
    const { remote, a, b, live } = await setUp(t);
    const exchange = async () => {
      for (const db of [a, b, a]) await db.syncOnce(remote.url);
    };
    await Promise.all([edit(a, { title: 'A' }), edit(b, { title: 'B' })]);
    await exchange();
    if (between) await edit(b, between);
    await a.resolve('d', (_, [winner]) => ({ ...fields(winner), title: picks[0] }));
    await b.resolve('d', (_, [winner]) => ({ ...fields(winner), title: picks[1] }));
    await exchange();
    assert.deepEqual((await live()).map(({ title }) => title).sort(), expected);
    for (const db of [a, b]) assert.equal((await db.conflicts()).length, expected.length - 1);
  });
}

test('two resolutions that differ stay a conflict when one arrives before its tombstone', async (t) => {
  const { remote, a, b, live } = await setUp(t);
  await Promise.all([edit(a, { title: 'A' }), edit(b, { title: 'B' })]);
  for (const db of [a, b, a]) await db.syncOnce(remote.url);
  const { rev } = await a.resolve('d', (_, [winner]) => fields(winner));
  await b.resolve('d', (_, [, loser]) => fields(loser));
  await remote.bulk([await a.get('d', { rev, revs: true })], { new_edits: false });
  for (const db of [b, a, b]) await db.syncOnce(remote.url);
  assert.deepEqual((await live()).map(({ title }) => title).sort(), ['A', 'B']);
});

test('a resolution merges with a concurrent edit of another field', async (t) => {
  const { remote, a, b, live } = await setUp(t);
  await Promise.all([edit(a, { title: 'A' }), edit(b, { title: 'B' })]);
  for (const db of [a, b, a]) await db.syncOnce(remote.url);
  await a.resolve('d', (_, [winner]) => ({ ...fields(winner), title: 'C' }));
  await edit(b, { body: 'new' });
  for (const db of [b, a, b, a]) await db.syncOnce(remote.url);
  assert.deepEqual([await live(), await a.conflicts()], [[{ ...START, title: 'C', body: 'new' }], []]);
});
