// Typing leaves few records on the server, and a new device does not download their tombstones.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { text } from 'settee';
import { createDatabase } from '../support/couch.js';
import { device, eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const options = { collections: { notes: { merge: { body: text() } } } };
const BODY = 'Pack my box with five dozen jugs of ink. '.repeat(75);

const type = (db, index) => db.collection('notes').splice('n', ['body'], index, 0, BODY[index]);
const body = async (db) => (await db.collection('notes').get('n'))?.body;
const downloaded = (proxy) => proxy.requests.reduce((sum, { received }) => sum + received, 0);
const isFiltered = (request) => request.endpoint === '_changes' && request.body.includes('_deleted');

/** A server with a note that was pushed key by key, and a plain document that was deleted. */
async function typed(t, length) {
  const [remote, writer] = [await createDatabase(t), await device(t, options)];
  await writer.collection('notes').create({ body: '' }, { id: 'n' });
  await writer.remove('gone', (await writer.put({ _id: 'gone' })).rev);
  for (let index = 0; index < length; index++) {
    await type(writer, index);
    await writer.push(remote.url);
  }
  return { remote, proxy: await Proxy.start(t, remote), reader: await device(t, options) };
}

test('a new device downloads little more than the live records of a text that was pushed key by key', async (t) => {
  const length = 300;
  const { remote } = await typed(t, length);
  const records = await remote.documents();
  for (const [route, tombstones] of [
    [{}, 1],
    [{ collections: ['notes'] }, 0],
  ]) {
    const [proxy, reader] = [await Proxy.start(t, remote), await device(t, options)];
    await reader.pull(proxy.url, route);
    assert.equal(await body(reader), BODY.slice(0, length));
    assert.equal((await reader.info()).doc_del_count, tombstones);
    const bound = JSON.stringify(records).length + 400 * records.length + 4000;
    assert.ok(downloaded(proxy) < bound, `${downloaded(proxy)} bytes`);
  }
});

test('a first pull resumes, survives a server without the filter, and sees what is deleted meanwhile', async (t) => {
  const { remote, proxy, reader } = await typed(t, 150);
  const expected = BODY.slice(0, 150);
  proxy.fail('_bulk_get', 'lose-request', Infinity);
  await assert.rejects(reader.pull(proxy.url));
  proxy.requests.length = 0;
  proxy.fault = async ({ endpoint, body }) => {
    // Once the past has been stored, the server loses every record.
    if (endpoint !== '_changes' || body.includes('_deleted')) return;
    await remote.bulk((await remote.documents()).map(({ _id, _rev }) => ({ _id, _rev, _deleted: true })));
    proxy.fault = () => undefined;
  };
  await reader.syncOnce(proxy.url);
  assert.ok(proxy.requests.some(isFiltered));
  assert.equal(await body(reader), expected);

  for (const isRefused of [isFiltered, ({ endpoint }) => !endpoint]) {
    const other = await device(t, options);
    const refusal = { status: 400, body: { error: 'bad_request', reason: 'Not offered here.' } };
    proxy.fault = (request) => (isRefused(request) ? refusal : undefined);
    await other.pull(proxy.url);
    assert.equal(await body(other), expected);
  }
});

test('a live sync gathers a burst of keystrokes into few records', async (t) => {
  const { remote, proxy, reader: db } = await typed(t, 0);
  await db.collection('notes').create({ body: '' }, { id: 'n' });
  const sync = db.sync(proxy.url);
  await sync.settled();
  proxy.requests.length = 0;
  const started = Date.now();
  for (let index = 0; index < 100; index++) {
    await type(db, index);
    await setTimeout(30);
  }
  const other = await device(t, options);
  await eventually(async () => (await other.pull(remote.url), (await body(other)) === BODY.slice(0, 100)));
  const pushes = proxy.to('_bulk_docs').filter((request) => !request.body.includes('_deleted'));
  assert.ok(pushes.length <= 8 + (Date.now() - started) / 1000, `${pushes.length} pushes`);
  assert.equal(JSON.parse(pushes[0].body).docs[0].changes[0].ops[0].text, BODY[0]);
});
