// Consumers and publishers of a server whose reads lag behind its feed, as a cluster's may, or that has lost writes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { consume } from 'settee/consumer';
import { publish, publishOnce } from 'settee/publish';
import { createDatabase, request } from '../support/couch.js';
import { device, fields } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

/** A copy of the shards that has nothing yet. */
const EMPTY_COPY = {
  rewrite(text) {
    const { results, rows } = JSON.parse(text);
    return JSON.stringify({
      results: results?.map(() => ({ rows: [] })),
      rows: rows?.map(({ key }) => ({ key, error: 'not_found' })),
    });
  },
};

async function setUp(t) {
  const [source, target, db] = [await createDatabase(t), await createDatabase(t), await device(t)];
  return { source, target, db, notes: db.collection('notes'), proxy: await Proxy.start(t, source) };
}

test('what the feed named is read, though a range of ids lacks it', async (t) => {
  const { source, target, db, notes, proxy } = await setUp(t);
  proxy.fault = ({ endpoint }) => (endpoint === '_all_docs' ? EMPTY_COPY : undefined);
  const seen = [];
  const consumer = consume(proxy.url, 'c', ({ doc }) => seen.push(fields(doc)), { collection: 'notes' });
  const publisher = publish(proxy.url, target.url, { documents: true });
  t.after(() => Promise.all([consumer.stop(), publisher.stop()]));
  const flush = () => db.push(source.url).then(() => Promise.all([consumer.settled(), publisher.settled()]));
  await Promise.all([notes.create({ _id: 'n', a: 1 }), db.put({ _id: 'plain', a: 1 })]);
  await flush();
  await notes.update('n', (note) => void (note.b = 2));
  await flush();
  assert.deepEqual(seen, [{ a: 1 }, { a: 1, b: 2 }]);
  assert.deepEqual(
    (await target.documents()).map(({ a, b }) => [a, b]),
    [
      [1, 2],
      [1, undefined],
    ],
  );
});

test('after a restart, an item that lacks an earlier record is read again', async (t) => {
  const { source, target, db, notes, proxy } = await setUp(t);
  await notes.create({ _id: 'n', a: 1 });
  await db.push(source.url);
  await publishOnce(proxy.url, target.url);
  await notes.update('n', (note) => void (note.b = 2));
  await db.push(source.url);
  proxy.fail('_all_docs', EMPTY_COPY, 2);
  await publishOnce(proxy.url, target.url);
  assert.deepEqual(
    (await target.documents()).map(({ a, b }) => [a, b]),
    [[1, 2]],
  );
});

test('a publisher starts over when its source has lost what it had read, or its options have changed', async (t) => {
  const { source, target, proxy } = await setUp(t);
  await source.bulk([{ _id: 'lost', phone: 1 }]);
  await publishOnce(proxy.url, target.url, { documents: true });
  proxy.database = await createDatabase(t);
  await proxy.database.put({ _id: 'kept', phone: 2 });
  await publishOnce(proxy.url, target.url, { documents: true });
  assert.deepEqual(await target.ids(), ['kept']);
  await publishOnce(proxy.url, target.url, { documents: true, transform: () => ({}) });
  assert.equal((await target.get('kept')).phone, undefined);
});

test('a publisher keeps integers that JavaScript would round', async (t) => {
  const { source, target } = await setUp(t);
  const members = '"ids":[9007199254740993,-9007199254740995],"text":"a\\":9007199254740993,","round":1.5';
  await source.ask('PUT', 'a', `{${members}}`);
  const published = async (options) => {
    await publishOnce(source.url, target.url, { documents: true, ...options });
    return (await request('GET', `${target.url}/a`)).text;
  };
  const first = await published();
  assert.ok(first.includes(members), first);
  assert.equal(await published({ rebuild: true }), first);
  assert.match(
    await published({ transform: ({ ids }) => ({ next: ids[0] + 2n }) }),
    /"next":9007199254740995/,
  );
});
