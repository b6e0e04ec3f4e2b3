// Only a judgement of a document refuses it, and only for the login that it was made under.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { consume } from 'settee/consumer';
import { jobs } from 'settee/jobs';
import { publishOnce } from 'settee/publish';
import { ask, createDatabase, createUser } from '../support/couch.js';
import { device, eventually, numbered } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const rowError =
  (error) =>
  ({ body }) => ({
    status: 201,
    body: JSON.parse(body).docs.map(({ _id, _rev }) => ({ id: _id, rev: _rev, error, reason: 'Not now.' })),
  });
const FAULTS = {
  "a gateway's 400": () => ({ status: 400, body: { error: 'bad_request', reason: 'No route.' } }),
  "a gateway's 403": () => ({ status: 403, body: { error: 'forbidden', reason: 'Blocked.' } }),
  'a 412 of unknown cause': () => ({ status: 412, body: { error: 'precondition_failed' } }),
  'a row that says all_dbs_active': rowError('all_dbs_active'),
};

async function setUp(t) {
  const remote = await createDatabase(t);
  return { remote, proxy: await Proxy.start(t, remote), db: await device(t) };
}

for (const [name, fault] of Object.entries(FAULTS)) {
  test(`${name} refuses nothing, in a sync, a publisher or a job`, async (t) => {
    const { remote, proxy, db } = await setUp(t);
    const source = await createDatabase(t);
    const failWrites = (request) => (request.endpoint === '_bulk_docs' ? fault(request) : undefined);
    await db.bulkDocs(numbered(40));
    await db.collection('c').create({ _id: 'i' });
    await db.push(source.url);
    proxy.fault = failWrites;
    await assert.rejects(db.push(proxy.url));
    await assert.rejects(publishOnce(source.url, proxy.url));
    assert.deepEqual([await db.refused(), await db.pending(proxy.url)], [[], 41]);
    assert.ok(proxy.to('_bulk_docs').length < 12, 'nor is each document tried by itself');
    proxy.fault = () => undefined;
    assert.deepEqual(await db.push(proxy.url), { pulled: 0, pushed: 41, refused: 0 });
    assert.deepEqual(await publishOnce(source.url, proxy.url), { setAside: [] });
    await remote.get('c:i');

    db.sync(remote.url);
    const onError = () => (proxy.fault = () => undefined);
    const worker = jobs(db).work(proxy.url, () => ((proxy.fault = failWrites), 'ran'), {
      onError,
      attempts: 1,
    });
    t.after(() => worker.stop());
    const job = await jobs(db).finished((await jobs(db).add({})).id);
    assert.deepEqual([job.state, job.attempts], ['done', 1]);
  });
}

test('a document that a gateway never lets through stays pending, and holds up no other', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  await db.bulkDocs([...numbered(20), { _id: 'odd', text: 'DROP TABLE' }, { _id: 'z' }]);
  proxy.fault = ({ body }) => (body.includes('DROP TABLE') ? FAULTS["a gateway's 400"]() : undefined);
  await assert.rejects(db.push(proxy.url), { name: 'bad_request', message: /No route/ });
  assert.deepEqual(
    [(await remote.ids()).length, await db.pending(proxy.url), await db.refused()],
    [21, 1, []],
  );
});

test("a consumer waits out a gateway's 400, and obeys Retry-After", async (t) => {
  const { remote, proxy } = await setUp(t);
  await remote.put({ _id: 'a' });
  const [faults, times, seen] = [[400, 400, 429], [], []];
  proxy.fault = ({ endpoint }) => {
    const status = endpoint === '_changes' && times.push(performance.now()) && faults.shift();
    return (
      status && { status, body: { error: 'gateway' }, headers: status === 429 ? { 'retry-after': '2' } : {} }
    );
  };
  const consumer = consume(proxy.url, 'c', ({ id }) => seen.push(id));
  t.after(() => consumer.stop());
  await eventually(() => seen.length);
  assert.ok(times[3] - times[2] > 1900);
});

test("a validator's `unauthorized` to a valid login refuses that document, and the rest go", async (t) => {
  const [{ remote, db }, auth, source] = [await setUp(t), await createUser(t), await createDatabase(t)];
  await remote.allow(auth);
  await remote.validate('function (doc) { if (doc.late) throw { unauthorized: "Not yours." }; }');
  await db.bulkDocs([{ _id: 'a' }, { _id: 'b', late: true }, { _id: 'c' }]);
  assert.deepEqual(await db.push(remote.bareUrl, { auth }), { pulled: 0, pushed: 2, refused: 1 });
  assert.deepEqual(
    (await db.refused()).map(({ id, error }) => [id, error]),
    [['b', 'unauthorized']],
  );

  await source.bulk([{ _id: 'd', late: true }, { _id: 'e' }]);
  const { setAside } = await publishOnce(source.url, remote.bareUrl, { documents: true, target: { auth } });
  assert.deepEqual([setAside.map(({ id }) => id), await remote.ids()], [['d'], ['a', 'c', 'e']]);
});

test('what was refused to one login is offered again under the next, and only then', async (t) => {
  const auth = await createUser(t);
  const changes = {
    'a new sync': (db, url, sync) => sync.stop().then(() => db.push(url, { auth })),
    resume: (db, url, sync) => (sync.resume(auth), sync.settled()),
    'a function that now gives a login': (db, url, sync, login) => (
      (login.current = auth),
      eventually(() => sync.status.state === 'synced')
    ),
  };
  for (const [name, change] of Object.entries(changes)) {
    const { remote, proxy, db } = await setUp(t);
    await remote.allow();
    await remote.validate(
      'function (doc, old, user) { if (!user.name) throw { forbidden: "Please sign in." }; }',
    );
    await db.put({ _id: 'a' });
    await db.collection('c').create({});
    const login = {};
    const sync = db.sync(proxy.bareUrl, { auth: () => login.current });
    await assert.rejects(sync.settled(), { name: 'refused' });
    const writes = proxy.to('_bulk_docs').length;
    await assert.rejects(sync.settled(), { name: 'refused' });
    assert.deepEqual([(await db.push(proxy.bareUrl)).refused, proxy.to('_bulk_docs').length], [2, writes]);
    await change(db, proxy.bareUrl, sync, login);
    assert.deepEqual([await db.refused(), (await remote.ids()).length], [[], 2], name);
    await db.close();
  }
});

test('a new role counts as a new login, for a publisher too', async (t) => {
  const [{ remote, db }, auth, source] = [await setUp(t), await createUser(t), await createDatabase(t)];
  await remote.allow(auth);
  await remote.validate(
    'function (doc, old, user) { if (!user.roles.length) throw { forbidden: "No role." }; }',
  );
  await Promise.all([db.put({ _id: 'a' }), source.put({ _id: 'b' })]);
  const send = async () =>
    (await db.push(remote.bareUrl, { auth })).refused +
    (await publishOnce(source.url, remote.bareUrl, { documents: true, target: { auth } })).setAside.length;
  assert.equal(await send(), 2);
  const url = new URL(`/_users/org.couchdb.user:${auth.username}`, remote.url).href;
  await ask('PUT', url, { ...(await ask('GET', url)), roles: ['editor'] });
  await eventually(async () => (await send()) === 0);
  assert.deepEqual(await remote.ids(), ['a', 'b']);
});

test('a newer login stops a sync that could push the same writes, and no other', async (t) => {
  const [{ remote, db }, al, bo] = [await setUp(t), await createUser(t), await createUser(t)];
  await remote.allow(al, bo);
  const [first, apart] = [['north'], ['south']].map((scopes) =>
    db.sync(remote.bareUrl, { auth: al, scopes }),
  );
  const same = db.sync(remote.bareUrl, { auth: al, scopes: ['south', 'east'] });
  await Promise.all([first.settled(), apart.settled(), same.settled()]);
  await db.sync(remote.bareUrl, { auth: bo, scopes: ['north'] }).settled();
  await assert.rejects(first.settled(), { name: 'login_changed' });
  await Promise.all([apart.settled(), same.settled()]);
});

test('`settled` rejects while the database does not exist, and the sync goes on once it does', async (t) => {
  const { remote, db } = await setUp(t);
  await ask('DELETE', remote.url);
  await db.put({ _id: 'a' });
  const sync = db.sync(remote.url);
  await assert.rejects(sync.settled(), { name: 'not_found' });
  await assert.rejects(db.sync(`${remote.url}-Illegal`).settled(), { name: 'not_found' });
  await ask('PUT', remote.url);
  await sync.settled();
  assert.deepEqual(await remote.ids(), ['a']);
});
