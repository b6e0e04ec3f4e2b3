import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SetteeError, open, rows } from 'settee';
import { freePort } from '../../scripts/lib/couchdb.js';
import { device, fields } from '../support/helpers.js';

/** Checks the error, and that the attempt wrote nothing. */
async function refuses(db, attempt, name, message = /./) {
  const before = await db.info();
  await assert.rejects(attempt, (error) => {
    assert.ok(error instanceof SetteeError, error);
    assert.equal(error.name, name, error.message);
    assert.match(error.message, message);
    return true;
  });
  assert.deepEqual(await db.info(), before);
}

function nested(depth) {
  let value = 1;
  for (let level = 0; level < depth; level++) value = { a: value };
  return value;
}

test('a stale revision, a reserved field and an illegal id are named', async (t) => {
  const db = await device(t);
  const { rev } = await db.put({ _id: 'a' });
  await db.put({ _id: 'a', _rev: rev, n: 1 });
  await refuses(db, () => db.put({ _id: 'a', _rev: rev }), 'conflict', /not a current revision/);
  await refuses(db, () => db.put({ _id: 'a' }), 'conflict', /no `_rev`/);
  await refuses(db, () => db.remove('a', rev), 'conflict');
  await refuses(db, () => db.remove({ _id: 'absent' }), 'not_found');
  await refuses(db, () => db.put({ _id: 'b', _rev: 'nonsense' }), 'bad_request', /rev format/);
  await refuses(db, () => db.bulkDocs([{ _id: 'b' }, { _id: 'c', _secret: 1 }]), 'doc_validation', /_secret/);
  await refuses(db, () => db.put({ _id: 'b', _deleted: 'yes' }), 'doc_validation', /_deleted/);
  await refuses(db, () => db.put({ _id: '_b' }), 'bad_request', /underscore/);
  await refuses(db, () => db.put({ _id: `~:c:i:${'a'.repeat(32)}` }), 'bad_request', /change records/);
  await refuses(db, () => db.put({ _id: 7 }), 'invalid_id');
  await refuses(db, () => db.put({ _id: 'x'.repeat(70_000) }), 'invalid_id');
  await refuses(db, () => db.put({ _id: '' }), 'missing_id');
  await refuses(db, () => db.put({}), 'missing_id');
  await refuses(db, () => db.get('\ud800'), 'invalid_id');
  await refuses(db, () => db.bulkDocs([{ _id: 'b' }], { new_edits: false }), 'bad_request', /_rev/);
  for (const document of [null, 'text', [], undefined])
    await refuses(db, () => db.bulkDocs([{}, document]), 'bad_request', /object/);
  await refuses(db, () => db.allDocs({ limit: -1 }), 'query_parse_error', /limit/);
  await refuses(db, () => db.changes({ since: 'yesterday' }), 'bad_request', /since/);
});

test('bad writes to items are named', async (t) => {
  const db = await device(t, { collections: { c: { merge: { tasks: rows('id') } } } });
  const items = db.collection('c');
  const item = await items.create({ n: 1, text: 'a😀' }, { id: 'a' });
  await refuses(db, () => items.createMany([{ _id: 'b' }, { _id: 'a' }]), 'conflict', /`a`.*exists/);
  await refuses(db, () => items.create({ _secret: 1 }), 'doc_validation', /_secret/);
  await refuses(db, () => items.create({}, { id: '' }), 'invalid_id');
  await refuses(db, () => items.create({ _id: 7 }), 'invalid_id');
  await refuses(db, () => items.create([]), 'bad_request');
  await refuses(db, () => items.update('b', () => {}), 'not_found');
  await refuses(db, () => items.remove('b'), 'not_found');
  await refuses(db, () => items.save({ _id: 'a', n: 2 }), 'bad_request', /_version/);
  await refuses(db, () => items.save({ ...item, _version: ['unknown'] }), 'version_unavailable');
  await refuses(db, () => items.cancel('a', 'unknown'), 'version_unavailable');
  await refuses(
    db,
    () => items.save({ ...item, tasks: [{ id: 1 }, { id: 1 }] }),
    'invalid_value',
    /tasks.*two rows/,
  );
  await refuses(db, () => items.save({ ...item, tasks: [{}] }), 'invalid_value', /row 0/);
  await refuses(db, () => items.splice('a', ['text'], 2, 0, 'x'), 'bad_request', /surrogate pair/);
  await refuses(db, () => items.splice('a', ['text'], 0, 9), 'bad_request', /past the end/);
  await refuses(db, () => items.splice('a', ['n'], 0, 0, 'x'), 'bad_request', /not a string/);
  await refuses(db, () => items.create(nested(100)), 'invalid_value', /too deep/);
  await refuses(db, () => items.create(nested(500)), 'invalid_value', /too deep/);
  assert.deepEqual(fields(await items.create(nested(96))), nested(96));
  await assert.rejects(
    items.update('a', () => Promise.reject(new Error('mine'))),
    /mine/,
  );
  assert.deepEqual(await items.update('a', () => {}), item);
});

test('a value that JSON would damage is refused with its path, in documents and items alike', async (t) => {
  const db = await device(t);
  const cyclic = { list: [{}] };
  cyclic.list[0].back = cyclic;
  const cases = [
    [{ a: { b: new Map([[1, 2]]) } }, /\.a\.b is of type Map/],
    [{ a: [0, new Set([1])] }, /\.a\[1\] is of type Set/],
    [{ 'odd name': NaN }, /\["odd name"\] is NaN/],
    [{ a: -Infinity }, /\.a is -Infinity/],
    [{ a: 1n }, /\.a is a bigint/],
    [{ a: () => {} }, /\.a is a function/],
    [{ a: new Uint8Array(1) }, /\.a is of type Uint8Array/],
    [{ a: new Date(NaN) }, /\.a is an invalid Date/],
    [{ a: ['x\ud800'] }, /\.a\[0\] is a string with a lone surrogate/],
    [{ '\udc00': 1 }, /lone surrogate in its name/],
    [cyclic, /\.list\[0\]\.back is cyclic/],
    [new Map(), /is of type Map/],
    [nested(20_000), /nested more than/],
  ];
  const items = db.collection('c');
  await items.create({}, { id: 'i' });
  for (const [value, message] of cases) {
    await refuses(db, () => db.post(value), 'invalid_value', message);
    await refuses(db, () => items.create(value), 'invalid_value', message);
    await refuses(
      db,
      () => items.update('i', (draft) => (draft.inner = value)),
      'invalid_value',
      /^item\.inner/,
    );
  }
});

test('a Date or undefined is stored as JSON.stringify would store it', async (t) => {
  const db = await device(t);
  const shared = { n: 1 };
  const value = {
    at: new Date(0),
    gone: undefined,
    list: [undefined, shared, shared],
    own: { toJSON: () => 'mine' },
    zero: -0,
    odd: { ['__proto__']: { a: 1 } },
  };
  const expected = JSON.parse(JSON.stringify(value));
  assert.deepEqual(fields(await db.get((await db.post(value)).id)), expected);
  const items = db.collection('c');
  assert.deepEqual(fields(await items.create(value, { id: 'a' })), expected);
  await items.update('a', (draft) => Object.assign(draft, { at: new Date(0), own: undefined }));
  assert.deepEqual((await items.history('a'))[1].ops, [{ op: 'del', path: ['own'] }]);
});

test('a closed database refuses every call, after finishing those under way', async (t) => {
  const db = await device(t);
  const items = db.collection('c');
  const writing = db.put({ _id: 'a' });
  await db.close();
  assert.equal((await writing).ok, true);
  const calls = [
    () => db.get('a'),
    () => db.put({ _id: 'b' }),
    () => db.info(),
    () => items.create({}),
    () => items.all(),
    () => db.syncOnce('http://127.0.0.1/db'),
    () => db.destroy(),
    async () => db.subscribe(() => {}),
  ];
  for (const call of calls) await assert.rejects(call, { name: 'database_closed' });
  await db.close();
});

test('a missing IndexedDB and wrong options are named', async () => {
  await assert.rejects(open('a'), { name: 'storage_unavailable', message: /memory/ });
  await assert.rejects(open('', { storage: 'memory' }), { name: 'bad_request' });
  await assert.rejects(open('a', { storage: 'disk' }), { name: 'bad_request', message: /storage/ });
  await assert.rejects(open('a', { storage: 'memory', revsLimit: 0 }), {
    name: 'bad_request',
    message: /revsLimit/,
  });
  await assert.rejects(open('a', { storage: 'memory', collections: { c: { merge: { a: 'text' } } } }), {
    message: /not a merge rule/,
  });
});

test('an unreachable server or a bad URL is named, without the password', async (t) => {
  const db = await device(t);
  await db.put({ _id: 'a' });
  const host = `127.0.0.1:${await freePort()}`;
  const url = `http://al:hunter2@${host}/db`;
  const lacksPassword = /^(?!.*hunter2)/s;
  for (const method of ['pull', 'push', 'syncOnce'])
    await refuses(db, () => db[method](url), 'unreachable', lacksPassword);
  assert.equal(await db.pending(url), 1);
  for (const bad of [`al:hunter2@${host}/db`, `http://al:hunter2#@${host}/db`, `${url}?key=hunter2`, 7]) {
    await refuses(db, () => db.pull(bad), 'bad_request', lacksPassword);
  }
  await refuses(db, () => db.pull(url, { headers: { secret: 'hunter2\n!' } }), 'bad_request', lacksPassword);
  await refuses(db, () => db.pull(url, { auth: { token: 'hunter2\n' } }), 'bad_request', lacksPassword);
  await refuses(
    db,
    () => db.pull(url, { auth: () => Promise.reject(new Error('hunter2')) }),
    'unauthorized',
    lacksPassword,
  );
  await refuses(db, () => db.pull(url, { scopes: 'al' }), 'bad_request', /scopes/);
  await refuses(db, () => db.pull(db), 'bad_request', /itself/);
});

test('a selector with an undefined condition is refused, since it would match too much', async () => {
  const [db, other] = [await open('a', { storage: 'memory' }), await open('b', { storage: 'memory' })];
  const options = { selector: { owner: undefined } };
  const refusal = { name: 'invalid_value', message: /selector\.owner is undefined/ };
  await assert.rejects(db.changes(options), refusal);
  await assert.rejects(db.pull(other, options), refusal);
});
