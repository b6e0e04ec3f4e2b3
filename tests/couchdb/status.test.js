import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { counter } from 'settee';
import { createDatabase, createUser } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const NO_BAD =
  'function (doc) { if (toJSON(doc).indexOf("\\"bad\\"") >= 0) throw { forbidden: "It is bad." }; }';

async function setUp(t) {
  const remote = await createDatabase(t);
  return {
    remote,
    proxy: await Proxy.start(t, remote),
    db: await device(t, { collections: { c: { merge: { n: counter() } } } }),
  };
}

test('work from before the first login is counted offline, and all of it uploads', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  const started = Date.now();
  await db.collection('c').createMany([{ _id: 'a', n: 0 }, {}, {}]);
  const created = Date.now();
  await setTimeout(5);
  await db.collection('c').update('a', (d) => d.n++);
  await db.put({ _id: 'doc' });
  proxy.fault = () => 'lose-request';
  const sync = db.sync(proxy.url);
  await eventually(() => sync.status.state === 'offline');
  assert.deepEqual(
    [sync.status.pending, await db.pending(proxy.url), sync.status.error.name],
    [4, 4, 'unreachable'],
  );
  assert.ok(started <= sync.status.pendingSince && sync.status.pendingSince <= created);

  proxy.fault = () => undefined;
  await sync.settled();
  assert.deepEqual(sync.status, {
    state: 'synced',
    pending: 0,
    pendingSince: undefined,
    excluded: 0,
    refused: 0,
    error: undefined,
    progress: { pulled: 0, pushed: 4, remaining: 0 },
  });
  assert.equal((await remote.ids()).length, 4);
  await sync.stop();
  assert.equal(sync.status.state, 'stopped');
  await assert.rejects(sync.settled(), { name: 'stopped' });
});

test('it is never synced while a write made during the last push, or a refused one, is outstanding', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  await remote.validate(NO_BAD);
  const sync = db.sync(proxy.url);
  await sync.settled();
  proxy.fault = async ({ endpoint, body }) =>
    void (endpoint === '_bulk_docs' && body.includes('first') && (await db.put({ _id: 'during' })));
  await db.bulkDocs([{ _id: 'first' }, { _id: 'refused', is: 'bad' }]);
  const states = new Set();
  sync.subscribe(({ state }) => states.add(state));
  await assert.rejects(sync.settled(), { name: 'refused' });
  assert.deepEqual(
    [[...states].sort(), sync.status.state, await remote.ids()],
    [['refused', 'syncing'], 'refused', ['during', 'first']],
  );

  await db.upsert('refused', () => ({ is: 'mended' }));
  await sync.settled();
  assert.deepEqual([sync.status.state, await db.refused()], ['synced', []]);
});

test('an oversized document is listed, and blocks no other', async (t) => {
  const { remote, db } = await setUp(t);
  const large = 'x'.repeat(9_000_000);
  await db.bulkDocs([{ _id: 'a' }, { _id: 'large', large }, { _id: 'c' }]);
  await db.collection('c').create({ n: 1 }, { id: 'i' });
  await db.collection('c').update('i', (d) => (d.large = large));
  await assert.rejects(db.sync(remote.url).settled(), { name: 'refused' });
  assert.deepEqual(
    (await db.refused()).map(({ id, error }) => [id, error]),
    [
      ['large', 'document_too_large'],
      ['i', 'document_too_large'],
    ],
  );
  assert.deepEqual(
    [(await remote.ids()).length, (await db.collection('c').get('i'))._refused, await db.pending(remote.url)],
    [3, true, 0],
  );
});

test('a refused document can be retried, or discarded back to what the server has', async (t) => {
  const { remote, db } = await setUp(t);
  await remote.validate(NO_BAD);
  await db.put({ _id: 'edited', is: 'good' });
  await db.syncOnce(remote.url);
  for (const is of ['worse', 'bad']) await db.upsert('edited', () => ({ is }));
  await db.bulkDocs([
    { _id: 'new', is: 'bad' },
    { _id: 'retried', is: 'bad' },
  ]);
  assert.deepEqual(await db.syncOnce(remote.url), { pulled: 0, pushed: 0, refused: 3 });
  await db.compact();
  await remote.validate(undefined);
  assert.equal((await db.syncOnce(remote.url)).refused, 3, 'they stay until the app decides');

  for (const entry of await db.refused()) {
    assert.deepEqual([entry.error, entry.reason], ['forbidden', 'It is bad.']);
    await (entry.id === 'retried' ? entry.retry() : entry.discard());
  }
  assert.deepEqual(await db.syncOnce(remote.url), { pulled: 0, pushed: 1, refused: 0 });
  assert.deepEqual(
    [await db.get('edited'), await remote.ids()],
    [await remote.get('edited'), ['edited', 'retried']],
  );
  await assert.rejects(db.get('new'), { name: 'not_found' });
});

test('a push that is never answered shows as pending, times out and is tried again', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  const sync = db.sync(proxy.url, { timeout: 1500 });
  await sync.settled();
  proxy.fail('_bulk_docs', 'hang');
  const errors = new Set();
  sync.subscribe(
    ({ error, pending, pendingSince }) => error && errors.add(`${error.name} ${pending} ${pendingSince > 0}`),
  );
  await db.put({ _id: 'a' });
  assert.deepEqual([sync.status.state, sync.status.pending], ['syncing', 1]);
  await eventually(() => sync.status.state === 'synced');
  assert.ok(errors.has('timeout 1 true'));
  assert.deepEqual(await remote.ids(), ['a']);
});

test('a first pull reports its progress', async (t) => {
  const { remote, db } = await setUp(t);
  await remote.bulk(Array.from({ length: 2000 }, () => ({})));
  const reports = [];
  await db.pull(remote.url, { onProgress: (progress) => reports.push(progress) });
  assert.ok(
    reports.some(({ pulled, remaining }) => pulled > 0 && remaining > 0 && pulled + remaining === 2000),
  );
  assert.deepEqual(reports.at(-1), { pulled: 2000, pushed: 0, remaining: 0 });
});

test('an idle sync holds one request open, and writes nothing on either side', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  await remote.put({ _id: 'theirs' });
  await db.put({ _id: 'ours' });
  const sync = db.sync(proxy.url, { heartbeat: 1000 });
  await sync.settled();
  await eventually(() => proxy.open.some(({ path }) => path.includes('longpoll')));
  const [requests, info] = [proxy.requests.length, await db.info()];
  await setTimeout(3000);
  assert.deepEqual([proxy.requests.length, proxy.open.length, await db.info()], [requests, 1, info]);
  await sync.stop();
  await eventually(() => proxy.open.length === 0);
});

test('a user who may only read pulls, and is synced', async (t) => {
  const [{ remote, proxy, db }, auth] = [await setUp(t), await createUser(t)];
  await remote.allow(auth);
  await remote.validate(
    'function (doc, old, user) { if (user.roles.indexOf("_admin") < 0) throw { forbidden: "read only" }; }',
  );
  await remote.put({ _id: 'a' });
  // Some gateways forbid checkpoints as well.
  proxy.fault = ({ method }) =>
    method === 'PUT' ? { status: 403, body: { error: 'forbidden' } } : undefined;
  const sync = db.sync(proxy.bareUrl, { auth });
  await sync.settled();
  await remote.put({ _id: 'b' });
  await sync.settled();
  assert.deepEqual(
    [sync.status.state, (await db.allDocs({ startkey: 'a' })).rows.length, proxy.to('_bulk_docs')],
    ['synced', 2, []],
  );
});

test('a live sync can go one way', async (t) => {
  const { remote, db } = await setUp(t);
  await Promise.all([remote.put({ _id: 'theirs' }), db.put({ _id: 'ours' })]);
  const pulling = db.sync(remote.url, { direction: 'pull' });
  await pulling.settled();
  assert.deepEqual(
    [pulling.status.state, await remote.ids(), (await db.info()).doc_count],
    ['syncing', ['theirs'], 2],
  );
  await pulling.stop();
  await remote.put({ _id: 'later' });
  await db.sync(remote.url, { direction: 'push' }).settled();
  assert.deepEqual([(await remote.ids()).length, (await db.info()).doc_count], [3, 2]);
});
