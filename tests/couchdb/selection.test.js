// What a push may send, and the options that say so.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { jobs } from 'settee/jobs';
import { ask, createDatabase, request } from '../support/couch.js';
import { device, devices, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const isPublic = (doc) => !doc.draft;
const edit = (db, id, changes) => db.upsert(id, (doc) => ({ ...doc, ...changes }));
const sent = (proxy) => proxy.requests.map(({ path, body }) => path + body).join();

async function setUp(t) {
  const remote = await createDatabase(t);
  return { remote, proxy: await Proxy.start(t, remote), db: await device(t) };
}

test('every way to narrow a push keeps even the id of a draft on the device', async (t) => {
  const selector = { draft: false };
  const byOwner = { filter: (doc, { query }) => doc.draft === query.draft, query_params: { draft: false } };
  const live = (options) => (db, url) => db.sync(url, options).settled();
  for (const send of [
    (db, url) => db.push(url, { doc_ids: ['a'] }),
    (db, url) => db.push(url, { selector }),
    (db, url) => db.push(url, { filter: isPublic }),
    (db, url) => db.push(url, byOwner),
    (db, url) => db.syncOnce(url, { push: { filter: isPublic } }),
    (db, url) => db.syncOnce(url, { push: { doc_ids: ['a'] } }),
    live({ push: { selector } }),
    live({ direction: 'push', filter: isPublic }),
  ]) {
    const { remote, proxy, db } = await setUp(t);
    await db.bulkDocs(['a', 'secret-1', 'secret-2'].map((_id) => ({ _id, draft: _id !== 'a' })));
    await db.remove(await db.get('secret-2'));
    const notes = db.collection('notes');
    await notes.createMany(['secret-3', 'secret-4'].map((_id) => ({ _id, draft: true })));
    await notes.remove('secret-4');
    await send(db, proxy.url);
    assert.deepEqual(await remote.ids(), ['a'], String(send));
    assert.doesNotMatch(sent(proxy), /secret/);
    await db.close();
  }
});

test('what was held back is unsent: it is counted, kept, and goes when it or the filter changes', async (t) => {
  const { remote, db } = await setUp(t);
  const [notes, reader] = [db.collection('notes'), await device(t)];
  await db.bulkDocs(['a', 'b'].map((_id) => ({ _id, draft: true })));
  await notes.createMany(['m', 'n'].map((_id) => ({ _id, draft: true })));
  const sync = db.sync(remote.url, { push: { filter: isPublic } });
  await sync.settled();
  const { state, pending, excluded } = sync.status;
  assert.deepEqual([state, pending, excluded], ['synced', 0, 4]);
  assert.deepEqual(
    [await db.pending(remote.url), await db.pending(remote.url, { filter: isPublic })],
    [4, 0],
  );
  assert.deepEqual([(await db.evict(['a'])).kept, (await notes.evict(['m'])).kept], [['a'], ['m']]);

  await edit(db, 'a', { draft: false });
  await notes.update('m', (note) => void (note.draft = false));
  await sync.settled();
  await reader.pull(remote.url);
  assert.deepEqual([sync.status.excluded, (await reader.info()).doc_count], [2, 1]);
  assert.deepEqual(await reader.collection('notes').all(), [await notes.get('m')]);
  await sync.stop();

  assert.equal((await db.push(remote.url, { filter: (doc) => doc._collection === 'notes' })).pushed, 1);
  assert.equal((await db.push(remote.url)).pushed, 1);
  assert.deepEqual([await db.pending(remote.url), (await db.push(remote.url)).pushed], [0, 0]);
});

test('the deletion of what was sent goes too, and a later private edit does not', async (t) => {
  const { remote, proxy, db } = await setUp(t);
  const [notes, reader, options] = [db.collection('notes'), await device(t), { selector: { type: 'post' } }];
  await db.bulkDocs(['gone', 'hidden'].map((_id) => ({ _id, type: 'post' })));
  await notes.createMany(['erased', 'removed'].map((_id) => ({ _id, type: 'post' })));
  await db.push(proxy.url, options);
  await db.remove(await db.get('gone'));
  await edit(db, 'hidden', { type: 'secret' });
  await Promise.all([notes.remove('removed'), notes.erase('erased')]);
  await db.push(proxy.url, options);
  await reader.pull(remote.url);
  assert.deepEqual([(await reader.info()).doc_count, await reader.collection('notes').all()], [1, []]);

  await db.remove(await db.get('hidden'));
  await db.compact();
  await db.push(proxy.url, options);
  await reader.pull(remote.url);
  assert.equal((await reader.info()).doc_count, 0);
  assert.doesNotMatch(sent(proxy), /secret/);
});

test('a push to another database is filtered too', async (t) => {
  const [db, other] = await devices(t, 2);
  await db.bulkDocs([{ _id: 'a' }, { _id: 'b', draft: true }]);
  await other.put({ _id: 'c', draft: true });
  assert.deepEqual(await db.syncOnce(other, { push: { filter: isPublic } }), {
    pulled: 1,
    pushed: 1,
    refused: 0,
  });
  await assert.rejects(other.get('b'), { name: 'not_found' });
});

test('a filter that throws, or answers with a promise, sends nothing and says so', async (t) => {
  const { remote, db } = await setUp(t);
  await db.put({ _id: 'a' });
  for (const [filter, message] of [
    [async () => false, /promise/],
    [(doc) => doc.no.such, /threw TypeError/],
  ]) {
    await assert.rejects(db.push(remote.url, { filter }), { name: 'bad_arg', message });
    const sync = db.sync(remote.url, { push: { filter } });
    await assert.rejects(sync.settled(), { name: 'bad_arg', message });
    await sync.stop();
  }
  assert.deepEqual(await remote.ids(), []);
});

test('a design document from one peer goes to the next only when the sync asks', async (t) => {
  const [first, [db, other]] = [await createDatabase(t), await devices(t, 2)];
  await first.validate('function () {}');
  await db.pull(first.url);
  await db.put({ _id: '_design/own' });
  const idsOn = async (remote) => (await remote.ask('GET', '_all_docs')).rows.map(({ id }) => id);
  for (const options of [{ designDocuments: true }, { ids: ['_design/rules'] }]) {
    const second = await createDatabase(t);
    await db.sync(second.url).settled();
    assert.deepEqual([await idsOn(second), await db.pending(second.url)], [['_design/own'], 0]);
    await db.push(second.url, options);
    assert.deepEqual(await idsOn(second), ['_design/own', '_design/rules']);
  }
  assert.equal((await other.pull(db)).pulled, 1);
  assert.equal((await other.pull(db, { designDocuments: true })).pulled, 1);
});

test('the status counts apart the unsent writes that its scopes leave out', async (t) => {
  const { remote, db } = await setUp(t);
  await db.collection('c').create({}, { scope: 'south' });
  const sync = db.sync(remote.url, { scopes: ['north'] });
  await db.collection('c').create({}, { scope: 'north' });
  await jobs(db).add({});
  await sync.settled();
  assert.deepEqual([sync.status.pending, sync.status.excluded], [0, 2]);
  await db.push(remote.url, { documents: true, scopes: [] });
  await eventually(() => sync.status.excluded === 1);
});

test('ten thousand scopes sync both ways, live too', async (t) => {
  const [remote, [db, other]] = [await createDatabase(t), await devices(t, 2)];
  const scopes = Array.from({ length: 10_000 }, () => randomUUID());
  const holds = async (device, scope) => (await device.collection('c').all({ scope })).length;
  for (const scope of [scopes[0], scopes[9999], 'other']) await other.collection('c').create({}, { scope });
  await other.push(remote.url);
  const sync = db.sync(remote.url, { scopes });
  for (const scope of [scopes[5000], 'mine']) await db.collection('c').create({}, { scope });
  await sync.settled();
  await other.collection('c').create({}, { scope: scopes[1] });
  await other.syncOnce(remote.url);
  await eventually(() => holds(db, scopes[1]));
  assert.deepEqual(
    await Promise.all([
      holds(db, scopes[0]),
      holds(db, scopes[9999]),
      holds(db, 'other'),
      holds(other, scopes[5000]),
      holds(other, 'mine'),
    ]),
    [1, 1, 0, 1, 0],
  );
});

test('a database with a plus in its name works, however it is spelt', async (t) => {
  const { remote, db } = await setUp(t);
  const escaped = `${remote.url}%2Bb`;
  await ask('PUT', escaped);
  t.after(() => request('DELETE', escaped));
  await db.put({ _id: 'a' });
  assert.deepEqual([(await db.push(`${remote.url}+b`)).pushed, await db.pending(escaped)], [1, 0]);
});
