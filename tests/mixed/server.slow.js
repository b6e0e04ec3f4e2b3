// Settee 0.1.0 and this version share a server.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as current from 'settee';
import { validator } from 'settee/validator';
import { createDatabase } from '../support/couch.js';
import { seeded } from '../support/helpers.js';
import { edit, isDelta, noise, stored } from '../support/yjs.js';
import { released } from './released.js';

const VALIDATORS = { "0.1.0's validator": released.validator, "this version's validator": validator };

async function device(t, settee) {
  const merge = { body: settee.text(), visits: settee.counter() };
  const db = await settee.open('test', { storage: 'memory', collections: { c: { merge } } });
  t.after(() => db.close());
  return { db, items: db.collection('c'), isCurrent: settee === current };
}

async function syncUntilQuiet(devices, remote) {
  const writes = async () => parseInt((await remote.ask('GET', '')).update_seq);
  for (let round = 0; round < 6; round++) {
    const before = await writes();
    for (const { db } of devices) assert.equal((await db.syncOnce(remote.url)).refused, 0);
    if ((await writes()) === before) return;
  }
  assert.fail('the exchange of records never came to rest');
}

/** With `usesFormat2`, the new devices also count in fractions and trim. */
async function share(t, makeValidator, usesFormat2, seed) {
  const [remote, random] = [await createDatabase(t), seeded(seed)];
  await remote.put(makeValidator());
  const devices = await Promise.all(
    [current, current, released, released].map((settee) => device(t, settee)),
  );
  await devices[2].items.create({ body: '', visits: 0 }, { id: 'i' });
  await devices[2].db.push(remote.url);
  await syncUntilQuiet(devices, remote);

  // No letter is typed twice, so each can be looked for.
  const [kept, letters] = [
    new Set(),
    Array.from({ length: 9000 }, (_, n) => String.fromCharCode(0x4e00 + n)),
  ];
  let visits = 0;
  for (let step = 0; step < 120; step++) {
    const { db, items, isCurrent } = random.pick(devices);
    const { body } = await items.get('i');
    const index = random.below(body.length);
    if (random.chance(0.2) && body) {
      await items.splice('i', ['body'], index, 1, '');
      kept.delete(body[index]);
    } else if (random.chance(0.25)) {
      const by = isCurrent && usesFormat2 ? 0.5 : 1;
      await items.update('i', (draft) => void (draft.visits += by));
      visits += by;
    } else {
      for (const [offset, letter] of letters.splice(0, random.chance(0.08) ? 70 : 2).entries()) {
        await items.splice('i', ['body'], index + offset, 0, letter);
        kept.add(letter);
      }
    }
    if (random.chance(0.08)) await db.compact(usesFormat2 ? { trimBefore: Date.now() } : {});
    if (random.chance(0.7)) assert.equal((await db.syncOnce(remote.url)).refused, 0);
  }
  await syncUntilQuiet(devices, remote);
  devices.push(await device(t, current));
  await syncUntilQuiet(devices, remote);

  const expected = await devices[0].items.get('i');
  assert.deepEqual([[...expected.body].sort(), expected.visits], [[...kept].sort(), visits]);
  const isAllFormat1 = makeValidator === released.validator && !usesFormat2;
  for (const { db, items, isCurrent } of devices) {
    const item = await items.get('i');
    if (isCurrent || isAllFormat1) assert.equal(item._incomplete, undefined);
    if (!item._incomplete) assert.deepEqual(item, expected);
    assert.deepEqual([await db.refused(), await db.pending(remote.url)], [[], 0]);
  }
  const hasDense = (await remote.documents()).some((record) => record.settee === 2);
  assert.equal(hasDense, makeValidator === validator);
}

for (const [name, makeValidator] of Object.entries(VALIDATORS))
  for (const usesFormat2 of [false, true])
    for (const seed of [1, 2])
      test(`under ${name}, ${usesFormat2 ? 'with' : 'without'} changes of format 2, seed ${seed}`, (t) =>
        share(t, makeValidator, usesFormat2, seed));

test("a move passes 0.1.0's validator, and takes along what 0.1.0 writes in the old scope", async (t) => {
  const remote = await createDatabase(t);
  await remote.put(released.validator());
  const devices = [await device(t, current), await device(t, released)];
  const [[mover, old], north, south] = [devices, { scope: 'north' }, { scope: 'south' }];
  await mover.items.create({ visits: 0 }, { id: 'i', ...north });
  await syncUntilQuiet(devices, remote);
  await mover.items.move('i', { ...north, to: 'south' });
  await old.items.update('i', (item) => void item.visits++, north);
  await syncUntilQuiet(devices, remote);
  assert.deepEqual(
    [await mover.items.get('i', north), (await mover.items.get('i', south)).visits],
    [undefined, 1],
  );
  for (const scope of [north, south]) assert.equal((await old.items.get('i', scope))._incomplete, true);
});

test('0.1.0 and its validator let a Yjs document be, and bring no merged delta back', async (t) => {
  const remote = await createDatabase(t);
  await remote.put(released.validator());
  const devices = await Promise.all([current, current, released].map((settee) => device(t, settee)));
  const [author, reader, old] = devices.map(({ db }) => db);
  await author.collection('reports').create({ _id: 'r' });
  const { provider, text, type } = await edit(author);
  for (let round = 0; round < 12; round++) {
    await type(noise(seeded(round), 500));
    await syncUntilQuiet(devices, remote);
    await old.collection('reports').update('r', (draft) => void (draft.round = round));
  }
  text.delete(10, text.length - 10);
  await provider.close();
  await old.compact();
  await syncUntilQuiet(devices, remote);
  assert.equal((await remote.documents()).filter(isDelta).length, 1);
  assert.equal(await stored(reader), text.toString());
  assert.equal((await reader.collection('reports').get('r')).round, 11);
  assert.equal((await old.collection('reports').get('r'))._incomplete, true);
});
