// A pull takes bodies from the changes feed where their history is certain, and asks for the rest.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device, devices, eventually, numbered } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const askedFor = (proxy) => proxy.to('_bulk_get').flatMap(({ body }) => JSON.parse(body).docs);
const withBodies = (proxy) => proxy.to('_changes').filter(({ path }) => path.includes('include_docs'));

async function setUp(t) {
  const remote = await createDatabase(t);
  return { remote, proxy: await Proxy.start(t, remote) };
}

test('first revisions come with the feed, and edits, conflicts and files among them stay whole', async (t) => {
  const [{ remote, proxy }, db] = [await setUp(t), await device(t)];
  await remote.bulk(numbered(3000));
  await remote.edit('d7', { n: 'edited' });
  await remote.bulk(
    ['a', 'b'].map((hash) => ({ _id: 'torn', _rev: `1-${hash}`, hash })),
    { new_edits: false },
  );
  await remote.put({ _id: 'file', _attachments: { f: { content_type: 'image/png', data: btoa('bytes') } } });
  await db.pull(proxy.url);

  const { rows } = await db.allDocs({ include_docs: true, conflicts: true });
  assert.deepEqual(
    rows.map((row) => row.doc),
    await remote.documents(),
  );
  assert.deepEqual(await db.get('d7', { revs: true }), await remote.get('d7', 'revs=true'));
  assert.equal(await (await db.getAttachment('file', 'f')).text(), 'bytes');
  assert.ok(askedFor(proxy).length < 1100, `${askedFor(proxy).length} were fetched one by one`);
});

test('no body comes twice from a database of edited documents, or at all from outside a selector', async (t) => {
  const [{ remote, proxy }, [a, b]] = [await setUp(t), await devices(t, 2)];
  await b.pull(proxy.url, { selector: { n: 1 } });
  const history = { _rev: '2-b', _revisions: { start: 2, ids: ['b', 'a'] } };
  await remote.bulk(numbered(2000, history), { new_edits: false });
  assert.equal((await a.pull(proxy.url)).pulled, 2000);
  await remote.bulk(Array.from({ length: 2000 }, () => ({ n: 1 })));
  assert.equal((await b.pull(proxy.url, { selector: { n: 1 } })).pulled, 2001);
  assert.deepEqual(withBodies(proxy), []);
});

test('a live edit needs no second request when its hash proves its parent, and has one otherwise', async (t) => {
  const [{ remote, proxy }, [a, b]] = [await setUp(t), await devices(t, 2)];
  await Promise.all([a.sync(remote.url).settled(), b.sync(proxy.url).settled()]);
  const arrived = ({ rev }) => eventually(() => b.get('d', { rev }).catch(() => undefined));
  const edit = (n) => a.upsert('d', () => ({ n }));
  for (const n of [1, 2, 3]) await arrived(await edit(n));
  assert.equal(askedFor(proxy).length, 1);

  // One generation on, but from another parent.
  const { ids } = (await b.get('d', { revs: true }))._revisions;
  const rival = { _id: 'd', _rev: '4-z', n: 4, _revisions: { start: 4, ids: ['z', 'y', ...ids.slice(1)] } };
  await remote.bulk([rival], { new_edits: false });
  await arrived({ rev: '4-z' });
  await arrived(await remote.edit('d', { n: 5 }));
  assert.deepEqual(
    await b.get('d', { revs: true, conflicts: true }),
    await remote.get('d', 'revs=true&conflicts=true'),
  );
});

test('a device stops having its own writes sent back', async (t) => {
  const [{ remote, proxy }, db] = [await setUp(t), await device(t)];
  await remote.put({ _id: 'theirs' });
  await db.sync(proxy.url).settled();
  for (let n = 0; n < 5; n++) {
    const waits = proxy.to('_changes').length;
    await db.post({ n });
    await eventually(() => proxy.to('_changes').length > waits);
  }
  assert.deepEqual(
    [withBodies(proxy).length > 0, withBodies(proxy).at(-1) === proxy.to('_changes').at(-1)],
    [true, false],
  );
});
