import assert from 'node:assert/strict';
import { test } from 'node:test';
import { text } from 'settee';
import { validator } from 'settee/validator';
import { createDatabase } from '../support/couch.js';
import { changesOf } from '../support/dense.js';
import { device, fixture } from '../support/helpers.js';

const OPTIONS = { collections: { c: { merge: { body: text() } } } };

async function setUp(t) {
  const [remote, db] = [await createDatabase(t), await device(t, OPTIONS)];
  const items = db.collection('c');
  await items.create({ body: '' }, { id: 'i' });
  async function type(letters, meta) {
    let index = (await items.get('i')).body.length;
    for (const letter of letters) await items.splice('i', ['body'], index++, 0, letter, { meta });
  }
  async function pulled() {
    const other = await device(t, OPTIONS);
    await other.pull(remote.url);
    return other.collection('c');
  }
  const formats = async () => (await remote.documents()).map((record) => record.settee).sort();
  return { remote, db, items, type, pulled, formats, sync: () => db.syncOnce(remote.url) };
}

test('typing costs the server a few bytes a keystroke, and keeps every id, time and meta', async (t) => {
  const { remote, db, items, type, pulled, sync } = await setUp(t);
  await remote.put(validator());
  await type('The quick brown fox. '.repeat(150), { device: 'phone' });
  await type('one\ntwo\nthree');
  await items.update('i', (draft) => void (draft.body = draft.body.replace('two', 'two more')));
  await items.splice('i', ['body'], 3153, 1, '');
  await db.compact();
  await sync();
  const [records, history] = [await remote.documents(), await items.history('i')];
  assert.ok(JSON.stringify(records).length < 3 * history.length, `${JSON.stringify(records).length} bytes`);
  const byId = (changes) => new Map(changes.map((change) => [change.id, change]));
  assert.deepEqual(byId(records.flatMap(changesOf)), byId(history));

  const other = await pulled();
  assert.deepEqual(await other.history('i'), history);
  await other.cancel('i', history[1].id);
  assert.match((await other.get('i')).body, /^he quick/);
});

for (const [name, install] of Object.entries({
  'refuses dense packs': (remote) => remote.put(validator({ dense: false })),
  'crashes on them': (remote) => remote.validate('function (doc) { doc._deleted || doc.changes.length; }'),
})) {
  test(`a server whose validator ${name} gets the same changes plain`, async (t) => {
    const { remote, db, items, type, pulled, formats, sync } = await setUp(t);
    await install(remote);
    await sync();
    await type('word '.repeat(40));
    await db.compact();
    assert.equal((await sync()).refused, 0);
    await db.compact();
    await sync();
    assert.deepEqual([await formats(), await db.refused(), await db.pending(remote.url)], [[1], [], 0]);
    assert.deepEqual(await (await pulled()).history('i'), await items.history('i'));

    const { update_seq } = await remote.ask('GET', '');
    await db.compact();
    await sync();
    assert.equal(parseInt((await remote.ask('GET', '')).update_seq), parseInt(update_seq));
  });
}

test('unsent values go plain first, so a validator judges them even in a long pack', async (t) => {
  const { remote, db, items, type, pulled, sync } = await setUp(t);
  await remote.validate(`function (doc) {
    if (JSON.stringify(doc.changes || []).indexOf('"closed"') >= 0) throw { forbidden: 'no' };
  }`);
  await type('word '.repeat(40));
  await items.update('i', (draft) => void (draft.state = 'closed'));
  await db.compact();
  assert.equal((await sync()).refused, 1);
  const { body, state } = await (await pulled()).get('i');
  assert.deepEqual([body, state], ['word '.repeat(40), undefined]);
});

test('a validator can refuse typing by the paths and meta of a dense pack', async (t) => {
  const { remote, db, type, pulled, sync } = await setUp(t);
  await remote.validate(`function (doc) {
    var metas = doc.metas || (doc.changes || []).map(function (change) { return change.meta; });
    if (metas.indexOf('intruder') >= 0) throw { forbidden: 'no' };
  }`);
  await sync();
  await type('word '.repeat(40), 'member');
  await type('!', 'intruder');
  await sync();
  const [{ changes }] = await db.refused();
  assert.deepEqual(
    [changes.map(({ meta }) => meta), (await (await pulled()).get('i')).body],
    [['intruder'], 'word '.repeat(40)],
  );
});

test('the validator checks what it can of a dense pack', async (t) => {
  const remote = await createDatabase(t);
  await remote.put(validator());
  const { records } = fixture('merge-format-2.json');
  assert.deepEqual(await remote.bulk(records, { new_edits: false }), []);
  const flaws = [
    { dense: 'not base64!!' },
    { paths: [[['k']]] },
    { metas: 1 },
    { changes: [] },
    { erase: true },
  ];
  const pack = records.find((record) => record.settee === 2);
  const malformed = flaws.map((flaw, index) => ({
    ...pack,
    ...flaw,
    _id: `~:c:x:${String(index).repeat(32)}`,
  }));
  assert.deepEqual(
    (await remote.bulk(malformed, { new_edits: false })).map(({ error }) => error),
    flaws.map(() => 'forbidden'),
  );
  assert.throws(() => validator({ dense: 'no' }), { name: 'bad_request' });
});

test('trimming removes deleted text and overwritten values from the server and from exports', async (t) => {
  const { remote, db, items, type, pulled, sync } = await setUp(t);
  const rows = Array.from({ length: 40 }, (_, n) => ({ n, code: n === 7 ? '秘 in a row' : 'open' }));
  await type('kept 秘密');
  const { _version } = await items.update('i', (draft) => void Object.assign(draft, { pin: '秘', rows }));
  await sync();
  await items.update('i', (draft) => void (draft.filler = 'f'.repeat(300_000)));
  await items.splice('i', ['body'], 4, 3, '');
  await items.update('i', (draft) => void (draft.pin = draft.rows[7].code = 'new'));
  await sync();
  const onServer = async () => JSON.stringify((await remote.documents()).map(changesOf)).includes('秘');

  await db.compact({ trimBefore: 1 });
  await sync();
  assert.equal(await onServer(), true);
  await db.compact({ trimBefore: Date.now() + 1 });
  await sync();
  assert.equal(await onServer(), false);
  await assert.rejects(items.get('i', { version: _version }), { name: 'version_unavailable' });
  await assert.rejects(items.splice('i', ['body'], 0, 0, 'x', { version: _version }), {
    name: 'version_unavailable',
  });

  const copy = await device(t, OPTIONS);
  await copy.import(db.export());
  for (const other of [copy.collection('c'), await pulled()]) {
    assert.deepEqual(await other.get('i'), await items.get('i'));
    assert.equal(JSON.stringify(await other.history('i')).includes('秘'), false);
  }
});

test('a damaged pack is kept and reported, and the rest of the item still syncs', async (t) => {
  const { remote, db, items, sync } = await setUp(t);
  const pack = fixture('merge-format-2.json').records.find((record) => record.settee === 2);
  await remote.bulk([{ ...pack, _id: `~:c:i:${'0'.repeat(32)}`, dense: pack.dense.slice(0, 40) }], {
    new_edits: false,
  });
  await sync();
  const [{ kind, reason }] = await db.problems();
  assert.deepEqual(
    [kind, reason, (await items.get('i')).body],
    ['unusable', 'its dense pack is damaged', ''],
  );
  assert.equal((await remote.ids()).length, 2);
});
