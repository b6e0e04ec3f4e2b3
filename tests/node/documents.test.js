import assert from 'node:assert/strict';
import { test } from 'node:test';
import { device, eventually, fields, fixture } from '../support/helpers.js';

const hash = (letter) => letter.repeat(32);
const revision = (id, start, ids, rest) => ({
  _id: id,
  _revisions: { start, ids: [...ids].map(hash) },
  ...rest,
});

test('all the revision trees recorded from CouchDB hold', async (t) => {
  const { cases } = fixture('revtrees.json');
  assert.equal(cases.length, 150);
  for (const { id, revs_limit, writes, expect } of cases) {
    const db = await device(t, { revsLimit: revs_limit });
    for (const write of writes) assert.deepEqual(await db.bulkDocs([write], { new_edits: false }), []);
    const [{ changes, deleted = false }] = (await db.changes()).results;
    const winner = await db.get(id, {
      rev: changes[0].rev,
      revs: true,
      conflicts: true,
      deleted_conflicts: true,
    });
    const leaves = (await db.get(id, { open_revs: 'all', revs: true })).map(({ ok }) => ({
      rev: ok._rev,
      deleted: ok._deleted ?? false,
      depth: ok._revisions.ids.length,
    }));
    const missing =
      (await db.revsDiff({ [id]: [...new Set(writes.map((write) => write._rev))] }))[id]?.missing ?? [];
    const found = {
      winner: winner._rev,
      deleted,
      conflicts: winner._conflicts ?? [],
      deleted_conflicts: winner._deleted_conflicts ?? [],
      revisions: winner._revisions,
      leaves: leaves.sort((left, right) => (left.rev < right.rev ? -1 : 1)),
      missing: missing.sort(),
    };
    assert.deepEqual(found, expect, id);
  }
});

test('a document is created, updated, deleted and created again', async (t) => {
  const db = await device(t);
  const first = await db.put({ _id: 'a', n: 1 });
  assert.match(first.rev, /^1-[0-9a-f]{32}$/);
  assert.deepEqual(await db.get('a'), { _id: 'a', _rev: first.rev, n: 1 });
  const second = await db.put({ _id: 'a', _rev: first.rev, n: 2 });
  assert.equal((await db.get('a', { rev: first.rev })).n, 1);
  const tombstone = await db.remove('a', second.rev);
  await assert.rejects(db.get('a'), { name: 'not_found', status: 404, reason: 'deleted' });
  await assert.rejects(db.get('b'), { name: 'not_found', status: 404, reason: 'missing' });
  await assert.rejects(db.put({ _id: 'a', _rev: tombstone.rev }), { name: 'conflict' });
  assert.match((await db.put({ _id: 'a', n: 3 })).rev, /^4-/);
  const { _revs_info } = await db.get('a', { revs_info: true });
  assert.deepEqual(
    _revs_info.map(({ status }) => status),
    ['available', 'deleted', 'available', 'available'],
  );
  assert.deepEqual(await db.info(), {
    db_name: 'test',
    doc_count: 1,
    doc_del_count: 0,
    update_seq: 4,
    storage: 'memory',
    collections: {},
  });
});

test('generated ids are short, and sort by creation time', async (t) => {
  const db = await device(t);
  const ids = (await db.bulkDocs(Array.from({ length: 500 }, () => ({})))).map(({ id }) => id);
  for (let count = 0; count < 50; count++)
    ids.push((await db.post({})).id, (await db.collection('c').create({}))._id);
  assert.ok(ids.every((id) => /^[0-9a-z]{22}$/.test(id)));
  assert.deepEqual([...new Set(ids)].sort(), ids);
});

test('bulkDocs reports each conflict in its place, and writes the rest', async (t) => {
  const db = await device(t);
  await db.put({ _id: 'taken' });
  const results = await db.bulkDocs({ docs: [{ _id: 'a' }, { _id: 'taken' }, { _id: 'a' }, { _id: 'b' }] });
  assert.deepEqual(
    results.map((result) => result.ok ?? result.name),
    [true, 'conflict', 'conflict', true],
  );
  assert.ok(results[1] instanceof Error);
  assert.deepEqual([results[1].id, results[1].status, results[1].error], ['taken', 409, true]);
  assert.equal((await db.info()).doc_count, 3);
});

test('upserts that race all count', async (t) => {
  const db = await device(t);
  await Promise.all(
    Array.from({ length: 30 }, () => db.upsert('n', (doc) => ({ ...doc, n: (doc.n ?? 0) + 1 }))),
  );
  let interfered = false;
  await db.upsert('n', async (doc) => {
    if (!interfered) interfered = await db.put({ ...doc, other: true });
    return { ...doc, n: doc.n + 1 };
  });
  assert.deepEqual(fields(await db.get('n')), { n: 31, other: true });
  assert.equal((await db.upsert('n', () => false)).updated, false);
});

test('allDocs pages through ids in the order recorded from CouchDB', async (t) => {
  const order = fixture('collation.json').all_docs_order;
  const db = await device(t);
  await db.bulkDocs([...order].reverse().map((_id) => ({ _id })));
  await db.put({ _id: '_local/hidden' });
  await db.collection('hidden').create({});
  const ids = async (options) => (await db.allDocs(options)).rows.map((row) => row.id);
  assert.deepEqual(await ids(), order);
  assert.deepEqual(
    await ids({ startkey: order[10], endkey: order[20], skip: 2, limit: 5 }),
    order.slice(12, 17),
  );
  assert.deepEqual(
    await ids({ startkey: order[20], endkey: order[17], descending: true, inclusive_end: false }),
    order.slice(18, 21).reverse(),
  );
  assert.deepEqual(await ids({ key: order[3] }), [order[3]]);

  const { rev } = await db.remove(await db.get(order[0]));
  const { rows, total_rows } = await db.allDocs({ keys: [order[1], 'absent', order[0]], include_docs: true });
  assert.equal(total_rows, order.length - 1);
  assert.equal(rows[0].doc._id, order[1]);
  assert.deepEqual(rows.slice(1), [
    { key: 'absent', error: 'not_found' },
    { id: order[0], key: order[0], value: { rev, deleted: true }, doc: null },
  ]);
  assert.deepEqual(await ids({ limit: 1 }), [order[1]]);
});

test('bulkGet and revsDiff answer as a replicator expects', async (t) => {
  const db = await device(t);
  await db.bulkDocs([revision('a', 2, 'ba', { n: 1 }), revision('a', 3, 'dca', { n: 2 })], {
    new_edits: false,
  });
  const [root, loser, winner] = [`1-${hash('a')}`, `2-${hash('b')}`, `3-${hash('d')}`];
  const revs = async (docs, options) =>
    (await db.bulkGet({ docs, ...options })).results.map(({ docs }) =>
      docs.map(({ ok, error }) => ok?._rev ?? error.error),
    );
  assert.deepEqual(await revs([{ id: 'a' }, { id: 'a', rev: loser }, { id: 'a', rev: root }, { id: 'b' }]), [
    [winner, loser],
    [loser],
    ['not_found'],
    ['not_found'],
  ]);
  assert.deepEqual(await revs([{ id: 'a', rev: root }], { latest: true }), [[winner, loser]]);
  assert.deepEqual(await db.revsDiff({ a: [root, '3-x'], b: ['1-x'] }), {
    a: { missing: ['3-x'], possible_ancestors: [loser] },
    b: { missing: ['1-x'] },
  });
  assert.deepEqual(await db.get('a', { open_revs: ['9-x'] }), [{ missing: '9-x' }]);
});

test('the feed lists each document once, at its latest write', async (t) => {
  const db = await device(t);
  const [a] = await db.bulkDocs([{ _id: 'a' }, { _id: 'b', n: 1 }, { _id: 'c' }]);
  await db.remove('a', a.rev);
  await db.collection('hidden').create({});
  const { results, last_seq } = await db.changes({ include_docs: true });
  assert.deepEqual(
    results.map(({ id, seq, deleted }) => [id, seq, deleted]),
    [
      ['b', 2, undefined],
      ['c', 3, undefined],
      ['a', 4, true],
    ],
  );
  assert.equal(results[0].doc.n, 1);
  assert.deepEqual((await db.changes({ since: last_seq })).results, []);
  assert.equal((await db.changes({ since: 2, limit: 1 })).last_seq, 3);
  assert.deepEqual(
    (await db.changes({ doc_ids: ['c', 'a'], descending: true })).results.map(({ id }) => id),
    ['a', 'c'],
  );
});

test('a subscriber hears of every later change, until it stops', async (t) => {
  const db = await device(t);
  await db.put({ _id: 'before' });
  const [fresh, all] = [[], []];
  const stop = db.subscribe((change) => fresh.push(change.id));
  db.subscribe((change) => all.push(change.doc._id), { since: 0, include_docs: true });
  await db.bulkDocs(Array.from({ length: 1200 }, (_, index) => ({ _id: `d${index}` })));
  await eventually(() => fresh.length === 1200);
  stop();
  await db.put({ _id: 'after' });
  await eventually(() => all.at(-1) === 'after');
  assert.deepEqual(all, ['before', ...fresh, 'after']);
});

test('local documents have no history, and stay out of the feed', async (t) => {
  const db = await device(t);
  assert.equal((await db.put({ _id: '_local/a', n: 1 })).rev, '0-1');
  await assert.rejects(db.put({ _id: '_local/a', n: 2 }), { name: 'conflict' });
  await db.upsert('_local/a', (doc) => ({ n: doc.n + 1 }));
  assert.deepEqual(await db.get('_local/a'), { _id: '_local/a', _rev: '0-2', n: 2 });
  assert.deepEqual(await db.changes(), { results: [], last_seq: 0 });
  await db.remove('_local/a', '0-2');
  await assert.rejects(db.get('_local/a'), { name: 'not_found' });
});

test('history is stemmed on write, and compaction keeps only the leaves', async (t) => {
  const db = await device(t, { revsLimit: 3 });
  const revs = [];
  for (let n = 0; n < 6; n++) revs.push((await db.put({ _id: 'a', _rev: revs.at(-1), n })).rev);
  await db.bulkDocs([revision('a', 1, 'f', { n: 'loser' })], { new_edits: false });
  assert.equal((await db.get('a', { revs: true }))._revisions.ids.length, 3);
  await assert.rejects(db.get('a', { rev: revs[2] }), { name: 'not_found' });
  assert.equal((await db.get('a', { rev: revs[4] })).n, 4);
  await db.compact();
  await assert.rejects(db.get('a', { rev: revs[4] }), { name: 'not_found' });
  assert.deepEqual(
    (await db.get('a', { open_revs: 'all' })).map(({ ok }) => ok.n),
    [5, 'loser'],
  );
  assert.deepEqual(await db.revsDiff({ a: [revs[4]] }), {});
});

test('purging a leaf shows the next, and purging the last leaves no trace but a notice', async (t) => {
  const db = await device(t);
  await db.bulkDocs([revision('a', 2, 'ba', { n: 1 }), revision('a', 3, 'dca', { n: 2 })], {
    new_edits: false,
  });
  await assert.rejects(db.purge('a', `1-${hash('a')}`), { name: 'bad_request' });
  assert.deepEqual((await db.purge('a', `3-${hash('d')}`)).deletedRevs, [`3-${hash('d')}`, `2-${hash('c')}`]);
  assert.equal((await db.get('a')).n, 1);
  await db.purge('a');
  await assert.rejects(db.get('a'), { reason: 'missing' });
  assert.deepEqual((await db.changes()).results, [
    { id: 'a', seq: 4, changes: [], deleted: true, purged: true },
  ]);
  assert.deepEqual([(await db.info()).doc_count, (await db.allDocs()).rows], [0, []]);
  assert.match((await db.put({ _id: 'a' })).rev, /^1-/);
});

test('attachments go in and out as Blobs, bytes and base64, and survive edits and compaction', async (t) => {
  const db = await device(t);
  const large = Uint8Array.from({ length: 200_000 }, (_, index) => index % 251);
  const _attachments = {
    a: { data: new Blob(['A'], { type: 'text/plain' }) },
    b: { data: btoa('B'), content_type: 'text/x-b' },
  };
  let { rev } = await db.put({ _id: 'd', _attachments });
  await db.putAttachment('d', 'large', rev, large, 'image/x-test');
  await db.putAttachment('twin', 'copy', large);
  ({ rev } = await db.put({ ...(await db.get('d')), title: 'edited' }));
  await db.removeAttachment('d', 'b', rev);
  await db.remove(await db.get('twin'));
  await db.compact();

  const doc = await db.get('d');
  assert.deepEqual(Object.keys(doc._attachments), ['a', 'large']);
  assert.deepEqual(doc._attachments.a, {
    content_type: 'text/plain',
    digest: 'md5-f8VicOenD6gaWTW3Lqy+KQ==',
    length: 1,
    revpos: 1,
    stub: true,
  });
  const blob = await db.getAttachment('d', 'large');
  assert.equal(blob.type, 'image/x-test');
  assert.deepEqual(new Uint8Array(await blob.arrayBuffer()), large);
  assert.equal((await db.get('d', { attachments: true }))._attachments.a.data, btoa('A'));
  assert.equal(
    await (await db.get('d', { attachments: true, binary: true }))._attachments.a.data.text(),
    'A',
  );
  await assert.rejects(db.getAttachment('d', 'b'), { name: 'not_found' });
  await assert.rejects(db.put({ ...doc, _attachments: { other: { stub: true } } }), { name: 'missing_stub' });
  await assert.rejects(db.putAttachment('d', 'late', rev, large), { name: 'conflict' });
});
