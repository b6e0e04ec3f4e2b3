import assert from 'node:assert/strict';
import { test } from 'node:test';
import { open } from 'settee';
import { highlight, searchable } from 'settee/search';
import { z } from 'zod';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk } from '../support/backend-suite.js';
import { device, devices, eventually, numbered } from '../support/helpers.js';

const search = searchable(['title', 'body']);
const OPTIONS = { search, collections: { notes: { search } } };
const idsOf = (hits) => hits.map(({ item, doc }) => (item ?? doc)._id);

async function notesWith(t, items, definition = { search }) {
  const notes = (await device(t, { collections: { notes: definition } })).collection('notes');
  await notes.createMany(items);
  return notes;
}

/** The words that a query finds in a text. */
async function finder(t) {
  const notes = await notesWith(t, [{ _id: 'n' }]);
  return async (body, query, options) => {
    await notes.update('n', (draft) => void (draft.body = body));
    const [hit] = await notes.search(query, options);
    assert.notDeepEqual(hit?.matches, []);
    return hit?.matches.map(({ start, end }) => body.slice(start, end)) ?? [];
  };
}

test('rare words, short texts, whole words and boosted fields rank higher', async (t) => {
  const items = [
    { _id: 'long', body: 'a leak somewhere in the old wall' },
    { _id: 'short', body: 'a leak' },
    { _id: 'longer-word', body: 'a leakage somewhere in the old wall' },
    { _id: 'rare', body: 'a crack somewhere in the old wall' },
  ];
  const notes = await notesWith(t, items);
  assert.deepEqual(idsOf(await notes.search('leak')), ['short', 'long', 'longer-word']);
  assert.deepEqual(idsOf(await notes.search('leak', { prefix: false })), ['short', 'long']);
  assert.deepEqual(idsOf(await notes.search('leak', { skip: 1, limit: 1 })), ['long']);
  assert.deepEqual(await notes.search('leak', { limit: 0 }), []);
  assert.deepEqual(await notes.search('leak crack'), []);
  assert.equal(idsOf(await notes.search('leak crack', { match: 'any' }))[0], 'rare');

  const pair = [
    { _id: 'title', title: 'roof', body: 'wall' },
    { _id: 'body', title: 'wall', body: 'roof' },
  ];
  assert.deepEqual(idsOf(await (await notesWith(t, pair)).search('roof')), ['body', 'title']);
  const boosted = { search: searchable(['title', 'body'], { boost: { title: 2 } }) };
  assert.deepEqual(idsOf(await (await notesWith(t, pair, boosted)).search('roof')), ['title', 'body']);
});

test('case and accents count for nothing, and places are those of the stored text', async (t) => {
  const find = await finder(t);
  const same = [
    ['Crème', 'CREME'],
    ['cre\u0300me', 'crème'],
    ['Straße', 'STRASSE'],
    ['İstanbul', 'istanbul'],
    ['ıslak', 'ISLAK'],
    ['Łódź', 'lodz'],
    ['Ærø', 'aero'],
    ['ΟΔΌΣ', 'οδοσ'],
    ['Ёлка', 'елка'],
    ['Việt', 'viet'],
    ['ﬁnal', 'final'],
    ['ＡＢＣ１', 'abc1'],
    ['𝐁𝐨𝐥𝐝', 'bold'],
    ['hy\u00adphen', 'hyphen'],
    ['שָׁלוֹם', 'שלום'],
    ['كِتَاب', 'كتاب'],
    ['किताब', 'किताब'],
    ['한국어', '한국어'.normalize('NFD')],
  ];
  for (const [written, typed] of same) {
    for (const [word, query] of [
      [written, typed],
      [typed, written],
    ])
      assert.deepEqual(await find(`🙂 İİ ß ${word}, x`, query, { prefix: false }), [word], query);
  }
  assert.deepEqual(await find('कुत्ता', 'कित्ता'), []);
  assert.deepEqual(await find('がき', 'かき'), []);
  assert.deepEqual(await find("l'eau de_vie a.b", 'eau vie b'), ['eau', 'vie', 'b']);
  assert.deepEqual(await find('unroofed roof Roofs', 'roo roof'), ['roof', 'Roofs']);
  const long = 'ab'.repeat(100);
  for (const rest of [' x', ' é']) assert.deepEqual(await find(long + rest, long, { prefix: false }), [long]);
});

test('words are found in languages without spaces, at every letter that is typed', async (t) => {
  const find = await finder(t);
  const cases = [
    ['我们在北京的仓库发现了问题', '仓库'],
    ['古いコンピューターを点検しました', 'コンピューター'],
    ['屋根からiPhoneが落ちた', 'iPhone'],
    ['ฉันอาศัยอยู่ในประเทศไทย', 'ประเทศไทย'],
  ];
  for (const [body, word] of cases) {
    assert.equal((await find(body, word)).join(''), word);
    for (let length = 1; length < word.length; length++)
      assert.ok((await find(body, word.slice(0, length))).join('').includes(word), word.slice(0, length));
  }
  assert.deepEqual(await find('我们在北京的仓库', '上海'), []);
  for (const phrase of ['我们的仓库', '𐄀我们的仓库，', '仓库 and some more words. '])
    assert.deepEqual(await find(phrase.repeat(3000), '仓库'), Array(3000).fill('仓库'));
});

test('a query is only ever words', async (t) => {
  const find = await finder(t);
  for (const query of [
    '',
    '  ',
    '.*',
    '(',
    '\\',
    '"',
    '\ud800',
    '\0',
    '🙂',
    'r.of',
    'constructor',
    '__proto__',
  ])
    assert.deepEqual(await find('roof or wall', query), [], query);
  for (const query of ['-roof', '"roof*"', '(roof', '\ud800roof\\', 'roof roof'])
    assert.deepEqual(await find('roof or wall', query), ['roof'], query);
  assert.deepEqual(await find('constructor __proto__', '__proto__ constructor'), ['constructor', 'proto']);
});

test('nested fields, arrays and numbers are searched, and `highlight` cuts their text', async (t) => {
  const item = {
    _id: 'n',
    site: { name: '<b>Roof</b> & roofs', other: 'roof' },
    rows: [{ text: 'wall' }, null, { text: ['x', 'roof'] }],
    all: { deep: { serial: 4711, done: true } },
    'a.b': 'roof',
  };
  const fields = ['site.name', 'rows.text', 'all', 'a\\.b', 'site.name.length', 'toString'];
  const notes = await notesWith(t, [item], { search: searchable(fields) });
  const [hit] = await notes.search('roof 47');
  assert.deepEqual(hit.matches, [
    { field: 'site.name', path: ['site', 'name'], start: 3, end: 7 },
    { field: 'site.name', path: ['site', 'name'], start: 14, end: 19 },
    { field: 'rows.text', path: ['rows', 2, 'text', 1], start: 0, end: 4 },
    { field: 'all', path: ['all', 'deep', 'serial'], start: 0, end: 4 },
    { field: 'a\\.b', path: ['a.b'], start: 0, end: 4 },
  ]);
  assert.deepEqual(await notes.search('true'), []);
  const shown = (path) => highlight(hit, path).map(({ text, matched }) => (matched ? `[${text}]` : text));
  assert.deepEqual(shown('site.name'), ['<b>', '[Roof]', '</b> & ', '[roofs]']);
  assert.deepEqual(shown(hit.matches[2].path), ['[roof]']);
  assert.deepEqual([shown('site.other'), shown('rows'), shown('rows.1.text')], [['roof'], [], []]);

  hit.item.site.name = 'Mended';
  await notes.save(hit.item);
  assert.deepEqual(idsOf(await notes.search('mended')), ['n']);
});

test('a search covers one scope, several or all, and other scopes do not move its scores', async (t) => {
  const notes = await notesWith(t, [{ _id: 'n', body: 'roof' }]);
  const [{ score }] = await notes.search('roof');
  for (const scope of ['north', 'south']) await notes.create({ _id: 'n', body: 'roof' }, { scope });
  const scopesOf = async (options) =>
    (await notes.search('roof', options)).map(({ item }) => item._scope ?? '');
  assert.deepEqual(await scopesOf(), ['']);
  assert.deepEqual(await scopesOf({ scope: 'north' }), ['north']);
  assert.deepEqual(await scopesOf({ scopes: ['', 'south', 'west'] }), ['south', '']);
  assert.deepEqual(await scopesOf({ scopes: '*' }), ['south', 'north', '']);
  assert.deepEqual(await scopesOf({ scopes: [] }), []);
  assert.equal((await notes.search('roof'))[0].score, score);
});

test('an item that is moved, or taken out of the trash, is found once', async (t) => {
  const notes = await notesWith(t, [{ _id: 'n', body: 'roof' }]);
  const found = async () => (await notes.search('roof', { scopes: '*' })).map(({ item }) => item);
  assert.equal((await found()).length, 1);
  await notes.move('n', { to: 'north' });
  assert.deepEqual(await found(), [await notes.get('n', { scope: 'north' })]);
  await notes.remove('n', { scope: 'north' });
  assert.deepEqual(await found(), []);
  await notes.undelete('n', { scope: 'north' });
  assert.deepEqual(await found(), [await notes.get('n', { scope: 'north' })]);
});

test('it follows sync, merges and removal, and skips design and local documents', async (t) => {
  const [here, there] = await devices(t, 2, OPTIONS);
  const [mine, theirs] = [here.collection('notes'), there.collection('notes')];
  await theirs.create({ _id: 'n', title: 'roof', body: 'dry' });
  await there.bulkDocs(['d', '_design/d', '_local/d'].map((_id) => ({ _id, body: 'roof' })));
  assert.deepEqual(idsOf(await there.search('roof')), ['d']);
  await here.syncOnce(there);
  assert.deepEqual(idsOf([...(await mine.search('roof')), ...(await here.search('roof'))]), ['n', 'd']);
  await mine.update('n', (draft) => void (draft.title = 'wall'));
  await theirs.update('n', (draft) => void (draft.body = 'wet'));
  await here.syncOnce(there);
  assert.deepEqual([idsOf(await mine.search('wall wet')), await mine.search('roof')], [['n'], []]);
  await here.remove(await here.get('d'));
  await theirs.remove('n');
  await here.syncOnce(there);
  assert.deepEqual([await mine.search('wall'), await there.search('roof')], [[], []]);
});

test('a live search follows the writes of its scopes', async (t) => {
  const db = await device(t, OPTIONS);
  const notes = db.collection('notes');
  const lives = [notes.live.search('ro'), notes.live.search('ro', { scopes: '*' }), db.live.search('ro')];
  for (const live of lives) t.after(live.subscribe(() => {}));
  const shows = (expected) =>
    eventually(
      () => lives.map((live) => idsOf(live.getSnapshot() ?? [{ doc: { _id: '?' } }])).join('|') === expected,
    );
  await shows('||');
  await notes.create({ _id: 'a', body: 'roof' });
  await shows('a|a|');
  const before = lives[0].getSnapshot();
  await notes.create({ _id: 'b', body: 'room' }, { scope: 'north' });
  await db.put({ _id: 'd', title: 'rope' });
  await shows('a|b,a|d');
  assert.equal(lives[0].getSnapshot(), before);
  await notes.splice('a', ['body'], 0, 0, 'p');
  await shows('|b|d');

  const wrong = notes.live.search('ro', { scopes: 'north' });
  t.after(wrong.subscribe(() => {}));
  assert.equal((await eventually(() => wrong.error)).name, 'bad_request');
});

test('a search ends, and is right, while its hit is written without a pause', async (t) => {
  const notes = await notesWith(t, [...numbered(3000, { body: 'wall' }), { _id: 'n', body: 'roof' }]);
  let isSearching = true;
  const typing = (async () => {
    while (isSearching) await notes.splice('n', ['body'], 0, 0, 'a ');
  })();
  try {
    for (let round = 0; round < 20; round++) {
      const [{ item, matches }, ...rest] = await notes.search('roof');
      assert.deepEqual([item.body.slice(matches[0].start), rest], ['roof', []]);
    }
  } finally {
    isSearching = false;
    await typing;
  }
});

function onOneDisk(t) {
  const disk = new MapDisk();
  const storage = new RowStorage(() => disk.connect());
  const connect = (definition) =>
    device(t, { storage, indexing: 'on-query', collections: { notes: definition } });
  return { disk, connect };
}

test('the index is stored, and another is built for other fields, upgrades or a new version', async (t) => {
  const { connect } = onOneDisk(t);
  const first = await connect({ search });
  await first.collection('notes').createMany(numbered(100, { title: 'roof', text: 'wall' }));
  assert.equal((await first.collection('notes').search('roof')).length, 100);
  const status = { name: '_search', collection: 'notes', type: 'search', rows: 100, progress: 1 };
  const boosted = await connect({ search: searchable(['title', 'body'], { boost: { body: 3 } }) });
  assert.deepEqual(await boosted.indexes(), [status]);

  const upgrades = [({ text, ...rest }) => ({ ...rest, body: text })];
  const schema = z.object({ title: z.string(), body: z.number() });
  for (const definition of [
    { search: searchable(['text']) },
    { search: searchable(['title', 'body'], { version: 2 }), query: 'roof' },
    { search, upgrades, schema },
  ]) {
    const { query = 'wall', ...rest } = definition;
    const db = await connect(rest);
    assert.equal((await db.indexes())[0].rows, 0);
    const hits = await db.collection('notes').search(query);
    assert.equal(hits.length, 100);
    assert.deepEqual(hits[0].item, await db.collection('notes').get('d99'));
  }
  assert.deepEqual(await first.collection('notes').search('wall'), []);

  await (await connect({})).viewCleanup();
  assert.equal((await first.indexes())[0].rows, 0);
  assert.equal((await first.collection('notes').search('roof')).length, 100);
});

test('`compact` takes the words of an erased item off the disk', async (t) => {
  const { disk, connect } = onOneDisk(t);
  const db = await connect({ search });
  const notes = db.collection('notes');
  // Only the index has it in small letters, and no two parts of it are alike, so compression leaves it whole.
  const secret = 'qzjxkvwpyfgb';
  await notes.createMany([{ _id: 'n', body: secret.toUpperCase() }, ...numbered(50, { body: 'roof' })]);
  assert.equal((await notes.search(secret)).length, 1);
  const isOnDisk = () => [...disk.rows.values()].some((row) => Buffer.from(row).includes(secret));
  assert.ok(isOnDisk());
  await notes.erase('n');
  await db.compact();
  assert.ok(!isOnDisk());
  assert.equal((await notes.search('roof')).length, 50);
});

test('wrong definitions and arguments get named errors', async (t) => {
  const wrong = (message) => ({ name: 'bad_request', message });
  for (const fields of [undefined, 'title', [], [''], ['a', 'a'], [1], numbered(33).map(({ _id }) => _id)])
    assert.throws(() => searchable(fields), wrong(/field/));
  for (const boost of [{ b: 2 }, { a: 0 }, { a: NaN }, { a: '2' }, 3])
    assert.throws(() => searchable(['a'], { boost }), wrong(/boost/));
  assert.throws(() => searchable(['a'], { boosts: {} }), wrong(/Did you mean `boost`/));
  for (const search of [['title'], null, true])
    await assert.rejects(open('x', { storage: 'memory', search }), wrong(/settee\/search/));
  assert.throws(() => highlight(null, 'a'), wrong(/hit/));
  assert.throws(() => highlight({ doc: {}, matches: [] }), wrong(/path/));

  const db = await device(t, OPTIONS);
  const notes = db.collection('notes');
  await assert.rejects(db.collection('other').search('a'), wrong(/"other" must be given `search/));
  await assert.rejects((await device(t)).search('a'), wrong(/`open` must be given `search/));
  await assert.rejects(notes.search(), wrong(/must be a string/));
  for (const options of [
    { limit: -1 },
    { skip: 0.5 },
    { prefix: 1 },
    { match: 'or' },
    { scopes: 'a' },
    { fuzzy: 1 },
  ])
    await assert.rejects(notes.search('a', options), wrong(new RegExp(Object.keys(options)[0])));
  await assert.rejects(db.search('a', { scope: 'north' }), wrong(/no option `scope`/));
  await assert.rejects(notes.query('_search'), { name: 'not_found' });
  await db.close();
  await assert.rejects(notes.search('a'), { name: 'database_closed' });
});
