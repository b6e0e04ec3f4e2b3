// Writes that run the app's code: what its result means, and calls that come at the same time or from inside it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { counter, rows } from 'settee';
import { z } from 'zod';
import { device, devices, fields } from '../support/helpers.js';

const START = { stock: 100, n: 0, note: '', site: { x: 1 } };
const options = { collections: { c: { merge: { n: counter(), tasks: rows('id') } } } };

async function start(t) {
  const db = await device(t, options);
  await db.collection('c').create(START, { id: 'i' });
  return { db, items: db.collection('c'), shown: async () => fields(await db.collection('c').get('i')) };
}

/** Hurries the clock until the promise settles, so that no test waits out a write's patience. */
async function hurried(t, run) {
  t.mock.timers.enable({ apis: ['setTimeout', 'Date'], now: Date.now() });
  let isSettled = false;
  const outcome = run().finally(() => (isSettled = true));
  outcome.catch(() => {});
  for (; !isSettled; await setImmediate()) t.mock.timers.tick(20);
  t.mock.timers.reset();
  return outcome;
}

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const take = (draft) => void (draft.stock -= 10);

test('a changed copy of the draft is stored, however it was made', async (t) => {
  const { db, items, shown } = await start(t);
  const copiers = [
    (draft) => ({ ...draft }),
    structuredClone,
    (draft) => JSON.parse(JSON.stringify(draft)),
    (draft) => ({ ...draft, _version: undefined }),
    (draft) => Object.assign(new (class Report {})(), draft),
  ];
  for (const copy of copiers) {
    const change = (draft) => Object.assign(copy(draft), { n: draft.n + 1 });
    await items.update('i', change);
    await db.transaction((tx) => tx.collection('c').update('i', change));
  }
  assert.deepEqual(await shown(), { ...START, n: 10 });
});

test('a result that is no new item leaves the draft to count, and a stray one is refused', async (t) => {
  const { items, shown } = await start(t);
  const changes = [
    (draft) => draft.site,
    (draft) => (draft.site = { x: 1 }),
    (draft) => (draft.n++, { unrelated: true }),
    (draft) => [structuredClone(draft), draft.n++][0],
    () => [1],
    () => new Date(),
  ];
  for (const change of changes) await items.update('i', change);
  const other = await items.create({ n: 9 });
  const refused = [
    () => ({ note: 'lost' }),
    () => other,
    (draft) => ({ ...draft, _id: 'other' }),
    (draft) => void (draft._id = 'other'),
    (draft) => void (draft._scope = 'north'),
    { note: 'no function' },
  ];
  for (const change of refused) await assert.rejects(items.update('i', change), { name: 'bad_request' });
  assert.deepEqual(await shown(), { ...START, n: 2 });
});

test('writes that are not awaited take effect in the order of their calls, and closing waits for them', async (t) => {
  const db = await device(t, options);
  const items = db.collection('c');
  const writes = [
    items.create({ note: '' }, { id: 'i' }),
    items.update('i', async (draft) => void (await setImmediate(), (draft.note += 'a'))),
    items.splice('i', ['note'], 1, 0, 'b'),
    items.splice('i', ['note'], 2, 0, 'c'),
    items.update('i', (draft) => void (draft.note += 'd')),
  ];
  await db.close();
  assert.equal((await Promise.all(writes)).at(-1).note, 'abcd');
});

test('transactions and updates at the same time give what some order of them gives, and run once', async (t) => {
  const { db, items, shown } = await start(t);
  await items.create({ stock: 0 }, { id: 'j' });
  await db.put({ _id: 'doc', sold: 0 });
  let runs = 0;
  const transfer = (ids) => async (tx) => {
    runs++;
    for (const id of ids) {
      const item = await tx.collection('c').get(id);
      await tx.collection('c').save({ ...item, stock: item.stock + (id === 'i' ? -10 : 10) });
    }
    const doc = await tx.get('doc');
    await setImmediate();
    tx.put({ ...doc, sold: doc.sold + 1 });
  };
  await Promise.all([
    db.transaction(transfer(['i', 'j'])),
    items.update('i', take),
    db.transaction(transfer(['j', 'i'])),
    db.upsert('doc', (doc) => ({ ...doc, sold: doc.sold + 1 })),
    db.transaction(transfer(['i', 'j'])),
  ]);
  const results = [(await shown()).stock, (await items.get('j')).stock, (await db.get('doc')).sold, runs];
  assert.deepEqual(results, [60, 30, 4, 3]);
});

test('a failing step aborts its transaction, unless the body awaits it and carries on', async (t) => {
  const { db, shown } = await start(t);
  const failures = [
    (items) => items.update('absent', take),
    (items) => items.update('i', () => assert.fail('Mine.')),
    (items) => items.create({ bad: NaN }),
    (items) => items.save({ _id: 'i' }),
  ];
  for (const fail of failures) {
    const neglects = [
      (items) => void fail(items),
      (items) => void fail(items).catch(() => {}),
      async (items) => (fail(items), await setImmediate(), await items.get('absent')),
    ];
    for (const neglect of neglects) {
      const body = async (tx) => (
        await tx.collection('c').update('i', take),
        await neglect(tx.collection('c'))
      );
      await assert.rejects(db.transaction(body));
    }
  }
  assert.deepEqual(await shown(), START);
  await db.transaction(async (tx) => {
    for (const fail of failures) await assert.rejects(fail(tx.collection('c')));
    await tx.get('absent').catch(() => {});
    await tx.collection('c').update('i', take);
  });
  assert.equal((await shown()).stock, 90);
});

test('a write from inside a callback merges with it, or the callback fails as a conflict', async (t) => {
  const inners = {
    update: (db, change) => db.collection('c').update('i', change),
    transaction: (db, change) => db.transaction((tx) => tx.collection('c').update('i', change)),
  };
  const outers = {
    ...inners,
    step: (db, change) => db.transaction((tx) => inStep(tx.collection('c'), change)),
  };
  const inStep = (items, change) =>
    items.update('i', (draft) => change(draft, (inner) => items.update('i', inner)));
  for (const [outerName, outer] of Object.entries(outers)) {
    for (const inner of Object.values(inners)) {
      for (const pause of [undefined, setImmediate]) {
        const { db, shown } = await start(t);
        const nest = (outside, inside) =>
          hurried(t, () =>
            outer(db, async (draft, write = (change) => inner(db, change)) => {
              outside(draft);
              if (pause) await pause();
              await write(inside);
            }),
          );
        await nest(
          (draft) => (draft.n++, (draft.note = 'outer')),
          (draft) => (draft.n++, take(draft)),
        );
        assert.deepEqual(await shown(), { ...START, n: 2, note: 'outer', stock: 90 });
        await assert.rejects(nest(take, take), { name: 'conflict' });
        assert.equal((await shown()).stock, outerName === 'step' ? 90 : 80);
      }
    }
  }
});

test('a callback may read, append to the stream, and start a write that it does not wait for', async (t) => {
  const { db, items, shown } = await start(t);
  let later;
  await items.update('i', (draft) => void (take(draft), (later = items.update('i', take))));
  await later;
  await items.update('i', async (draft) => void (take(draft), await db.stream('c', 'i').append('taken')));
  await db.transaction((tx) =>
    tx
      .collection('c')
      .update('i', async (draft) => void (draft.n = (await tx.collection('c').get('i')).stock)),
  );
  assert.deepEqual(
    [await shown(), (await db.stream('c', 'i').events()).length],
    [{ ...START, stock: 70, n: 70 }, 1],
  );
});

test('a slow callback holds up later writes only briefly, and loses nothing to them', async (t) => {
  const { db, items, shown } = await start(t);
  await db.put({ _id: 'doc', stock: 100 });
  const slowly = async (draft) => (await sleep(5000), take(draft), draft);
  const quickly = (draft) => (take(draft), draft);
  for (const write of [(change) => items.update('i', change), (change) => db.upsert('doc', change)]) {
    await hurried(t, () => Promise.all([write(slowly), write(slowly)]));
    const order = [];
    const late = async () => (await sleep(500), await write(quickly), order.push('quick'));
    await hurried(t, () => Promise.all([write(slowly).then(() => order.push('slow')), late()]));
    assert.deepEqual(order, ['quick', 'slow']);
  }
  assert.deepEqual([(await shown()).stock, (await db.get('doc')).stock], [60, 60]);
});

test('a callback that waits for a write queued behind it does not hang', async (t) => {
  const { items, shown } = await start(t);
  await hurried(t, () => {
    const first = items.update('i', async (draft) => void (await second, draft.n++));
    const second = items.update('i', take);
    return first;
  });
  assert.deepEqual(await shown(), { ...START, n: 1, stock: 90 });
});

test('an upsert that writes its own document from inside fails as a conflict', async (t) => {
  const db = await device(t);
  const count = (doc) => ({ ...doc, n: (doc.n ?? 0) + 1 });
  const nested = () => db.upsert('a', async (doc) => (await db.upsert('a', count), count(doc)));
  await assert.rejects(nested, { name: 'conflict' });
  assert.equal((await db.get('a')).n, 1);
  const putting = () => db.upsert('a', async (doc) => (await db.put(doc), count(doc)));
  await assert.rejects(hurried(t, putting), { name: 'conflict' });
});

test("another device's edit that arrives during a callback merges, and the callback runs once", async (t) => {
  const [a, b] = await devices(t, 2, options);
  await a.collection('c').create(START, { id: 'i' });
  await a.syncOnce(b);
  await b.collection('c').update('i', (draft) => void draft.n++);
  let runs = 0;
  const { n } = await a.collection('c').update('i', async (draft) => (runs++, await a.pull(b), draft.n++));
  assert.deepEqual([n, runs], [2, 1]);
});

const DEFINITIONS = {
  plain: options.collections.c,
  'with a schema': { ...options.collections.c, schema: z.looseObject({}), upgrades: [(old) => old] },
};

for (const [kind, c] of Object.entries(DEFINITIONS)) {
  test(`a transaction reads its own saves, also of objects from before it (${kind})`, async (t) => {
    const db = await device(t, { collections: { c } });
    const items = db.collection('c');
    const form = await items.create(START, { id: 'i' });
    await items.update('i', (draft) => void (draft.n += 10));
    const handed = await db.transaction(async (tx) => {
      const inside = tx.collection('c');
      await inside.save(Object.assign(form, { n: 1 }));
      await inside.save(Object.assign(form, { n: 2 }));
      await inside.save({ ...form, note: 'copy' });
      await inside.save({ ...form, site: {} });
      assert.deepEqual(fields(await inside.get('i')), { ...START, n: 12, note: 'copy', site: {} });
      const updated = await inside.update('i', (draft) => void (draft.n += 100));
      await inside.save({ ...structuredClone(updated), n: updated.n + 1000 });
      return inside.get('i');
    });
    await items.save({ ...handed, stock: 1 });
    await items.save(Object.assign(form, { n: 3 }));
    assert.deepEqual(fields(await items.get('i')), { stock: 1, n: 1113, note: 'copy', site: {} });
    assert.deepEqual(await items.conflicts('i'), []);
  });

  test(`what an aborted transaction saved is saved in full by the next call (${kind})`, async (t) => {
    const db = await device(t, { collections: { c } });
    const created = await db.transaction((tx) => tx.collection('c').create(START, { id: 'i' }));
    const form = await db.collection('c').save({ ...created, n: 1 });
    form.n++;
    const abort = async (tx) => (await tx.collection('c').save(form), assert.fail('Mine.'));
    await assert.rejects(db.transaction(abort), /Mine/);
    assert.deepEqual(fields(await db.collection('c').save(form)), { ...START, n: 2 });
  });
}

test('`reset` works in a transaction, between other steps, and is checked by the schema', async (t) => {
  const schema = z.object({
    n: z.number().max(9),
    tasks: z.array(z.object({ id: z.number(), hours: z.number() })),
  });
  const db = await device(t, {
    collections: { c: { ...options.collections.c, schema, upgrades: [(old) => old] } },
  });
  const items = db.collection('c');
  const invalid = { name: 'doc_validation' };
  await db.transaction(async (tx) => {
    const inside = tx.collection('c');
    await inside.create({ n: 7, tasks: [{ id: 1, hours: 2 }] }, { id: 'i' });
    await assert.rejects(inside.reset('i', ['n'], 10), invalid);
    await assert.rejects(inside.reset('absent', ['n'], 0), { name: 'not_found' });
    assert.equal((await inside.reset('i', ['n'], 0)).n, 0);
    await assert.rejects(inside.reset('i', ['tasks', 5, 'hours'], 0), { name: 'bad_request' });
    await inside.update('i', (draft) => void (draft.n += 2));
  });
  await assert.rejects(items.reset('i', ['tasks', 0, 'hours'], 'many'), invalid);
  await assert.rejects(items.reset('i', ['n']), { name: 'invalid_value' });
  assert.deepEqual(fields(await items.reset('i', ['tasks', '1', 'hours'], 0)), {
    n: 2,
    tasks: [{ id: 1, hours: 0 }],
  });
});

test('rows are followed by their identity through several steps of a transaction', async (t) => {
  const [a, b] = await devices(t, 2);
  const lists = [{ rows: [{ name: 'milk' }, { name: 'eggs' }] }, { rows: [] }];
  await a.collection('c').create({ lists }, { id: 'i' });
  await a.syncOnce(b);
  await a.transaction(async (tx) => {
    await tx.collection('c').update('i', (draft) => void draft.lists.reverse()[1].rows.reverse());
    await tx.collection('c').update('i', (draft) => {
      for (const row of draft.lists[1].rows) row.name = row.name === 'milk' ? 'cream' : 'yolks';
    });
  });
  await b.collection('c').update('i', (draft) => void (draft.lists[0].rows[0].done = true));
  await a.syncOnce(b);
  const rows = [{ name: 'yolks' }, { name: 'cream', done: true }];
  assert.deepEqual((await a.collection('c').get('i')).lists, [{ rows: [] }, { rows }]);
  assert.equal((await a.collection('c').history('i')).length, 3);
});
