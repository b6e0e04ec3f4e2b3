// Small answers that must be CouchDB's own, and its replies as files to import.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device } from '../support/helpers.js';

async function both(t, docs, options) {
  const [remote, db] = [await createDatabase(t), await device(t, options)];
  await remote.bulk(docs, { new_edits: !docs[0]._rev });
  await db.pull(remote.url);
  return { remote, db };
}

test('`$regex` matches what CouchDB matches, over bytes and over characters', async (t) => {
  const texts = [...'êéÿµ×Ωж😀a\xa0\x85\u2003Kßª²\v\r¿-]{_', 'école', 'École', 'a-b', 'a b', 'aa', 'a{'];
  const { remote, db } = await both(
    t,
    texts.map((s) => ({ s })),
  );
  const either = String.raw`^\w$ ^\w\w$ ^\W$ \bcole a\B ^[\w-]$ ^[\s-a]$ ^[^\W]$ ^[\S]$ ^\S$ \s ^\h$ ^\v$ ^.$ ^..$ (?i)école
    ^[[:alpha:]]+$ ^[[:lower:]]$ ^[[:upper:]] ^[[:punct:]]$ a\-b a\x20b \Qa-\E ^a{2}$ a{ ] []] \_ ^[à-ÿ]$ (?i)^k \é`;
  const unicode = String.raw`(?i)ω ^\p{L}$ ^\pL$ \P{L} ^\p{Greek}$ [\p{Cyrillic}a] \x{3a9} ^😀$ ^[^a]$`;
  for (const $regex of [
    ...either.split(/\s+/),
    ...`${either} ${unicode}`.split(/\s+/).map((rest) => `(*UTF8)${rest}`),
  ]) {
    const query = { selector: { s: { $regex } }, limit: 100 };
    assert.deepEqual((await db.find(query)).docs, (await remote.ask('POST', '_find', query)).docs, $regex);
  }
});

test("`use_index` takes a design document's index, and warns if there is none", async (t) => {
  const { remote, db } = await both(t, [{ n: 1, m: 1 }], { indexes: { m: ['m'], n: ['n'] } });
  const selector = { n: 1, m: 1 };
  for (const use_index of [['app', 'n'], ['_design/app', 'n'], ['n'], '_design/app/n'])
    assert.equal((await db.explain({ selector, use_index })).index, 'n');
  for (const use_index of [['app', 'other'], '_design/app']) {
    const [ours, theirs] = [
      await db.find({ selector, use_index }),
      await remote.ask('POST', '_find', { selector, use_index }),
    ];
    assert.deepEqual(ours.docs, theirs.docs);
    for (const { warning } of [ours, theirs]) assert.match(warning, /was not used/);
  }
  await assert.rejects(db.find({ selector, use_index: [1] }), { name: 'bad_request' });
});

test('`get` gives a leaf once, and a file with no length beside its data', async (t) => {
  const _attachments = { f: { content_type: 'image/png', data: 'YQ==', revpos: 2 } };
  const { remote, db } = await both(t, [
    { _id: 'd', _rev: '2-b', _revisions: { start: 2, ids: ['b', 'a'] }, _attachments },
  ]);
  assert.deepEqual(
    await db.get('d', { open_revs: ['1-a', '2-b'], latest: true }),
    await remote.get('d', 'open_revs=["1-a","2-b"]&latest=true'),
  );
  assert.deepEqual(await db.get('d', { attachments: true }), await remote.get('d', 'attachments=true'));
});

test('any saved reply that holds documents imports as just those, and any other is refused', async (t) => {
  const { remote, db } = await both(t, [
    { _id: 'a', n: 1 },
    { _id: 'b', n: 2, results: [{ id: 1 }] },
  ]);
  const expected = (await db.allDocs({ include_docs: true })).rows;
  const views = {
    n: { map: 'function (doc) { emit(doc.n); emit(0, { _id: "nobody" }); }', reduce: '_count' },
  };
  await remote.put({ _id: '_design/d', views });
  const headers = {
    authorization: `Basic ${btoa(Object.values(remote.admin).join(':'))}`,
    accept: 'application/json',
    'content-type': 'application/json',
  };
  const save = async (path, body) =>
    (
      await fetch(`${remote.bareUrl}/${path}`, {
        method: body ? 'POST' : 'GET',
        headers,
        body: JSON.stringify(body),
      })
    ).text();
  const [rows, ids] = [{ include_docs: true, reduce: false }, ['a', 'b', 'c']];
  const feed = '_changes?include_docs=true&filter=_doc_ids';
  const files = [
    await save('_design/d/_view/n?update_seq=true', rows),
    await save('_design/d/_view/n/queries', { queries: [rows, { ...rows, limit: 0 }] }),
    await save('_all_docs?include_docs=true', { keys: ids }),
    await save('_find', { selector: {}, execution_stats: true }),
    await save(feed, { doc_ids: ids }),
    await save(`${feed}&feed=continuous&timeout=1`, { doc_ids: ids }),
    await save('_bulk_get?revs=true', { docs: ids.map((id) => ({ id })) }),
    (await save('a?open_revs=all')) +
      (await save('b')) +
      (await save('c?open_revs=["1-c"]')) +
      (await save('_changes?since=now')),
  ];
  const sortNames = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  const reformatted = files.slice(0, 5).map((file) => JSON.stringify(JSON.parse(file), sortNames, 2));
  for (const file of [...files, ...reformatted]) {
    const target = await device(t);
    await target.import(file);
    assert.deepEqual((await target.allDocs({ include_docs: true })).rows, expected, file);
  }

  const target = await device(t);
  for (const [file, message] of [
    [await save('_design/d/_view/n?reduce=false'), /include_docs=true/],
    [await save('_design/d/_view/n?group=true'), /include_docs=true/],
    [await save('_changes'), /include_docs=true/],
    [await save('_design/none/_view/n'), /the error `not_found`/],
    [await save('_bulk_docs', { docs: [{}] }), /reply to a write/],
  ])
    await assert.rejects(target.import(file), { name: 'bad_request', message }, file);
  assert.equal((await target.info()).update_seq, 0);
});
