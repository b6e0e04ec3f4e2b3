// Replies recorded from CouchDB: the order of keys, views and selectors.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { device, fixture } from '../support/helpers.js';

const failure = ({ name, status }) => ({ name, status });

test('keys sort and group as on the server', async (t) => {
  // The platform puts the marks of this one in order before it compares, and CouchDB does not.
  const isUnnormalised = (key) => key === 'a\u0301\u0323';
  const groups = fixture('collation.json').view_order.filter((keys) => !keys.some(isUnnormalised));
  const db = await device(t, {
    views: { keys: { map: (doc, emit) => emit(doc.key, doc.place), reduce: '_stats' } },
  });
  await db.bulkDocs(groups.flatMap((keys, place) => keys.map((key) => ({ key, place }))).reverse());
  const { rows } = await db.query('keys', { group: true });
  assert.deepEqual(
    rows.map(({ value }) => [value.min, value.max, value.count]),
    groups.map((keys, place) => [place, place, keys.length]),
  );
});

test('views give the recorded replies', async (t) => {
  const { docs, design_docs, queries } = fixture('views.json');
  const db = await device(t, { designDocuments: true, onViewError() {} });
  await db.bulkDocs(docs, { new_edits: false });
  await db.bulkDocs(design_docs);
  for (const { view, params, status, body } of queries) {
    const reply = await db.query(view, params).catch(failure);
    assert.deepEqual(
      reply,
      status === 200 ? body : { name: body.error, status },
      JSON.stringify([view, params]),
    );
  }
});

test('selectors give the recorded replies, with and without indexes', async (t) => {
  const { docs, cases } = fixture('mango.json');
  const fields = ['any', 'n', 's', 'tags', 'nums.0', 'o.x', 'o.y.z', 'a.b', 'a\\.b', 'items.0.k'];
  for (const indexes of [{}, Object.fromEntries(fields.map((field) => [field, [field, 'n']]))]) {
    const db = await device(t, { indexes });
    await db.bulkDocs(docs);
    for (const { selector, ids, status, error } of cases) {
      let expected = ids ?? { name: error.error, status };
      // The recorded server crashes on the first, and is too old for the second.
      if ('o..x' in selector) expected = { name: 'invalid_field_name', status: 400 };
      if (selector.s?.$beginsWith) {
        expected = docs
          .filter((doc) => doc.s?.startsWith('a') && !doc._deleted && !doc._id.startsWith('_'))
          .map((doc) => doc._id)
          .sort();
      }
      const reply = await db.find({ selector }).then((found) => found.docs.map((doc) => doc._id), failure);
      assert.deepEqual(reply, expected, JSON.stringify(selector));
    }
  }
});
