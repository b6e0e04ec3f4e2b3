import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CouchDB } from '../../scripts/lib/couchdb.js';
import { ask, createDatabase, request } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const numbered = (prefix, count) => Array.from({ length: count }, (_, n) => ({ _id: `${prefix}${n}` }));
const size = async (db) => (await db.info()).doc_count;

async function setUp(t, server) {
  const remote = await createDatabase(t, '', server?.url);
  return { remote, proxy: await Proxy.start(t, remote), db: await device(t) };
}

const FAULTS = {
  'a lost request': ['lose-request', 'unreachable'],
  'a lost reply': ['lose-reply', 'unreachable'],
  'a body that is cut short': [
    { rewrite: (text) => text.slice(0, text.trimEnd().length / 2) },
    'bad_response',
  ],
  "a captive portal's page": [{ status: 200, body: '<html>Please log in</html>' }, 'bad_response'],
  "a captive portal's JSON": [{ status: 200, body: { portal: true } }, 'bad_response'],
  'a 502': [{ status: 502, body: 'Bad Gateway' }, 'server_error'],
};

for (const [name, [fault, errorName]] of Object.entries(FAULTS)) {
  test(`${name}, at each request in turn, is named and loses nothing`, async (t) => {
    // More than a page of changes once, and few for the rest.
    const count = fault === 'lose-reply' ? 520 : 5;
    for (let failAt = 0, didFail = true; didFail; failAt++) {
      const { remote, proxy, db } = await setUp(t);
      await remote.bulk([
        ...numbered('theirs', count),
        { _id: 'file', _attachments: { f: { data: btoa('the whole file') } } },
      ]);
      await db.bulkDocs(numbered('ours', 2));
      await db.bulkDocs([{ _id: 'imported', _rev: '1-a' }], { new_edits: false });
      await db.collection('c').create({});
      proxy.fault = () => (proxy.requests.length === failAt + 1 ? fault : undefined);
      await db.syncOnce(proxy.url).then(
        async () => assert.equal((await remote.ids()).length, count + 5, 'success means that all is there'),
        (error) => assert.equal(error.name, errorName, `request ${failAt}: ${error.message}`),
      );
      didFail = proxy.requests.length > failAt;
      proxy.fault = () => undefined;
      assert.equal((await db.syncOnce(proxy.url)).refused, 0);
      assert.deepEqual(
        [await size(db), (await remote.ids()).length, await db.pending(proxy.url)],
        [count + 4, count + 5, 0],
        `request ${failAt}`,
      );
      assert.equal(await (await db.getAttachment('file', 'f')).text(), 'the whole file');
    }
  });
}

test('what a gateway drops for its size stays pending, holds up nothing else, and goes once it may', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  const [items, large] = [db.collection('c'), new Uint8Array(1_000_000)];
  for (const id of ['one', 'two']) {
    await db.putAttachment(id, 'photo', large);
    await items.create({}, { id });
    await items.putAttachment(id, 'photo', large);
    await db.bulkDocs(numbered(id, 700));
  }
  await items.create({}, { id: 'small' });
  proxy.fault = ({ sent }) => (sent > 2 ** 20 ? 'lose-request' : undefined);
  await assert.rejects(db.push(proxy.url), { name: 'unreachable', message: /`one`, of 1000 kB.*gateway/ });
  const dropped = proxy.requests.filter(({ sent }) => sent > 2 ** 20).length;
  assert.deepEqual([await db.pending(proxy.url), (await remote.ids()).length, dropped], [4, 1401, 1]);

  const { update_seq } = await db.info();
  await assert.rejects(db.push(proxy.url), { name: 'unreachable' });
  assert.equal((await db.info()).update_seq, update_seq, 'trying again changes nothing');

  const sync = db.sync(proxy.url);
  await db.put({ _id: 'later' });
  await eventually(async () => (await remote.ids()).includes('later') && sync.status.pending === 4);
  proxy.fault = () => undefined;
  await sync.settled();
  const other = await device(t);
  await other.pull(remote.url);
  assert.deepEqual(
    [
      (await other.getAttachment('two', 'photo')).size,
      (await other.collection('c').getAttachment('two', 'photo')).size,
      await db.refused(),
    ],
    [large.length, large.length, []],
  );
});

test('errors inside a 200 are retried, and never skipped', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  await remote.bulk(numbered('theirs', 3));
  await db.put({ _id: 'ours' });
  const failFirst = (error) => ({
    rewrite(text) {
      const { results } = JSON.parse(text);
      const [{ id, docs }] = results;
      return JSON.stringify({
        results: [
          { id, docs: [{ error: { id, rev: docs[0].ok._rev, error, reason: 'x' } }] },
          ...results.slice(1),
        ],
      });
    },
  });
  const faults = [
    ['_bulk_get', failFirst('internal_fabric_error')],
    ['_bulk_get', failFirst('not_found')],
    ['_bulk_get', { status: 200, body: { results: [] } }],
    ['_bulk_docs', { status: 201, body: [{ id: 'ours', error: 'internal_server_error', reason: 'x' }] }],
    ['_bulk_docs', { status: 202, body: [] }],
  ];
  for (const [endpoint, fault] of faults) {
    proxy.fail(endpoint, fault);
    await assert.rejects(db.syncOnce(proxy.url), { name: /server_error|bad_response/ });
    assert.equal(await db.pending(proxy.url), 1);
  }
  await db.syncOnce(proxy.url);
  assert.deepEqual([await size(db), (await remote.ids()).length], [4, 4]);
});

test("a gateway's 413 splits the batch, and a crashing validator refuses only its document", async (t) => {
  const { remote, proxy, db } = await setUp(t);
  await remote.validate('function (doc) { if (doc.crash) doc.a.b.c; }');
  await db.bulkDocs([
    ...numbered('d', 200),
    { _id: 'crash', crash: true },
    { _id: 'large', text: 'x'.repeat(5000) },
  ]);
  proxy.fault = ({ sent }) => (sent > 4000 ? { status: 413, body: '<h1>Too large</h1>' } : undefined);
  assert.deepEqual(await db.push(proxy.url), { pulled: 0, pushed: 200, refused: 2 });
  assert.deepEqual(
    (await db.refused()).map(({ id, error }) => [id, error]),
    [
      ['crash', 'TypeError'],
      ['large', 'too_large'],
    ],
  );
});

test('a document that this device cannot store is listed, and the pull goes on', async (t) => {
  const { remote, db } = await setUp(t);
  await remote.bulk(
    [
      { _id: 'absurd', _rev: `${2n ** 70n}-a` },
      { _id: 'fine', _rev: '1-a' },
    ],
    { new_edits: false },
  );
  assert.deepEqual(await db.pull(remote.url), { pulled: 1, pushed: 0, refused: 1 });
  assert.match((await db.refused())[0].reason, /generation|rev format/);
});

test('Retry-After is obeyed, even when the app asks to hurry', async (t) => {
  const { proxy, db } = await setUp(t);
  await db.put({ _id: 'a' });
  const times = [];
  proxy.fault = ({ endpoint }) =>
    endpoint === '_bulk_docs' && times.push(performance.now()) === 1
      ? { status: 429, headers: { 'retry-after': '2' } }
      : undefined;
  const sync = db.sync(proxy.url);
  await eventually(() => sync.status.error?.name === 'too_many_requests');
  await sync.settled();
  assert.ok(times[1] - times[0] > 1900);
});

test('a feed that goes silent is given up, shown, and opened again', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  let hung = false;
  proxy.fault = ({ path }) => (path.includes('longpoll') && !hung ? ((hung = true), 'hang') : undefined);
  const sync = db.sync(proxy.url, { heartbeat: 400 });
  const errors = [];
  sync.subscribe(({ state, error }) => state === 'offline' && errors.push(error.message));
  await eventually(() => hung);
  await remote.put({ _id: 'a' });
  await eventually(() => size(db));
  assert.match(errors[0], /nothing for 1000 ms/);
});

test('a link that drops long replies still gets everything through, in smaller batches', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  await remote.bulk(numbered('theirs', 300));
  await db.bulkDocs(numbered('ours', 300).map((doc) => ({ ...doc, text: 'x'.repeat(400) })));
  proxy.fault = ({ endpoint, sent }) =>
    sent > (endpoint === '_bulk_get' ? 12_000 : 100_000) ? 'lose-reply' : undefined;
  const sync = db.sync(proxy.url);
  sync.subscribe(({ state }) => state === 'offline' && sync.resume());
  await sync.settled();
  assert.deepEqual([await size(db), (await remote.ids()).length], [600, 600]);
});

test('a broken server filter does not keep writes from uploading', async (t) => {
  const { remote, db } = await setUp(t);
  await db.put({ _id: 'a' });
  const sync = db.sync(remote.url, { filter: 'absent/filter' });
  await eventually(async () => (await remote.ids()).length);
  await eventually(() => sync.status.state === 'offline');
  assert.equal(sync.status.error.name, 'not_found');
});

test('a database that is created again is filled again, whether or not checkpoints can be written', async (t) => {
  for (const canCheckpoint of [true, false]) {
    const { remote, proxy, db } = await setUp(t);
    proxy.fault = ({ method }) => (method === 'PUT' && !canCheckpoint ? { status: 500 } : undefined);
    await remote.put({ _id: 'pulled' });
    await db.put({ _id: 'pushed' });
    await db.collection('c').create({});
    const sync = db.sync(proxy.url);
    await sync.settled();
    await ask('DELETE', remote.url);
    // A request that crosses the deletion can leave a file behind, which CouchDB answers with a 412.
    await eventually(() =>
      request('PUT', remote.url)
        .then(() => remote.put({ _id: 'new' }))
        .catch(() => {}),
    );
    await eventually(async () => (await remote.ids()).length === 4 && (await size(db)) === 3);
    await sync.settled();
  }
});

test('after a restore from backup, what the backup lacks is sent again, and later writes are not missed', async (t) => {
  const server = await CouchDB.start();
  t.after(() => server.stop());
  const { remote, db } = await setUp(t, server);
  const reader = await device(t);
  const write = async (prefix) => {
    await db.bulkDocs(numbered(prefix, 5));
    await db.collection('c').create({}, { id: prefix });
    await Promise.all([db.push(remote.url), remote.bulk(numbered(`${prefix}-theirs`, 10))]);
    await reader.pull(remote.url);
  };
  const [data, backup] = [join(server.folder, 'data'), join(server.folder, 'backup')];
  await write('early');
  cpSync(data, backup, { recursive: true });
  await write('late');
  await server.kill();
  rmSync(data, { recursive: true });
  cpSync(backup, data, { recursive: true });
  await server.resume();
  assert.equal((await remote.ids()).length, 16);

  await remote.bulk(numbered('after', 10));
  assert.equal((await db.push(remote.url)).pushed, 6);
  assert.deepEqual(await reader.syncOnce(remote.url), { pulled: 10, pushed: 10, refused: 0 });
  assert.equal((await remote.ids()).length, 42);
});

test('a URL function is asked again after a failure, so a client can move to another server', async (t) => {
  const [{ proxy, db }, spare] = [await setUp(t), await createDatabase(t)];
  let url = proxy.url;
  await db.put({ _id: 'a' });
  const sync = db.sync(async () => url);
  await sync.settled();
  [url, proxy.fault] = [spare.url, () => 'lose-request'];
  await db.put({ _id: 'b' });
  await sync.settled();
  assert.deepEqual([await spare.ids(), sync.status.state], [['a', 'b'], 'synced']);
});
