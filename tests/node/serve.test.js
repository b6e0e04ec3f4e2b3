import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { counter } from 'settee';
import { serve } from 'settee/serve';
import { root } from '../../scripts/lib/process.js';
import { RemoteDatabase, request } from '../support/couch.js';
import { device, devices, eventually } from '../support/helpers.js';
import { createPouch, syncPouch } from '../support/pouch.js';

const CLI = join(root, 'pkg/dist/cli.js');

async function start(t) {
  const server = await serve();
  t.after(() => server.close());
  return server.url;
}

test('`settee serve` says that it keeps nothing, and syncs devices live', async (t) => {
  const child = spawn(CLI, ['serve', '--port', '0']);
  t.after(() => child.kill());
  let said = '';
  child.stdout.on('data', (text) => (said += text));
  await eventually(() => said.includes('keeps nothing'));
  const [url, port] = /http:\/\/127\.0\.0\.1:(\d+)/.exec(said);

  const [a, b] = await devices(t, 2, { collections: { c: { merge: { n: counter() } } } });
  const syncs = [a.sync(`${url}/notes`), b.sync(`${url}/notes`)];
  await a.collection('c').create({ n: 0 }, { id: 'i' });
  await a.putAttachment('d', 'f', new Blob(['file']));
  await eventually(() => b.collection('c').get('i'));
  for (let round = 0; round < 20; round++) {
    await Promise.all([a, b].map((db) => db.collection('c').update('i', (d) => d.n++)));
    await Promise.all(syncs.map((sync) => sync.settled()));
  }
  await eventually(async () => (await b.collection('c').get('i')).n === 40);
  assert.equal(await (await b.getAttachment('d', 'f')).text(), 'file');
  assert.ok((await new RemoteDatabase(`${url}/notes`).ids()).length < 20, 'packs replace records');

  const failures = [
    [['serve', '--port', port], /in use/],
    [['serve', '--port', 'x'], /number/],
    [['frobnicate'], /Usage/],
  ];
  for (const [args, message] of failures) {
    const { status, stderr } = spawnSync(CLI, args, { encoding: 'utf8' });
    assert.equal(status, 1);
    assert.match(stderr, message);
  }
});

test('it serves filtered pulls, and PouchDB', async (t) => {
  const [url, pouch, db] = [`${await start(t)}/db`, createPouch(t), await device(t)];
  await pouch.bulkDocs([
    { _id: 'a', owner: 'al' },
    { _id: 'b', owner: 'bo' },
  ]);
  await db.collection('c').create({}, { id: 'i', scope: 's' });
  await db.push(url);
  await syncPouch(pouch, url);
  const [bySelector, byScope] = await devices(t, 2);
  assert.equal((await bySelector.pull(url, { selector: { owner: 'al' } })).pulled, 1);
  assert.equal((await byScope.pull(url, { scopes: ['s'] })).pulled, 1);
  await bySelector.upsert('a', (doc) => ({ ...doc, n: 1 }));
  await bySelector.push(url);
  await syncPouch(pouch, url);
  assert.equal((await pouch.get('a')).n, 1);
});

test('it answers only loopback hosts and origins', async (t) => {
  const url = await start(t);
  const ask = async (headers) => (await once(get(`${url}/db`, { headers }), 'response'))[0].resume();
  const allowed = await ask({ origin: 'http://localhost:5173' });
  assert.deepEqual(
    [allowed.statusCode, allowed.headers['access-control-allow-origin']],
    [200, 'http://localhost:5173'],
  );
  for (const headers of [
    { origin: 'https://example.org' },
    { origin: 'http://localhost.example.org' },
    { origin: 'null' },
    { host: 'example.org' },
  ]) {
    const refused = await ask(headers);
    assert.deepEqual([refused.statusCode, refused.headers['access-control-allow-origin']], [403, undefined]);
  }
});

test('bad requests get an error, and it keeps serving', async (t) => {
  const url = await start(t);
  const cases = [
    ['POST', 'db/_bulk_docs', '{"docs":'],
    ['POST', 'db/_bulk_docs', '{"docs":[{"_x":1}]}'],
    ['POST', 'db/_revs_diff', '[]'],
    ['PUT', 'db/a', 'nonsense'],
    ['GET', 'db/%'],
    ['GET', 'Upper'],
    ['GET', 'db/_changes?since=x'],
  ];
  for (const [method, path, body] of cases)
    assert.equal((await request(method, `${url}/${path}`, body)).status, 400, path);
  assert.equal((await request('PUT', `${url}/db/a`, '{"big":12345678901234567890}')).status, 201);
  assert.match((await request('GET', `${url}/db/a`)).text, /12345678901234567890/);
  assert.deepEqual((await request('GET', `${url}/db/_changes?feed=longpoll&since=now&timeout=10`)).body, {
    results: [],
    last_seq: 1,
  });
});
