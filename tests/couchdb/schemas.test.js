import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, rows, set, text } from 'settee';
import { consume } from 'settee/consumer';
import * as v from 'valibot';
import { z } from 'zod';
import { createDatabase } from '../support/couch.js';
import { device, fields } from '../support/helpers.js';

async function app(t, definition) {
  const db = await device(t, { collections: { people: definition } });
  return Object.assign(db.collection('people'), { db });
}

async function sync(couch, ...apps) {
  for (const { db } of [...apps, ...apps]) await db.syncOnce(couch.url);
}

const VALIDATORS = {
  Zod: z.strictObject({
    name: z.string().max(5),
    pets: z.array(z.object({ id: z.string(), call: z.string().max(3) })),
  }),
  Valibot: v.strictObject({
    name: v.pipe(v.string(), v.maxLength(5)),
    pets: v.array(v.object({ id: v.string(), call: v.pipe(v.string(), v.maxLength(3)) })),
  }),
};

for (const [library, schema] of Object.entries(VALIDATORS)) {
  test(`${library} checks every kind of write, names the path, and lets nothing through`, async (t) => {
    const people = await app(t, { schema, merge: { pets: rows('id', { call: text() }) } });
    const good = { name: 'Al', pets: [{ id: 'p', call: 'Rex' }] };
    const bad = { name: 'Al', pets: [{ id: 'p', call: 'Rexy' }] };
    const item = await people.create(good, { id: 'al' });
    for (const write of [
      () => people.create(bad),
      () => people.createMany([good, bad]),
      () => people.seed('bo', bad),
      () => people.save({ ...item, ...bad }),
      () => people.update('al', (draft) => (draft.pets[0].call = 'Rexy')),
      () => people.splice('al', ['pets', 0, 'call'], 3, 0, 'y'),
      () => people.splice('al', ['pets', 'p', 'call'], 3, 0, 'y'),
      () =>
        people.db.transaction(
          async (all) => (all.put({ _id: 'note' }), all.collection('people').create(bad)),
        ),
    ]) {
      await assert.rejects(write, (error) => {
        assert.deepEqual([error.name, error.issues[0].path], ['doc_validation', ['pets', 0, 'call']]);
        return /item\.pets\[0\]\.call/.test(error.message);
      });
    }
    assert.deepEqual([await people.all(), (await people.db.info()).doc_count], [[item], 0]);
    await people.splice('al', ['pets', 'p', 'call'], 0, 1, 'T');
    assert.equal((await people.putAttachment('al', 'photo', new Uint8Array(1)))._invalid, undefined);
  });
}

test('a merge that breaks the schema is kept and flagged, stays editable, and can be mended', async (t) => {
  const definition = {
    schema: z.object({ name: z.string(), seats: z.number().max(3) }),
    merge: { seats: counter() },
  };
  const [couch, al, bo] = [await createDatabase(t), await app(t, definition), await app(t, definition)];
  await al.create({ name: 'Al', seats: 0 }, { id: 'p' });
  await sync(couch, al, bo);
  for (const people of [al, bo]) await people.update('p', (draft) => (draft.seats += 2));
  await sync(couch, al, bo);
  const [item] = await al.all();
  assert.deepEqual([item.seats, item._invalid.map(({ path }) => path)], [4, [['seats']]]);
  assert.deepEqual((await al.save({ ...item, name: 'Alf' }))._invalid, item._invalid);
  await assert.rejects(
    al.update('p', (draft) => (draft.name = 7)),
    { name: 'doc_validation' },
  );
  assert.deepEqual(fields(await al.update('p', (draft) => draft.seats--)), { name: 'Alf', seats: 3 });
});

test('a validator may be async or throw, sees the value as it was at the call, and keeps writes in order', async (t) => {
  const isAllowed = async (name) => (name === 'boom' ? assert.fail('Broken.') : name !== 'root');
  const schema = v.objectAsync({ name: v.pipeAsync(v.string(), v.checkAsync(isAllowed)) });
  const people = await app(t, { schema });
  await assert.rejects(people.create({ name: 'root' }), { name: 'doc_validation' });
  await assert.rejects(people.create({ name: 'boom' }), { name: 'doc_validation', message: /Broken/ });
  const person = { _id: 'p', name: '' };
  const writes = [
    people.create(person),
    ...[...'abcdef'].map((letter, at) => people.splice('p', ['name'], at, 0, letter)),
  ];
  person.name = 'root';
  await Promise.all(writes);
  assert.equal((await people.get('p')).name, 'abcdef');
});

const OLD = { schema: z.object({ name: z.string(), euros: z.number(), labels: z.string() }) };
const NEW = {
  schema: z.object({ first: z.string(), last: z.string(), cents: z.number(), tags: z.array(z.string()) }),
  merge: { first: text(), cents: counter(), tags: set() },
  upgrades: [
    ({ name, ...rest }) => ({ ...rest, first: name.split(' ')[0], last: name.split(' ')[1] }),
    ({ euros, labels, ...rest }) => ({ ...rest, cents: euros * 100, tags: labels.split(',') }),
  ],
};
const UPGRADED = { first: 'Al', last: 'Bo', cents: 200, tags: ['a', 'b'] };

async function upgraded(t) {
  const [couch, old, al, bo] = [
    await createDatabase(t),
    await app(t, OLD),
    await app(t, NEW),
    await app(t, NEW),
  ];
  await old.create({ name: 'Al Bo', euros: 2, labels: 'a,b' }, { id: 'p' });
  await sync(couch, old, al, bo);
  return { couch, old, al, bo };
}

test('old shapes are upgraded on reading, which writes nothing', async (t) => {
  const { couch, al } = await upgraded(t);
  const item = await al.get('p');
  assert.deepEqual([fields(item), await al.all(), await al.save(item)], [UPGRADED, [item], item]);
  assert.equal(await al.db.pending(couch.url), 0);
  await al.save({ ...item, last: 'Cy' });
  await al.save({ ...item, cents: 201 });
  assert.deepEqual(fields(await al.get('p')), { ...UPGRADED, last: 'Cy', cents: 201 });
  assert.deepEqual(await al.get('p', { version: item._version }), item);
  assert.deepEqual(fields(await al.create(UPGRADED)), UPGRADED, 'a new item is not upgraded again');
});

test('two devices that upgrade one item make one change, and both edits hold', async (t) => {
  const { couch, al, bo } = await upgraded(t);
  await al.update('p', (draft) => Object.assign(draft, { last: 'Cy', cents: 205, tags: ['a', 'b', 'c'] }));
  await al.splice('p', ['first'], 2, 0, 'f');
  await bo.splice('p', ['first'], 0, 0, 'Mr ');
  await bo.db.transaction((all) =>
    all.collection('people').update('p', (draft) => (draft.tags.shift(), draft.cents++)),
  );
  await sync(couch, al, bo);
  for (const people of [al, bo]) {
    assert.deepEqual(fields(await people.get('p')), {
      first: 'Mr Alf',
      last: 'Cy',
      cents: 206,
      tags: ['b', 'c'],
    });
    assert.deepEqual(await people.conflicts('p'), []);
    assert.equal((await people.history('p')).filter(({ at }) => at === 0).length, 1);
  }
});

test('rows that two devices upgrade keep the edits of both', async (t) => {
  const merge = { pets: rows('id') };
  const addAge = (person) => ({ pets: [...person.pets, { id: 'c' }].map((pet) => ({ ...pet, age: 0 })) });
  const [couch, old] = [await createDatabase(t), await app(t, { merge })];
  const [al, bo] = [await app(t, { merge, upgrades: [addAge] }), await app(t, { merge, upgrades: [addAge] })];
  await old.create({ _id: 'p', pets: [{ id: 'a' }, { id: 'b' }] });
  await sync(couch, old, al, bo);
  await al.update('p', (draft) => (draft.pets[0].age = 1));
  await bo.update('p', (draft) => (draft.pets[1].age = 2));
  await sync(couch, al, bo);
  assert.deepEqual((await al.get('p')).pets, [
    { id: 'a', age: 1 },
    { id: 'b', age: 2 },
    { id: 'c', age: 0 },
  ]);
});

test('a list that two devices upgrade keeps the edits of both', async (t) => {
  const definition = { upgrades: [({ steps }) => ({ steps: steps.split('') })] };
  const [couch, old] = [await createDatabase(t), await app(t, {})];
  const [al, bo] = [await app(t, definition), await app(t, definition)];
  await old.create({ _id: 'p', steps: 'abc' });
  await sync(couch, old, al, bo);
  await al.update('p', (draft) => draft.steps.shift());
  await bo.update('p', (draft) => draft.steps.push('d'));
  await sync(couch, al, bo);
  assert.deepEqual((await al.get('p')).steps, ['b', 'c', 'd']);
});

test('devices that upgrade from different versions agree, and count nothing twice', async (t) => {
  const { couch, old, al, bo } = await upgraded(t);
  await old.update('p', (draft) => (draft.euros = 3));
  await sync(couch, old, bo);
  await al.update('p', (draft) => draft.cents++);
  await bo.update('p', (draft) => (draft.cents += 10));
  await sync(couch, al, bo);
  assert.deepEqual(fields(await al.get('p')), { ...UPGRADED, cents: 311 });
  assert.deepEqual(await bo.get('p'), await al.get('p'));
});

test("an older app's edit of a member that an upgrade renames is listed until it is dealt with", async (t) => {
  const { couch, old, al } = await upgraded(t);
  await al.update('p', (draft) => draft.cents++);
  const [change] = (await old.update('p', (draft) => (draft.name = 'Al Cy')))._version;
  await sync(couch, old, al);
  assert.deepEqual(await al.conflicts('p'), [{ path: ['name'], value: 'Al Cy', change }]);
  await al.update('p', (draft) => void Object.assign(draft, { last: 'Cy', name: undefined }));
  assert.deepEqual(await al.conflicts('p'), []);
});

test('an older app keeps the fields that it has not heard of, and can still delete its own', async (t) => {
  const shape = {
    name: z.string(),
    note: z.string().optional(),
    pets: z.array(z.object({ id: z.string() })),
  };
  const merge = { pets: rows('id') };
  const [couch, old] = [await createDatabase(t), await app(t, { schema: z.object(shape), merge })];
  const newer = await app(t, { merge, upgrades: [(person) => ({ ...person, email: 'none' })] });
  await newer.create({
    _id: 'p',
    name: 'Al',
    note: 'x',
    email: 'al@example.org',
    pets: [{ id: 'a', age: 3 }],
  });
  await sync(couch, newer, old);
  const { _id, _version } = await old.get('p');
  await old.save({ _id, _version, name: 'Alf', pets: [{ id: 'b' }, { id: 'a' }] });
  await sync(couch, old, newer);
  const pets = [{ id: 'b' }, { id: 'a', age: 3 }];
  assert.deepEqual(fields(await newer.get('p')), { name: 'Alf', email: 'al@example.org', pets });
});

test('an item whose upgrade throws is flagged, and can be replaced', async (t) => {
  const [couch, loose, people] = [await createDatabase(t), await app(t, {}), await app(t, NEW)];
  await loose.create({ _id: 'p', name: 7 });
  await sync(couch, loose, people);
  const { _id, _version, _invalid, name } = await people.get('p');
  assert.equal(name, 7);
  assert.match(_invalid[0].message, /upgrade to version 1 failed/);
  await assert.rejects(
    people.update('p', (draft) => (draft.name = 8)),
    { name: 'doc_validation' },
  );
  assert.deepEqual(fields(await people.save({ _id, _version, ...UPGRADED })), UPGRADED);
});

test('a bad definition is refused at opening', async (t) => {
  for (const definition of [{ schema: {} }, { schema: null }, { upgrades: {} }, { upgrades: [1] }])
    await assert.rejects(app(t, definition), { name: 'bad_request' });
});

test('views, consumers and `find` see upgraded items, before and after they are rewritten', async (t) => {
  const { couch } = await upgraded(t);
  const people = await app(t, { ...NEW, views: { byLast: { map: (person, emit) => emit(person.last) } } });
  await people.db.pull(couch.url);
  const item = await people.get('p');
  const { rows } = await people.query('byLast', { include_docs: true });
  assert.deepEqual(rows, [{ id: 'p', key: 'Bo', value: null, doc: item }]);
  assert.deepEqual((await people.find({ selector: {} })).docs, [item]);
  const seen = [];
  await consume(people.db, 'c', ({ doc }) => seen.push(doc), { collection: 'people' }).settled();
  assert.deepEqual(seen, [item]);

  const find = async () => (await people.find({ selector: { last: 'Bo' } })).docs.map(fields);
  assert.deepEqual([await find(), await people.upgradeAll(), await people.upgradeAll()], [[UPGRADED], 1, 0]);
  assert.deepEqual(await find(), [UPGRADED]);
});
