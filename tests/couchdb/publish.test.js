import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { counter } from 'settee';
import { publish, publishOnce } from 'settee/publish';
import { root } from '../../scripts/lib/process.js';
import { ask, createDatabase } from '../support/couch.js';
import { device, eventually, fields, seeded } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const OPTIONS = { collections: { reports: { merge: { visits: counter() } } } };
const CLI = join(root, 'pkg/dist/cli.js');

async function setUp(t) {
  const [source, target, db] = [await createDatabase(t), await createDatabase(t), await device(t, OPTIONS)];
  const run = async (options) => (await db.push(source.url), publishOnce(source.url, target.url, options));
  const start = (options) => {
    const publisher = publish(source.url, target.url, options);
    t.after(() => publisher.stop());
    return publisher;
  };
  return { source, target, db, reports: db.collection('reports'), run, start };
}

test("CouchDB's views and Mango read merged items, and follow removals and erasures", async (t) => {
  const { source, target, db, reports, start } = await setUp(t);
  const map =
    'function (doc) { if (doc.settee_source.collection === "reports") emit(doc.site, doc.visits); }';
  await target.put({ _id: '_design/reports', views: { visits: { map, reduce: '_sum' } } });
  const publisher = start();
  const totals = async () => {
    await db.syncOnce(source.url);
    await publisher.settled();
    const { rows } = await target.ask('GET', '_design/reports/_view/visits?group=true');
    return Object.fromEntries(rows.map(({ key, value }) => [key, value]));
  };
  await reports.createMany(['A', 'A', 'B'].map((site, index) => ({ _id: `r${index}`, site, visits: 1 })));
  assert.deepEqual(await totals(), { A: 2, B: 1 });

  const other = await device(t, OPTIONS);
  await other.pull(source.url);
  for (const each of [db, other])
    await each.collection('reports').update('r0', (draft) => (draft.visits += 10));
  await other.push(source.url);
  assert.deepEqual(await totals(), { A: 22, B: 1 });
  const { docs } = await target.ask('POST', '_find', { selector: { visits: { $gt: 5 } } });
  const version = (await reports.get('r0'))._version;
  const settee_source = { publisher: source.name, collection: 'reports', scope: '', id: 'r0', version };
  assert.deepEqual(docs.map(fields), [{ site: 'A', visits: 21, settee_source }]);

  await db.compact();
  await reports.remove('r1');
  await reports.erase('r2');
  assert.deepEqual(await totals(), { A: 21 });
  const [{ ok: tombstone }] = await target.get('reports:r2', 'open_revs=all');
  assert.deepEqual(fields(tombstone), { _deleted: true });
});

test('it reads and writes only what changed, and never writes to the source', async (t) => {
  const { source, target, db, reports } = await setUp(t);
  await reports.createMany(Array.from({ length: 150 }, (_, index) => ({ _id: `r${index}` })));
  await db.push(source.url);
  const [from, to] = [await Proxy.start(t, source), await Proxy.start(t, target)];
  await publishOnce(from.url, to.url);
  assert.equal((await target.ids()).length, 150);
  assert.deepEqual(
    new Set(from.requests.map(({ endpoint }) => endpoint)),
    new Set(['_changes', '_all_docs', '_revs_diff']),
  );

  await reports.update('r1', (draft) => (draft.title = 'Roof'));
  await db.push(source.url);
  from.requests = [];
  to.requests = [];
  await publishOnce(from.url, to.url);
  assert.deepEqual(
    from.to('_all_docs').map(({ body }) => JSON.parse(body).queries.length),
    [1],
  );
  assert.deepEqual(
    to.to('_bulk_docs').map(({ body }) => JSON.parse(body).docs.length),
    [1],
  );
});

for (const [name, isPublished, overtake] of [
  ['an edit', true, (reports) => reports.update('r', (draft) => (draft.title = 'newest'))],
  ['an erasure', true, (reports) => reports.erase('r')],
  ['the erasure of what it is creating', false, (reports) => reports.erase('r')],
]) {
  test(`a publisher that another overtakes does not undo ${name}`, async (t) => {
    const { source, target, db, reports, run } = await setUp(t);
    await reports.create({ _id: 'r' });
    if (isPublished) await run();
    await reports.update('r', (draft) => (draft.title = 'stale'));
    await db.push(source.url);
    const proxy = await Proxy.start(t, target);
    proxy.fault = async ({ endpoint }) => {
      if (endpoint !== '_bulk_docs') return;
      proxy.fault = () => undefined;
      await overtake(reports);
      await run();
    };
    await publishOnce(source.url, proxy.url);
    const titles = (items) => items.map(({ title }) => title);
    assert.deepEqual(titles(await target.documents()), titles(await reports.all()));
    assert.ok(!titles(await reports.all()).includes('stale'));
  });
}

test('a late write whose reply is lost is put right, though the checkpoint has moved on', async (t) => {
  const { source, target, db, reports, run } = await setUp(t);
  await reports.create({ _id: 'r' });
  await db.push(source.url);
  const proxy = await Proxy.start(t, target);
  proxy.fault = async ({ endpoint }) => {
    if (endpoint !== '_bulk_docs') return;
    proxy.fault = () => undefined;
    await reports.erase('r');
    await run();
    return 'lose-reply';
  };
  const errors = [];
  const publisher = publish(source.url, proxy.url, { onError: (error) => errors.push(error) });
  t.after(() => publisher.stop());
  await eventually(async () => errors.length > 0 && (await target.ids()).length === 0);
});

for (const [name, isLive] of [
  ['one that is idle', true],
  ['the next to run', false],
]) {
  test(`an erased item that a publisher brings back as it dies is deleted by ${name}`, async (t) => {
    const { source, target, db, reports, run, start } = await setUp(t);
    await reports.create({ _id: 'r' });
    await db.push(source.url);
    const proxy = await Proxy.start(t, target);
    proxy.fault = async ({ endpoint }) => {
      if (endpoint !== '_bulk_docs') return;
      await reports.erase('r');
      await run();
      if (isLive) await start().settled();
      return 'lose-reply';
    };
    await assert.rejects(publishOnce(source.url, proxy.url), { name: 'unreachable' });
    if (!isLive) await run();
    await eventually(async () => (await target.ask('GET', '')).doc_del_count === 1);
    assert.deepEqual(await target.ids(), []);
  });
}

test('two publishers come to rest, though their transform never gives the same twice', async (t) => {
  const { source, target, db, reports } = await setUp(t);
  const proxy = await Proxy.start(t, target);
  const transform = () => ({ at: Math.random() });
  const publishers = [1, 2].map(() => publish(source.url, proxy.url, { transform }));
  t.after(() => Promise.all(publishers.map((publisher) => publisher.stop())));
  await reports.create({ _id: 'r' });
  await db.push(source.url);
  for (const publisher of publishers) await publisher.settled();
  await eventually(() => proxy.open.filter(({ path }) => path.includes('longpoll')).length === 2);
  assert.match((await target.get('reports:r'))._rev, /^[12]-/);
});

test('two live publishers keep up with random edits, and leave no conflict', async (t) => {
  const seed = Number(process.env.SEED ?? 1);
  const random = seeded(seed);
  const { source, target, db, reports, start } = await setUp(t);
  const publishers = [start(), start()];
  for (let step = 0; step < 120; step++) {
    const id = `r${random.below(8)}`;
    if (!(await reports.get(id))) await reports.create({ visits: 0 }, { id });
    else if (random.chance(0.25)) await reports.remove(id);
    else await reports.update(id, (draft) => draft.visits++);
    if (random.chance(0.05)) await db.compact();
    if (random.chance(0.3)) await db.push(source.url);
  }
  await db.push(source.url);
  for (const publisher of publishers) await publisher.settled();
  for (const publisher of publishers) await publisher.stop();
  assert.deepEqual(
    (await target.documents()).map((doc) => [doc.settee_source.id, doc.visits, doc._conflicts]),
    (await reports.all()).map((item) => [item._id, item.visits, undefined]),
    `seed ${seed}`,
  );
});

test('a rebuild repairs the target and keeps what is not its own, and an emptied target fills again', async (t) => {
  const { source, target, db, reports, run, start } = await setUp(t);
  await reports.createMany([{ _id: 'a', n: 1 }, { _id: 'b' }, { _id: 'c' }]);
  await db.collection('drafts').create({ _id: 'x' });
  await run();
  const untouched = await target.get('reports:c');
  await target.edit('reports:a', { n: 'tampered' });
  await target.edit('reports:b', { _deleted: true });
  await target.put({ _id: 'foreign' });
  const publisher = start({ collections: ['reports'] });
  await publisher.settled();
  await publisher.rebuild();
  assert.deepEqual(await target.ids(), ['foreign', 'reports:a', 'reports:b', 'reports:c']);
  assert.deepEqual([(await target.get('reports:a')).n, await target.get('reports:c')], [1, untouched]);

  await ask('DELETE', target.url);
  await ask('PUT', target.url);
  await reports.create({ _id: 'd' });
  await db.push(source.url);
  await eventually(async () => (await target.ids()).length === 4);
});

test('it publishes scopes, odd ids, plain documents and events when asked', async (t) => {
  const { target, db, reports, run } = await setUp(t);
  await reports.create({ _id: 'a:b' }, { scope: 'al' });
  await reports.create({ _id: 'hidden' }, { scope: 'bo' });
  await reports.putAttachment('a:b', 'photo', new Uint8Array(3), { scope: 'al' });
  await db.stream('_design/x', 's').append('opened');
  await db.bulkDocs([{ _id: 'plain', n: 1 }, { _id: '_design/own' }]);
  assert.deepEqual(await run({ scopes: ['', 'al'], documents: true, events: true }), { setAside: [] });
  assert.deepEqual(await target.ids(), ['%5Fdesign/x:s', 'al:reports:a%3Ab', 'plain']);
  assert.equal((await target.get('%5Fdesign/x:s')).events[0].value, 'opened');
  await assert.rejects(target.get('_design/own'), /404/);
  await db.remove(await db.get('plain'));
  await run({ scopes: ['', 'al'], documents: true, events: true });
  assert.equal((await target.ids()).length, 2);
});

test('what cannot be published is set aside, and the rest goes on', async (t) => {
  const { target, reports, run, start } = await setUp(t);
  await target.validate('function (doc) { if (doc.kind === "rude") throw { forbidden: "No." }; }');
  await target.put({ _id: 'reports:taken', settee_source: { publisher: 'another', id: 'x' } });
  await reports.createMany(['fine', 'rude', 'throws', 'huge', 'draft', 'taken'].map((_id) => ({ _id })));
  const transform = ({ _id: kind }) => {
    if (kind === 'throws') throw new TypeError('Oops.');
    return kind !== 'draft' && { kind, at: Math.random(), pad: kind === 'huge' && 'x'.repeat(8_100_000) };
  };
  const { setAside } = await run({ transform });
  assert.deepEqual(Object.fromEntries(setAside.map(({ id, error }) => [id, error.name])), {
    rude: 'forbidden',
    throws: 'TypeError',
    huge: 'too_large',
    taken: 'conflict',
  });
  assert.deepEqual(await target.ids(), ['reports:fine', 'reports:taken']);
  assert.deepEqual(
    (await start().retry()).map(({ id }) => id),
    ['taken'],
  );
  assert.equal((await target.ids()).length, 5);
});

test('a run that is cut at any request completes the next time', async (t) => {
  const { source, target, db, reports } = await setUp(t);
  const proxy = await Proxy.start(t, target);
  for (let cut = 0, isCut = true; isCut; cut++) {
    await reports.create({ _id: `r${cut}` });
    await db.push(source.url);
    let seen = 0;
    proxy.fault = () => (seen++ === cut ? 'lose-reply' : undefined);
    isCut = await publishOnce(source.url, proxy.url).then(
      () => false,
      (error) => (assert.equal(error.name, 'unreachable'), true),
    );
    await publishOnce(source.url, target.url);
    assert.equal((await target.ids()).length, cut + 1);
  }
  assert.throws(() => publish(source.url, source.bareUrl), { name: 'bad_request' });
});

test('`settee publish` runs once or follows, and never prints a password', async (t) => {
  const { source, target, db, reports } = await setUp(t);
  const cli = (...args) => promisify(execFile)(process.execPath, [CLI, 'publish', ...args]);
  await reports.create({ _id: 'a' });
  await db.collection('drafts').create({ _id: 'x' });
  await db.push(source.url);
  await cli(source.url, target.url, '--once', '--collection', 'drafts');
  assert.deepEqual(await target.ids(), ['drafts:x']);

  const login = `${source.admin.username}:${source.admin.password}`;
  const args = [CLI, 'publish', source.bareUrl, target.bareUrl, '--rebuild', '--collection=reports'];
  const env = { ...process.env, SETTEE_SOURCE_AUTH: login, SETTEE_TARGET_AUTH: login };
  const child = spawn(process.execPath, args, { env });
  t.after(() => child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  await reports.create({ _id: 'b' });
  await db.push(source.url);
  await eventually(async () => (await target.ids()).join() === 'reports:a,reports:b');
  child.kill('SIGTERM');
  assert.deepEqual(await once(child, 'exit'), [0, null]);

  const wrong = source.bareUrl.replace('//', '//nobody:hunter2@');
  for (const [expected, ...args] of [
    [/rejected the name or password/, wrong, target.url],
    [/URL is not valid/, 'nobody:hunter2@host/db', target.url],
    [/Usage/, `--${wrong}`],
    [/Usage/, wrong],
  ]) {
    const { code, stdout, stderr } = await cli(...args).catch((error) => error);
    assert.equal(code, 1);
    assert.match(stderr, expected);
    assert.doesNotMatch(stdout + stderr, /hunter2/);
  }
});
