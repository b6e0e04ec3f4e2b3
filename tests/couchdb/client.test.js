// Sync and the patterns have one client, and so meet each fault of a server alike.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { consume } from 'settee/consumer';
import { publishOnce } from 'settee/publish';
import { ownerOf } from 'settee/unique';
import { createDatabase } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const reply = (status, error, reason = 'No.', headers = {}) => ({ status, body: { error, reason }, headers });

/** The fault, the error's name, how many requests are made, and whether the `auth` function is asked to renew. */
const FAULTS = {
  'an expired token': [reply(401, 'unauthorized'), 'unauthorized', 2, true],
  'a user who is no member': [reply(403, 'forbidden'), 'forbidden', 2, true],
  'a bad signature': [reply(400, 'bad_request', 'Bad HMAC'), 'unauthorized', 2, true],
  "a gateway's 400": [reply(400, 'gateway'), 'bad_request', 2, true],
  'a malformed request': [reply(400, 'bad_request', 'Malformed sequence'), 'bad_request', 1, false],
  'a missing database': [reply(404, 'not_found', 'Database does not exist.'), 'not_found', 1, false],
  'a busy server': [reply(429, 'too_many_requests'), 'too_many_requests', 4, false],
  'a server that asks for an hour': [
    reply(429, 'busy', 'No.', { 'retry-after': '3600' }),
    'too_many_requests',
    1,
    false,
  ],
  'an error that is no string': [reply(500, { code: 7 }, ['a']), 'server_error', 1, false],
  "a gateway's page": [{ status: 502, body: '<h1>Bad gateway</h1>' }, 'server_error', 1, false],
  'a status of no meaning': [reply(418, 'teapot'), 'bad_response', 1, false],
  'a broken connection': ['lose-request', 'unreachable', 1, false],
  silence: ['hang', 'timeout', 1, false],
};

async function setUp(t) {
  const remote = await createDatabase(t);
  return { remote, proxy: await Proxy.start(t, remote), db: await device(t) };
}

/** A gateway that takes any token for the admin's. */
function asAdmin({ admin }) {
  return ({ headers }) =>
    void (headers.authorization = `Basic ${btoa(`${admin.username}:${admin.password}`)}`);
}

/** An `auth` function, and the `expired` of each call. */
function countedLogin() {
  const asked = [];
  return { asked, auth: ({ expired }) => (asked.push(expired), { token: 'opaque' }) };
}

for (const [name, [fault, errorName, requests, renews]] of Object.entries(FAULTS)) {
  test(`${name} ends a pull, the fetch of a file and a pattern's call alike`, async (t) => {
    const { remote, proxy, db } = await setUp(t);
    await remote.put({ _id: 'a', _attachments: { f: { data: 'YQ==' } } });
    // A device with no items first asks for the server's counts, and does without them if that fails.
    await db.collection('c').create({});
    const timeout = fault === 'hang' ? 3000 : 60_000;
    const calls = {
      pull: (options) => () => db.pull(proxy.bareUrl, options),
      pattern: (options) => () => ownerOf(proxy.bareUrl, 'al', options),
      async file(options) {
        const lazy = await device(t);
        await lazy.pull(proxy.bareUrl, { ...options, attachments: 'lazy' });
        return () => lazy.getAttachment('a', 'f');
      },
    };
    const messages = new Set();
    for (const [user, prepare] of Object.entries(calls)) {
      const { asked, auth } = countedLogin();
      proxy.fault = asAdmin(remote);
      const call = await prepare({ auth, timeout });
      [proxy.fault, proxy.requests.length] = [() => fault, 0];
      const error = await call().then(assert.fail, (error) => error);
      assert.deepEqual(
        [error.name, proxy.requests.length, asked],
        [errorName, requests, renews ? [false, true] : [false]],
        user,
      );
      // An upload is given a little longer.
      messages.add(error.message.replace(/\d+ ms/, ''));
    }
    assert.equal(messages.size, 1, [...messages].join('\n'));
  });
}

test('a live sync and a consumer wait out the same faults, and give the same ones to whoever waits', async (t) => {
  const needAction = ['unauthorized', 'forbidden', 'not_found'];
  // A malformed request stops a consumer, while a sync has a push to go on with.
  const left = ['a malformed request', 'a server that asks for an hour'];
  const check = async ([name, [fault, errorName]]) => {
    const { proxy, db } = await setUp(t);
    proxy.fault = () => fault;
    const options = { timeout: 3000, auth: { token: 'opaque' } };
    const [sync, consumer] = [
      db.sync(proxy.bareUrl, options),
      consume(proxy.bareUrl, 'c', () => {}, options),
    ];
    t.after(() => consumer.stop());
    const outcomes = [sync, consumer].map((user) =>
      user.settled().then(
        () => 'settled',
        ({ name }) => name,
      ),
    );
    await eventually(() => sync.status.error?.name === errorName && consumer.error?.name === errorName);
    if (needAction.includes(errorName)) await Promise.all(outcomes);
    proxy.fault = asAdmin(proxy.database);
    const expected = needAction.includes(errorName) ? errorName : 'settled';
    assert.deepEqual(await Promise.all(outcomes), [expected, expected], name);
    await Promise.all([sync.settled(), consumer.settled()]);
  };
  await Promise.all(
    Object.entries(FAULTS)
      .filter(([name]) => !left.includes(name))
      .map(check),
  );
});

test('a push and a publisher send the same headers, and read the rows of a write alike', async (t) => {
  const source = await createDatabase(t);
  await source.put({ _id: 'a' });
  const rows = {
    forbidden: 'refused',
    unauthorized: 'refused',
    doc_validation: 'refused',
    TypeError: 'refused',
    all_dbs_active: 'server_error',
  };
  for (const [error, expected] of Object.entries(rows)) {
    const { proxy, db } = await setUp(t);
    await db.put({ _id: 'a' });
    proxy.fail('_bulk_docs', { status: 201, body: [{ id: 'a', error, reason: 'No.' }] }, Infinity);
    const options = { headers: { 'x-app': 'one' } };
    const outcomes = [
      await db.push(proxy.url, options).then(
        ({ refused }) => refused && 'refused',
        ({ name }) => name,
      ),
      await publishOnce(source.url, proxy.url, { documents: true, target: options }).then(
        ({ setAside }) => setAside.length && 'refused',
        ({ name }) => name,
      ),
    ];
    assert.deepEqual(outcomes, [expected, expected], error);
    const sent = proxy.to('_bulk_docs').map(({ headers }) => ({ ...headers, 'content-length': 0 }));
    assert.deepEqual([sent[0]['x-app'], sent[0]], ['one', sent.at(-1)]);
  }
});

test('a `fetch` that ignores its signal still times out', async (t) => {
  const options = { timeout: 20, fetch: () => new Promise(() => {}) };
  const { proxy, db } = await setUp(t);
  await assert.rejects(db.pull(proxy.url, options), { name: 'timeout' });
  await assert.rejects(ownerOf(proxy.url, 'al', options), { name: 'timeout' });
});

test("the engine and a server's consumer take the same ids for those of records", async (t) => {
  const { remote, db } = await setUp(t);
  const name = '0123456789abcdef'.repeat(2);
  const starts = [
    '~:c:x:',
    '~a%3Ab:%253A:x%25:',
    '~::x:',
    '~:c::',
    '~:c:%41:',
    '~:c:%3a:',
    '~:c:x:y:',
    ':c:x:',
    '~\n:é:😀:',
  ];
  const ends = [name, name.toUpperCase(), `${name}0`, `${name}\n`, `blob-${name}`, `blob-${name}${name}`];
  const ids = starts.flatMap((start) => ends.map((end) => start + end));
  await remote.bulk(ids.map((_id) => ({ _id })));
  await db.pull(remote.url);
  const plain = [];
  const consumer = consume(remote.url, 'c', ({ id }) => plain.push(id));
  t.after(() => consumer.stop());
  await consumer.settled();
  assert.deepEqual(plain.sort(), (await db.allDocs()).rows.map(({ id }) => id).sort());
  assert.equal(ids.length - plain.length, 6);
});
