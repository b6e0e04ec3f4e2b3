import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device, devices, eventually, fields } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const ids = async (db) => (await db.allDocs()).rows.map((row) => row.id);
const remove = async (remote, _id) => remote.put({ _id, _rev: (await remote.get(_id))._rev, _deleted: true });

/** Everything on a device, as short labels. */
async function holdings(db) {
  const lists = ['c', 'd'].flatMap((name) =>
    ['', 's'].map(async (scope) => (await db.collection(name).all({ scope })).map(() => `${scope}:${name}`)),
  );
  return [...(await ids(db)), ...(await Promise.all(lists)).flat()].join(' ');
}

test('scopes, collections and ids select in both directions', async (t) => {
  const [full, source] = [await createDatabase(t), await device(t)];
  await source.bulkDocs([{ _id: 'a' }, { _id: '~b' }]);
  for (const name of ['c', 'd'])
    for (const scope of ['', 's']) await source.collection(name).create({}, { scope });
  await source.push(full.url);
  const cases = [
    [{ scopes: ['s'] }, 's:c s:d'],
    [{ collections: ['d'] }, ':d s:d'],
    [{ scopes: [''], collections: ['c'], documents: true }, 'a ~b :c'],
    [{ ids: ['~b', 'absent'] }, '~b'],
    [{ ids: ['a'], scopes: ['s'], collections: ['d'] }, 'a s:d'],
    [{ documents: false }, ':c s:c :d s:d'],
    [{ scopes: [] }, ''],
  ];
  for (const [route, expected] of cases) {
    const [partial, [pulling, checking]] = [await createDatabase(t), await devices(t, 2)];
    await pulling.pull(full.url, route);
    await source.push(partial.url, route);
    await checking.pull(partial.url);
    assert.deepEqual(
      [await holdings(pulling), await holdings(checking)],
      [expected, expected],
      JSON.stringify(route),
    );
    assert.deepEqual(
      [await source.pending(partial.url, route), await source.pending(partial.url)],
      [0, 6 - expected.split(' ').filter(Boolean).length],
    );
    await pulling.pull(full.url);
    assert.equal(await holdings(pulling), await holdings(source), 'a wider pull starts from the beginning');
  }
});

test('deletions and losing branches cross every kind of filter', async (t) => {
  const filters = [
    { ids: ['mine', 'torn'] },
    { selector: { owner: 'al' } },
    { filter: 'app/owned', query_params: { owner: 'al' } },
  ];
  for (const filter of filters) {
    const [remote, db] = [await createDatabase(t), await device(t)];
    await remote.put({
      _id: '_design/app',
      filters: { owned: 'function (doc, request) { return doc.owner === request.query.owner; }' },
    });
    await remote.bulk([
      { _id: 'mine', owner: 'al' },
      { _id: 'theirs', owner: 'bo' },
    ]);
    const branches = (_id, winner, loser) => [
      { _id, _rev: '1-z', owner: winner },
      { _id, _rev: '1-a', owner: loser },
    ];
    await remote.bulk([...branches('torn', 'al', 'bo'), ...branches('lost', 'bo', 'al')], {
      new_edits: false,
    });
    await db.pull(remote.url, filter);
    assert.deepEqual(
      [await ids(db), (await db.get('torn', { conflicts: true }))._conflicts],
      [['mine', 'torn'], ['1-a']],
    );
    await Promise.all([remove(remote, 'mine'), remove(remote, 'theirs')]);
    await db.pull(remote.url, filter);
    await assert.rejects(db.get('mine'), { reason: 'deleted' });
    await assert.rejects(db.get('theirs'), { reason: 'missing' });
  }
});

test('a document that is reassigned reaches its new owner, and leaves the old one once its edits have uploaded', async (t) => {
  const [remote, [al, bo]] = [await createDatabase(t), await devices(t, 2)];
  const proxy = await Proxy.start(t, remote);
  await remote.bulk(['report', 'quiet', 'stays'].map((_id) => ({ _id, owner: 'al' })));
  const filter = { selector: { owner: 'al' } };
  await al.syncOnce(proxy.url, filter);
  const told = [];
  al.subscribe((change) => change.purged && told.push(change.id));
  await al.upsert('report', (doc) => ({ ...doc, note: 'unsent' }));
  await Promise.all([
    remote.edit('report', { owner: 'bo' }),
    remote.edit('quiet', { owner: 'bo' }),
    remote.edit('stays', { n: 1 }),
  ]);

  await al.pull(proxy.url, filter);
  assert.deepEqual(await ids(al), ['report', 'stays']);
  const sync = al.sync(proxy.url, filter);
  await eventually(() => told.length === 2);
  await sync.settled();
  await bo.pull(remote.url, { selector: { owner: 'bo' } });
  assert.deepEqual(
    [await ids(al), told, fields(await bo.get('report'))],
    [['stays'], ['quiet', 'report'], { owner: 'bo', note: 'unsent' }],
  );
  assert.equal((await remote.ids()).length, 3);

  await remote.edit('report', { owner: 'al' });
  await al.upsert('stays', (doc) => ({ ...doc, owner: 'bo' }));
  await eventually(async () => String(await ids(al)) === 'report');
  assert.equal((await remote.get('stays')).owner, 'bo');
  await eventually(() => proxy.open.length === 1);
});

test('a document that one selector drops stays if another wants it', async (t) => {
  const [remote, db] = [await createDatabase(t), await device(t)];
  await remote.put({ _id: 'd', owner: 'al', urgent: true });
  const pullBoth = async () => {
    for (const selector of [{ owner: 'al' }, { urgent: true }]) await db.pull(remote.url, { selector });
  };
  await pullBoth();
  await remote.edit('d', { owner: 'bo' });
  await pullBoth();
  assert.deepEqual(await ids(db), ['d']);
  await remote.edit('d', { urgent: false });
  await pullBoth();
  assert.deepEqual(await ids(db), []);
});

test('eviction frees what the server holds, keeps what is unsent, and tells nobody', async (t) => {
  const [remote, [db, other]] = [await createDatabase(t), await devices(t, 2)];
  const [items, all] = [db.collection('c'), Array.from({ length: 101 }, (_, n) => `i${n}`)];
  await items.createMany(all.map((_id) => ({ _id, a: 1 })));
  await db.bulkDocs([{ _id: 'sent' }, { _id: 'edited' }]);
  assert.deepEqual(await db.evict(['sent']), { evicted: [], kept: ['sent'] });
  await db.syncOnce(remote.url);
  await items.update('i100', (d) => d.a++);
  await db.upsert('edited', () => ({ n: 1 }));
  const before = await remote.documents();

  assert.deepEqual(await items.evict(all), { evicted: all.slice(0, 100), kept: ['i100'] });
  assert.deepEqual(await db.evict(['sent', 'edited']), { evicted: ['sent'], kept: ['edited'] });
  assert.deepEqual(
    [(await items.all()).length, await ids(db), await remote.documents()],
    [1, ['edited'], before],
  );
  assert.equal((await db.syncOnce(remote.url)).pushed, 2);

  await other.pull(remote.url);
  assert.equal((await other.collection('c').all()).length, 101);
  await other.collection('c').update('i0', (d) => (d.b = 2));
  await other.push(remote.url);
  await db.pull(remote.url);
  assert.deepEqual(fields(await items.get('i0')), { a: 1, b: 2 }, 'an item that changes comes back whole');
});
