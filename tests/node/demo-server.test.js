// The server behind `npm start`.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { freePort } from '../../scripts/lib/couchdb.js';
import { serveDemo } from '../../scripts/lib/demo-server.js';
import { root } from '../../scripts/lib/process.js';
import { startDemo } from '../browser/support/demo.js';
import { devices } from '../support/helpers.js';

const folder = join(root, 'www/public');

/** Unlike `fetch`, this sends the path and the headers as they are. */
async function statusOf(url, path, headers) {
  const [response] = await once(get(url, { path, headers }), 'response');
  return response.resume().statusCode;
}

test('with no CouchDB, devices sync through the development server', async (t) => {
  const demo = await serveDemo({ folder });
  t.after(demo.close);
  const [a, b] = await devices(t, 2);
  await a.put({ _id: 'pond', herons: 2 });
  for (const db of [a, b]) await db.syncOnce(`${demo.url}/db/notes`);
  assert.equal((await b.get('pond')).herons, 2);
  assert.match(demo.description, /keeps nothing/);
  assert.equal((await fetch(`${demo.url}/notes`)).url, `${demo.url}/notes/`);
});

test("it lends CouchDB's login only to replication, by its own pages, with its own databases", async (t) => {
  const { url, notes, description } = await startDemo(t);
  const reply = await fetch(`${url}/db/notes`);
  assert.equal((await reply.json()).db_name, notes.name);
  assert.equal(reply.headers.get('set-cookie'), null);
  assert.doesNotMatch(description, /@/);

  for (const path of [
    '/db/',
    '/db/_users',
    '/db/notes/_security',
    '/db/notes/%5Fsecurity',
    '/db/notes/%2e%2e/_all_dbs',
    '/db/notes//_security',
  ])
    assert.equal(await statusOf(url, path), 403, path);
  assert.equal((await fetch(`${url}/db/notes`, { method: 'DELETE' })).status, 403);
  assert.equal(await statusOf(url, '/db/notes', { origin: 'https://example.org' }), 403);
  assert.equal(await statusOf(url, '/db/notes', { host: 'example.org' }), 403);
  for (const path of ['/../../package.json', '/..%2f..%2fpackage.json'])
    assert.equal(await statusOf(url, path), 404);
});

test('a bad COUCH_URL is named as the cause, without its password', async () => {
  const faults = [
    ['al:hunter2@127.0.0.1', /COUCH_URL must look like/],
    [`http://al:hunter2@127.0.0.1:${await freePort()}`, /Could not reach/],
    [
      Object.assign(new URL(process.env.COUCH_URL), { username: 'nobody', password: 'hunter2' }).href,
      /answered 401/,
    ],
  ];
  for (const [couchUrl, cause] of faults)
    await assert.rejects(
      serveDemo({ folder, couchUrl }),
      ({ message }) => cause.test(message) && !message.includes('hunter2'),
    );
});
