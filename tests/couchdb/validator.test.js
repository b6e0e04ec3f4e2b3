import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, rows, set, text } from 'settee';
import { validator } from 'settee/validator';
import { RemoteDatabase, createDatabase, createUser, request } from '../support/couch.js';
import { device, fixture } from '../support/helpers.js';

async function setUp(t, options, roles = []) {
  const [remote, user] = [await createDatabase(t), await createUser(t, roles)];
  await remote.allow(user);
  await remote.put(validator(options));
  const db = await device(t, {
    collections: { c: { merge: { body: text(), n: counter(), tags: set(), tasks: rows('id') } } },
  });
  const asUser = new RemoteDatabase(Object.assign(new URL(remote.bareUrl), user).href);
  return { remote, user, asUser, db, items: db.collection('c'), sync: () => db.syncOnce(asUser.url) };
}

test('everything that Settee writes passes, packs and deletions included', async (t) => {
  const { remote, asUser, db, items, sync } = await setUp(t);
  await db.put({ _id: '~plain', anything: true });
  await items.createMany([
    { _id: 'i', body: 'a b', n: 0, tags: ['a'], tasks: [{ id: 1 }, { id: 2 }], none: [], title: 'a' },
    { _id: 'doomed' },
  ]);
  await items.putAttachment('i', 'f', new Blob(['file']));
  await sync();
  const { _version } = await items.update(
    'i',
    (d) => (Object.assign(d, { body: 'b c', n: 2, tags: [], title: 'b' }), d.tasks.reverse()),
  );
  await items.cancel('i', _version[0]);
  await items.erase('doomed');
  await sync();
  await db.compact({ trimBefore: Date.now() + 1 });
  assert.deepEqual([(await sync()).refused, (await remote.ids()).length], [0, 4]);
  assert.deepEqual(await asUser.bulk(fixture('merge-format-1.json').records, { new_edits: false }), []);
});

test("a user writes their own scope, their roles' scopes and the shared ones, and no other", async (t) => {
  const odd = 'x\u2028"; throw 1; $& RULES';
  const { user, db, items, sync } = await setUp(t, { sharedScopes: [odd] }, ['scope:team:1']);
  for (const scope of [user.username, 'team:1', odd, '', 'team:2'])
    await items.create({}, { id: 'i', scope });
  assert.deepEqual(await sync(), { pulled: 1, pushed: 3, refused: 2 });
  const refused = await db.refused();
  assert.deepEqual(
    refused.map(({ scope, error }) => [scope, error]),
    [
      ['', 'forbidden'],
      ['team:2', 'forbidden'],
    ],
  );
  assert.match(refused[1].reason, /scope "team:2"/);
});

test('a record cannot be overwritten or malformed', async (t) => {
  const { remote, asUser, items, sync } = await setUp(t);
  await items.create({ n: 1 }, { id: 'i' });
  await sync();
  const [record] = await remote.documents();
  for (const writer of [asUser, remote])
    assert.equal((await request('POST', writer.url, record)).status, 403);
  const successor = {
    ...record,
    _rev: undefined,
    _revisions: { start: 2, ids: ['x', record._rev.slice(2)] },
  };
  const withOp = (op) => ({ changes: [{ ...record.changes[0], ops: [op] }] });
  const flaws = [
    { settee: 2 },
    { changes: [] },
    { changes: [record.changes[0], record.changes[0]] },
    { changes: [{ ...record.changes[0], at: -1 }] },
    withOp({ op: 'explode', path: ['a'] }),
    withOp({ op: 'set', path: [], value: 1 }),
    withOp({ op: 'inc', path: ['a'], by: 0.5 }),
    withOp({ op: 'inc', path: ['a'], by: 1, decimal: '1e-9' }),
    withOp({ op: 'ins', path: ['a'], run: 'r', text: '' }),
    withOp({ op: 'place', path: ['a'], run: 'r', keys: ['k', 'k'] }),
    withOp({ op: 'set', path: ['a'], value: JSON.parse('['.repeat(49) + ']'.repeat(49)) }),
  ];
  const malformed = flaws.map((flaw, index) => ({
    ...record,
    ...flaw,
    _id: `~:c:i:${index.toString(16).repeat(32)}`,
  }));
  const failures = await asUser.bulk(
    [successor, ...malformed, { _id: `~:c:i:blob-${'0'.repeat(64)}`, _rev: '1-a' }],
    { new_edits: false },
  );
  assert.deepEqual(
    failures.map(({ error }) => error),
    Array(flaws.length + 2).fill('forbidden'),
  );
});

test('erasing and deleting can be reserved for a role, and nothing is lost without it', async (t) => {
  const { remote, db, items, sync } = await setUp(t, { eraseRole: 'officer', deleteRole: 'janitor' });
  await items.create({ n: 0 }, { id: 'i' });
  await sync();
  await items.update('i', (d) => d.n++);
  await sync();
  await db.compact();
  assert.deepEqual([(await sync()).refused, (await remote.ids()).length], [0, 3]);
  await items.erase('i');
  assert.equal((await sync()).refused, 1);
  assert.equal((await items.get('i')).n, 1, 'the item comes back');
});

test('a user who is not logged in is asked to, and has nothing refused', async (t) => {
  const { remote, db, items } = await setUp(t);
  await remote.allow();
  await items.create({}, { id: 'i' });
  await assert.rejects(db.push(remote.bareUrl), { name: 'unauthorized' });
  assert.deepEqual([await db.refused(), await db.pending(remote.url)], [[], 1]);
});
