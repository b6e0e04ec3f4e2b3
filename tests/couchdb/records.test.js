import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, rows, set, text } from 'settee';
import { createDatabase, request } from '../support/couch.js';
import { device, devices, fields, seeded } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const options = {
  collections: { c: { merge: { body: text(), n: counter(), tags: set(), tasks: rows('id') } } },
};
const count = (db) => db.collection('c').update('i', (d) => d.n++);

async function pulled(t, url, syncOptions) {
  const fresh = await device(t, options);
  await fresh.pull(url, syncOptions);
  return fresh.collection('c');
}

test('unsent edits go as one record, a busy item stays a few, and a device that was long away still merges', async (t) => {
  const [remote, [busy, away]] = [await createDatabase(t), await devices(t, 2, options)];
  await busy.collection('c').create({ body: 'start', n: 0 }, { id: 'i' });
  for (let edit = 0; edit < 20; edit++) await count(busy);
  await busy.push(remote.url);
  assert.equal((await remote.ids()).length, 1);
  await away.pull(remote.url);
  await away.collection('c').update('i', (d) => ((d.body += ' late'), d.n++));

  for (let edit = 0; edit < 100; edit++) {
    await count(busy);
    await busy.push(remote.url);
    assert.ok((await remote.ids()).length <= 9);
  }
  await away.syncOnce(remote.url);
  await away.compact();
  await away.push(remote.url);
  assert.equal((await remote.ids()).length, 1);

  const proxy = await Proxy.start(t, remote);
  assert.deepEqual(fields(await (await pulled(t, proxy.url)).get('i')), { body: 'start late', n: 121 });
  assert.equal(
    proxy.to('_bulk_get').flatMap(({ body }) => JSON.parse(body).docs).length,
    1,
    'no tombstone is fetched',
  );
  await busy.pull(remote.url);
  assert.deepEqual(await busy.collection('c').history('i'), await away.collection('c').history('i'));
});

test('trimming drops old values, and an old edit still merges', async (t) => {
  const [remote, [db, away]] = [await createDatabase(t), await devices(t, 2, options)];
  const items = db.collection('c');
  const first = await items.create({ secret: 'old value 0' }, { id: 'i' });
  await away.pull(db);
  await away.collection('c').update('i', (d) => (d.late = true));
  for (let edit = 1; edit <= 300; edit++)
    await items.update('i', (d) => (d.secret = edit < 300 ? `old value ${edit}` : 'current'));
  await db.push(remote.url);
  await db.compact();
  assert.deepEqual(await items.get('i', { version: first._version }), first, 'nothing is trimmed unasked');

  await db.compact({ trimBefore: Date.now() + 1 });
  await db.push(remote.url);
  assert.doesNotMatch(JSON.stringify([await remote.documents(), await items.history('i')]), /old value/);
  await assert.rejects(items.get('i', { version: first._version }), { name: 'version_unavailable' });
  await assert.rejects(items.cancel('i', (await items.history('i')).at(-1).id), {
    name: 'version_unavailable',
  });
  await away.syncOnce(remote.url);
  assert.deepEqual(fields(await (await pulled(t, remote.url)).get('i')), { secret: 'current', late: true });
});

test('erasing removes an item, its files and its late edits, everywhere and for good', async (t) => {
  const [remote, [a, b]] = [await createDatabase(t), await devices(t, 2, options)];
  await a.collection('c').create({ n: 0, name: 'private' }, { id: 'i' });
  await a.collection('c').putAttachment('i', 'f', new Blob(['private']));
  await a.syncOnce(remote.url);
  await b.pull(remote.url);
  await count(b);
  await a.collection('c').erase('i');
  for (const run of [() => a.push(remote.url), () => b.push(remote.url), () => b.syncOnce(remote.url)])
    await run();
  assert.deepEqual((await remote.documents()).map(fields), [{ settee: 1, erase: true }]);
  for (const items of [a.collection('c'), b.collection('c'), await pulled(t, remote.url)]) {
    assert.deepEqual([await items.get('i'), await items.history('i')], [undefined, []]);
    await assert.rejects(items.getAttachment('i', 'f'), { name: 'not_found' });
    await assert.rejects(items.create({}, { id: 'i' }), { name: 'erased' });
  }
});

test('a record that the server deleted or overwrote is put back by a device that has it', async (t) => {
  const [remote, db] = [await createDatabase(t), await device(t, options)];
  await db.collection('c').create({ n: 0 }, { id: 'i' });
  for (let edit = 0; edit < 3; edit++) await db.syncOnce(remote.url).then(() => count(db));
  await db.syncOnce(remote.url);
  const [deleted, overwritten] = await remote.documents();
  await remote.bulk([
    { ...deleted, _deleted: true },
    { ...overwritten, changes: 'gone' },
  ]);
  await db.syncOnce(remote.url);
  assert.deepEqual(fields(await (await pulled(t, remote.url)).get('i')), { n: 3 });
  assert.deepEqual(
    (await db.problems()).map(({ record, reason }) => [record, reason]),
    [[overwritten._id, 'it was overwritten']],
  );
});

test('scopes sync apart, in ordinary and in partitioned databases', async (t) => {
  for (const query of ['', 'partitioned=true']) {
    const [remote, db] = [await createDatabase(t, query), await device(t, options)];
    const scopes = ['', 'al', 'al:ex', 'a.(é%'];
    for (const scope of scopes) await db.collection('c').create({ scope }, { id: 'i', scope });
    await db.collection('c').putAttachment('i', 'f', new Blob(['file']), { scope: 'al' });
    await db.compact();
    assert.deepEqual(await db.syncOnce(remote.url), { pulled: 0, pushed: 4, refused: 0 });
    for (const wanted of scopes) {
      const proxy = await Proxy.start(t, remote);
      const items = await pulled(t, proxy.url, { scopes: [wanted] });
      for (const scope of scopes)
        assert.equal((await items.get('i', { scope }))?.scope, scope === wanted ? scope : undefined);
      assert.ok(proxy.to('_changes')[0].received < 700, 'the server does the filtering');
    }
    if (query) assert.equal((await remote.ask('GET', '_partition/~al')).doc_count, 2);
  }
});

test("an item's file is sent once, before the change that names it", async (t) => {
  const [remote, db] = [await createDatabase(t), await device(t, options)];
  const [proxy, items] = [await Proxy.start(t, remote), db.collection('c')];
  const photo = Uint8Array.from({ length: 300_000 }, (_, index) => index % 253);
  await items.create({ n: 0 }, { id: 'i' });
  const item = await items.putAttachment('i', 'photo', photo, { type: 'image/jpeg' });
  assert.deepEqual(
    [item._attachments.photo.type, item._attachments.photo.length],
    ['image/jpeg', photo.length],
  );
  await db.push(proxy.url);
  assert.match(JSON.parse(proxy.to('_bulk_docs')[0].body).docs[0]._id, /:blob-/);

  proxy.requests.length = 0;
  await count(db);
  await items.putAttachment('i', 'again', photo);
  await items.removeAttachment('i', 'photo');
  await db.compact();
  await db.syncOnce(proxy.url);
  assert.ok(proxy.requests.reduce((sum, { sent, received }) => sum + sent + received, 0) < 10_000);
  await items.create(await items.get('i'), { id: 'copy' });
  await db.push(remote.url);

  for (const attachments of ['eager', 'lazy']) {
    const other = await pulled(t, remote.url, { attachments });
    assert.deepEqual(Object.keys((await other.get('i'))._attachments), ['again']);
    const blobs = [
      await other.getAttachment('copy', 'again'),
      await other.getAttachment('i', 'photo', { version: item._version }),
    ];
    for (const blob of blobs) assert.deepEqual(new Uint8Array(await blob.arrayBuffer()), photo);
  }
});

test('five devices and two servers converge through lost requests and replies', async (t) => {
  for (const seed of [1, 2, 3]) {
    const random = seeded(seed);
    const remotes = [await createDatabase(t), await createDatabase(t)];
    const proxies = await Promise.all(remotes.map((remote) => Proxy.start(t, remote)));
    for (const proxy of proxies)
      proxy.fault = () => (random.chance(0.06) ? random.pick(['lose-request', 'lose-reply']) : undefined);
    for (const remote of remotes)
      await remote.validate(
        'function (doc) { if (toJSON(doc).indexOf("forbidden") >= 0) throw { forbidden: "no" }; }',
      );
    const dbs = await devices(t, 5, options);
    await Promise.all(dbs.map((db) => db.collection('c').seed('i', { body: '', n: 0, tags: [], tasks: [] })));

    const [made, syncing] = [[], []];
    for (let step = 0; step < 150; step++) {
      const db = random.pick(dbs);
      if (random.chance(0.35))
        syncing.push(
          db.syncOnce(random.pick(proxies).url).catch((error) => assert.equal(error.name, 'unreachable')),
        );
      else if (random.chance(0.08)) await db.compact();
      else {
        const letter = String.fromCodePoint(0x20000 + step);
        const change = (d) => {
          d.body = [...d.body].toSpliced(random.below([...d.body].length + 1), 0, letter).join('');
          d.tasks.splice(random.below(d.tasks.length + 1), 0, ...d.tasks.splice(0, 1), { id: letter });
          Object.assign(d, {
            n: d.n + 1,
            tags: [random.pick(['a', 'b'])],
            odd: random.pick([1e21, 1e-7, 0.1 + 0.2, 5e-324, '\u0000']),
          });
        };
        const edit = db
          .collection('c')
          .update('i', change, { meta: random.chance(0.02) ? 'forbidden' : letter });
        await edit.then(() => made.push(letter));
      }
      if (syncing.length > 2) await syncing.shift();
    }
    await Promise.all(syncing);
    for (const proxy of proxies) proxy.fault = () => undefined;
    const discarded = [];
    for (const db of dbs)
      while ((await db.syncOnce(proxies[0].url)).refused > 0 || (await db.refused()).length > 0) {
        const [{ changes, waiting, discard }] = await db.refused();
        discarded.push(...changes.filter(({ id }) => !waiting.includes(id)));
        await discard();
      }
    assert.ok(
      discarded.every(({ meta }) => meta === 'forbidden'),
      `seed ${seed}`,
    );
    for (let round = 0; round < 3; round++)
      for (const db of dbs) for (const proxy of proxies) await db.syncOnce(proxy.url);

    const item = await (await pulled(t, remotes[0].url)).get('i');
    for (const items of [...dbs.map((db) => db.collection('c')), await pulled(t, remotes[1].url)])
      assert.deepEqual(await items.get('i'), item, `seed ${seed}`);
    assert.deepEqual([[...item.body].length, item.tasks.length], [item.n, item.n], `seed ${seed}`);
    for (const letter of made)
      assert.ok(
        item.body.includes(letter) || JSON.stringify(discarded).includes(letter),
        `seed ${seed}: an edit is lost`,
      );
    for (const remote of remotes)
      assert.doesNotMatch(
        (await request('GET', `${remote.url}/_all_docs?include_docs=true&conflicts=true`)).text,
        /_conflicts/,
      );
  }
});
