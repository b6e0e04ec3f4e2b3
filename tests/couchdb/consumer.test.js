import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { consume } from 'settee/consumer';
import { createDatabase, createUser } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

function start(t, ...args) {
  const consumer = consume(...args);
  t.after(() => consumer.stop().catch(() => {}));
  return consumer;
}

const numbered = (count) => Array.from({ length: count }, (_, index) => ({ _id: `d${index}` }));

for (const place of ['device', 'server']) {
  /** Writes go to `db`, and `flush` takes them to the consumer's source. */
  async function setUp(t) {
    const db = await device(t);
    const couch = place === 'server' && (await createDatabase(t));
    const source = couch ? couch.url : db;
    const flush = async () => couch && db.push(couch.url);
    const drain = async (name, options) => {
      const seen = [];
      await flush();
      const consumer = consume(source, name, (change) => seen.push(change), options);
      await consumer.settled().finally(() => consumer.stop());
      return seen.sort((left, right) => left.id.localeCompare(right.id));
    };
    return { db, source, flush, drain };
  }

  describe(`a consumer of a ${place}`, () => {
    test('gets each document once, resumes by its name, and sees no records', async (t) => {
      const { db, drain } = await setUp(t);
      await db.bulkDocs(numbered(230));
      await db.collection('notes').create({});
      assert.equal((await drain('mail')).length, 230);
      assert.deepEqual(await drain('late', { since: 'now' }), []);
      await db.remove(await db.get('d7'));
      for (const name of ['mail', 'late']) assert.deepEqual(await drain(name), [{ id: 'd7', deleted: true }]);
      assert.equal((await drain('another/name ?')).length, 230);
    });

    test('follows live, and its selector lets deletions through', async (t) => {
      const { db, source, flush } = await setUp(t);
      const seen = [];
      start(t, source, 'orders', ({ id, doc }) => seen.push([id, doc?.type]), {
        selector: { type: 'order' },
      });
      await db.bulkDocs([
        { _id: 'a', type: 'note' },
        { _id: 'b', type: 'order' },
      ]);
      await flush();
      await eventually(() => seen.length === 1);
      await db.remove(await db.get('b'));
      await flush();
      await eventually(() => seen.length === 2);
      assert.deepEqual(seen, [
        ['b', 'order'],
        ['b', undefined],
      ]);
    });

    test("gets a collection's merged items, events, removals and erasures", async (t) => {
      const { db, drain } = await setUp(t);
      const notes = db.collection('no:tes');
      await notes.createMany([
        { _id: 'a', n: 1 },
        { _id: 'b', n: 2 },
      ]);
      await notes.putAttachment('a', 'photo', new Uint8Array(3));
      await db.collection('other').create({});
      await db.stream('no:tes', 'c%', { scope: 'al' }).append('opened');
      const options = { collection: 'no:tes', events: true };
      const [a, b, c] = await drain('notes', options);
      assert.deepEqual([a.doc, b.doc], await notes.all());
      assert.deepEqual([c.id, c.scope, c.events[0].value], ['c%', 'al', 'opened']);
      const picked = await drain('picky', { ...options, selector: { n: 2 } });
      assert.deepEqual(
        picked.map(({ id }) => id),
        ['b'],
      );
      await notes.remove('a');
      await notes.erase('b');
      const gone = { collection: 'no:tes', scope: '', deleted: true, events: [] };
      assert.deepEqual(await drain('notes', options), [
        { id: 'a', ...gone },
        { id: 'b', ...gone },
      ]);
    });

    test('retries with backoff, and sets aside for good what always fails', async (t) => {
      const { db, source, flush } = await setUp(t);
      await db.bulkDocs(['flaky', 'bad1', 'bad2', 'bad3', 'good'].map((_id) => ({ _id })));
      await flush();
      const [handled, told, times] = [[], [], []];
      let isFixed = false;
      const handler = ({ id, doc }, { attempt }) => {
        if (id === 'flaky' && times.push(performance.now()) && attempt < 3) throw new Error('Not yet.');
        if (id.startsWith('bad') && !isFixed && !doc.isMended) throw new RangeError('Never.');
        handled.push(id);
      };
      const options = { attempts: 3, backoff: 30, onSetAside: ({ id }) => told.push(id) };
      const first = start(t, source, 'mail', handler, options);
      await first.settled();
      await first.stop();
      assert.deepEqual(
        [handled.sort(), told.sort()],
        [
          ['flaky', 'good'],
          ['bad1', 'bad2', 'bad3'],
        ],
      );
      assert.ok(times[1] - times[0] >= 28 && times[2] - times[1] >= 58, `ran at ${times}`);

      const second = start(t, source, 'mail', handler, options);
      assert.deepEqual((await second.setAside())[0].error, { name: 'RangeError', message: 'Never.' });
      assert.equal((await second.retry([{ id: 'bad1' }])).length, 1);
      await db.upsert('bad1', (doc) => ({ ...doc, isMended: true }));
      await flush();
      await second.settled();
      await second.dismiss([{ id: 'bad2' }]);
      isFixed = true;
      assert.deepEqual([await second.retry(), await second.setAside()], [[], []]);
      assert.deepEqual(handled.slice(2), ['bad1', 'bad3']);
    });

    test('that is stopped during a backoff keeps its progress, and the failing change', async (t) => {
      const { db, source, flush, drain } = await setUp(t);
      await db.bulkDocs(numbered(10));
      await flush();
      const seen = [];
      const handler = ({ id }) => assert.notEqual(seen.push(id), 5);
      const consumer = start(t, source, 'mail', handler, { backoff: 3_600_000 });
      await eventually(() => seen.length === 5);
      await Promise.all([assert.rejects(consumer.settled(), { name: 'stopped' }), consumer.stop()]);
      const rest = (await drain('mail')).map(({ id }) => id);
      assert.deepEqual(
        [...seen.slice(0, 4), ...rest].sort(),
        numbered(10).map(({ _id }) => _id),
      );
    });
  });
}

test('a process with no disk resumes after a crash', async (t) => {
  const couch = await createDatabase(t);
  await couch.bulk(numbered(250));
  const program = `
    import { writeSync } from 'node:fs';
    import { consume } from 'settee/consumer';
    let count = 0;
    consume(process.env.SOURCE, 'mail', ({ id }) => {
      if (++count === 150) process.kill(process.pid, 'SIGKILL');
      writeSync(1, id + ' ');
    });`;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', program], {
    env: { ...process.env, SOURCE: couch.url },
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]);
  const after = [];
  await start(t, couch.url, 'mail', ({ id }) => after.push(id)).settled();
  assert.equal(new Set([...output.trim().split(' '), ...after]).size, 250);
  assert.ok(after.length > 100 && after.length <= 150, `${after.length} came after the crash`);
});

test('a bad network is waited out and reported, and skips nothing', async (t) => {
  const couch = await createDatabase(t);
  await couch.bulk(numbered(150));
  const proxy = await Proxy.start(t, couch);
  const faults = {
    _changes: [{ rewrite: (text) => text.slice(0, -30) }, undefined, { status: 503 }],
    '': [undefined, undefined, 'lose-reply'],
  };
  proxy.fault = ({ endpoint }) => faults[endpoint]?.shift();
  const [seen, errors] = [new Set(), []];
  const onError = (error) => errors.push(error.name);
  const consumer = start(t, proxy.url, 'mail', ({ id }) => seen.add(id), { onError });
  await eventually(() => seen.size === 150 && errors.length === 3 && !consumer.error);
  assert.deepEqual(errors, ['bad_response', 'server_error', 'unreachable']);
});

test('a member who may write no document still keeps a checkpoint', async (t) => {
  const [couch, auth] = [await createDatabase(t), await createUser(t)];
  await couch.validate('function () { throw { forbidden: "Read only." }; }');
  await assert.rejects(start(t, couch.bareUrl, 'a', () => {}).settled(), { name: 'unauthorized' });
  await couch.allow(auth);
  await start(t, couch.bareUrl, 'a', () => {}, { auth }).settled();
  assert.equal(typeof (await couch.get('_local/settee-consumer:a')).since, 'string');
});

test('a handler that fails on everything stalls at the limit, and skips nothing', async (t) => {
  const db = await device(t);
  const set_aside = Array.from({ length: 999 }, (_, index) => ({ id: `old${index}` }));
  await db.bulkDocs([{ _id: '_local/settee-consumer:mail', since: 0, set_aside }, ...numbered(3)]);
  const consumer = start(t, db, 'mail', () => assert.fail(), { attempts: 1 });
  assert.equal((await eventually(() => consumer.error)).name, 'too_large');
  await consumer.dismiss(set_aside);
  await consumer.settled();
  assert.deepEqual(
    (await consumer.setAside()).map(({ id }) => id),
    ['d0', 'd1', 'd2'],
  );
});

test('an evicted item is not reported as deleted', async (t) => {
  const [couch, db] = [await createDatabase(t), await device(t)];
  await db.collection('notes').create({ _id: 'a' });
  await db.push(couch.url);
  await db.collection('notes').evict(['a']);
  const seen = [];
  await start(t, db, 'notes', (change) => seen.push(change), { collection: 'notes' }).settled();
  assert.deepEqual(seen, [{ id: 'a', collection: 'notes', scope: '', purged: true }]);
});

test('bad input has a named error, and closing the database stops it', async (t) => {
  const [couch, db] = [await createDatabase(t), await device(t)];
  const handler = () => {};
  for (const args of [
    [db, '', handler],
    [db, 'a'],
    [{}, 'a', handler],
    [db, 'a', handler, { attempts: 0 }],
    [db, 'a', handler, { since: 5 }],
    [db, 'a', handler, { events: true }],
  ])
    assert.throws(() => consume(...args), { name: 'bad_request' });
  await db.collection('notes').create({});
  await db.push(couch.url);
  const selector = { n: { $nonsense: 1 } };
  for (const source of [couch.url, db])
    for (const collection of [undefined, 'notes'])
      await assert.rejects(async () => start(t, source, 'a', handler, { selector, collection }).settled(), {
        status: 400,
      });
  const consumer = consume(db, 'b', handler);
  await db.close();
  await assert.rejects(consumer.settled(), { name: 'stopped' });
});
