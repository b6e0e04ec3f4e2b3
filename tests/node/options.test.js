// No option is ignored: each call refuses a name that it does not know, and the feed's filters work.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { keyPrefix, open } from 'settee';
import { useDatabase, useLive } from 'settee/react';
import { device, eventually, numbered } from '../support/helpers.js';

const map = (doc, emit) => emit(doc._id);
const DEFINITIONS = { views: { v: { map } }, collections: { c: { views: { v: { map } }, timeline: true } } };
const failureOf = (live) =>
  new Promise((_, reject) => live.subscribe(() => live.error && reject(live.error)));

/** Each call that takes options, with one of their names. */
function calls(db) {
  const [items, stream] = [db.collection('c'), db.stream('c', 's')];
  const opening = async (options) => (await open('o', { storage: 'memory', ...options })).close();
  const queries = (source) => [
    ['startkey', (options) => source.query('v', options)],
    ['startkey', (options) => source.page('v', { limit: 1, ...options })],
    ['limit', (options) => source.find({ selector: {}, ...options })],
    ['limit', (options) => source.explain({ selector: {}, ...options })],
    ['limit', (options) => failureOf(source.live.query('v', options))],
    ['limit', (options) => failureOf(source.live.find({ selector: {}, ...options }))],
  ];
  return [
    ['revsLimit', opening],
    ['merge', (c) => opening({ collections: { c } })],
    ['reduce', (options) => opening({ views: { v: { map, ...options } } })],
    ['events', (options) => opening({ collections: { c: { views: { v: { map, ...options } } } } })],
    ['fields', (i) => opening({ indexes: { i } })],
    ['conflicts', (options) => db.get('a', options)],
    ['conflicts', (options) => failureOf(db.live.get('a', options))],
    ['new_edits', (options) => db.bulkDocs([{}], options)],
    ['new_edits', (options) => db.bulkDocs({ docs: [{}], ...options })],
    ['latest', (options) => db.bulkGet({ docs: [], ...options })],
    ['rev', (options) => db.bulkGet({ docs: [{ id: 'a', ...options }] })],
    ['include_docs', (options) => db.allDocs(options)],
    ['include_docs', (options) => failureOf(db.live.allDocs(options))],
    ['doc_ids', (options) => db.changes(options)],
    ['doc_ids', (options) => db.subscribe(() => {}, options)],
    ['rev', (options) => db.getAttachment('a', 'f', options)],
    ['trimBefore', (options) => db.compact(options)],
    ['unsent', (options) => db.export(options)],
    ['descending', (options) => keyPrefix('a', options)],
    ['scope', (options) => db.stream('c', 's', options)],
    ['until', (options) => db.timeline('c', options)],
    ['expectedVersion', (options) => stream.append(1, options)],
    ['after', (options) => stream.events(options)],
    ...queries(db),
    ...queries(items),
  ];
}

test('a misspelt option is refused, with the right name', async (t) => {
  const db = await device(t, DEFINITIONS);
  for (const [name, call] of calls(db)) {
    const message = new RegExp(`no option \`${name}x\`. Did you mean \`${name}\``);
    await assert.rejects(
      async () => call({ [`${name}x`]: 1 }),
      { name: 'bad_request', message },
      String(call),
    );
  }
  assert.equal((await db.info()).update_seq, 0);
});

test('null counts as no options, or is refused by name', async (t) => {
  const db = await device(t, DEFINITIONS);
  for (const [, call] of calls(db).filter(([, call]) => !String(call).includes('failureOf')))
    await (async () => call(null))().catch((error) =>
      assert.match(error.name, /^(bad_request|not_found)$/, String(call)),
    );
  assert.equal((await db.allDocs(null)).rows.length, 2);
  await assert.rejects(db.query('v', 'a'), /as an object/);
});

test('what a call cannot honour is refused, with what takes its place', async (t) => {
  const db = await device(t);
  for (const [call, message] of [
    [() => db.put({ _id: 'a' }, { force: true }), /Use `upsert`/],
    [() => db.post({}, () => {}), /type Function/],
    [() => db.remove('a', '1-a', { force: true }), /no option `force`/],
    [() => db.import('{}', { overwrite: true }), /takes `encryption`/],
    [() => db.changes({ live: true }), /Use `subscribe`/],
    [() => db.changes({ filter: 'app/mine' }), /must be a function/],
    [() => db.subscribe(() => {}, { filter: '_view' }), /must be a function/],
    [() => db.subscribe({ since: 0 }), /takes a function first/],
    [() => db.collection('c').query('v', { attachments: true }), /for plain documents/],
    [() => db.collection('c').find({ selector: {}, conflicts: true }), /for plain documents/],
    [() => db.upsert('a', (doc) => void (doc.n = 1)), /returned nothing/],
    [() => renderToString(createElement(() => useLive(() => db.live.allDocs()))), /array of dependencies/],
    [
      () => renderToString(createElement(() => useDatabase(() => db, { name: 'a' }))),
      /array of dependencies/,
    ],
    [() => open('a', { adapter: 'memory' }), /`storage`/],
  ])
    await assert.rejects(async () => call(), { name: 'bad_request', message });
  assert.equal((await Promise.all(numbered(2).map(db.put, db))).length, 2);
});

test('`doc_ids`, `selector` and `filter` each narrow `changes` and `subscribe`', async (t) => {
  const db = await device(t);
  const filter = (doc) => doc.n % 600 === 1 || doc._deleted;
  const cases = [
    [{ filter }, ['d1', 'd601', 'd1201', 'd2']],
    [{ doc_ids: ['d2', 'd3'] }, ['d3', 'd2']],
    [{ selector: { n: { $gt: 1297 } } }, ['d1298', 'd1299']],
    [{ filter, selector: { n: { $gt: 1 } }, doc_ids: ['d1', 'd3', 'd601'] }, ['d601']],
  ];
  await db.bulkDocs(numbered(1300));
  await db.remove(await db.get('d2'));
  for (const [options, ids] of cases) {
    assert.deepEqual(
      (await db.changes(options)).results.map(({ id }) => id),
      ids,
    );
    const heard = [];
    db.subscribe(({ id }) => heard.push(id), { ...options, since: 0 });
    await eventually(() => heard.length >= ids.length);
    assert.deepEqual(heard, ids);
  }
  const { results, last_seq } = await db.changes({ filter, limit: 2 });
  assert.deepEqual(
    results.map(({ id, doc }) => [id, doc]),
    [
      ['d1', undefined],
      ['d601', undefined],
    ],
  );
  assert.equal((await db.changes({ filter, since: last_seq })).results[0].id, 'd1201');
});

test('a filter that throws or is async fails the call, and ends a subscription', async (t) => {
  const db = await device(t);
  await db.put({ _id: 'a' });
  await assert.rejects(db.changes({ filter: async () => false }), /cannot be async/);
  const filter = (doc) => doc.owner.name;
  await assert.rejects(db.changes({ filter }), TypeError);
  await assert.rejects(
    new Promise((resolve, onError) => db.subscribe(resolve, { since: 0, filter, onError })),
    TypeError,
  );
  assert.equal((await db.changes()).results.length, 1);
});
