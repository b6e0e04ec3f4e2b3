// Consumers and publishers of a database that is encrypted end to end.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { consume } from 'settee/consumer';
import { endToEnd } from 'settee/encryption';
import { publishOnce } from 'settee/publish';
import { createDatabase } from '../support/couch.js';
import { encryptAs, leaked, makeKey, member, requestsOf, serverFiles } from '../support/end-to-end.js';
import { LARGE } from '../support/files.js';
import { Proxy } from '../support/proxy.js';

const [north, south, next] = await Promise.all([makeKey(), makeKey(), makeKey()]);
const inNorth = { scope: 'north' };
const FORGERY = { _id: `~north:notes:n1:${'0'.repeat(32)}`, settee: 1, erase: true };
const summary = (entries) => entries.map(({ id, error }) => [id, error.name, error.message.split('` ')[1]]);

async function start(t) {
  const remote = await createDatabase(t);
  const [proxy, al] = [await Proxy.start(t, remote), await member(t, { north: [north], south: [south] })];
  await al.notes.create({ _id: 'n1', title: 'A northern secret' }, { ...inNorth, meta: { by: 'al' } });
  await al.notes.create({ _id: 's1', title: 'A southern secret' }, { scope: 'south' });
  await al.db.push(remote.url);
  return { remote, proxy, al };
}

function follow(t, url, name, options, handler = () => {}) {
  const seen = [];
  const consumer = consume(url, name, (change) => (handler(change), seen.push(change)), {
    collection: 'notes',
    ...options,
  });
  t.after(() => consumer.stop());
  return { consumer, seen };
}

test('a consumer reads the scopes that it has keys for, and sets the others aside until it has theirs', async (t) => {
  const { remote, proxy, al } = await start(t);
  const keys = { north: [north] };
  const options = { endToEnd: endToEnd((scope) => keys[scope]), changes: true, info: true };
  const { consumer, seen } = follow(t, proxy.url, 'c', options);
  await consumer.settled();
  assert.deepEqual(
    seen.map(({ doc, info }) => [doc.title, info.meta]),
    [['A northern secret', { by: 'al' }]],
  );
  assert.deepEqual(summary(await consumer.setAside()), [
    ['s1', 'wrong_key', 'is encrypted with a key that `endToEnd'],
  ]);
  keys.south = [south];
  assert.deepEqual(await consumer.retry(), []);
  assert.equal(seen[1].doc.title, 'A southern secret');

  // A forged erase is reported, and the item is handled without it.
  await remote.put(FORGERY);
  await al.notes.update('n1', (note) => void (note.title = 'Another secret'), inNorth);
  await al.db.push(remote.url);
  await consumer.settled();
  assert.deepEqual(seen.at(-1).diff, [
    { path: ['title'], before: 'A northern secret', after: 'Another secret' },
  ]);
  assert.deepEqual(summary(await consumer.setAside()), [['n1', 'wrong_key', 'is not encrypted.']]);
  await al.notes.erase('n1', inNorth);
  await al.db.push(remote.url);
  await consumer.settled();
  assert.deepEqual([seen.at(-1).deleted, await consumer.setAside()], [true, []]);
  assert.deepEqual(
    leaked(['A northern secret', 'A southern secret', 'Another secret'], requestsOf(proxy)),
    [],
  );
});

test('a consumer takes no erase that is hidden from the validator, nor a record that is damaged', async (t) => {
  const { remote } = await start(t);
  const hidden = encryptAs(north, 'record', FORGERY._id, '{"settee":1,"erase":true}').toString('base64');
  await remote.bulk([
    { _id: FORGERY._id, encrypted: hidden },
    { _id: FORGERY._id.replace('n1', 'n2'), encrypted: 'not base64' },
  ]);
  const { consumer, seen } = follow(t, remote.url, 'c', {
    endToEnd: endToEnd(() => north),
    scopes: ['north'],
  });
  await consumer.settled();
  assert.deepEqual(
    seen.map(({ doc }) => doc.title),
    ['A northern secret'],
  );
  assert.deepEqual(
    summary(await consumer.setAside()).sort(),
    ['n1', 'n2'].map((id) => [id, 'wrong_key', 'was forged, damaged or copied from elsewhere.']),
  );
});

test("a handler's error does not put a secret on the server, and no keys never means deleted", async (t) => {
  const { remote, al } = await start(t);
  const fail = ({ doc }) => {
    throw new TypeError(`Cannot handle ${doc.title}`);
  };
  const options = { endToEnd: endToEnd(() => north), scopes: ['north'], attempts: 1 };
  const [failing, keyless] = [
    follow(t, remote.url, 'failing', options, fail),
    follow(t, remote.url, 'keyless'),
  ];
  await Promise.all([failing, keyless].map(({ consumer }) => consumer.settled()));
  assert.deepEqual(summary(await failing.consumer.setAside()), [['n1', 'TypeError', undefined]]);
  assert.deepEqual(leaked(['A northern secret'], await serverFiles(remote)), []);
  assert.deepEqual([keyless.seen, (await keyless.consumer.setAside()).length], [[], 2]);

  for (const [source, given] of [
    [al.db, options],
    [remote.url, { endToEnd: () => north }],
    [remote.url, { scopes: 'north' }],
    [remote.url, { ...options, collection: undefined }],
  ])
    assert.throws(() => follow(t, source, 'wrong', given), { name: 'bad_request' });
});

test('a publisher copies items and files in plain, and leaves what it cannot read as it is', async (t) => {
  const { remote, proxy, al } = await start(t);
  const [target, file, keys] = [await createDatabase(t), randomBytes(LARGE), { north: [north] }];
  await al.notes.putAttachment('n1', 'plan', file, inNorth);
  await al.db.push(remote.url);
  const options = { endToEnd: endToEnd((scope) => keys[scope]), scopes: ['north'], files: true };
  const publish = async (more) =>
    summary((await publishOnce(proxy.url, target.url, { ...options, ...more })).setAside);
  const titles = async () => (await target.documents()).map(({ title }) => title);
  assert.deepEqual([await publish(), await titles()], [[], ['A northern secret']]);
  const { _attachments } = await target.get('north:notes:n1', 'attachments=true');
  assert.ok(Buffer.from(_attachments.plan.data, 'base64').equals(file));
  assert.deepEqual(leaked(['A northern secret', file, file.subarray(0, 720 * 1024)], requestsOf(proxy)), []);

  al.keys.north.unshift(next);
  await al.notes.update('n1', (note) => void (note.title = 'Later'), inNorth);
  await al.db.push(remote.url);
  for (const more of [{}, { rebuild: true, endToEnd: undefined }])
    assert.deepEqual(
      [(await publish(more)).map(([id]) => id), await titles()],
      [['n1'], ['A northern secret']],
    );
  keys.north.unshift(next);
  assert.deepEqual([await publish(), await titles()], [[], ['Later']]);
});

test('a consumer of an open database takes no locked item for deleted', async (t) => {
  const [{ url }, north, seen] = [await createDatabase(t), await makeKey(), []];
  const [al, bo] = [await member(t, { north }), await member(t, {})];
  await al.notes.create({ _id: 'n1', body: 'Roof' }, { scope: 'north' });
  await al.db.push(url);
  await bo.db.pull(url);
  const consumer = consume(bo.db, 'c', ({ doc }) => void seen.push(doc?.body), { collection: 'notes' });
  await consumer.settled();
  bo.keys.north = north;
  await bo.secrecy.unlock();
  await consumer.settled();
  await bo.notes.remove('n1', { scope: 'north' });
  await consumer.settled();
  assert.deepEqual(seen, ['Roof', undefined]);
});
