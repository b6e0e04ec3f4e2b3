// `settee serve --dir`.
import '../support/sqlite-node.js';
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { serve } from 'settee/serve';
import { runCommand, startCommand } from '../support/cli.js';
import { request } from '../support/couch.js';
import { devices, eventually } from '../support/helpers.js';
import { temporaryFile, temporaryFolder } from '../support/sqlite.js';

async function start(t, dir) {
  const run = startCommand(['serve', '--port', '0', '--dir', dir]);
  t.after(() => run.child.kill('SIGKILL'));
  await eventually(() => run.stdout.includes(`keeps its data in ${dir}`));
  return { ...run, url: /http:\/\/[\d.:]+\d/.exec(run.stdout)[0] };
}

test('what the server has taken outlasts a kill, and a device goes on from where it was', async (t) => {
  const [dir, [phone, tablet]] = [join(temporaryFolder(), 'new/data'), await devices(t, 2)];
  let server = await start(t, dir);
  // So that the devices know the server by one address, whatever its port.
  const options = { fetch: (url, init) => fetch(url.replace('http://localhost', server.url), init) };
  const url = 'http://localhost/field';
  await phone.collection('notes').create({ _id: 'n', title: 'Roof' });
  await phone.putAttachment('d', 'photo', new Blob(['bytes']));
  await phone.push(url, options);
  const { uuid } = (await request('GET', server.url)).body;
  server.child.kill('SIGKILL');
  await server.ended;

  server = await start(t, dir);
  assert.equal((await request('GET', server.url)).body.uuid, uuid);
  assert.equal((await tablet.pull(url, options)).pulled, 2);
  assert.equal(await (await tablet.getAttachment('d', 'photo')).text(), 'bytes');
  assert.deepEqual(await phone.syncOnce(url, options), { pulled: 0, pushed: 0, refused: 0 });
  const live = tablet.sync(url, options);
  await live.settled();
  server.child.kill('SIGTERM');
  assert.equal((await server.ended).code, 0);
});

test('databases are listed, created and deleted across restarts', async () => {
  const dir = temporaryFolder();
  const inOneRun = async (...requests) => {
    const [server, replies] = [await serve({ dir }), []];
    for (const [method, path] of requests) replies.push(await request(method, `${server.url}/${path}`));
    await server.close();
    return replies.map(({ status, body }) => (Array.isArray(body) ? body : status));
  };
  assert.deepEqual(await inOneRun(['PUT', 'a%2Fb'], ['PUT', 'c'], ['GET', 'd']), [201, 201, 200]);
  assert.deepEqual(await inOneRun(['PUT', 'c'], ['DELETE', 'd'], ['DELETE', 'e'], ['GET', '_all_dbs']), [
    412,
    200,
    404,
    ['a/b', 'c'],
  ]);
  assert.deepEqual(await inOneRun(['DELETE', 'c'], ['PUT', 'c'], ['GET', '_all_dbs']), [
    200,
    201,
    ['a/b', 'c'],
  ]);
});

test('a folder that cannot be used ends the command', async () => {
  const [file, damaged] = [temporaryFile(), temporaryFolder()];
  for (const path of [file, join(damaged, 'databases.db')])
    writeFileSync(path, 'Not a database. '.repeat(100));
  for (const [dir, message] of [
    [file, /cannot be made a folder/],
    [damaged, /no SQLite file/],
    ['', /may not be empty/],
  ]) {
    const { code, stderr } = await runCommand(['serve', '--port', '0', '--dir', dir]);
    assert.deepEqual([code, message.test(stderr)], [1, true], stderr);
  }
});
