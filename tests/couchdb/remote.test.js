import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { counter, text } from 'settee';
import { createKey, endToEnd } from 'settee/encryption';
import { remote } from 'settee/remote';
import { serve } from 'settee/serve';
import { validator } from 'settee/validator';
import * as z from 'zod';
import { createDatabase, createUser } from '../support/couch.js';
import { device, fields, numbered, seeded } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const collections = { reports: { merge: { visits: counter(), body: text() } } };
const visit = (report) => void (report.visits += 1);

async function setUp(t, options) {
  const [couch, db] = [await createDatabase(t), await device(t, { collections })];
  const proxy = await Proxy.start(t, couch);
  const connect = () => remote(proxy.url, { collections, ...options });
  const server = connect();
  return {
    couch,
    db,
    proxy,
    connect,
    server,
    reports: server.collection('reports'),
    local: db.collection('reports'),
  };
}

test('edits on the server merge with those of an offline device', async (t) => {
  const { couch, db, reports, local } = await setUp(t, { meta: { by: 'api' } });
  const first = await reports.create({ _id: 'r1', visits: 0, body: 'The roof is dry.' });
  await assert.rejects(reports.create({ _id: 'r1' }), { name: 'conflict' });
  await db.pull(couch.url);
  await local.update('r1', (report) => void ((report.visits += 2), (report.body = 'The north roof is dry.')));
  await reports.update('r1', (report) => ({ ...report, visits: 1, body: 'The roof is wet.' }));
  await db.syncOnce(couch.url);
  assert.deepEqual(fields(await reports.get('r1')), { visits: 3, body: 'The north roof is wet.' });
  assert.deepEqual(await reports.get('r1'), await local.get('r1'));
  assert.deepEqual(await reports.history('r1'), await local.history('r1'));
  assert.deepEqual(await reports.diff('r1', first._version), await local.diff('r1', first._version));
  assert.deepEqual(await reports.get('r1', { version: first._version }), first);
  assert.deepEqual((await reports.info('r1')).meta, { by: 'api' });

  const late = await reports.update('r1', (report) => void (report.title = `${report.visits}`), {
    version: first._version,
  });
  assert.deepEqual([late.title, late.visits], ['0', 3]);
  await reports.remove('r1');
  assert.equal(await reports.get('r1'), undefined);
  await assert.rejects(reports.update('r1', visit), { name: 'not_found' });
  assert.equal((await reports.undelete('r1')).visits, 3);
  await reports.splice('r1', ['body'], 0, 3, 'A');
  assert.equal((await reports.reset('r1', ['visits'], 0)).body, 'A north roof is wet.');
  assert.equal((await reports.cancel('r1', (await reports.history('r1')).at(-1).id)).visits, 3);
  assert.deepEqual(fields(await reports.restore('r1', first._version)), fields(first));
  assert.equal((await couch.ask('GET', '_local_docs')).rows.length, 1, 'only the device has a checkpoint');
});

test('an update is two requests among many items, and a busy item is packed', async (t) => {
  const events = [];
  const { couch, proxy, connect, reports } = await setUp(t, { log: (event) => events.push(event) });
  await reports.createMany(numbered(300, { visits: 0 }));
  [proxy.requests, events.length] = [[], 0];
  await reports.update('d7', visit);
  assert.deepEqual(
    events.map(({ status }) => status),
    [200, 201],
  );
  assert.deepEqual(
    proxy.requests.map(({ endpoint }) => endpoint),
    ['_all_docs', '_bulk_docs'],
  );
  assert.ok(proxy.requests.every(({ sent, received }) => sent + received < 1000));

  const others = [reports, connect().collection('reports')];
  await Promise.all(Array.from({ length: 40 }, (_, n) => others[n % 2].update('d7', visit)));
  assert.equal((await reports.get('d7')).visits, 41);
  assert.ok((await couch.ids()).filter((id) => id.startsWith('~:reports:d7:')).length < 20);
});

test('calls on one item take turns, each with its own `meta`, and a callback may write the item', async (t) => {
  const user = new AsyncLocalStorage();
  const { reports } = await setUp(t, { meta: () => ({ by: user.getStore() ?? 'nobody' }) });
  const { _id } = await reports.create({ seen: '', visits: 0 });
  const sign = (name) => user.run(name, () => reports.update(_id, (report) => void (report.seen += name)));
  await Promise.all(['a', 'b', 'c'].map(sign));
  assert.deepEqual(
    (await reports.history(_id)).map(({ meta }) => meta.by),
    ['nobody', 'a', 'b', 'c'],
  );
  await reports.update(_id, async (report) => void (await reports.update(_id, visit), visit(report)));
  assert.deepEqual(fields(await reports.get(_id)), { seen: 'abc', visits: 2 });
});

test('a write counts once if its reply is lost, and fails by name if the server will not have it', async (t) => {
  const { couch, proxy, reports } = await setUp(t);
  await couch.put(validator());
  await reports.create({ _id: 'r', visits: 0 });
  proxy.fail('_bulk_docs', 'lose-reply');
  await reports.update('r', visit);
  proxy.fail('_bulk_docs', { status: 503 }, 3);
  await assert.rejects(reports.update('r', visit), { name: 'server_error', status: 503 });
  proxy.fail('_bulk_docs', { status: 413, body: { error: 'document_too_large', reason: 'r' } });
  await assert.rejects(reports.update('r', visit), { name: 'too_large' });
  await assert.rejects(
    reports.update('r', () => assert.fail('mine')),
    /mine/,
  );
  assert.equal((await reports.get('r')).visits, 1);

  // The pack that follows the eighth record is no part of the caller's write.
  proxy.fault = ({ endpoint, body }) =>
    endpoint === '_bulk_docs' && JSON.parse(body).docs[0].changes?.length !== 1 ? 'lose-request' : undefined;
  for (let count = 2; count < 10; count++) assert.equal((await reports.update('r', visit)).visits, count);
  assert.ok(proxy.to('_bulk_docs').some(proxy.fault));

  const auth = await createUser(t);
  await couch.allow(auth);
  const own = remote(couch.bareUrl, { auth }).collection('reports');
  await own.create({ _id: 'mine' }, { scope: auth.username });
  await assert.rejects(own.create({}, { scope: 'north' }), {
    name: 'forbidden',
    status: 403,
    message: /scope "north"/,
  });
  await assert.rejects(remote(couch.bareUrl).collection('reports').get('r'), { name: 'unauthorized' });
  await assert.rejects(remote(`${couch.url}-not`).collection('reports').get('r'), { name: 'not_found' });
});

test('schemas and upgrades apply, and bad input is refused before any write', async (t) => {
  const { couch, proxy, reports } = await setUp(t);
  await reports.create({ _id: 'r', name: 'Roof' });
  const definition = { schema: z.object({ title: z.string() }), upgrades: [({ name }) => ({ title: name })] };
  const typed = remote(proxy.url, { collections: { reports: definition } }).collection('reports');
  assert.equal((await typed.all())[0].title, 'Roof');
  proxy.requests = [];
  for (const [name, call] of [
    ['doc_validation', () => typed.update('r', (report) => void (report.title = 1))],
    ['invalid_id', () => reports.get('')],
    ['bad_request', () => reports.get('r', { scopes: '*' })],
    ['bad_request', () => reports.update('r', {})],
    ['bad_request', () => reports.createMany({})],
    ['conflict', () => reports.createMany([{ _id: 'new' }, { _id: 'r' }])],
    ['invalid_value', () => reports.create({ when: () => {} })],
  ])
    await assert.rejects(call(), { name });
  await assert.rejects(reports.all({ limit: -1 }), { status: 400 });
  assert.deepEqual(proxy.to('_bulk_docs'), []);
  assert.throws(() => remote(couch.url, { colections: {} }), /Did you mean `collections`/);
});

test('files go up and down, follow a move, and are destroyed with every copy', async (t) => {
  const { couch, db, proxy, reports, local } = await setUp(t);
  const bytes = randomBytes(4 * 2 ** 20 + 1);
  await reports.create({ _id: 'r', visits: 0 });
  await reports.putAttachment('r', 'film', bytes, { type: 'video/mp4' });
  proxy.requests = [];
  await reports.update('r', visit);
  assert.ok(proxy.requests.every(({ sent, received }) => sent + received < 10_000));
  const film = await reports.getAttachment('r', 'film');
  assert.ok(film.type === 'video/mp4' && bytes.equals(Buffer.from(await film.arrayBuffer())));
  await reports.removeAttachment('r', 'film');
  await reports.putAttachment('r', 'note', new Blob(['leak']));

  assert.equal((await reports.move('r', { to: 'north' }))._scope, 'north');
  await db.pull(couch.url);
  assert.deepEqual([await reports.get('r'), await local.get('r')], [undefined, undefined]);
  assert.equal(await (await local.getAttachment('r', 'note', { scope: 'north' })).text(), 'leak');
  await reports.erase('r', { scope: 'north' });
  assert.deepEqual(
    (await couch.documents()).map(({ erase }) => erase),
    [true, true],
  );
  assert.equal(await reports.get('r', { scope: 'north' }), undefined);
});

test('lists are those of a device, page by page, whatever the ids', async (t) => {
  const { couch, db, proxy, reports, local } = await setUp(t);
  const [seed, scopes] = [1, ['', 'n', 'n1']];
  const random = seeded(seed);
  const word = () =>
    Array.from({ length: 1 + random.below(3) }, () => random.pick([...'1-a%\uffff😀'])).join('');
  for (const scope of scopes) {
    const ids = new Set(Array.from({ length: 30 }, word));
    await local.createMany(
      [...ids].map((_id) => ({ _id, visits: 0 })),
      { scope },
    );
  }
  await db.collection('report').create({});
  await db.bulkDocs(
    ['~', '~:reports:1x', '~:reports:a:x', '~:reports:a:8', '~:reports:1:8'].map((_id) => ({ _id })),
  );
  for (let round = 0; round < 4; round++) {
    for (const { _id, _scope: scope } of await local.all({ scopes: '*' }))
      if (random.chance(0.5))
        await (random.chance(0.1) ? local.remove(_id, { scope }) : local.update(_id, visit, { scope }));
    await db.push(couch.url);
  }
  const compare = async (options) => {
    const page = await reports.all(options);
    assert.deepEqual(page, await local.all(options), `seed ${seed}: ${JSON.stringify(options)}`);
    return page;
  };
  for (const descending of [false, true]) {
    for (const options of [{}, { scopes: '*' }, { scopes: ['n', 'x'], removed: true }])
      await compare({ ...options, descending });
    for (let page = await compare({ descending, limit: 2 }); page.length > 0;)
      page = await compare({ descending, limit: 2, after: page.at(-1)._id });
    for (let page = await compare({ scopes, descending, limit: 19 }); page.length > 0;)
      page = await compare({ scopes, descending, limit: 19, after: page.at(-1) });
    for (let round = 0; round < 8; round++)
      await compare({ descending, limit: 1, prefix: word()[0].toWellFormed(), after: word() });
  }
  proxy.requests = [];
  await compare({ limit: 1 });
  assert.ok(proxy.requests.length <= 4);
});

test('plain documents, views and Mango pass through, and no id leads elsewhere', async (t) => {
  const { couch, proxy, server } = await setUp(t);
  const views = { 'by n': { map: 'function (doc) { if (doc.n < 3) emit(doc.n, 1); }', reduce: '_sum' } };
  await server.bulkDocs([...numbered(30), { _id: '_design/app', views }]);
  assert.deepEqual((await server.query('app/by n', { startkey: 1 })).rows, [{ key: null, value: 2 }]);
  assert.equal((await server.find({ selector: { n: { $gte: 1 } } })).docs.length, 29);
  assert.equal((await server.allDocs({ keys: ['d3'], include_docs: true })).rows[0].doc.n, 3);
  const [conflict, written] = await server.bulkDocs([{ _id: 'd1' }, {}]);
  assert.deepEqual([conflict.name, conflict.error, conflict.id, written.ok], ['conflict', true, 'd1', true]);
  await Promise.all([1, 2, 3].map(() => server.upsert('d0', (document) => ({ n: document.n + 1 }))));
  assert.equal((await couch.get('d0')).n, 3);

  for (const _id of ['a/b?c#d+e', '..', 'x'.repeat(9000), '_design/..']) {
    const { rev } = await server.put({
      _id,
      _attachments: { '..': { data: new Blob(['hi'], { type: 'text/plain' }) } },
    });
    assert.equal((await server.get(_id))._rev, rev);
    assert.equal(await (await server.getAttachment(_id, '..')).text(), 'hi');
    await server.remove(_id, rev);
    await assert.rejects(server.get(_id), { name: 'not_found' });
  }
  await assert.rejects(server.query('app/none'), { name: 'not_found' });
  await assert.rejects(server.find({ selector: { n: { $nope: 1 } } }), { name: 'bad_request' });
  proxy.requests = [];
  await assert.rejects(server.get('_security'), { name: 'invalid_id' });
  await assert.rejects(server.put({ _id: `~:reports:r:${'0'.repeat(32)}` }), { name: 'invalid_id' });
  await assert.rejects(server.query('../..'), { name: 'bad_request' });
  await assert.rejects(server.find({ selector: { owner: undefined } }), { status: 400 });
  assert.deepEqual(proxy.requests, []);
});

test('with `endToEnd` the server sees nothing, and an item without its key does not pass for missing', async (t) => {
  const key = await createKey();
  const secrecy = endToEnd((scope) => (scope === '' ? key : undefined));
  const { couch, proxy, reports } = await setUp(t, { endToEnd: secrecy });
  await couch.put(validator({ endToEnd: true }));
  await reports.create({ _id: 'r', visits: 0, body: 'planted' });
  await reports.putAttachment('r', 'planted', new Blob(['planted']));
  for (let count = 0; count < 9; count++) await reports.update('r', visit);
  assert.equal(await (await reports.getAttachment('r', 'planted')).text(), 'planted');
  const db = await device(t, { endToEnd: secrecy });
  await db.pull(couch.url);
  assert.deepEqual([await reports.all(), await db.problems()], [await db.collection('reports').all(), []]);
  await assert.rejects(reports.create({ body: 'planted' }, { scope: 'north' }), { name: 'wrong_key' });
  assert.ok(proxy.requests.every(({ body }) => !body.includes('planted')));

  for (const options of [{}, { endToEnd: endToEnd(() => undefined) }]) {
    const locked = remote(couch.url, options).collection('reports');
    for (const call of [() => locked.get('r'), () => locked.all(), () => locked.create({ _id: 'r' })])
      await assert.rejects(call(), { name: 'wrong_key' });
  }
});

test('items can be read and written on the development server', async (t) => {
  const server = await serve();
  t.after(() => server.close());
  const reports = remote(`${server.url}/field`, { collections }).collection('reports');
  await reports.createMany(numbered(12, { visits: 0 }));
  for (let count = 0; count < 9; count++) await reports.update('d1', visit);
  const page = await remote(`${server.url}/field`)
    .collection('reports')
    .all({ after: 'd11', limit: 2, descending: true });
  assert.deepEqual(
    page.map(({ _id, visits }) => [_id, visits]),
    [
      ['d10', 0],
      ['d1', 9],
    ],
  );
});
