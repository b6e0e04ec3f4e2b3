// What consumers and publishers say of who changed what, and the files that publishers copy.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { describe, test } from 'node:test';
import { consume } from 'settee/consumer';
import { publishOnce } from 'settee/publish';
import { createDatabase, request } from '../support/couch.js';
import { device, fields } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';

const by = (name) => ({ meta: { by: name } });
const authors = ({ changes }) => changes.map(({ meta }) => meta?.by);

for (const place of ['device', 'server']) {
  async function setUp(t) {
    const db = await device(t);
    const couch = place === 'server' && (await createDatabase(t));
    const start = (handler, options) =>
      consume(couch ? couch.url : db, 'audit', handler, { collection: 'reports', changes: true, ...options });
    /** Each call is a new consumer, as after a restart. */
    const drain = async (options, onChange = () => {}) => {
      const seen = [];
      if (couch) await db.push(couch.url);
      const consumer = start((change) => (onChange(change), seen.push(change)), options);
      await consumer.settled().finally(() => consumer.stop());
      return Object.defineProperty(seen, 'consumer', { value: consumer });
    };
    return { db, couch, reports: db.collection('reports'), drain };
  }

  describe(`a consumer of a ${place}`, () => {
    test('says what has changed and by whom, once, through packs, a removal and an erasure', async (t) => {
      const { db, reports, drain } = await setUp(t);
      const first = await reports.create({ _id: 'r/1', site: 'A', tags: ['x'] }, by('al'));
      assert.deepEqual(await drain({ info: true }), [
        {
          id: 'r/1',
          collection: 'reports',
          scope: '',
          doc: first,
          info: await reports.info('r/1'),
          changes: await reports.history('r/1'),
          diff: [{ path: [], after: { site: 'A', tags: ['x'] } }],
        },
      ]);

      await reports.update('r/1', (report) => void (report.site = 'B'), by('bo'));
      const second = await reports.update('r/1', (report) => void report.tags.push('y'), by('cy'));
      const [edit] = await drain({ info: true });
      assert.deepEqual([authors(edit), edit.previous, edit.doc], [['bo', 'cy'], first, second]);
      assert.deepEqual(edit.diff, await reports.diff('r/1', first._version));
      assert.equal(edit.info.meta.by, 'cy');

      await db.compact();
      assert.deepEqual(await drain(), []);

      await reports.remove('r/1', by('di'));
      const [removal] = await drain();
      assert.deepEqual([removal.deleted, authors(removal), removal.previous], [true, ['di'], second]);
      assert.deepEqual(removal.diff, [{ path: [], before: fields(second) }]);

      await reports.erase('r/1');
      assert.deepEqual(await drain({ info: true }), [
        { id: 'r/1', collection: 'reports', scope: '', deleted: true, changes: [] },
      ]);
    });

    test('counts a late edit from an offline device, and skips the past when asked', async (t) => {
      const { db, reports, drain } = await setUp(t);
      const offline = await device(t);
      await reports.create({ _id: 'r', a: 1, b: 1 }, by('al'));
      await offline.pull(db);
      await offline.collection('reports').update('r', (report) => void (report.b = 2), by('bo'));
      await reports.update('r', (report) => void (report.a = 2), by('cy'));
      assert.deepEqual(await drain({ since: 'now' }), []);
      await db.pull(offline);
      const [late] = await drain({ since: 'now' });
      assert.deepEqual([authors(late), late.diff], [['bo'], [{ path: ['b'], before: 1, after: 2 }]]);
    });

    test('keeps the changes that failed until they are dismissed, and passes those that do not match', async (t) => {
      const { db, couch, reports, drain } = await setUp(t);
      const edit = (name, state) => reports.update('r', (report) => void (report.state = state), by(name));
      const fail = () => drain({ attempts: 1 }, () => assert.fail('The mail is down.'));
      await reports.create({ _id: 'r', state: 'new' }, by('al'));
      await fail();
      await edit('bo', 'open');
      assert.deepEqual((await drain()).map(authors), [['al', 'bo']]);

      await edit('cy', 'odd');
      const { consumer } = await fail();
      await edit('di', 'draft');
      await consumer.dismiss(await consumer.setAside());
      assert.deepEqual((await drain()).map(authors), [['di']]);

      await edit('ed', 'sent');
      assert.deepEqual(await drain({ selector: { state: 'done' } }), []);
      await edit('flo', 'done');
      assert.equal((await drain({ selector: { state: 'done' } }))[0].previous.state, 'sent');

      const checkpoint = '_local/settee-consumer:audit';
      await (couch ? couch.ask('DELETE', checkpoint) : db.remove(await db.get(checkpoint)));
      assert.equal((await drain())[0].changes.length, 6);
    });

    test('gives the changes alone if the version before them was trimmed, and sees a move', async (t) => {
      const { db, couch, reports, drain } = await setUp(t);
      const id = 'é'.repeat(240);
      await reports.create({ _id: id, pin: 'old' });
      await drain();
      await reports.update(id, (report) => void (report.pin = 'new'), by('bo'));
      if (couch) await db.push(couch.url);
      await db.compact({ trimBefore: Date.now() + 60_000 });
      const [trimmed] = await drain();
      assert.deepEqual([authors(trimmed), trimmed.previous, trimmed.diff], [['bo'], undefined, undefined]);

      await reports.move(id, { to: 'north', ...by('cy') });
      const left = (await drain()).find(({ scope }) => scope === '');
      assert.deepEqual(
        [left.deleted, authors(left), left.diff],
        [true, ['cy'], [{ path: [], before: { pin: 'new' } }]],
      );
    });
  });
}

test('the options about items need a collection, and must be flags', () => {
  const url = 'http://127.0.0.1:1/db';
  assert.throws(() => consume(url, 'c', () => {}, { changes: true }), /`changes` needs a `collection`/);
  assert.throws(() => consume(url, 'c', () => {}, { collection: 'c', info: 'yes' }), /true or false/);
});

async function setUpPublisher(t) {
  const [source, target, db] = [await createDatabase(t), await createDatabase(t), await device(t)];
  const proxy = await Proxy.start(t, target);
  const flush = (options) => db.push(source.url).then(() => publishOnce(source.url, proxy.url, options));
  const read = async (id, name) => {
    const { _attachments } = await target.get(id, 'attachments=true');
    return [Buffer.from(_attachments[name].data, 'base64'), _attachments[name].content_type];
  };
  const names = async (id) => Object.keys((await target.get(id))._attachments ?? {}).sort();
  return { source, target, proxy, db, reports: db.collection('reports'), flush, read, names };
}

test('a publisher says what has changed and by whom, and says the same when it publishes again', async (t) => {
  const { target, db, reports, flush } = await setUpPublisher(t);
  const [progress, options] = [[], { info: true, changes: true }];
  await reports.create({ _id: 'r', site: 'A', phone: '1' }, by('al'));
  await flush({ ...options, onProgress: (step) => progress.push(step) });
  assert.deepEqual(progress.at(-1), { checked: 1, remaining: 0 });
  await reports.update('r', (report) => void (report.site = 'B'), by('bo'));
  await flush(options);
  const published = await target.get('reports:r');
  assert.deepEqual(published.settee_info, await reports.info('r'));
  assert.deepEqual(authors({ changes: published.settee_changes }), ['bo']);
  assert.deepEqual(published.settee_diff, [{ path: ['site'], before: 'A', after: 'B' }]);

  await db.compact();
  await flush({ ...options, rebuild: true });
  assert.deepEqual(await target.get('reports:r'), published);

  await flush({
    ...options,
    transform: (_, { info, previous }) => ({ by: info.meta.by, was: previous.site }),
  });
  const { settee_source, ...members } = fields(await target.get('reports:r'));
  assert.deepEqual([members, settee_source.id], [{ by: 'bo', was: 'A' }, 'r']);
});

test('a publisher copies each file once, and follows its replacement and removal', async (t) => {
  const { target, proxy, db, reports, flush, read, names } = await setUpPublisher(t);
  const [large, options] = [randomBytes(4 * 2 ** 20 + 1), { files: true, documents: true }];
  await reports.create({ _id: 'r', n: 0 });
  await reports.putAttachment('r', 'film', new Blob([large]), { type: 'video/mp4' });
  await reports.putAttachment('r', '%a/"b"', new Blob(['note'], { type: 'text/plain' }));
  await reports.putAttachment('r', 'empty', new Blob([]));
  for (const id of ['a/b', '..']) await db.putAttachment(id, 'x y', new Blob([id], { type: 'text/plain' }));
  await flush({ documents: true });
  assert.deepEqual(await names('reports:r'), []);

  assert.deepEqual(await flush(options), { setAside: [] });
  assert.deepEqual(await read('reports:r', 'film'), [large, 'video/mp4']);
  assert.deepEqual(await read('reports:r', '%25a/"b"'), [Buffer.from('note'), 'text/plain']);
  assert.deepEqual(await read('a/b', 'x y'), [Buffer.from('a/b'), 'text/plain']);
  assert.equal((await target.documents()).find(({ _id }) => _id === '..')._attachments['x y'].length, 2);

  proxy.requests = [];
  await flush({ ...options, rebuild: true });
  assert.deepEqual(proxy.to('_bulk_docs'), []);
  await reports.putAttachment('r', '%a/"b"', new Blob(['NOTE'], { type: 'text/plain' }));
  await reports.removeAttachment('r', 'empty');
  await flush(options);
  assert.ok(proxy.to('_bulk_docs').every(({ sent }) => sent < 2000));
  assert.deepEqual(await names('reports:r'), ['%25a/"b"', 'film']);
  assert.equal(String((await read('reports:r', '%25a/"b"'))[0]), 'NOTE');
});

test('`transform` chooses the files, and one that is missing, forged or too large is reported', async (t) => {
  const { source, target, proxy, reports, flush, read, names } = await setUpPublisher(t);
  await reports.create({ _id: 'r' });
  await reports.putAttachment('r', 'photo', new Blob(['photo']));
  const { _attachments } = await reports.putAttachment('r', 'contract', new Blob(['contract']));
  await flush({ files: true, transform: () => ({}) });
  assert.deepEqual(await names('reports:r'), []);
  await flush({
    files: true,
    transform: (report) => ({ _attachments: { _cover: report._attachments.photo } }),
  });
  assert.deepEqual(await names('reports:r'), ['%5Fcover']);

  const reasons = async () =>
    (await publishOnce(source.url, proxy.url, { files: true })).setAside.map(({ error }) => error.name);
  const blob = `~:reports:r:blob-${_attachments.contract.blob}`;
  const overwrite = (text) => source.edit(blob, { _attachments: { data: { data: btoa(text) } } });
  await overwrite('FORGERY!');
  assert.deepEqual([await reasons(), await names('reports:r')], [['missing_stub'], ['photo']]);

  await overwrite('contract');
  proxy.fail('_bulk_docs', { status: 413, body: { error: 'attachment_too_large', reason: 'contract' } });
  assert.deepEqual([await reasons(), await names('reports:r')], [['too_large'], ['photo']]);

  await overwrite('contract');
  assert.deepEqual([await reasons(), String((await read('reports:r', 'contract'))[0])], [[], 'contract']);

  await reports.remove('r');
  await flush({ files: true });
  assert.equal((await request('GET', `${target.url}/reports:r/photo`)).status, 404);
});
