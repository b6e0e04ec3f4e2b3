// Keys that change, come late or are missing, and databases that were plain before.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { open } from 'settee';
import { endToEnd } from 'settee/encryption';
import { validator } from 'settee/validator';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk } from '../support/backend-suite.js';
import { createDatabase, createUser } from '../support/couch.js';
import {
  RULES,
  isBlob,
  isUnder,
  leaked,
  makeKey,
  member,
  problemsOf,
  requestsOf,
  syncUntilQuiet,
} from '../support/end-to-end.js';
import { LARGE, assertFile } from '../support/files.js';
import { device, eventually, fields, seeded } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const [first, second, third] = await Promise.all([makeKey(), makeKey(), makeKey()]);
const withKeys = (...keys) => ({ '': keys });
const LOCKED = 'locked: it is encrypted with a key that this device lacks';

/** Storage that outlasts a connection, and that several may have open as tabs do. */
function lasting() {
  const disk = new MapDisk();
  return { storage: new RowStorage(() => disk.connect()) };
}

async function plainDevice(t, options) {
  const db = await device(t, { ...RULES, ...options });
  return { db, notes: db.collection('notes') };
}

/** An item with one record, one with many, one with a file, and an erased one. */
async function fill({ db, notes }, url, file) {
  await notes.createMany([
    { _id: 'single' },
    { _id: 'busy', visits: 0 },
    { _id: 'filed' },
    { _id: 'erased' },
  ]);
  await notes.putAttachment('filed', 'plan', file);
  for (let visit = 0; visit < 3; visit++) {
    await db.push(url);
    await notes.update('busy', (note) => void note.visits++);
  }
  await notes.erase('erased');
  await db.syncOnce(url);
}

async function assertWhole(reader, writer, file) {
  assert.deepEqual(await reader.notes.all(), await writer.notes.all());
  await assertFile(reader.notes.getAttachment('filed', 'plan'), file);
  await assert.rejects(reader.notes.create({ _id: 'erased' }), { name: 'erased' });
  assert.deepEqual([await problemsOf(reader), await reader.db.check()], [[], { ok: true, faults: [] }]);
}

test('new records use the newest key, old ones open, and compaction re-encrypts once', async (t) => {
  const remote = await createDatabase(t);
  await remote.put(validator());
  const [proxy, file] = [await Proxy.start(t, remote), randomBytes(LARGE)];
  const [al, bo] = [await member(t, withKeys(first), lasting()), await member(t, withKeys(second, first))];
  await fill(al, remote.url, file);
  const before = await remote.ids();

  al.keys[''].unshift(second);
  await al.notes.update('busy', (note) => void note.visits++);
  await syncUntilQuiet([al, bo], remote);
  for (const doc of await remote.documents())
    assert.ok(isUnder(before.includes(doc._id) ? first : second)(doc));
  await assertWhole(bo, al, file);

  await Promise.all([al, bo].map(({ db }) => db.compact()));
  assert.equal(await al.db.pending(remote.url), 0);
  await al.db.syncOnce(remote.url);
  // An erase is for ever, so the old one stays beside the new.
  assert.deepEqual(
    (await remote.documents()).filter(isUnder(first)).map((doc) => doc.erase),
    [true],
  );
  await bo.db.syncOnce(proxy.url);
  assert.ok(
    proxy.requests.every(({ sent, received }) => sent + received < 100_000),
    'no file moves again',
  );
  await syncUntilQuiet([al, bo], remote);

  const cy = await member(t, withKeys(second));
  await syncUntilQuiet([cy], remote);
  await assertWhole(cy, al, file);
  const after = await remote.ids();
  await Promise.all([al, bo, cy].map(({ db }) => db.compact()));
  await syncUntilQuiet([al, bo, cy], remote);
  assert.deepEqual((await remote.documents()).filter(isBlob).length, 7);
  assert.deepEqual(
    (await remote.ids()).filter((id) => !after.includes(id)),
    [],
  );
});

test('compaction re-encrypts a removed file, which a pull had left on the server', async (t) => {
  const [remote, file] = [await createDatabase(t), randomBytes(99)];
  const [gone, al] = [await member(t, withKeys(first)), await member(t, withKeys(second, first))];
  await gone.notes.create({ _id: 'n1' });
  const { _version: version } = await gone.notes.putAttachment('n1', 'plan', file);
  await gone.notes.removeAttachment('n1', 'plan');
  await gone.db.push(remote.url);
  await al.db.pull(remote.url);
  await al.db.compact();
  await al.db.syncOnce(remote.url);

  const bo = await member(t, withKeys(second));
  await bo.db.pull(remote.url);
  assert.deepEqual([await bo.notes.all(), await problemsOf(bo)], [await gone.notes.all(), []]);
  await assertFile(bo.notes.getAttachment('n1', 'plan', { version }), file);
});

test('a member who may only read compacts without harm', async (t) => {
  const [remote, user, file] = [await createDatabase(t), await createUser(t), randomBytes(99)];
  await remote.allow(user);
  await remote.put(validator({ sharedScopes: [] }));
  const [al, reader] = [await member(t, withKeys(first)), await member(t, withKeys(second, first))];
  await fill(al, remote.url, file);
  const ids = await remote.ids();
  await reader.db.syncOnce(remote.bareUrl, { auth: user });
  await reader.db.compact();
  assert.deepEqual(await reader.db.syncOnce(remote.bareUrl, { auth: user }), {
    pulled: 0,
    pushed: 0,
    refused: 0,
  });
  assert.deepEqual(await remote.ids(), ids);
  await assertWhole(reader, al, file);
});

test('a device without the newest key spoils nothing, and its edits count', async (t) => {
  const [remote, file] = [await createDatabase(t), randomBytes(99)];
  const [al, behind] = [await member(t, withKeys(first)), await member(t, withKeys(first))];
  await fill(al, remote.url, file);
  await behind.db.pull(remote.url);
  al.keys[''].unshift(second);
  await al.notes.update('busy', (note) => void (note.title = 'New'));
  await al.db.compact();
  await al.db.syncOnce(remote.url);
  const ids = await remote.ids();

  await behind.db.syncOnce(remote.url);
  await behind.db.compact({ trimBefore: Date.now() + 1000 });
  await behind.db.syncOnce(remote.url);
  assert.deepEqual(fields(await behind.notes.get('busy')), { _incomplete: true, visits: 3 });
  assert.deepEqual(await remote.ids(), ids, 'it sends nothing again under the old key, and deletes nothing');

  await behind.notes.update('busy', (note) => void note.visits++);
  await syncUntilQuiet([behind, al], remote);
  assert.deepEqual(fields(await al.notes.get('busy')), { title: 'New', visits: 4 });
  behind.keys[''].unshift(second);
  await syncUntilQuiet([behind, al], remote);
  await assertWhole(behind, al, file);
});

const ARRIVALS = {
  'when it is told': async (late) => (await late.secrecy.unlock(), late),
  'when it is opened': async (late, t, options) => (await late.db.close(), member(t, late.keys, options)),
  'when it tries to sync': async (late, t, options, proxy) => {
    await assert.rejects(late.db.pull(proxy.url), { name: 'unreachable' });
    return late;
  },
};
for (const [when, arrive] of Object.entries(ARRIVALS))
  test(`a device reads offline what it pulled before it had the key, ${when}`, async (t) => {
    const [remote, file, options] = [await createDatabase(t), randomBytes(99), lasting()];
    const proxy = await Proxy.start(t, remote);
    const [al, keyless] = [await member(t, withKeys(first)), await member(t, {}, options)];
    await fill(al, remote.url, file);
    await al.notes.createMany(Array.from({ length: 150 }, (_, n) => ({ n })));
    await al.db.push(remote.url);
    const ids = await remote.ids();
    await keyless.db.syncOnce(proxy.url);
    await keyless.db.compact({ trimBefore: Date.now() });
    await keyless.db.syncOnce(proxy.url);
    assert.deepEqual([await keyless.notes.all(), await remote.ids()], [[], ids]);
    assert.deepEqual(
      (await problemsOf(keyless)).map((line) => line.endsWith(LOCKED)),
      ids.map(() => true),
    );

    proxy.fault = () => 'lose-request';
    keyless.keys[''] = [first];
    const late = await arrive(keyless, t, options, proxy);
    assert.deepEqual(await late.notes.all(), await al.notes.all());
    assert.equal(await late.db.pending(proxy.url), 0);
    proxy.fault = () => undefined;
    await late.db.syncOnce(proxy.url);
    await assertWhole(late, al, file);
  });

test('writes in a scope without a key wait, and hold up no other', async (t) => {
  const remote = await createDatabase(t);
  const al = await member(t, withKeys(first));
  await al.notes.createMany(
    Array.from({ length: 1100 }, () => ({})),
    { scope: 'north' },
  );
  await al.notes.create({ _id: 'n1' }, { scope: 'north' });
  await al.notes.putAttachment('n1', 'plan', randomBytes(9), { scope: 'north' });
  await al.notes.create({ _id: 'open' });
  const error = { name: 'wrong_key', message: 'This device has no key for the scope "north".' };
  await assert.rejects(al.db.syncOnce(remote.url), error);
  assert.deepEqual(
    [(await remote.ids()).length, await al.db.pending(remote.url), await al.db.refused()],
    [1, 1101, []],
  );

  const sync = al.db.sync(remote.url);
  await assert.rejects(sync.settled(), error);
  assert.equal(sync.status.pending, 1101);
  al.keys.north = second;
  await sync.settled();
  assert.equal((await remote.documents()).filter(isUnder(second)).length, 1102);
});

test('a live sync reads what was locked once it has the key', async (t) => {
  const remote = await createDatabase(t);
  const [al, late] = [await member(t, withKeys(first)), await member(t, {})];
  await al.notes.create({ _id: 'n1' });
  await al.db.push(remote.url);
  const sync = late.db.sync(remote.url);
  await sync.settled();
  late.keys[''] = [first];
  sync.resume();
  await eventually(() => late.notes.get('n1'));
});

test('a device that was never given the option keeps encrypted records, and reads them once it is', async (t) => {
  const [remote, file, options] = [await createDatabase(t), randomBytes(99), lasting()];
  const [al, plain] = [await member(t, withKeys(first)), await plainDevice(t, options)];
  await fill(al, remote.url, file);
  const ids = await remote.ids();
  await plain.db.syncOnce(remote.url);
  await plain.db.compact({ trimBefore: Date.now() });
  await plain.db.syncOnce(remote.url);
  assert.deepEqual([await plain.notes.all(), await remote.ids()], [[], ids]);
  await plain.db.close();
  const late = await member(t, withKeys(first), options);
  await late.db.syncOnce(remote.url);
  await assertWhole(late, al, file);
  assert.deepEqual(await remote.ids(), ids);
});

test('what was written in plain before the option is encrypted, and replaced on the server', async (t) => {
  const [remote, other, file, unsentFile] = [
    await createDatabase(t),
    await createDatabase(t),
    randomBytes(99),
    randomBytes(99),
  ];
  const [proxy, otherProxy] = [await Proxy.start(t, remote), await Proxy.start(t, other)];
  await remote.put(validator());
  const options = [lasting(), lasting()];
  const plain = [await plainDevice(t, options[0]), await plainDevice(t, options[1])];
  await fill(plain[0], proxy.url, file);
  await plain[1].db.syncOnce(proxy.url);
  await plain[0].notes.update('single', (note) => void (note.title = 'An unsent secret'));
  await plain[0].notes.putAttachment('single', 'scan', unsentFile);
  for (const { db } of plain) await db.close();
  proxy.requests.length = 0;

  // It has no key at first, and the work waits for one.
  const [al, bo] = [await member(t, {}, options[0]), await member(t, withKeys(first), options[1])];
  await assert.rejects(al.db.syncOnce(proxy.url), { name: 'wrong_key' });
  al.keys[''] = [first];
  for (const { db } of [al, bo, al]) await db.syncOnce(proxy.url);
  assert.deepEqual(
    (await remote.documents()).filter((doc) => !doc.encrypted).map((doc) => doc.erase),
    [true],
  );
  assert.equal((await remote.documents()).filter(isBlob).length, 2);
  assert.deepEqual(leaked(['An unsent secret', unsentFile], requestsOf(proxy)), []);

  await al.db.push(otherProxy.url);
  assert.deepEqual(leaked(['An unsent secret', unsentFile, file], requestsOf(otherProxy)), []);
  for (const url of [remote.url, other.url]) {
    const cy = await member(t, withKeys(first));
    await cy.db.pull(url);
    await assertWhole(cy, al, file);
    await assertFile(cy.notes.getAttachment('single', 'scan'), unsentFile);
  }
});

test('plain work that the validator refused goes encrypted once its device has the option', async (t) => {
  const [remote, file, options] = [await createDatabase(t), randomBytes(99), lasting()];
  await remote.put(validator({ endToEnd: true }));
  const plain = await plainDevice(t, options);
  await plain.notes.create({ _id: 'n1' });
  await plain.notes.putAttachment('n1', 'plan', file);
  assert.equal((await plain.db.push(remote.url)).refused, 1);
  await plain.db.close();

  const [al, bo] = [await member(t, withKeys(first), options), await member(t, withKeys(first))];
  await al.db.retryRefused();
  await syncUntilQuiet([al, bo], remote);
  assert.deepEqual(await bo.notes.all(), await al.notes.all());
  await assertFile(bo.notes.getAttachment('n1', 'plan'), file);
});

test('a server that never had a plain file does not hear its hash, even while its bytes are elsewhere', async (t) => {
  const [remote, other, file, options] = [
    await createDatabase(t),
    await createDatabase(t),
    randomBytes(99),
    lasting(),
  ];
  const proxy = await Proxy.start(t, other);
  const [writer, lazy] = [await plainDevice(t), await plainDevice(t, options)];
  await fill(writer, remote.url, file);
  await lazy.db.pull(remote.url, { attachments: 'lazy' });
  await lazy.db.close();

  const [al, bo] = [await member(t, withKeys(first), options), await member(t, withKeys(first))];
  await al.db.push(proxy.url);
  await al.db.pull(remote.url);
  await al.db.push(proxy.url);
  assert.deepEqual(leaked([file], requestsOf(proxy)), []);
  await bo.db.pull(other.url);
  await assertWhole(bo, writer, file);
});

test('a database that was opened end to end sends nothing without the option, even in a sync that runs', async (t) => {
  const [remote, options] = [await createDatabase(t), lasting()];
  const proxy = await Proxy.start(t, remote);
  const early = await plainDevice(t, options);
  const sync = early.db.sync(proxy.url);
  await sync.settled();
  const al = await member(t, withKeys(first), options);
  await al.notes.create({ title: 'From the page' });
  await early.notes.create({ title: 'From another tab' });
  await early.db.put({ _id: 'settings', title: 'A plain document' });
  await assert.rejects(sync.settled(), { name: 'wrong_key' });
  await sync.stop();

  const [later, peer] = [await plainDevice(t, options), await device(t)];
  const error = { name: 'wrong_key', message: /open it with `endToEnd`/ };
  for (const call of ['syncOnce', 'push', 'pull']) await assert.rejects(later.db[call](proxy.url), error);
  await assert.rejects(later.db.push(peer), error);
  await assert.rejects(peer.pull(later.db), error);
  await assert.rejects(peer.push(later.db), error);
  assert.deepEqual(
    [await remote.ids(), await peer.collections(), (await later.notes.all()).length],
    [[], [], 2],
  );

  await al.db.push(proxy.url);
  assert.deepEqual(leaked(['From the page', 'From another tab', 'A plain document'], requestsOf(proxy)), []);
  await later.db.push(proxy.url, { ids: ['settings'] });
  assert.equal((await remote.ids()).length, 3);
});

test('a function that fails, or gives no key, stops the sync with its cause and loses nothing', async (t) => {
  const remote = await createDatabase(t);
  const al = await member(t, withKeys(first));
  await al.notes.create({ _id: 'n1' });
  await al.db.push(remote.url);
  const signing = await crypto.subtle.generateKey({ name: 'HMAC', hash: 'SHA-256' }, false, ['sign']);
  let keysOf;
  const db = await device(t, { endToEnd: endToEnd(() => keysOf()) });
  await db.collection('notes').create({ _id: 'n2' });
  const faults = [
    [
      () => Promise.reject(new TypeError('a secret')),
      'The function that gives the keys failed for the scope "" (TypeError).',
    ],
    ...['a secret', [first, randomBytes(32)], [signing], Array(1)].map((given) => [
      () => given,
      'Each key of the scope "" must be an AES-GCM CryptoKey that may encrypt and decrypt.',
    ]),
  ];
  for (const [fault, message] of faults) {
    keysOf = fault;
    for (const call of ['pull', 'push'])
      await assert.rejects(db[call](remote.url), { name: 'wrong_key', message });
  }
  keysOf = async () => (await db.info(), [first]);
  assert.deepEqual(await db.syncOnce(remote.url), { pulled: 1, pushed: 1, refused: 0 });
});

test('`open` does not hang on a function that waits for the database', async (t) => {
  const [remote, options] = [await createDatabase(t), lasting()];
  const [al, keyless] = [await member(t, withKeys(first)), await member(t, {}, options)];
  await al.notes.create({ _id: 'n1' });
  await al.db.push(remote.url);
  await keyless.db.pull(remote.url);
  await keyless.db.close();
  const opening = open('test', { ...options, endToEnd: endToEnd(() => opening.then(() => first)) });
  const db = await opening;
  t.after(() => db.close());
  await eventually(() => db.collection('notes').get('n1'));
});

for (let seed = 1; seed <= Number(process.env.SEEDS ?? 1); seed++)
  test(`devices that get each key at their own time end with every edit (seed ${seed})`, async (t) => {
    const [remote, random, order] = [await createDatabase(t), seeded(seed), [third, second, first]];
    const proxy = await Proxy.start(t, remote);
    await remote.put(validator({ endToEnd: true }));
    const members = await Promise.all([0, 1, 2].map(() => member(t, withKeys(first))));
    await members[0].notes.create({ _id: 'n1', visits: 0 });
    for (const { db } of members) await db.syncOnce(proxy.url);
    proxy.fault = () => (random.chance(0.05) ? random.pick(['lose-request', 'lose-reply']) : undefined);
    const [files, expected] = [new Map(), { visits: 0 }];
    for (let step = 0; step < 90; step++) {
      const [{ db, notes, keys }, action] = [random.pick(members), random.below(20)];
      if (action < 6) await notes.update('n1', (note) => void (note.visits++, expected.visits++));
      else if (action < 8)
        await notes.putAttachment('n1', `f${step}`, files.set(`f${step}`, randomBytes(9)).get(`f${step}`));
      else if (action < 9) keys[''] = order.slice(-keys[''].length - 1);
      else if (action < 12) await db.compact({ trimBefore: random.pick([0, Date.now()]) });
      else await db.syncOnce(proxy.url).catch((error) => assert.equal(error.name, 'unreachable'));
    }

    const throughProxy = { ask: (...args) => remote.ask(...args), url: proxy.url };
    proxy.fault = () => undefined;
    for (const { keys } of members) keys[''] = order;
    await syncUntilQuiet(members, throughProxy);
    await members[0].db.compact();
    await syncUntilQuiet(members, throughProxy);
    const newcomer = await member(t, withKeys(third));
    await newcomer.db.pull(remote.url);
    for (const reader of [...members, newcomer]) {
      assert.deepEqual(
        [(await reader.notes.get('n1')).visits, await problemsOf(reader)],
        [expected.visits, []],
      );
      for (const [name, bytes] of files) await assertFile(reader.notes.getAttachment('n1', name), bytes);
    }
  });

test('a locked item has no text to edit, and its export is read at once by a device that has the key', async (t) => {
  const remote = await createDatabase(t);
  const [al, bo, keyless] = await Promise.all(
    [{ north: [first] }, { north: [first] }, {}].map((keys) => member(t, keys)),
  );
  await al.notes.create({ _id: 'n1', body: 'Roof' }, { scope: 'north' });
  await al.db.push(remote.url);
  await keyless.db.pull(remote.url);
  await assert.rejects(keyless.notes.text('n1', ['body'], { scope: 'north' }), { name: 'not_found' });
  await bo.db.import(await new Response(keyless.db.export()).blob());
  assert.deepEqual(
    [(await bo.notes.get('n1', { scope: 'north' }))?.body, await problemsOf(bo)],
    ['Roof', []],
  );
});
