import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { counter, rows, set, text } from 'settee';
import { createDatabase } from '../support/couch.js';
import { device, fields } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const NO_BAD = 'function (doc) { if (toJSON(doc).indexOf("bad!") >= 0) throw { forbidden: "It is bad." }; }';
const options = {
  collections: { c: { merge: { body: text(), n: counter(), tags: set(), tasks: rows('id') } } },
};
const START = { title: 'Roof', body: 'Wet.', n: 0, tags: ['a'], tasks: [{ id: 1, done: false }] };

/** The item `i` is on the server, whose validator forbids "bad!" anywhere. */
async function setUp(t) {
  const [remote, db] = [await createDatabase(t), await device(t, options)];
  await remote.validate(NO_BAD);
  const items = db.collection('c');
  await items.create(START, { id: 'i' });
  await db.push(remote.url);
  const theirs = async (id = 'i', url = remote.url) => {
    const other = await device(t, options);
    await other.pull(url);
    return fields(await other.collection('c').get(id));
  };
  const edit = (change, meta) => items.update('i', (draft) => void change(draft), { meta });
  const ours = async (id = 'i') => fields(await items.get(id));
  return { remote, db, items, edit, ours, theirs, push: () => db.push(remote.url) };
}

test('a refused new item stays readable, editable and in queries, and goes up once it is corrected', async (t) => {
  const { db, items, ours, theirs, push } = await setUp(t);
  const form = await items.create({ title: 'bad!', body: 'Leaks' }, { id: 'new' });
  assert.equal((await push()).refused, 1);
  assert.deepEqual(await items.get('new'), { ...form, _refused: true });
  assert.deepEqual((await items.find({ selector: { _refused: true } })).docs, [await items.get('new')]);

  await items.save({ ...(await items.get('new')), body: 'Leaks a lot' });
  await push();
  const [entry] = await db.refused();
  assert.deepEqual(
    [entry.message, entry.reason, entry.waiting, await theirs('new')],
    [
      'The server refused the creation of the item “new” of “c”. It is bad. 1 later edit waits for it.',
      'It is bad.',
      [entry.changes[1].id],
      undefined,
    ],
  );

  await items.update('new', (draft) => (draft.title = 'Gutter'));
  assert.equal((await push()).refused, 0);
  const expected = { title: 'Gutter', body: 'Leaks a lot' };
  assert.deepEqual([await ours('new'), await theirs('new')], [expected, expected]);
});

test('a photo that is too large holds up no paragraph, is named, and is all that discard drops', async (t) => {
  const { remote, db, items, edit, ours, theirs } = await setUp(t);
  const proxy = await Proxy.start(t, remote);
  const tooLarge = { status: 413, body: { error: 'attachment_too_large', reason: 'data' } };
  proxy.fault = ({ sent }) => (sent > 1e6 ? tooLarge : undefined);
  await items.putAttachment('i', 'roof.jpg', randomBytes(1_200_000));
  await edit((draft) => (draft.body += '\nA paragraph.'));
  await items.putAttachment('i', 'small.jpg', randomBytes(10));
  await db.compact();
  await db.push(proxy.url);

  const [entry, seen] = [(await db.refused())[0], await theirs()];
  assert.deepEqual([seen.body, Object.keys(seen._attachments)], ['Wet.\nA paragraph.', ['small.jpg']]);
  assert.deepEqual(
    [entry.files, entry.reason, entry.message],
    [
      ['roof.jpg'],
      'The file “roof.jpg” (1.2 MB) is larger than the server allows.',
      'The server refused the file “roof.jpg” (1.2 MB) of the item “i” of “c”. It is larger than the server allows.',
    ],
  );
  assert.equal((await items.getAttachment('i', 'roof.jpg')).size, 1_200_000);

  await entry.discard();
  assert.deepEqual(
    [await ours(), await db.refused(), await db.check()],
    [seen, [], { ok: true, faults: [] }],
  );
  assert.ok((await new Response(db.export()).text()).length < 10_000, 'the bytes are gone');

  await items.putAttachment('i', 'again.jpg', randomBytes(1_200_000));
  await db.push(proxy.url);
  await items.removeAttachment('i', 'again.jpg');
  assert.deepEqual([(await db.push(proxy.url)).refused, await ours(), await theirs()], [0, seen, seen]);
});

test('a form whose save was refused is stored once and whole when it is corrected, even after a discard', async (t) => {
  for (const discards of [false, true]) {
    const { db, items, ours, theirs, push } = await setUp(t);
    const form = await items.get('i');
    await items.save(Object.assign(form, { n: 1, body: 'Wet. Very.' }));
    await push();
    await items.save(Object.assign(form, { n: 2, body: 'Wet. Very. Indeed.', title: 'bad!' }));
    assert.equal((await push()).refused, 1);
    if (discards) await (await db.refused())[0].discard();
    for (form.title of ['Good', 'Better']) {
      await items.save(form);
      await push();
      assert.deepEqual([await ours(), await theirs()], [fields(form), fields(form)]);
    }
  }
});

const CORRECTIONS = {
  'a value is overwritten': [(d) => (d.title = 'bad!'), (d) => (d.title = 'Good')],
  'a member is deleted': [(d) => (d.site = { name: 'bad!' }), (d) => delete d.site],
  'a word is deleted': [(d) => (d.body += ' Very bad! indeed.'), (d) => (d.body = 'Wet. Very indeed.')],
  'a text is emptied': [(d) => (d.body = 'bad!'), (d) => (d.body = '')],
  'a tag is removed': [(d) => d.tags.push('bad!', 'fine'), (d) => (d.tags = ['a', 'fine'])],
  'a row is removed': [(d) => d.tasks.push({ id: 2, note: 'bad!' }, { id: 3 }), (d) => d.tasks.splice(1, 1)],
};

for (const [name, [mistake, correction]] of Object.entries(CORRECTIONS))
  test(`a refusal ends by itself when ${name}`, async (t) => {
    const { edit, ours, theirs, push } = await setUp(t);
    await edit(mistake);
    assert.equal((await push()).refused, 1);
    const { _refused, ...expected } = fields(await edit(correction));
    assert.deepEqual(
      [_refused, (await push()).refused, await ours(), await theirs()],
      [true, 0, expected, expected],
    );
  });

test('a form that was read before a correction does not undo it, and its version can be restored', async (t) => {
  const { items, edit, ours, theirs, push } = await setUp(t);
  const form = await edit((d) => ((d.title = 'bad!'), (d.body += ' Very bad!')));
  await push();
  await items.save({ ...form, title: 'Good', body: 'Wet. Very' });
  await push();
  await items.save({ ...form, n: 1 });
  const expected = { ...START, title: 'Good', body: 'Wet. Very', n: 1 };
  assert.deepEqual([(await push()).refused, await ours(), await theirs()], [0, expected, expected]);
  assert.deepEqual(fields(await items.restore('i', form._version)), fields(form));
});

test('cancelling a refused step sends neither, and removing the item gets through', async (t) => {
  const { items, edit, ours, theirs, push } = await setUp(t);
  const { _version } = await edit((d) => ((d.n += 5), (d.body = '')), 'bad!');
  await push();
  await items.cancel('i', _version[0]);
  assert.deepEqual([(await push()).refused, await ours(), await theirs()], [0, START, START]);

  await edit((d) => (d.title = 'bad!'));
  await items.remove('i');
  assert.deepEqual([(await push()).refused, await ours(), await theirs()], [0, undefined, undefined]);
});

test('later edits upload unless they need the refused one, and each counts once after a retry', async (t) => {
  const { remote, db, items, edit, ours, theirs, push } = await setUp(t);
  await edit((d) => (d.tasks.push({ id: 2, note: 'bad!' }), (d.n += 100)));
  const form = await edit((d) => d.n++, 'free');
  await edit((d) => (d.tasks[1].done = true), 'needs the row');
  await edit((d) => (d.n -= 90), 'may correct the step');
  await edit((d) => (d.tasks[0].done = true), 'free');
  const before = await ours();
  await push();
  const [entry] = await db.refused();
  assert.deepEqual(
    [await ours(), await theirs(), entry.changes.slice(1).map(({ meta }) => meta)],
    [
      { ...before, _refused: true },
      { ...START, n: 1, tasks: [{ id: 1, done: true }] },
      ['needs the row', 'may correct the step'],
    ],
  );
  assert.match(entry.message, /an edit to “n” and “tasks” in the item “i”.* 2 later edits wait/);

  await items.save({ ...form, title: 'From a form that was open all along' });
  await remote.validate(undefined);
  await entry.retry();
  await push();
  const expected = { ...before, title: 'From a form that was open all along' };
  assert.deepEqual([await ours(), await theirs(), await items.conflicts('i')], [expected, expected, []]);
});

test('discard keeps what was typed into and beside refused work, unless it is told not to', async (t) => {
  for (const [waiting, kept] of [
    [false, { ...START, body: 'Wet. Before. After.', title: 'Kept' }],
    [true, START],
  ]) {
    const { db, items, edit, ours, theirs, push } = await setUp(t);
    await edit((d) => ((d.body += ' bad!'), d.tasks.push({ id: 2 })));
    await items.splice('i', ['body'], 9, 0, ' After.');
    await items.splice('i', ['body'], 4, 0, ' Before.');
    await edit((d) => ((d.tasks[1].done = true), (d.title = 'Kept')));
    await push();
    const [entry] = await db.refused();
    await assert.rejects(entry.discard({ wating: true }), { name: 'bad_request', message: /`waiting`/ });
    await entry.discard({ waiting });
    assert.deepEqual([(await push()).refused, await ours(), await theirs()], [0, kept, kept]);
  }
});

test('an edit that was carried off in an export, and also sent past a refusal, counts once', async (t) => {
  const { remote, db, edit, ours, theirs, push } = await setUp(t);
  await edit((d) => (d.title = 'bad!'));
  await edit((d) => d.n++);
  const carrier = await device(t, options);
  await carrier.import(db.export());
  await push();
  await remote.validate(undefined);
  await carrier.syncOnce(remote.url);
  await db.syncOnce(remote.url);
  const expected = { ...START, title: 'bad!', n: 1 };
  assert.deepEqual([await ours(), await theirs(), await db.refused()], [expected, expected, []]);
});

test('refusals belong to the server that made them, and are retried in one call', async (t) => {
  const { remote, db, items, edit, ours, theirs, push } = await setUp(t);
  const [lenient, strict] = [await createDatabase(t), await createDatabase(t)];
  await strict.validate(NO_BAD);
  await edit((d) => (d.title = 'bad!'));
  await items.create({ title: 'bad!' }, { id: 'new' });
  await db.put({ _id: 'doc', is: 'bad!' });
  assert.deepEqual(
    [(await push()).refused, (await db.push(lenient.url)).refused, (await db.push(strict.url)).refused],
    [3, 0, 3],
  );
  assert.deepEqual(
    [await theirs('new', lenient.url), await lenient.ids().then((ids) => ids[0])],
    [{ title: 'bad!' }, 'doc'],
  );
  const counts = () =>
    Promise.all(
      [remote.url, lenient.url, strict.url, undefined].map(async (url) => (await db.refused(url)).length),
    );
  assert.deepEqual(await counts(), [3, 0, 3, 3]);

  await remote.validate(undefined);
  assert.deepEqual([await db.retryRefused(remote.url), await db.pending(remote.url)], [3, 3]);
  await push();
  assert.deepEqual([await counts(), await theirs('new')], [[0, 0, 3, 3], { title: 'bad!' }]);
  await db.forgetPeer(strict.url);
  assert.deepEqual(
    [await counts(), await ours('new'), await db.retryRefused()],
    [[0, 0, 0, 0], { title: 'bad!' }, 0],
  );
});

test('a refused erasure leaves the item in view', async (t) => {
  const { remote, db, items, ours, push } = await setUp(t);
  await remote.validate('function (doc) { if (doc.erase) throw { forbidden: "Ask an admin" }; }');
  await items.erase('i');
  await push();
  const [entry] = await db.refused();
  assert.deepEqual(
    [await ours(), entry.message],
    [{ ...START, _refused: true }, 'The server refused the erasure of the item “i” of “c”. Ask an admin.'],
  );
  await entry.discard();
  assert.deepEqual([await ours(), await db.pending(remote.url)], [START, 0]);
});

test('discarding a document keeps an edit that was made after its refusal', async (t) => {
  const { remote, db, push } = await setUp(t);
  await db.put({ _id: 'doc', is: 'bad!' });
  await push();
  const [entry] = await db.refused();
  assert.equal(entry.message, 'The server refused the document “doc”. It is bad.');
  await db.upsert('doc', () => ({ is: 'mended' }));
  await entry.discard();
  await push();
  assert.equal((await remote.get('doc')).is, 'mended');
});

test('a server that refuses everything is not asked about each of many edits, and gets them all later', async (t) => {
  const { remote, db, edit, theirs } = await setUp(t);
  const proxy = await Proxy.start(t, remote);
  await remote.validate('function (doc) { if (!doc._deleted) throw { forbidden: "Closed." }; }');
  for (let step = 0; step < 150; step++) {
    await edit((d) => d.n++);
    await edit((d) => (d.title = `Draft ${step}`));
  }
  await db.push(proxy.url);
  assert.ok(proxy.to('_bulk_docs').length < 50, `${proxy.to('_bulk_docs').length} requests`);
  await remote.validate(undefined);
  await db.retryRefused();
  await db.push(proxy.url);
  assert.deepEqual([await theirs(), await db.refused()], [{ ...START, n: 150, title: 'Draft 149' }, []]);
});

test('a refused large value is corrected, and still costs about its size', async (t) => {
  const [remote, db, other] = [await createDatabase(t), await device(t), await device(t)];
  await remote.validate(NO_BAD);
  const list = Array.from({ length: 400 }, (_, n) => ({ n, title: n === 7 ? 'bad!' : 'fine' }));
  await db.collection('c').create({ list }, { id: 'i' });
  await db.push(remote.url).catch(() => {});
  assert.equal((await db.refused()).length, 1);
  await db.collection('c').update('i', (d) => void (d.list[7].title = 'mended'));
  await db.push(remote.url);
  await other.pull(remote.url);
  list[7].title = 'mended';
  assert.deepEqual(fields(await other.collection('c').get('i')), { list });
  assert.ok(JSON.stringify(await remote.documents()).length < 1.5 * JSON.stringify(list).length);
});
