import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { createDatabase, request } from '../support/couch.js';
import { devices, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const bytesOf = async (blob) => Buffer.from(await blob.arrayBuffer());
const traffic = (proxy) =>
  proxy.requests.splice(0).reduce((sum, { sent, received }) => sum + sent + received, 0);

async function setUp(t) {
  const [remote, [a, b]] = [await createDatabase(t), await devices(t, 2)];
  return { remote, proxy: await Proxy.start(t, remote), a, b };
}

test('editing a document neither sends nor fetches its files again', async (t) => {
  // CouchDB compresses text, and then gives it a digest of its own.
  for (const type of ['image/jpeg', 'text/plain']) {
    const { proxy, a, b } = await setUp(t);
    const photo = randomBytes(1_000_000);
    await a.putAttachment('d', 'photo', photo, type);
    for (const db of [a, b]) await db.syncOnce(proxy.url);
    for (const [writer, reader] of [
      [a, b],
      [b, a],
    ]) {
      traffic(proxy);
      await writer.upsert('d', (doc) => ({ ...doc, title: `${doc.title}!` }));
      await writer.push(proxy.url);
      await reader.pull(proxy.url);
      assert.ok(traffic(proxy) < 5000);
      await reader.compact();
      assert.deepEqual(await bytesOf(await reader.getAttachment('d', 'photo')), photo);
    }
  }
});

test('a stub that the server cannot resolve is followed by the file', async (t) => {
  const { remote, proxy, a } = await setUp(t);
  await a.putAttachment('d', 'f', new Blob(['file']));
  await a.push(proxy.url);
  await a.upsert('d', (doc) => ({ ...doc, n: 1 }));
  proxy.fault = ({ body }) =>
    body.includes('"stub"') ? { status: 412, body: { error: 'missing_stub', reason: 'f' } } : undefined;
  assert.deepEqual(await a.push(proxy.url), { pulled: 0, pushed: 1, refused: 0 });
  assert.deepEqual(
    [(await remote.get('d')).n, (await request('GET', `${remote.url}/d/f`)).text],
    [1, 'file'],
  );
});

test('a lazy pull fetches no file until it is opened, and then once', async (t) => {
  const { remote, proxy, a, b } = await setUp(t);
  const photos = Array.from({ length: 200 }, () => randomBytes(5000));
  await a.bulkDocs(
    photos.map((data, n) => ({ _id: `d${n}`, _attachments: { photo: { data, content_type: 'image/png' } } })),
  );
  await a.push(remote.url);
  const sync = b.sync(proxy.url, { attachments: 'lazy' });
  await sync.settled();
  const downloads = () => proxy.requests.filter(({ path }) => path.includes('/photo')).length;
  assert.equal(downloads(), 0);
  assert.ok(proxy.requests.reduce((sum, { received }) => sum + received, 0) < 150_000);

  await b.upsert('d1', (doc) => ({ ...doc, title: 'edited without its file' }));
  await eventually(() => sync.status.state === 'synced');
  for (const n of [0, 1, 0])
    assert.deepEqual(await bytesOf(await b.getAttachment(`d${n}`, 'photo')), photos[n]);
  assert.deepEqual([downloads(), sync.status.pending], [2, 0]);
  proxy.fault = () => 'lose-request';
  await assert.rejects(b.getAttachment('d2', 'photo'), { name: 'unreachable' });
  assert.equal((await b.getAttachment('d1', 'photo')).type, 'image/png');
});

test('a live read shows a lazy file once it is fetched, also in a report that names another document', async (t) => {
  const { remote, a, b } = await setUp(t);
  await a.putAttachment('d', 'f', new Blob(['file']), 'text/plain');
  await a.push(remote.url);
  await b.pull(remote.url, { attachments: 'lazy' });
  const live = b.live.get('d', { attachments: true });
  live.subscribe(() => {});
  await eventually(() => live.getSnapshot()?._attachments.f.stub);
  const held = t.mock.method(b.connection, 'reported', async () => {});
  await b.getAttachment('d', 'f');
  await b.put({ _id: 'other' });
  held.mock.restore();
  await b.connection.reported();
  await eventually(() => live.getSnapshot()._attachments.f.data === btoa('file'));
});
