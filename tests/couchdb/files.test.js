import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { validator } from 'settee/validator';
import { createDatabase, createUser } from '../support/couch.js';
import { LARGE, PIECE, assertFile, piecesHeld, piecesOf } from '../support/files.js';
import { device, devices, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const itemsOf = (db) => db.collection('items');
const fileOf = (db, name = 'f', options) => itemsOf(db).getAttachment('a', name, options);
const isDownload = ({ method, path }) => method === 'GET' && path.includes('?rev=');
const isUpload = ({ endpoint, body }) => endpoint === '_bulk_docs' && body.includes('"data":"');
const blobsOn = async (remote) => (await remote.ids()).flatMap((id) => id.split(':blob-').slice(1));
const trim = (db) => db.compact({ trimBefore: Date.now() + 1 });

/** Two devices that have an item with no files. */
async function setUp(t) {
  const [remote, [a, b]] = [await createDatabase(t), await devices(t, 2)];
  await remote.put(validator());
  await itemsOf(a).create({ _id: 'a', n: 0 });
  for (const db of [a, b]) await db.syncOnce(remote.url);
  return { remote, proxy: await Proxy.start(t, remote), a, b, bytes: randomBytes(LARGE) };
}

/** Has `fault` strike the requests that pass a test, from the one after the first `spared`. */
function failAfter(proxy, spared, isMeant, fault) {
  proxy.fault = (request) => (isMeant(request) && spared-- <= 0 ? fault : undefined);
}

async function assertServed(t, remote, bytes, name) {
  const fresh = await device(t);
  await fresh.pull(remote.url);
  assert.equal(await piecesHeld(fresh, bytes), piecesOf(bytes).length);
  await assertFile(fileOf(fresh, name), bytes);
}

test('a large file moves in requests of under 1 MB, with its progress in bytes', async (t) => {
  const { proxy, a, b, bytes } = await setUp(t);
  await itemsOf(a).putAttachment('a', 'f', bytes);
  const [up, down] = [[], []];
  await a.push(proxy.url, { onProgress: ({ files }) => files && up.push([files.uploaded, files.toUpload]) });
  await b.pull(proxy.url, {
    onProgress: ({ files }) => files && down.push([files.downloaded, files.toDownload]),
  });
  for (const reports of [up, down]) {
    assert.ok(reports.every(([done, left]) => done + left === LARGE));
    assert.ok(reports.some(([done, left]) => done > 0 && left > 0));
    assert.deepEqual(reports.at(-1), [LARGE, 0]);
  }
  assert.ok(proxy.requests.every(({ sent, received }) => sent < 1e6 && received < 1e6));
  proxy.fault = () => 'lose-request';
  await assertFile(fileOf(b), bytes);
});

test("an item's upload and download go on from where they broke off", async (t) => {
  const { remote, proxy, a, b, bytes } = await setUp(t);
  await itemsOf(a).putAttachment('a', 'f', bytes);
  failAfter(proxy, 3, isUpload, 'lose-request');
  await assert.rejects(a.push(proxy.url), { name: 'unreachable' });
  await b.pull(remote.url);
  assert.equal((await itemsOf(b).get('a'))._attachments, undefined);
  // Pieces that nothing names yet are not taken for a removed file.
  await trim(b);
  await b.push(remote.url);
  [proxy.fault, proxy.requests.length] = [() => undefined, 0];
  await a.push(proxy.url);
  assert.ok(proxy.requests.filter(isUpload).length <= 4);
  assert.equal((await blobsOn(remote)).length, 7);

  const c = await device(t);
  failAfter(proxy, 4, isDownload, 'lose-request');
  await assert.rejects(c.pull(proxy.url), { name: 'unreachable' });
  await c.compact();
  [proxy.fault, proxy.requests.length] = [() => undefined, 0];
  await c.pull(proxy.url);
  assert.equal(proxy.requests.filter(isDownload).length, 3);
  assert.equal(await piecesHeld(c, bytes), 7);
});

test("a document's large attachment is an ordinary one, and its download resumes", async (t) => {
  for (const attachments of ['eager', 'lazy']) {
    const [{ remote, proxy, a, bytes }, b] = [await setUp(t), await device(t)];
    await a.put({
      _id: 'd',
      _attachments: { f: { data: bytes, content_type: 'video/mp4' }, g: { data: 'AQID' } },
    });
    await a.push(proxy.url);
    assert.deepEqual((await remote.get('d'))._attachments, (await a.get('d'))._attachments);

    const options = attachments === 'lazy' ? { attachments } : {};
    const fetchIt = () => b.pull(proxy.url, options).then(() => b.getAttachment('d', 'f'));
    const isMeant = ({ path }) => path.includes('/d/f?');
    proxy.fault = (request) =>
      isMeant(request) ? (request.headers.range ? 'lose-request' : { breakAfter: LARGE - 500 }) : undefined;
    await assert.rejects(fetchIt(), { name: 'unreachable' });
    await b.compact();
    [proxy.fault, proxy.requests.length] = [() => undefined, 0];
    await assertFile(fetchIt(), bytes);
    const [{ headers, received }] = proxy.requests.filter(isMeant);
    assert.ok(received < LARGE && headers.range === `bytes=${LARGE - received}-`);
    await b.purge('d');
    assert.equal(await piecesHeld(b, bytes), 0);
  }
});

test('a download starts again if the server has no ranges, or what came first was not the file', async (t) => {
  const portal = { status: 200, body: 'x'.repeat(PIECE * 2.5) };
  for (const [type, fault] of [
    ['text/plain', { breakAfter: LARGE * 0.6 }],
    ['image/png', portal],
  ]) {
    const { proxy, a, b, bytes } = await setUp(t);
    await a.putAttachment('d', 'f', bytes, type);
    await a.push(proxy.url);
    let faults = 1;
    proxy.fault = (request) => (isDownload(request) && faults-- > 0 ? fault : undefined);
    await eventually(() => b.pull(proxy.url).catch(() => false));
    assert.ok(proxy.requests.some(({ headers }) => headers.range));
    await assertFile(b.getAttachment('d', 'f'), bytes);
  }
});

test("large files pass between databases, and through an app's own fetch", async (t) => {
  const { remote, a, b, bytes } = await setUp(t);
  const [other, c] = [randomBytes(LARGE), await device(t)];
  await itemsOf(a).putAttachment('a', 'f', bytes);
  await a.put({ _id: 'd', _attachments: { f: { data: other }, g: { data: 'AQID' }, empty: { data: '' } } });
  await b.pull(a);
  const options = { fetch: (url, init) => fetch(url, init) };
  await b.push(remote.url, options);
  await c.pull(remote.url, options);
  await assertFile(fileOf(c), bytes);
  await assertFile(c.getAttachment('d', 'f'), other);
  await b.purge('d');
  assert.equal(await piecesHeld(b, other), 0);
});

test('a lazy sync fetches the pieces of a file when it is read, by however many at once', async (t) => {
  const { proxy, a, b, bytes } = await setUp(t);
  const other = randomBytes(LARGE);
  await itemsOf(a).putAttachment('a', 'f', bytes);
  await a.putAttachment('d', 'f', other);
  await a.push(proxy.url);
  await b.pull(proxy.url, { attachments: 'lazy' });
  assert.equal(proxy.requests.filter(isDownload).length, 0);
  await Promise.all(
    [1, 2, 3].flatMap(() => [assertFile(fileOf(b), bytes), assertFile(b.getAttachment('d', 'f'), other)]),
  );
  assert.equal(await piecesHeld(b, bytes), 7);
});

test('a refused piece is a refused file, which can be discarded', async (t) => {
  const { remote, a, b, bytes } = await setUp(t);
  await remote.validate(
    `function (doc) { if (/${piecesOf(bytes)[3]}/.test(doc._id)) throw { forbidden: 'No.' }; }`,
  );
  await itemsOf(a).putAttachment('a', 'f', bytes);
  await itemsOf(a).update('a', (draft) => void (draft.n = 1));
  assert.equal((await a.push(remote.url)).refused, 1);
  const [entry] = await a.refused();
  assert.deepEqual(
    [entry.files, entry.message],
    [['f'], 'The server refused the file “f” (4.4 MB) of the item “a” of “items”. No.'],
  );
  await b.pull(remote.url);
  const { n, _attachments } = await itemsOf(b).get('a');
  assert.deepEqual([n, _attachments?.f], [1, undefined]);

  await entry.discard();
  assert.equal((await a.push(remote.url)).refused, 0);
  assert.deepEqual([await blobsOn(remote), await piecesHeld(a, bytes)], [[], 0]);
});

test('evicting and erasing take all the pieces, and a copy keeps its own', async (t) => {
  const { remote, proxy, a, b, bytes } = await setUp(t);
  const { _attachments } = await itemsOf(a).putAttachment('a', 'f', bytes);
  await itemsOf(a).create({ _id: 'copy', _attachments });
  await a.push(remote.url);
  await b.pull(proxy.url);
  assert.equal(proxy.requests.filter(isDownload).length, 7);
  await itemsOf(a).erase('copy');
  await a.syncOnce(remote.url);
  assert.equal((await blobsOn(remote)).length, 7);
  await itemsOf(a).evict(['a']);
  assert.equal(await piecesHeld(a, bytes), 0);
  await itemsOf(a).refetch();
  await a.pull(remote.url);
  assert.equal(await piecesHeld(a, bytes), 7);
});

test('a new device leaves removed files on the server, until an old version or a restore needs one', async (t) => {
  const { proxy, a, b, bytes } = await setUp(t);
  const [first, second] = [randomBytes(100), randomBytes(100)];
  const withLarge = await itemsOf(a).putAttachment('a', 'large', bytes);
  await itemsOf(a).removeAttachment('a', 'large');
  const withFirst = await itemsOf(a).putAttachment('a', 'f', first);
  await itemsOf(a).putAttachment('a', 'f', second);
  await a.push(proxy.url);
  await b.syncOnce(proxy.url);
  assert.equal(proxy.requests.filter(isDownload).length, 1);
  // Nor does their absence get in the way of another server.
  assert.equal((await b.push((await createDatabase(t)).url)).refused, 0);

  await assertFile(fileOf(b, 'f', { version: withFirst._version }), first);
  await itemsOf(b).restore('a', withLarge._version);
  assert.equal((await b.syncOnce(proxy.url)).refused, 0);
  assert.equal(await piecesHeld(b, bytes), 7);
});

test('trimming destroys a removed file on the server, and on the devices that sync', async (t) => {
  const { remote, a, b, bytes } = await setUp(t);
  const kept = randomBytes(100);
  await itemsOf(a).putAttachment('a', 'f', bytes);
  for (const db of [a, b]) await db.syncOnce(remote.url);
  await itemsOf(a).putAttachment('a', 'f', kept);
  await trim(a);
  assert.equal(await piecesHeld(a, bytes), 0);
  for (const db of [a, b, a]) await db.syncOnce(remote.url);
  assert.deepEqual([await blobsOn(remote), await piecesHeld(b, bytes)], [piecesOf(kept), 0]);
  await assertServed(t, remote, kept);
  assert.deepEqual((await itemsOf(b).evict(['a'])).evicted, ['a']);
});

test('a device that never had a removed file can trim it, unless deleting is reserved', async (t) => {
  const { remote, a, b, bytes } = await setUp(t);
  const auth = await createUser(t);
  await remote.allow(auth);
  await remote.edit('_design/settee', validator({ deleteRole: 'keeper' }));
  await itemsOf(a).putAttachment('a', 'f', bytes);
  await itemsOf(a).removeAttachment('a', 'f');
  await a.push(remote.url);
  for (const [url, options, left] of [
    [remote.bareUrl, { auth }, 7],
    [remote.url, {}, 0],
  ]) {
    await b.syncOnce(url, options);
    await trim(b);
    assert.equal((await b.syncOnce(url, options)).refused, 0);
    assert.equal((await blobsOn(remote)).length, left);
  }
});

/** What a device that has the file, and has not heard that it was removed, may do to name it again. */
const NAMINGS = {
  'attaches it under another name': (items, bytes) => items.putAttachment('a', 'g', bytes),
  'renames it': (items) =>
    items.update('a', (draft) => void (draft._attachments = { g: draft._attachments.f })),
};
const ORDERS = {
  'pushes after the deletion': ['a push', 'b push'],
  'pulls after the deletion': ['a push', 'b syncOnce'],
  'pushes just before it': ['b push', 'a push', 'a syncOnce'],
};
for (const [naming, name] of Object.entries(NAMINGS)) {
  for (const [order, steps] of Object.entries(ORDERS)) {
    test(`a trimmed file gets to the server if an offline device ${naming}, and ${order}`, async (t) => {
      const { remote, bytes, ...both } = await setUp(t);
      const { a, b } = both;
      await itemsOf(a).putAttachment('a', 'f', bytes);
      for (const db of [a, b]) await db.syncOnce(remote.url);
      await name(itemsOf(b), bytes);
      await itemsOf(a).removeAttachment('a', 'f');
      await trim(a);
      for (const [who, method] of steps.map((step) => step.split(' '))) await both[who][method](remote.url);
      await assertServed(t, remote, bytes, 'g');
      for (const db of [a, b, a, b]) await db.syncOnce(remote.url);
      assert.deepEqual([await piecesHeld(a, bytes), (await b.syncOnce(remote.url)).pushed], [7, 0]);
    });
  }
}

test('an edit that brings a removed item back brings its trimmed file too', async (t) => {
  const { remote, a, b, bytes } = await setUp(t);
  await itemsOf(a).putAttachment('a', 'f', bytes);
  for (const db of [a, b]) await db.syncOnce(remote.url);
  await itemsOf(a).remove('a');
  await trim(a);
  await a.push(remote.url);
  assert.deepEqual(await blobsOn(remote), []);
  await itemsOf(b).update('a', (draft) => void (draft.n = 1));
  await b.syncOnce(remote.url);
  await assertServed(t, remote, bytes);
});

test('a file can be attached and trimmed again and again, even in the middle of a push', async (t) => {
  const { remote, proxy, a, b } = await setUp(t);
  const bytes = randomBytes(100);
  for (const [round, db] of [a, a, b, a].entries()) {
    await db.syncOnce(proxy.url);
    await itemsOf(db).putAttachment('a', 'other', randomBytes(10));
    let attach = () =>
      itemsOf(db)
        .putAttachment('a', 'f', bytes)
        .then(() => void (attach = () => {}));
    if (round % 2) proxy.fault = ({ endpoint }) => (endpoint === '_revs_diff' ? attach() : undefined);
    else await attach();
    await db.push(proxy.url);
    await assertServed(t, remote, bytes);
    await itemsOf(db).removeAttachment('a', 'f');
    await trim(db);
    await db.syncOnce(proxy.url);
    assert.ok(!(await blobsOn(remote)).includes(piecesOf(bytes)[0]));
  }
});
