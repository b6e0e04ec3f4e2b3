// Yjs documents through a real server: merging, refusals, moves and faults.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inflateSync } from 'node:zlib';
import { validator } from 'settee/validator';
import * as Y from 'yjs';
import { createDatabase, createUser } from '../support/couch.js';
import { device, devices, eventually, seeded, seeds } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';
import { edit, exported, isDelta, noise, stored } from '../support/yjs.js';

/** A server with Settee's validator, and devices that all have the item. */
async function team(t, count, options) {
  const [remote, dbs] = [await createDatabase(t), await devices(t, count)];
  await remote.put(validator());
  await dbs[0].collection('reports').create({ _id: 'r', title: 'Roof' }, options);
  const syncAll = async () => {
    for (const db of [...dbs, ...dbs]) await db.syncOnce(remote.url);
  };
  await syncAll();
  const newcomer = async (options) => {
    const db = await device(t);
    await db.pull(remote.url);
    return stored(db, options);
  };
  const deltas = async () => (await remote.documents()).filter(isDelta);
  return { remote, url: remote.url, dbs, syncAll, newcomer, deltas };
}

const refuseDeltas = (test) => `function (doc) {
  var delta = doc.changes && doc.changes[0].delta;
  if (delta && (${test})) throw { forbidden: 'Not now' };
}`;

test('updates count as pending, and merged ones leave the server and every device', async (t) => {
  const { url, dbs, syncAll, newcomer, deltas } = await team(t, 2);
  const [[db, passive], random] = [dbs, seeded(1)];
  const { provider, text, type } = await edit(db);
  await type('First ');
  await db.push(url);
  await type('second ');
  assert.deepEqual(await db.unsent(url), [{ collection: 'reports', scope: '', id: 'r' }]);
  await syncAll();
  for (let count = 0; count < 30; count++) {
    await type(noise(random, 200));
    await db.push(url);
  }
  assert.ok((await deltas()).length <= 10);

  text.delete(13, text.length - 13);
  await provider.close();
  await db.push(url);
  assert.equal((await deltas()).length, 1);
  assert.ok(JSON.stringify(await deltas()).length < 500);
  await passive.pull(url);
  assert.deepEqual(await passive.unsent(url), []);
  for (const one of dbs) assert.equal((await exported(one)).filter(isDelta).length, 1);
  assert.deepEqual([await stored(passive), await newcomer()], ['First second ', 'First second ']);
});

test('`compact` takes a deleted word off the server', async (t) => {
  const { url, dbs, newcomer, deltas } = await team(t, 1);
  const { provider, text, type } = await edit(dbs[0]);
  const hasSecret = async () =>
    (await deltas()).some(({ changes: [{ delta }] }) => {
      const bytes = Buffer.from(delta.data, 'base64');
      return (delta.type === 'yjs' ? bytes : inflateSync(bytes)).includes('hunter2');
    });
  await type('The code is hunter2');
  await dbs[0].push(url);
  text.delete(12, 7);
  await provider.flush();
  await dbs[0].push(url);
  assert.equal(await hasSecret(), true);
  await provider.compact();
  assert.deepEqual(await dbs[0].unsent(url), []);
  await dbs[0].push(url);
  assert.deepEqual([await hasSecret(), await newcomer()], [false, 'The code is ']);
});

test('a device that was away while everything was merged loses nothing, and brings nothing old back', async (t) => {
  const { url, dbs, syncAll, newcomer, deltas } = await team(t, 2);
  const [[busy, away], random] = [dbs, seeded(2)];
  const first = await edit(busy);
  await first.type(`Start ${noise(random, 20_000)}`);
  await syncAll();
  const late = await edit(away);
  late.text.insert(3, '-away-');
  await late.provider.close();
  first.text.delete(5, 20_001);
  await first.provider.close();
  await busy.push(url);

  await syncAll();
  assert.equal(await newcomer(), 'Sta-away-rt');
  assert.ok(JSON.stringify(await deltas()).length < 1500);
});

test('devices that merge at once keep everything, and equal merges end as one', async (t) => {
  const { url, dbs, syncAll, newcomer, deltas } = await team(t, 3);
  const editors = await Promise.all(dbs.map((db) => edit(db)));
  for (const [index, { type }] of editors.entries()) await type(`(${index})${noise(seeded(index), 5000)}`);
  await syncAll();
  for (const [index, { text, provider }] of editors.entries()) {
    await provider.flush();
    text.delete(text.toString().indexOf(`(${index})`) + 3, 5000);
    await provider.flush();
  }
  await Promise.all(dbs.map((db) => db.push(url)));
  await syncAll();
  await Promise.all(editors.map(({ provider }) => provider.close()));
  await Promise.all(dbs.map((db) => db.push(url)));
  await syncAll();
  assert.equal((await deltas()).length, 1);
  assert.deepEqual((await newcomer()).match(/\(\d\)|./g).sort(), ['(0)', '(1)', '(2)']);
});

test('a refused update holds back later ones, and a retry sends them all', async (t) => {
  const { remote, url, dbs, newcomer, deltas } = await team(t, 1);
  const [[db], reports] = [dbs, dbs[0].collection('reports')];
  const { provider, type } = await edit(db);
  await remote.validate(refuseDeltas('true'));
  await type('one ');
  await db.push(url);
  await remote.validate(undefined);
  await type('two');
  await reports.update('r', (draft) => void (draft.title = 'Shed'));
  await db.push(url);
  assert.deepEqual([await deltas(), await db.unsent(url), (await reports.get('r'))._refused], [[], [], true]);
  const [entry] = await db.refused();
  assert.equal(entry.message, 'The server refused edits to “body” in the item “r” of “reports”. Not now.');
  assert.match(JSON.stringify(await remote.documents()), /Shed/);

  await assert.rejects(provider.compact(), { name: 'refused' });
  await entry.retry();
  await db.push(url);
  assert.deepEqual([await newcomer(), await db.refused()], ['one two', []]);
});

test('after a discard, a Y.Doc that shows the dropped edits stores no more', async (t) => {
  const { remote, url, dbs, newcomer } = await team(t, 1);
  const [db] = dbs;
  const [author, otherTab] = [await edit(db), await edit(db)];
  await author.type('kept ');
  await db.push(url);
  await remote.validate(refuseDeltas('true'));
  await author.type('refused ');
  await db.push(url);
  await author.type('waiting ');
  await otherTab.provider.flush();
  await (await db.refused())[0].discard();
  for (const { provider, type } of [author, otherTab]) {
    await eventually(() => provider.status.error?.name === 'version_unavailable');
    await assert.rejects(type('more'), { name: 'version_unavailable' });
    await provider.close({ discard: true });
  }
  await remote.validate(undefined);
  await (await edit(db)).type('anew');
  await db.push(url);
  assert.deepEqual([await newcomer(), await db.refused()], ['kept anew', []]);
});

test('deleting what was too large gets the rest through', async (t) => {
  const { remote, url, dbs, newcomer } = await team(t, 1);
  const { doc, provider, text, type } = await edit(dbs[0]);
  new Y.UndoManager(text, { doc });
  await remote.validate(refuseDeltas('delta.data.length > 50000'));
  await type('Before ');
  await dbs[0].push(url);
  await type(noise(seeded(3), 100_000));
  await type('after');
  await dbs[0].push(url);
  assert.deepEqual([(await dbs[0].refused()).length, await newcomer()], [1, 'Before ']);
  text.delete(7, 100_000);
  await provider.close();
  await dbs[0].push(url);
  assert.deepEqual([await dbs[0].refused(), await newcomer()], [[], 'Before after']);
});

test('a refused merge is no refusal, and smaller ones follow', async (t) => {
  const { remote, url, dbs, newcomer, deltas } = await team(t, 1);
  const [{ text, type }, random] = [await edit(dbs[0]), seeded(4)];
  await remote.validate(refuseDeltas('delta.data.length > 3000'));
  for (let count = 0; count < 40; count++) {
    await type(noise(random, count < 8 ? 1000 : 5));
    await dbs[0].push(url);
  }
  assert.deepEqual([await dbs[0].refused(), await newcomer()], [[], text.toString()]);
  assert.ok((await deltas()).length < 20);
});

test('the updates of an item whose creation is refused wait for it, and go with it', async (t) => {
  const [remote, db] = [await createDatabase(t), await device(t)];
  await remote.validate(`function (doc) { if (/Bad/.test(JSON.stringify(doc))) throw { forbidden: 'No' }; }`);
  for (const mend of ['discard', 'correct']) {
    await db.collection('reports').create({ _id: 'r', title: 'Bad' });
    const { provider, type } = await edit(db);
    await type(mend);
    await provider.close();
    await db.push(remote.url);
    assert.deepEqual([await remote.documents(), await db.unsent(remote.url)], [[], []]);
    if (mend === 'discard') await (await db.refused())[0].discard({ waiting: true });
    else await db.collection('reports').update('r', (draft) => void (draft.title = 'Good'));
    await db.push(remote.url);
  }
  const other = await device(t);
  await other.pull(remote.url);
  assert.deepEqual([await stored(other), await db.refused()], ['correct', []]);
});

test('an update that the server lost is sent again', async (t) => {
  const { remote, url, dbs, newcomer, deltas } = await team(t, 1);
  await (await edit(dbs[0])).type('Precious');
  await dbs[0].syncOnce(url);
  await remote.bulk((await deltas()).map(({ _id, _rev }) => ({ _id, _rev, _deleted: true })));
  for (let round = 0; round < 2; round++) await dbs[0].syncOnce(url);
  assert.deepEqual([await newcomer(), (await deltas()).length], ['Precious', 1]);
});

test('offline edits follow a move, from a user who may write only the old scope, and an erase takes all', async (t) => {
  const [north, south] = [{ scope: 'north' }, { scope: 'south' }];
  const { remote, url, dbs, newcomer, deltas } = await team(t, 2, north);
  const [[mover, member], user] = [dbs, await createUser(t, ['scope:north'])];
  await remote.allow(user);
  const memberUrl = Object.assign(new URL(remote.bareUrl), user).href;
  await (await edit(mover, north)).type('Sent ');
  await mover.push(url);
  await member.syncOnce(memberUrl);
  const offline = await edit(member, north);
  await offline.type('offline');
  await mover.collection('reports').move('r', { ...north, to: 'south' });
  await mover.push(url);
  assert.equal(await newcomer(south), 'Sent ');

  await member.syncOnce(memberUrl);
  await mover.syncOnce(url);
  await member.syncOnce(memberUrl);
  assert.deepEqual([await newcomer(south), await member.refused()], ['Sent offline', []]);
  await eventually(() => offline.provider.status.scope === 'south');

  await mover.collection('reports').erase('r', south);
  await mover.syncOnce(url);
  assert.deepEqual(await deltas(), []);
});

test('an evicted document comes back, and its provider goes on', async (t) => {
  const { url, dbs, newcomer } = await team(t, 1);
  const [reports, { provider, type }] = [dbs[0].collection('reports'), await edit(dbs[0])];
  await type('one ');
  assert.deepEqual((await reports.evict(['r'])).kept, ['r']);
  await dbs[0].syncOnce(url);
  assert.deepEqual((await reports.evict(['r'])).evicted, ['r']);
  await assert.rejects(type('two'), { name: 'not_found' });
  await reports.refetch();
  await dbs[0].pull(url);
  await provider.flush();
  await dbs[0].push(url);
  assert.deepEqual([await newcomer(), provider.status.error], ['one two', undefined]);
});

for (const seed of seeds(2))
  test(`devices end equal to a plain Y.Doc after any edits, merges and faults (SEED=${seed})`, async (t) => {
    const { remote, url, dbs, syncAll, newcomer, deltas } = await team(t, 3);
    const [random, proxy, oracle] = [seeded(seed), await Proxy.start(t, remote), new Y.Doc()];
    const join = async (db) => {
      const editor = await edit(db);
      editor.doc.on(
        'update',
        (update, origin) => origin === editor.provider || Y.applyUpdate(oracle, update),
      );
      return editor;
    };
    const editors = await Promise.all(dbs.map(join));
    const pick = () => random.pick(['lose-request', 'lose-reply']);
    proxy.fault = ({ endpoint }) => (endpoint === '_bulk_docs' && random.chance(0.1) ? pick() : undefined);
    const step = async (index) => {
      const [db, { provider, text }, kind] = [dbs[index], editors[index], random.below(20)];
      const at = random.below(text.length + 1);
      if (kind < 12) text.insert(at, noise(random, random.pick([1, 5, 2500])));
      else if (kind < 16) text.delete(at, random.below(text.length - at + 1));
      else if (kind < 17) await db.compact({ trimBefore: Date.now() });
      else if (kind < 18) await db.syncOnce(random.pick(dbs.filter((other) => other !== db)));
      else editors[index] = await provider.close().then(() => join(db));
      await provider.flush();
      const direction = random.pick(index === 0 && random.chance(0.8) ? [] : ['push', 'pull', 'syncOnce']);
      if (direction) await db[direction](proxy.url).catch((error) => assert.equal(error.name, 'unreachable'));
    };
    for (let round = 0; round < 30; round++) await Promise.all(dbs.map((_, index) => step(index)));
    await syncAll();
    for (const { provider } of editors) await provider.flush();
    const expected = oracle.getText().toString();
    assert.deepEqual(
      editors.map(({ text }) => text.toString()),
      [expected, expected, expected],
    );
    assert.equal(await newcomer(), expected);

    await editors[0].type('.');
    for (const { provider } of editors) await provider.close();
    await syncAll();
    assert.equal(await newcomer(), `${expected}.`);
    const size = JSON.stringify(await deltas()).length;
    assert.ok(size < 3 * Y.encodeStateAsUpdateV2(oracle).length + 1500, `${size} bytes are left`);
    for (const db of dbs) assert.deepEqual([await db.unsent(url), await db.problems()], [[], []]);
  });
