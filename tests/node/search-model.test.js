// Compares search with a slow, plain one, after random edits in two tabs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'settee';
import { searchable } from 'settee/search';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk, delayed } from '../support/backend-suite.js';
import { device, seeded } from '../support/helpers.js';
import { slowSearch } from '../support/slow-search.js';

const BOOSTS = { title: 2.5, body: 1, 'parts.name': 0.5 };
const search = searchable(Object.keys(BOOSTS), { boost: BOOSTS });
const SCOPES = ['', 'north', 'south'];
const SYLLABLES = 'ka ro le mi t n Ro LE é e\u0301 ñ 7'.split(' ');

function writer(random) {
  const many = (most, make) => Array.from({ length: random.below(most + 1) }, make);
  const word = () => [random.pick(SYLLABLES), ...many(4, () => random.pick(SYLLABLES))].join('');
  const text = (most) => {
    const written = many(most, () => word() + random.pick([' ', ' ', ', ', '-', '\n', ' 🙂'])).join('');
    return random.chance(0.5) ? written : written.replace(/[^\0-\x7f]/gu, '');
  };
  const note = () =>
    random.chance(0.05)
      ? { title: '', body: '…', parts: [] }
      : { title: text(4), body: text(40), parts: many(2, () => ({ name: text(3), other: word() })) };
  const query = () =>
    [word(), ...many(2, word)].map((whole) => whole.slice(0, 1 + random.below(5))).join(' ');
  return { note, query };
}

function assertSame(hits, expected, { skip = 0, limit = Infinity }, label) {
  const nameOf = ({ _scope, _id }) => `${_scope}/${_id}`;
  const byName = new Map(expected.map((hit) => [nameOf(hit.value), hit]));
  const page = expected.slice(skip, skip + limit);
  assert.equal(new Set(hits.map((hit) => nameOf(hit.item ?? hit.doc))).size, page.length, label);
  assert.equal(hits.length, page.length, label);
  for (const [place, { item, doc, score, matches }] of hits.entries()) {
    const own = byName.get(nameOf(item ?? doc));
    assert.deepEqual([item ?? doc, matches], [own?.value, own?.matches], label);
    // Hits with equal scores may come in either order.
    for (const other of [own, page[place]]) assert.ok(Math.abs(score - other.score) < 1e-9, label);
  }
}

async function editItems(db, random, note) {
  const [notes, scope] = [db.collection('notes'), random.pick(SCOPES)];
  const count = random.pick([1, 1, 2, 5, 30, 200]);
  if (random.chance(0.4)) return notes.createMany(Array.from({ length: count }, note), { scope });
  const action = random.pick(['update', 'update', 'splice', 'remove', 'erase']);
  for (const { _id } of (await notes.all({ scope })).filter((_, at, all) =>
    random.chance(count / all.length),
  )) {
    if (action === 'update') await notes.update(_id, (draft) => void Object.assign(draft, note()), { scope });
    else if (action === 'splice') await notes.splice(_id, ['body'], 0, 0, 'ro', { scope });
    else await notes[action](_id, { scope });
  }
}

const allDocuments = async (db) => (await db.allDocs({ include_docs: true })).rows.map(({ doc }) => doc);

async function editDocuments(db, random, note) {
  const count = random.pick([1, 1, 2, 5, 30, 200]);
  if (random.chance(0.4)) return db.bulkDocs(Array.from({ length: count }, note));
  const chosen = (await allDocuments(db)).filter((_, at, all) => random.chance(count / all.length));
  if (random.chance(0.2)) for (const { _id } of chosen) await db.purge(_id);
  else await db.bulkDocs(chosen.map((doc) => ({ ...doc, ...note(), _deleted: random.chance(0.3) })));
}

for (const seed of [1, 2, 3, 4]) {
  const [isOfItems, indexing] = [seed % 2 === 1, seed > 2 ? 'background' : 'on-query'];
  test(`${isOfItems ? 'items' : 'documents'} are found and scored as without an index, seed ${seed}`, async (t) => {
    const [random, disk] = [seeded(seed), new MapDisk()];
    const { note, query } = writer(random);
    const storage = new RowStorage(() => delayed(disk.connect()));
    const connect = () => open('test', { storage, indexing, search, collections: { notes: { search } } });
    const tabs = [await connect(), await connect()];
    t.after(() => Promise.all(tabs.map((db) => db.close())));
    let hitCount = 0;
    for (let step = 0; step < 60; step++) {
      await (isOfItems ? editItems : editDocuments)(random.pick(tabs), random, note);
      if (random.chance(0.1))
        await tabs
          .shift()
          .close()
          .then(async () => tabs.push(await connect()));
      if (random.chance(0.08)) await random.pick(tabs).compact();
      if (random.chance(0.02)) await random.pick(tabs).rebuild();
      if (random.chance(0.2)) continue;
      const scopes = random.pick(['*', ['north'], ['', 'south']]);
      const lists = (scopes === '*' ? SCOPES : scopes).map((scope) =>
        tabs[0].collection('notes').all({ scope }),
      );
      const values = isOfItems ? (await Promise.all(lists)).flat() : await allDocuments(tabs[0]);
      const check = async (db) => {
        const [text, match, prefix] = [query(), random.pick(['all', 'any']), random.chance(0.8)];
        const options = {
          match,
          prefix,
          skip: random.pick([0, 0, 3]),
          limit: random.pick([1, 10, undefined]),
        };
        const hits = await (isOfItems
          ? db.collection('notes').search(text, { ...options, scopes })
          : db.search(text, options));
        assertSame(hits, slowSearch(values, BOOSTS, text, options), options, `step ${step}: ${text}`);
        hitCount += hits.length;
      };
      await Promise.all([...tabs, tabs[0]].map(check));
    }
    assert.ok(hitCount > 500, `only ${hitCount} hits were compared`);
    assert.deepEqual(await tabs[0].check(), { ok: true, faults: [] });
  });
}

test('an index of many blocks, pages and merges gives every word its documents', async (t) => {
  const db = await device(t, { search: searchable(['text']), indexing: 'on-query' });
  const wordOf = (n) => `w${((n * 7919) % 12_000).toString(36).padStart(3, '0')}`;
  const docAt = (n) => ({
    _id: `d${n}`,
    text: `all ${wordOf(n)} ${wordOf(n)}${'x'.repeat(30)} ${wordOf(n + 1)}`,
  });
  const docs = Array.from({ length: 6000 }, (_, n) => docAt(n));
  for (let start = 0; start < docs.length; start += 250) {
    await db.bulkDocs(docs.slice(start, start + 250));
    assert.equal((await db.search('all', { limit: 1 }))[0].doc._id, `d${start + 249}`);
  }
  const check = async () => {
    const values = await allDocuments(db);
    for (const text of ['w', 'w1', 'w5a', `all ${wordOf(77)}`, 'x'])
      assertSame(await db.search(text), slowSearch(values, { text: 1 }, text), {}, text);
    for (const { _id, text } of values) {
      const hits = await db.search(text.split(' ')[2], { prefix: false });
      assert.deepEqual(
        hits.map(({ doc }) => doc._id),
        [_id],
      );
    }
  };
  await check();
  const thinned = (await allDocuments(db)).filter((_, n) => n % 3 > 0);
  await db.bulkDocs(thinned.map((doc) => ({ ...doc, _deleted: true })));
  await db.compact();
  await check();
});
