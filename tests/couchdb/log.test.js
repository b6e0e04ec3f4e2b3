// The option `log`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'settee';
import { createDatabase, createUser } from '../support/couch.js';
import { device, eventually, numbered } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

async function logging(t) {
  const events = [];
  const db = await device(t, { log: (event) => events.push(event) });
  return { db, events, of: (type) => events.filter((event) => event.type === type) };
}

test('a commit is logged with its ids before its write resolves, whoever made it', async (t) => {
  const { db, of } = await logging(t);
  await db.put({ _id: 'a', secret: 1 });
  await db.collection('notes').create({ _id: 'n' }, { scope: 'north' });
  const [first, second] = of('commit');
  assert.deepEqual(first, {
    type: 'commit',
    seq: 1,
    documents: ['a'],
    items: [],
    at: first.at,
    database: 'test',
  });
  assert.deepEqual(second.items, [{ collection: 'notes', scope: 'north', id: 'n' }]);
  await db.put({ _id: 'a' }).catch(() => {});
  await db.get('a');
  assert.equal(of('commit').length, 2);

  const other = await device(t);
  await other.put({ _id: 'pulled' });
  await db.pull(other);
  assert.deepEqual(of('commit').at(-1).documents, ['pulled']);
  await db.bulkDocs(numbered(2000));
  const { documents, more } = of('commit').at(-1);
  assert.ok(more && documents.length <= 512);
  await assert.rejects(open('test', { storage: 'memory', log: true }), { name: 'bad_request' });
});

test('every request is logged as the server saw it', async (t) => {
  const [{ db, of }, proxy] = [await logging(t), await Proxy.start(t, await createDatabase(t))];
  await db.put({ _id: 'a', text: 'é'.repeat(100) });
  await db.syncOnce(proxy.url);
  const seen = proxy.requests.map(({ method, path, sent }) => `${method} ${path.split('?')[0]} ${sent}`);
  const logged = of('request').map(({ method, url, sent }) => `${method} ${new URL(url).pathname} ${sent}`);
  assert.deepEqual(logged.sort(), seen.sort());
  const write = of('request').find(({ url }) => url.endsWith('_bulk_docs'));
  assert.ok(write.status === 201 && write.received > 0 && write.duration >= 0 && !('error' in write));
});

test('a stuck sync shows its failures, its retries and its states', async (t) => {
  const [{ db, of }, proxy] = [await logging(t), await Proxy.start(t, await createDatabase(t))];
  const faults = [{ status: 503, body: {} }, 'lose-request'];
  proxy.fault = ({ endpoint }) => (endpoint === '_bulk_docs' ? faults.shift() : undefined);
  await db.put({ _id: 'a' });
  const sync = db.sync(proxy.url);
  await eventually(() => sync.status.state === 'synced');
  await sync.stop();
  const failed = of('request').filter(({ url, error }) => error && url.endsWith('_bulk_docs'));
  assert.deepEqual(
    failed.map(({ status, error }) => [status, error]),
    [
      [503, 'server_error'],
      [undefined, 'unreachable'],
    ],
  );
  assert.match(failed[1].message, /Could not reach/);
  assert.ok(of('retry').some(({ failures, delay }) => failures === 1 && delay > 0));
  assert.ok(of('status').some(({ state, pending, error }) => state === 'offline' && pending === 1 && error));
  assert.deepEqual(
    of('status')
      .slice(-2)
      .map(({ state }) => state),
    ['synced', 'stopped'],
  );
});

test('each refusal is logged once, and no event holds a body or a credential', async (t) => {
  const [server, user] = [await createDatabase(t), await createUser(t)];
  await server.validate(
    'function (doc) { if (/xyzzy/.test(toJSON(doc))) throw { forbidden: toJSON(doc) }; }',
  );
  await server.allow(user);
  const [{ db, events, of }, proxy] = [await logging(t), await Proxy.start(t, server)];
  const url = Object.assign(new URL(proxy.bareUrl), user).href;
  await db.put({ _id: 'a', text: 'xyzzy' });
  await db.push(url);
  await db.push(url);
  const sync = db.sync(proxy.bareUrl, { auth: user, headers: { 'x-api-key': 'xyzzy' } });
  await db.collection('notes').create({ _id: 'n', text: 'xyzzy' }, { meta: 'xyzzy' });
  await eventually(() => sync.status.refused === 2);
  await sync.stop();
  assert.deepEqual(
    of('refusal').map(({ collection, id, error }) => [collection, id, error]),
    [
      [undefined, 'a', 'forbidden'],
      ['notes', 'n', 'forbidden'],
    ],
  );

  await db.pull(url, { filter: 'app/mine', query_params: { key: 'xyzzy' } }).catch(() => {});
  await db.pull(url, { selector: { text: 'xyzzy' } });
  proxy.fault = ({ headers }) => ({ status: 500, body: { error: 'echo', reason: headers.authorization } });
  await assert.rejects(db.pull(proxy.bareUrl, { auth: { token: 'xyzzy' } }));
  await assert.rejects(db.pull(url, { fetch: () => Promise.reject(new Error('xyzzy')) }));
  assert.ok(proxy.requests.some(({ path }) => path.includes('xyzzy')));
  assert.deepEqual(
    events.filter((event) => /xyzzy|Basic|cret:|cret%/.test(JSON.stringify(event))),
    [],
  );
});
