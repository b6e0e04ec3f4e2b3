// The Yjs provider on one device, and between devices with no server.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { searchable } from 'settee/search';
import { connect, plainText } from 'settee/yjs';
import * as Y from 'yjs';
import { device, eventually, fields, fixture, seeded } from '../support/helpers.js';
import { edit, exported, isDelta, noise, stored } from '../support/yjs.js';

async function withReport(t, options) {
  const db = await device(t, options);
  await db.collection('reports').create({ _id: 'r', title: 'Roof' });
  return db;
}

const deltasOf = async (db) => (await exported(db)).filter(isDelta);

test('edits are stored without a flush, and the item shows nothing of them', async (t) => {
  const db = await withReport(t);
  const [writer, reader] = [await edit(db), await edit(db)];
  const states = [];
  writer.provider.subscribeStatus(({ unsaved }) => states.push(unsaved));
  writer.text.insert(0, 'It leaks 🙂');
  await eventually(() => reader.text.toString() === 'It leaks 🙂' && !writer.provider.status.unsaved);
  assert.deepEqual(states, [false, true, false]);
  assert.deepEqual(fields(await db.collection('reports').get('r')), { title: 'Roof' });
  await Promise.all([writer.provider.close(), reader.provider.close()]);
  assert.equal((await deltasOf(db)).length, 1, 'The reader stored nothing');
  await db.check();
});

test('`connect` comes after a `create` that was not awaited', async (t) => {
  const db = await device(t, { collections: { reports: { upgrades: [(report) => report] } } });
  const creating = db.collection('reports').create({ _id: 'r' });
  await (await edit(db)).type('Early');
  await creating;
  assert.equal(await stored(db), 'Early');
});

test('documents are apart by name, and their updates arrive with the provider as origin', async (t) => {
  const db = await withReport(t);
  const [body, notes, origins] = [await edit(db), new Y.Doc(), []];
  const provider = await connect(db.collection('reports'), 'r', 'notes', notes);
  body.doc.on('afterTransaction', ({ origin, local }) => origins.push([origin, local]));
  notes.getText().insert(0, 'aside');
  await provider.flush();
  await (await edit(db)).type('main');
  await body.provider.flush();
  assert.deepEqual(origins, [[body.provider, false]]);
  assert.deepEqual([body.text.toString(), notes.getText().toString()], ['main', 'aside']);
});

test('what a Y.Doc holds before it is connected is stored, and only once', async (t) => {
  const [db, doc] = [await withReport(t), new Y.Doc()];
  doc.getText().insert(0, 'From before');
  await (await edit(db, {}, doc)).provider.close();
  const first = await exported(db);
  await (await edit(db, {}, doc)).provider.close();
  assert.deepEqual(await exported(db), first);
  doc.getText().delete(0, 5);
  await (await edit(db, {}, doc)).provider.close();
  assert.equal(await stored(db), 'before');
});

test('closing the database or destroying the Y.Doc stores the last edits', async (t) => {
  const db = await withReport(t);
  const destroyed = await edit(db);
  destroyed.text.insert(0, 'last');
  destroyed.doc.destroy();
  await eventually(() => destroyed.provider.status.closed);
  assert.equal(await stored(db), 'last');

  const { text, provider } = await edit(db);
  text.insert(0, 'very ');
  await db.close();
  assert.deepEqual(provider.status, { unsaved: false, error: undefined, scope: '', closed: true });
  await provider.flush();
  await provider.close();
});

test('a failed write is reported and tried again, and nothing is lost', async (t) => {
  let fails = false;
  const meta = () => assert.ok(!fails, 'No user') ?? { by: 'al' };
  const db = await withReport(t, { meta });
  const { provider, type } = await edit(db);
  await type('one ');
  fails = true;
  await assert.rejects(type('two '), /No user/);
  await assert.rejects(provider.close(), /No user/);
  assert.deepEqual([provider.status.unsaved, provider.status.closed], [true, false]);
  assert.match(provider.status.error.message, /No user/);
  fails = false;
  await eventually(() => !provider.status.unsaved);
  assert.equal(provider.status.error, undefined);
  assert.equal(await stored(db), 'one two ');
  assert.deepEqual((await deltasOf(db))[0].changes[0].meta, { by: 'al' });
});

test('unsent updates are merged as they pile up, and the history does not grow with them', async (t) => {
  const [db, random] = [await withReport(t), seeded(1)];
  const { provider, text, type } = await edit(db, { meta: { by: 'al' } });
  for (let count = 0; count < 200; count++) await type(noise(random, 300));
  assert.ok((await deltasOf(db)).length <= 9);
  text.delete(100, text.length - 100);
  await provider.close();
  const deltas = await deltasOf(db);
  assert.ok(JSON.stringify(deltas).length < 1500, 'The deleted text has gone');
  assert.equal(await stored(db), text.toString());
  assert.ok((await db.collection('reports').history('r')).length < 10);
  assert.deepEqual((await db.collection('reports').info('r')).meta, { by: 'al' });
});

test('a Y.Doc without garbage collection keeps its snapshots through merges', async (t) => {
  const [db, words] = [await withReport(t), noise(seeded(2), 3000)];
  const first = await edit(db, {}, new Y.Doc({ gc: false }));
  await first.type(words);
  const snapshot = Y.snapshot(first.doc);
  first.text.delete(0, 3000);
  for (let count = 0; count < 10; count++) await first.type(words);
  await first.provider.close();
  const { doc } = await edit(db, {}, new Y.Doc({ gc: false }));
  assert.equal(Y.createDocFromSnapshot(doc, snapshot).getText().toString(), words);
});

test('the document goes with an export, the trash, a move and an erase', async (t) => {
  const [db, copy] = [await withReport(t), await device(t)];
  const [reports, { provider, type }] = [db.collection('reports'), await edit(db)];
  await type('one ');
  await copy.import(await db.export());
  assert.equal(await stored(copy), 'one ');

  await reports.remove('r');
  await type('two ');
  await assert.rejects(edit(db), { name: 'not_found' });
  await reports.undelete('r');
  await reports.move('r', { to: 'south' });
  await type('three');
  assert.equal(provider.status.scope, 'south');
  assert.equal(await stored(db, { scope: 'south' }), 'one two three');
  assert.ok((await deltasOf(db)).every(({ _id }) => _id.startsWith('~south:')));

  await reports.erase('r', { scope: 'south' });
  await eventually(() => provider.status.error?.name === 'erased');
  await assert.rejects(type('four'), { name: 'erased' });
  await provider.close({ discard: true });
  await assert.rejects(edit(db, { scope: 'south' }), { name: 'erased' });
  assert.deepEqual(await deltasOf(db), []);
});

test('an edit beats a concurrent removal, and trimming and restoring leave the document alone', async (t) => {
  const [here, there] = [await withReport(t), await device(t)];
  const { _version } = await here.collection('reports').get('r');
  await here.syncOnce(there);
  await there.collection('reports').remove('r');
  await (await edit(here)).type('Still needed');
  await here.syncOnce(there);
  assert.equal(await stored(there), 'Still needed');
  await there.collection('reports').restore('r', _version);
  await there.compact({ trimBefore: Date.now() + 1000 });
  await here.syncOnce(there);
  assert.equal(await stored(here), 'Still needed');
});

test('`copy` keeps members for search, and stores only the words that change', async (t) => {
  const db = await withReport(t, { collections: { reports: { search: searchable(['words']) } } });
  const [reports, copy] = [db.collection('reports'), (doc) => ({ words: plainText(doc.getText()) })];
  const { type, text } = await edit(db, { copy });
  await type('the roof is dry. '.repeat(200));
  for (const word of ['gutter', ' ladder', ' chimney']) await type(word);
  assert.deepEqual(
    (await reports.search('chimney')).map(({ item }) => item._id),
    ['r'],
  );
  assert.equal((await reports.get('r')).words, text.toString());
  assert.ok(JSON.stringify((await reports.history('r')).at(-1)).length < 600);
  text.insert(0, 'Unflushed ');
  await eventually(async () => (await reports.get('r')).words.startsWith('Unflushed'));
});

test('copies that merged badly are put right, and a read-only provider writes nothing', async (t) => {
  const [here, there] = [await withReport(t), await device(t)];
  const copy = (doc) => ({ words: plainText(doc.getText()) });
  await here.syncOnce(there);
  const [al, bo] = [await edit(here, { copy }), await edit(there, { copy })];
  await Promise.all([al.type('Al '), bo.type('Bo ')]);
  await bo.provider.close();
  await here.syncOnce(there);

  const [before, viewer] = [await exported(there), await edit(there, { copy, readOnly: true })];
  await viewer.type('Not stored');
  await viewer.provider.close();
  assert.deepEqual(await exported(there), before);

  await al.provider.flush();
  await here.syncOnce(there);
  assert.equal(al.text.length, 6);
  assert.equal((await there.collection('reports').get('r')).words, al.text.toString());
});

test('a `copy` that fails is reported, and the edit is stored all the same', async (t) => {
  const db = await withReport(t);
  for (const copy of [() => 'text', async () => ({}), () => ({ _words: '' })]) {
    const { provider, type } = await edit(db, { copy });
    await assert.rejects(type('x'), ({ name }) => ['bad_request', 'doc_validation'].includes(name));
    assert.ok(provider.status.error);
    await provider.close();
  }
  assert.equal(await stored(db), 'xxx');
});

test('`plainText` puts each block on a line', () => {
  const element = (name, ...children) => {
    const made = new Y.XmlElement(name);
    made.insert(
      0,
      children.map((child) => (typeof child === 'string' ? new Y.XmlText(child) : child)),
    );
    return made;
  };
  const doc = new Y.Doc();
  const [fragment, item] = [
    doc.getXmlFragment('page'),
    (words) => element('listItem', element('paragraph', words)),
  ];
  const line = element('paragraph', 'Ask ', element('mention'), 'now', element('hardBreak'), 'please');
  fragment.insert(0, [line, element('paragraph'), element('bulletList', item('one'), item('two'))]);
  line.get(0).format(0, 2, { bold: true });
  assert.equal(plainText(fragment), 'Ask now\nplease\n\none\ntwo');
  doc
    .getText()
    .applyDelta([
      { insert: 'A ' },
      { insert: { image: 'a.png' } },
      { insert: 'b', attributes: { bold: true } },
    ]);
  assert.equal(plainText(doc.getText()), 'A b');
  assert.throws(() => plainText(doc), { name: 'bad_request' });
});

test('recorded deltas of both types still read', async (t) => {
  const [db, { lines, text }] = [await device(t), fixture('yjs-deltas.json')];
  await db.import(new Blob([lines.map((line) => JSON.stringify(line)).join('\n')]));
  assert.equal(await stored(db), text);
});

test('a damaged delta is reported, is never merged away, and hides nothing else', async (t) => {
  const db = await withReport(t);
  const [header, name] = [(await exported(db))[0], 'a'.repeat(32)];
  const delta = { name: 'body', spans: [['other', 0, 1]], type: 'yjs', data: '////' };
  const change = { id: 'damaged', parents: ['format-2'], at: 1, ops: [], delta };
  const record = { _id: `~:reports:r:${name}`, _rev: `1-${name}`, settee: 1, changes: [change] };
  await db.import(
    new Blob([[header, record, { settee_export: 'end' }].map((line) => JSON.stringify(line)).join('\n')]),
  );
  const first = await edit(db);
  assert.equal(first.provider.status.error.name, 'unsupported_format');
  for (let count = 0; count < 12; count++) await first.type('x'.repeat(2100));
  await first.provider.close();
  assert.equal((await edit(db)).text.length, 12 * 2100);
  assert.ok((await deltasOf(db)).some(({ _id }) => _id === record._id));
});

test('bad arguments are refused by name', async (t) => {
  const db = await withReport(t);
  const [reports, doc] = [db.collection('reports'), new Y.Doc()];
  for (const [pattern, ...args] of [
    [/takes a collection/, db, 'r', 'body', doc],
    [/takes a collection/, undefined, 'r', 'body', doc],
    [/id/, reports, 7, 'body', doc],
    [/name/, reports, 'r', '', doc],
    [/name/, reports, 'r', doc],
    [/two copies of Yjs/, reports, 'r', 'body', {}],
    [/Did you mean `readOnly`/, reports, 'r', 'body', doc, { readonly: true }],
    [/`copy` must be a function/, reports, 'r', 'body', doc, { copy: 'words' }],
    [/scope/, reports, 'r', 'body', doc, { scope: 1 }],
    [/does not exist/, reports, 'unknown', 'body', doc],
  ])
    await assert.rejects(connect(...args), (error) => error.status >= 400 && pattern.test(error.message));
  await db.close();
  await assert.rejects(connect(reports, 'r', 'body', doc), { name: 'database_closed' });
});
