// Turning plain documents into items.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { counter, rows, set, text } from 'settee';
import { convert } from 'settee/convert';
import { z } from 'zod';
import { idsOf, reopener } from '../support/activity.js';
import { MapDisk } from '../support/backend-suite.js';
import { createDatabase } from '../support/couch.js';
import { device, devices, fields, numbered, seeded } from '../support/helpers.js';

const collections = { notes: { merge: { body: text(), stock: counter(), tasks: rows('id'), tags: set() } } };
const NOTE = {
  type: 'note',
  title: 'Roof',
  body: 'It leaks.',
  stock: 10,
  tasks: [{ id: 1 }],
  tags: ['a'],
  old: 1,
};
const run = (db, options) => convert(db, 'notes', { selector: { type: 'note' }, ...options });
const edit = (db, changes) => db.upsert('n', (note) => ({ ...note, ...changes }));
const plain = (value) => JSON.parse(JSON.stringify(value));

/** Devices that share the document `n` through a server. */
async function group(t, count = 2) {
  const [remote, dbs] = [await createDatabase(t), await devices(t, count, { collections })];
  const sync = async () => {
    for (const db of [...dbs, ...dbs]) await db.syncOnce(remote.url);
  };
  await remote.put({ _id: 'n', ...NOTE });
  await sync();
  const allShow = async (changes, conflicts = []) => {
    for (const db of dbs) {
      assert.deepEqual(fields(await db.collection('notes').get('n')), plain({ ...NOTE, ...changes }));
      const listed = await db.collection('notes').conflicts('n');
      assert.deepEqual(
        listed.map(({ path, value }) => [path, value]),
        conflicts,
      );
    }
  };
  const convertAll = async (options) => {
    for (const db of dbs) assert.deepEqual((await run(db, options)).failed, []);
    await sync();
  };
  return { remote, url: remote.url, dbs, sync, allShow, convertAll };
}

test('documents become items with their files, and the rest stay', async (t) => {
  const [{ url }, db, other] = [await createDatabase(t), ...(await devices(t, 2))];
  const large = randomBytes(5 << 20);
  const _attachments = {
    small: { content_type: 'text/plain', data: new Blob(['Hello']) },
    large: { content_type: 'image/png', data: new Blob([large]) },
  };
  await db.bulkDocs([
    { _id: 'note:1', type: 'note', team: 'north', _attachments },
    { _id: 'note:2', type: 'note', _deleted: true },
    { _id: '_design/app', type: 'note' },
    { _id: 'settings' },
  ]);
  const options = { id: ({ _id }) => _id.slice(5), scope: ({ team }) => team, map: ({ team }) => ({ team }) };
  assert.deepEqual(await run(db, options), { converted: 1, failed: [] });
  assert.deepEqual(await run(db, options), { converted: 0, failed: [] });
  assert.deepEqual(idsOf((await db.allDocs()).rows), ['_design/app', 'settings']);
  await db.compact();
  await db.push(url);
  await other.pull(url);
  const read = (name) => other.collection('notes').getAttachment('1', name, { scope: 'north' });
  assert.deepEqual([await (await read('small')).text(), (await read('small')).type], ['Hello', 'text/plain']);
  assert.ok(large.equals(Buffer.from(await (await read('large')).arrayBuffer())));
  assert.equal((await db.check()).ok, true);
});

test('two devices make one change, and their later edits merge', async (t) => {
  const { dbs, sync, allShow } = await group(t);
  for (const db of dbs) await run(db);
  const [a, b] = dbs.map((db) => db.collection('notes'));
  assert.deepEqual(await a.history('n'), await b.history('n'));
  await a.update(
    'n',
    (note) => void (Object.assign(note, { body: 'It still leaks.', stock: 9 }), delete note.old),
  );
  await b.update('n', (note) => void Object.assign(note, { body: 'It leaks badly.', stock: 9 }));
  await sync();
  await allShow({ body: 'It still leaks badly.', stock: 8, old: undefined });
  assert.deepEqual([(await dbs[0].allDocs()).rows, await dbs[0].conflicts()], [[], []]);
});

test('unsent edits of the document on both devices merge by the rules', async (t) => {
  const { dbs, allShow, convertAll } = await group(t);
  await edit(dbs[0], { title: 'Shed', body: 'It still leaks.', stock: 9, tasks: [{ id: 0 }, { id: 1 }] });
  await edit(dbs[1], { body: 'It leaks badly.', stock: 9, tasks: [{ id: 1, done: true }] });
  await edit(dbs[1], { old: undefined });
  await dbs[1].compact();
  await convertAll();
  const tasks = [{ id: 0 }, { id: 1, done: true }];
  await allShow({ title: 'Shed', body: 'It still leaks badly.', stock: 8, tasks, old: undefined });
});

test('an edit that was pushed wins over an older revision, and the next run tidies up', async (t) => {
  const { url, dbs, allShow, convertAll } = await group(t);
  const changes = {
    title: 'Shed',
    body: 'It is dry.',
    stock: 9,
    tags: ['b'],
    tasks: [{ id: 2 }],
    old: undefined,
  };
  await edit(dbs[1], changes);
  await dbs[1].push(url);
  await convertAll();
  assert.deepEqual(fields(await dbs[0].collection('notes').get('n')), { ...NOTE, ...changes, old: 1 });
  await convertAll();
  await allShow(changes);
  const { length } = await dbs[0].collection('notes').history('n');
  await convertAll();
  assert.equal((await dbs[0].collection('notes').history('n')).length, length);
});

test('an edit that comes after the conversion is taken in once, beside edits of the item', async (t) => {
  const { dbs, sync, allShow, convertAll } = await group(t);
  await run(dbs[0]);
  await dbs[0]
    .collection('notes')
    .update('n', (note) => void Object.assign(note, { title: 'Shed', stock: 9 }));
  const changes = { type: 'memo', body: 'It is dry.', tasks: [{ id: 1 }, { id: 2 }], old: undefined };
  await edit(dbs[1], { ...changes, stock: 7 });
  await sync();
  await convertAll();
  await allShow({ ...changes, title: 'Shed', stock: 6 });
  assert.deepEqual([(await dbs[0].allDocs()).rows, await dbs[0].conflicts()], [[], []]);
});

test('an edit of an older revision than the converted one holds', async (t) => {
  const { url, dbs, sync, allShow, convertAll } = await group(t);
  await edit(dbs[0], { title: 'Shed' });
  await dbs[0].push(url);
  await run(dbs[0]);
  await edit(dbs[1], { body: 'It is dry.', old: undefined });
  await sync();
  await convertAll();
  await allShow({ title: 'Shed', body: 'It is dry.', old: undefined });
});

test('edits of an item that two devices began from different revisions hold on both', async (t) => {
  const { url, dbs, sync, allShow, convertAll } = await group(t);
  await edit(dbs[0], { title: 'Shed' });
  await dbs[0].push(url);
  for (const db of dbs) await run(db);
  const [a, b] = dbs.map((db) => db.collection('notes'));
  await a.update('n', (note) => ({ ...note, title: 'Barn', stock: 9, old: undefined, tags: ['a', 'b'] }));
  await b.update('n', (note) => ({ ...note, body: 'It is dry.', stock: 9, type: undefined, tasks: [] }));
  await sync();
  await convertAll();
  const gone = { old: undefined, type: undefined };
  await allShow({ ...gone, title: 'Barn', body: 'It is dry.', stock: 8, tags: ['a', 'b'], tasks: [] });
});

test('a late edit is taken in after the item has been trimmed', async (t) => {
  const { dbs, sync, convertAll } = await group(t);
  await run(dbs[0]);
  await dbs[0].collection('notes').update('n', (note) => void (note.title = 'Shed'));
  await dbs[0].compact({ trimBefore: Date.now() + 1000 });
  await edit(dbs[1], { body: 'It is dry.' });
  await sync();
  await convertAll();
  assert.deepEqual(fields(await dbs[1].collection('notes').get('n')), {
    ...NOTE,
    title: 'Shed',
    body: 'It is dry.',
  });
});

test("both sides of a document's conflict reach the item", async (t) => {
  const { dbs, sync, convertAll } = await group(t);
  await edit(dbs[0], { title: 'Shed', a: 1 });
  await edit(dbs[1], { title: 'Barn', b: 1 });
  await sync();
  await convertAll();
  const notes = dbs[0].collection('notes');
  const [{ title, a, b }, listed] = [await notes.get('n'), await notes.conflicts('n')];
  assert.deepEqual([[title, ...listed.map(({ value }) => value)].sort(), a, b], [['Barn', 'Shed'], 1, 1]);
  assert.deepEqual((await dbs[1].allDocs()).rows, []);
});

test('with `keep`, an old app goes on editing, and a removed item stays removed', async (t) => {
  const { remote, dbs, sync, allShow, convertAll } = await group(t);
  await convertAll({ keep: true });
  for (const stock of [8, 5]) {
    await remote.edit('n', { stock });
    await sync();
    await convertAll({ keep: true });
    await allShow({ stock });
  }
  await dbs[0].collection('notes').remove('n');
  await sync();
  assert.deepEqual(await run(dbs[1], { keep: true }), { converted: 0, failed: [] });
  assert.equal((await dbs[1].get('n')).stock, 5);
  await convertAll();
  assert.deepEqual([await dbs[0].collection('notes').all(), (await dbs[0].allDocs()).rows], [[], []]);
});

test('in any order of edits, syncs and runs, no edit is lost and nothing doubles', async (t) => {
  for (let seed = 0; seed < Number(process.env.SETTEE_SEEDS ?? 12); seed++) {
    const [{ url, dbs, sync, convertAll }, random] = [await group(t, 3), seeded(seed)];
    const made = {};
    for (let step = 0; step < 14; step++) {
      const db = random.pick(dbs);
      // Each member of the first revision is changed or deleted by one step at most.
      const own = {
        3: { title: 'Shed' },
        5: { old: undefined },
        8: { body: 'Dry.' },
        11: { tasks: [{ id: 2 }] },
      };
      const changes = { [`edit${step}`]: `by ${step}`, ...own[step] };
      if (random.chance(0.35)) await random.pick([db.syncOnce, db.pull, db.push]).call(db, url);
      else if (random.chance(0.3)) await run(db);
      else {
        if ((await db.allDocs()).rows.length > 0) await edit(db, changes);
        else if (await db.collection('notes').get('n'))
          await db.collection('notes').update('n', (note) => ({ ...note, ...changes }));
        else continue;
        Object.assign(made, changes);
      }
    }
    await sync();
    await convertAll();
    await convertAll();
    for (const db of dbs) {
      assert.deepEqual(
        fields(await db.collection('notes').get('n')),
        plain({ ...NOTE, ...made }),
        `seed ${seed}`,
      );
      assert.deepEqual([(await db.allDocs()).rows, await db.collection('notes').conflicts('n')], [[], []]);
    }
  }
});

test('a kill at any commit loses and doubles nothing', async (t) => {
  const [disk, peer] = [new MapDisk(), await device(t)];
  await peer.bulkDocs(numbered(250, { type: 'note', stock: 10 }));
  const db = await reopener(t, disk)({ collections });
  await db.pull(peer);
  await db.upsert('d7', (note) => ({ ...note, stock: 9 }));
  const [images, watcher] = [[], disk.connect()];
  watcher.watch(() => images.push(new Map(disk.rows)));
  const progress = [];
  await run(db, { onProgress: ({ converted }) => progress.push(converted) });
  assert.deepEqual(progress, [200, 250]);
  assert.ok(images.length > 2);
  for (const rows of images) {
    const resumed = await reopener(t, Object.assign(new MapDisk(), { rows }))({ collections });
    assert.deepEqual((await run(resumed)).failed, []);
    const items = await resumed.collection('notes').all();
    assert.deepEqual([items.length, items.reduce((sum, { stock }) => sum + stock, 0)], [250, 2499]);
    assert.equal((await resumed.info()).doc_count, 0);
  }
});

test('two tabs that run it at once take an unsent edit in once', async (t) => {
  const [start, peer] = [reopener(t), await device(t)];
  const tabs = [await start({ collections }), await start({ collections })];
  await peer.put({ _id: 'n', ...NOTE });
  await tabs[0].pull(peer);
  await edit(tabs[0], { stock: 9 });
  const results = await Promise.all(tabs.map((db) => run(db)));
  assert.deepEqual(
    results.flatMap(({ failed }) => failed),
    [],
  );
  assert.equal((await tabs[1].collection('notes').get('n')).stock, 9);
});

test('a document that cannot be converted stays, and the others go on', async (t) => {
  const schema = z.looseObject({ title: z.string() });
  const upgrades = [() => assert.fail('A converted item is in the present shape.')];
  const db = await device(t, { collections: { notes: { ...collections.notes, schema, upgrades } } });
  const notes = db.collection('notes');
  await notes.createMany(['taken', 'erased'].map((_id) => ({ _id, title: 'Mine' })));
  await notes.erase('erased');
  const note = (_id, rest) => ({ _id, type: 'note', title: _id, ...rest });
  await db.bulkDocs([
    ...['good', 'good twin', 'taken', 'erased', 'throws'].map((id) => note(id)),
    note('invalid', { title: 5 }),
    note('rows', { tasks: [{}] }),
  ]);
  const map = (fields, { _id }) => (_id === 'throws' ? null.title : fields);
  const { converted, failed } = await run(db, { map, id: ({ _id }) => _id.split(' ')[0] });
  assert.equal(converted, 1);
  assert.deepEqual(Object.fromEntries(failed.map(({ id, error }) => [id, error.name])), {
    'good twin': 'conflict',
    taken: 'conflict',
    erased: 'erased',
    throws: 'TypeError',
    invalid: 'doc_validation',
    rows: 'invalid_value',
  });
  assert.equal((await db.info()).doc_count, 6);
  assert.deepEqual((await notes.all()).map(fields), [{ title: 'good', type: 'note' }, { title: 'Mine' }]);
});

test('wrong arguments are refused by name', async (t) => {
  const db = await device(t);
  await db.put({ _id: 'n' });
  for (const options of [{ selector: undefined }, { keep: 1 }, { map: {} }, { scope: 5 }, { remove: true }])
    await assert.rejects(run(db, options), { name: 'bad_request' });
  await assert.rejects(run(db, { selector: { a: { $wrong: 1 } } }), { name: 'invalid_operator' });
  await assert.rejects(run({}), { name: 'bad_request' });
  await assert.rejects(convert(db, '', { selector: {} }), { name: 'bad_request' });
  assert.equal((await run(db, { selector: {}, map: async () => ({}) })).failed[0].error.name, 'bad_request');
  assert.equal((await run(db, { selector: {} })).converted, 1);
});
