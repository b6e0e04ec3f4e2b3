import assert from 'node:assert/strict';
import { createHmac, randomBytes } from 'node:crypto';
import { after, before, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import { consume } from 'settee/consumer';
import { jobs } from 'settee/jobs';
import { publish } from 'settee/publish';
import { CouchDB } from '../../scripts/lib/couchdb.js';
import { ask, createDatabase, createUser, request } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

// A server of its own, since tokens need a setting that a shared one should not get.
const KEY = randomBytes(24);
const ini = `[chttpd]
authentication_handlers = {chttpd_auth, jwt_authentication_handler}, {chttpd_auth, default_authentication_handler}
[jwt_auth]
required_claims = exp
[jwt_keys]
hmac:_default = ${KEY.toString('base64')}
`;
let server;
before(async () => (server = await CouchDB.start({ ini })));
after(() => server.stop());

function token(sub, seconds, key = KEY) {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const signed = `${part({ alg: 'HS256', typ: 'JWT' })}.${part({ sub, exp: Math.floor(Date.now() / 1000) + seconds })}`;
  return `${signed}.${createHmac('sha256', key).update(signed).digest('base64url')}`;
}

async function setUp(t) {
  const [remote, user] = [await createDatabase(t, '', server.url), await createUser(t, [], server.url)];
  await remote.allow(user);
  return { remote, user, proxy: await Proxy.start(t, remote), db: await device(t) };
}

test('a token that expires during live sync is asked for again once, and nothing is lost', async (t) => {
  const { remote, user, proxy, db } = await setUp(t);
  const [asked, old] = [[], token(user.username, 3600)];
  const auth = async ({ expired }) => (
    asked.push(expired),
    { token: expired ? token(user.username, 7200) : old }
  );
  const sync = db.sync(proxy.bareUrl, { auth });
  await sync.settled();
  // Swapped for one that has run out, so that the test need not wait for that.
  proxy.fault = ({ headers }) =>
    void (
      headers.authorization.endsWith(old) && (headers.authorization = `Bearer ${token(user.username, -1)}`)
    );
  await Promise.all([db.put({ _id: 'ours' }), remote.put({ _id: 'theirs' })]);
  await sync.settled();
  assert.deepEqual(
    [asked, await remote.ids(), (await db.info()).doc_count],
    [[false, true], ['ours', 'theirs'], 2],
  );
});

test('a single sync renews its login too, and fails if that does not help', async (t) => {
  const { user, remote, db } = await setUp(t);
  await db.put({ _id: 'a' });
  await assert.rejects(db.push(remote.bareUrl, { auth: { token: token(user.username, -1) } }), {
    name: 'unauthorized',
  });
  const auth = ({ expired }) => ({ token: token(user.username, expired ? 3600 : -1) });
  assert.equal((await db.push(remote.bareUrl, { auth })).pushed, 1);
});

test('a wrong password is sent once, pauses the sync, and appears nowhere', async (t) => {
  const { remote, user, proxy, db } = await setUp(t);
  await db.put({ _id: 'a' });
  const wrong = { ...user, password: 'hunter2' };
  for (const auth of [wrong, () => wrong]) {
    proxy.requests.length = 0;
    const sync = db.sync(proxy.bareUrl, { auth });
    await assert.rejects(sync.settled(), { name: 'unauthorized' });
    await db.upsert('a', () => ({ at: Date.now() }));
    await setTimeout(1500);
    assert.deepEqual([sync.status.state, sync.status.pending, proxy.requests.length], ['unauthorized', 1, 1]);
    assert.doesNotMatch(inspect([sync, sync.status], { depth: 9, showHidden: true }), /hunter2|Basic /);
    sync.resume(user);
    await sync.settled();
    await sync.stop();
    assert.deepEqual(await remote.get('a'), await db.get('a'));
    await db.upsert('a', () => ({}));
  }
});

test("a validator's `unauthorized` pauses an anonymous push, which resumes with nothing skipped", async (t) => {
  const { remote, db } = await setUp(t);
  await remote.allow();
  await remote.validate('function (doc) { if (doc.late) throw { unauthorized: "not yet" }; }');
  await db.bulkDocs([{ _id: 'a' }, { _id: 'b', late: true }, { _id: 'c' }]);
  const sync = db.sync(remote.bareUrl);
  await assert.rejects(sync.settled(), { name: 'unauthorized' });
  assert.deepEqual([await db.refused(), sync.status.pending > 0], [[], true]);
  await remote.validate(undefined);
  await eventually(() => sync.status.state === 'synced');
  assert.deepEqual(await remote.ids(), ['a', 'b', 'c']);
});

test('custom headers and a custom fetch are used for every request', async (t) => {
  const { proxy, db } = await setUp(t);
  await db.put({ _id: 'a' });
  const urls = [];
  await db.syncOnce(proxy.url, {
    headers: { 'x-app': 'one' },
    fetch: (url, init) => (urls.push(url), fetch(url, init)),
  });
  assert.deepEqual(
    urls,
    proxy.requests.map(({ path }) => new URL(proxy.bareUrl).origin + path),
  );
  assert.deepEqual([...new Set(proxy.requests.map(({ headers }) => headers['x-app']))], ['one']);
});

/** Resolves to a function that puts the setting back. */
async function configure(t, name, value) {
  const url = `${server.url}/_node/_local/_config/${name}`;
  const before = await ask('PUT', url, JSON.stringify(value));
  const restore = () => (before ? request('PUT', url, JSON.stringify(before)) : request('DELETE', url));
  t.after(restore);
  return restore;
}

test('when the key of the tokens is rotated, sync, consumers, publishers and jobs all ask again and go on', async (t) => {
  const { remote, user, db } = await setUp(t);
  const target = await createDatabase(t, '', server.url);
  await target.allow(user);
  let key = KEY;
  const auth = () => ({ token: token(user.username, 3600, key) });
  const seen = [];
  const sync = db.sync(remote.bareUrl, { auth });
  const consumer = consume(remote.bareUrl, 'c', ({ id }) => seen.push(id), { auth, collection: 'notes' });
  const publisher = publish(remote.bareUrl, target.bareUrl, { source: { auth }, target: { auth } });
  const worker = jobs(db).work(remote.bareUrl, () => 'ran', { auth });
  t.after(() => Promise.all([consumer.stop(), publisher.stop(), worker.stop()]));
  await Promise.all([sync.settled(), consumer.settled(), publisher.settled()]);

  const next = randomBytes(24);
  await configure(t, 'jwt_keys/hmac:_default', next.toString('base64'));
  const session = () =>
    fetch(new URL('/_session', remote.bareUrl), { headers: { authorization: `Bearer ${auth().token}` } });
  await eventually(async () => (await session()).status === 400);
  await db.collection('notes').create({ _id: 'n' });
  const job = await jobs(db).add({});
  // The app's own tokens are behind for a while.
  await assert.rejects(sync.settled(), { name: 'unauthorized' });
  await assert.rejects(consumer.settled(), { name: 'unauthorized' });
  assert.deepEqual([await db.refused(), sync.status.pending], [[], 2]);

  key = next;
  await sync.settled();
  await Promise.all([consumer.settled(), publisher.settled()]);
  assert.deepEqual(
    [seen, await target.ids(), await publisher.setAside(), (await jobs(db).finished(job.id)).result],
    [['n'], ['notes:n'], [], 'ran'],
  );
});

test('a right password that is rejected during maintenance is tried again by itself', async (t) => {
  const { remote, user, proxy, db } = await setUp(t);
  await db.put({ _id: 'a' });
  const endMaintenance = await configure(t, 'couchdb/maintenance_mode', 'true');
  const sync = db.sync(proxy.bareUrl, { auth: user });
  await assert.rejects(sync.settled(), { name: 'unauthorized' });
  await endMaintenance();
  await eventually(() => sync.status.state === 'synced');
  assert.deepEqual(await remote.ids(), ['a']);
});

test('a wrong password stays under the lockout, over two URLs and over many syncs', async (t) => {
  const { remote, user, proxy, db } = await setUp(t);
  const [other, auth] = [await Proxy.start(t, remote), { ...user, password: 'wrong' }];
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  const times = [];
  proxy.fault = other.fault = () => void times.push(Date.now());
  let turn = 0;
  const sync = db.sync(() => [proxy, other][turn++ % 2].bareUrl, { auth });
  for (let seconds = 0; seconds < 1200; seconds += 10) {
    await assert.rejects(sync.settled(), { name: 'unauthorized' });
    t.mock.timers.tick(10_000);
  }
  await sync.stop();
  const busiest = Math.max(
    ...times.map((start) => times.filter((at) => at >= start && at <= start + 300_000).length),
  );
  assert.deepEqual([busiest, times.length >= 8], [3, true]);

  const third = await Proxy.start(t, remote);
  const attempt = () => assert.rejects(db.pull(third.bareUrl, { auth }), { name: 'unauthorized' });
  await Promise.all(Array.from({ length: 10 }, attempt));
  for (let count = 0; count < 10; count++) await attempt();
  assert.equal(third.requests.length, 4);
  await db.pull(third.bareUrl, { auth: user });
});
