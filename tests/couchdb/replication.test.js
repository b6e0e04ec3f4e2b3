import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, text } from 'settee';
import { createDatabase, createUser, request } from '../support/couch.js';
import { device, devices, eventually, fields, numbered } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

test('documents, deletions, conflicts and items go both ways', async (t) => {
  const [remote, [a, b]] = [await createDatabase(t), await devices(t, 2)];
  await remote.bulk(numbered(1500));
  await remote.bulk(
    ['a', 'b'].map((hash) => ({ _id: 'torn', _rev: `1-${hash}`, hash })),
    { new_edits: false },
  );
  assert.deepEqual(await a.pull(remote.url), { pulled: 1501, pushed: 0, refused: 0 });
  await a.remove(await a.get('d0'));
  await a.upsert('d1', (doc) => ({ ...doc, n: 'edited' }));
  await a.put({ _id: '_local/private' });
  await a.collection('c').create({ title: 'item' }, { id: 'i' });
  assert.deepEqual(await a.push(remote.url), { pulled: 0, pushed: 3, refused: 0 });
  await b.syncOnce(remote.url);

  const all = (db) => db.allDocs({ include_docs: true, conflicts: true });
  assert.deepEqual(await all(b), await all(a));
  assert.deepEqual(
    (await all(b)).rows.map((row) => row.doc),
    (await remote.documents()).filter(({ _id }) => !_id.startsWith('~')),
  );
  assert.deepEqual((await b.get('torn', { conflicts: true }))._conflicts, ['1-a']);
  assert.deepEqual(await b.collection('c').get('i'), await a.collection('c').get('i'));
  assert.equal((await request('GET', `${remote.url}/_local/private`)).status, 404);
});

test('checkpoints on both sides let a later sync skip what is done, and nothing is echoed', async (t) => {
  const [remote, db] = [await createDatabase(t), await device(t)];
  const proxy = await Proxy.start(t, remote);
  await remote.bulk(numbered(50));
  await db.put({ _id: 'mine' });
  await db.collection('c').create({});
  await db.syncOnce(proxy.url);
  assert.deepEqual(proxy.to('_bulk_docs').flatMap(({ body }) => JSON.parse(body).docs).length, 2);
  assert.equal((await remote.ask('GET', '_local_docs')).rows.length, 1);
  await db.syncOnce(proxy.url);
  assert.equal(proxy.to('_bulk_get').length, 1, 'its own writes are not fetched back');

  proxy.requests.length = 0;
  assert.deepEqual(await db.syncOnce(proxy.url), { pulled: 0, pushed: 0, refused: 0 });
  assert.deepEqual(
    proxy.requests.map(({ method, endpoint }) => `${method} ${endpoint}`),
    ['GET _local', 'POST _changes'],
  );
  assert.doesNotMatch(proxy.requests[1].path, /since=0/);
});

test('bodies and odd ids pass through a device unchanged', async (t) => {
  const [source, target, db] = [await createDatabase(t), await createDatabase(t), await device(t)];
  const body = `"big":123456789012345678901234567890,"one":1.0,"9":1,"1":2,"deep":${'['.repeat(5000)}${']'.repeat(5000)}`;
  await source.ask('PUT', 'exact', `{${body}}`);
  const _attachments = { 'a/b +?.txt': { content_type: 'text/plain', data: btoa('file') } };
  const ids = ['..', 'a/b', 'a+b %', '\u0000', '😀', 'x'.repeat(9000), '~plain', '_design/d'];
  await source.bulk(ids.map((_id) => ({ _id, _attachments })));
  await db.pull(source.url);
  await db.putAttachment('exact', 'added', (await db.get('exact'))._rev, new Uint8Array(1));
  assert.equal((await db.push(target.url, { designDocuments: true })).pushed, ids.length + 1);
  assert.ok((await request('GET', `${target.url}/exact`)).text.includes(body));
  const { rows } = await target.ask('POST', '_all_docs?include_docs=true&attachments=true', { keys: ids });
  assert.deepEqual(
    rows.map(({ doc }) => doc._attachments['a/b +?.txt'].data),
    ids.map(() => btoa('file')),
  );
});

test('live sync carries edits both ways, and merges them', async (t) => {
  const remote = await createDatabase(t);
  const [a, b] = await devices(t, 2, { collections: { c: { merge: { body: text(), n: counter() } } } });
  const syncs = [a.sync(remote.url), b.sync(remote.url)];
  await a.collection('c').create({ body: '', n: 0 }, { id: 'i' });
  await eventually(() => b.collection('c').get('i'));
  const type = async (db, letter) => {
    for (let count = 0; count < 60; count++)
      await db.collection('c').update('i', (d) => ((d.body += letter), d.n++));
  };
  await Promise.all([type(a, 'a'), type(b, 'b')]);
  for (const sync of [...syncs, syncs[0]]) await sync.settled();
  const item = await a.collection('c').get('i');
  assert.deepEqual([item.n, [...item.body].sort().join('')], [120, 'a'.repeat(60) + 'b'.repeat(60)]);
  assert.deepEqual(await b.collection('c').get('i'), item);
  assert.deepEqual(
    syncs.map((sync) => sync.status.state),
    ['synced', 'synced'],
  );
});

test('basic auth works as an option and in the URL', async (t) => {
  const [remote, user, db] = [await createDatabase(t), await createUser(t), await device(t)];
  await remote.allow(user);
  await db.put({ _id: 'a' });
  await assert.rejects(db.push(remote.bareUrl), { name: 'unauthorized', status: 401 });
  await assert.rejects(db.push(remote.bareUrl, { auth: await createUser(t) }), {
    name: 'forbidden',
    status: 403,
  });
  await assert.rejects(db.push(`${remote.url}-absent`), { name: 'not_found', message: /does not exist/ });
  assert.equal((await db.push(remote.bareUrl, { auth: user })).pushed, 1);
  await remote.put({ _id: 'b' });
  const url = Object.assign(new URL(remote.bareUrl), user);
  assert.equal((await db.pull(url)).pulled, 1);
  assert.equal(await db.pending(remote.url), 0, 'the login is no part of the address');
});

test('several remotes each get everything, and each has its own backlog', async (t) => {
  const [north, south, db] = [await createDatabase(t), await createDatabase(t), await device(t)];
  await north.put({ _id: 'northern' });
  await db.collection('c').create({ a: 1 }, { id: 'i' });
  await db.syncOnce(north.url);
  assert.deepEqual([await db.pending(north.url), await db.pending(south.url)], [0, 2]);
  const syncs = [db.sync(north.url), db.sync(south.url)];
  await south.put({ _id: 'southern' });
  for (let a = 2; a < 30; a++) await db.collection('c').update('i', (d) => (d.a = a));
  for (const sync of [syncs[1], syncs[0]]) await sync.settled();
  for (const remote of [north, south]) {
    const fresh = await device(t);
    await fresh.pull(remote.url);
    assert.deepEqual(
      [(await fresh.info()).doc_count, fields(await fresh.collection('c').get('i'))],
      [2, { a: 29 }],
    );
  }
});

test('two databases sync live with no server, files included', async (t) => {
  const [a, b] = await devices(t, 2);
  await a.putAttachment('d', 'f', new Blob(['document']));
  await b.collection('c').create({}, { id: 'i' });
  assert.deepEqual([await a.pending(b), await b.pending(a)], [1, 1]);
  const sync = a.sync(b);
  await sync.settled();
  await b.upsert('d', (doc) => ({ ...doc, edited: true }));
  await b.collection('c').putAttachment('i', 'f', new Blob(['item']));
  await sync.settled();
  assert.equal((await a.get('d')).edited, true);
  assert.deepEqual(
    [
      await (await b.getAttachment('d', 'f')).text(),
      await (await a.collection('c').getAttachment('i', 'f')).text(),
    ],
    ['document', 'item'],
  );
  assert.deepEqual([await a.pending(b), await b.pending(a)], [0, 0]);
  await b.close();
  await eventually(() => sync.status.state === 'stopped');
});
