// Moves on one device, and between databases with no server.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { counter, open, text } from 'settee';
import { createDraft } from 'settee/forms';
import { connect } from 'settee/yjs';
import * as Y from 'yjs';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk } from '../support/backend-suite.js';
import { device, devices, eventually, fields } from '../support/helpers.js';

const views = { titles: { map: (report, emit) => emit(report.title) } };
const collections = { reports: { merge: { body: text(), visits: counter() }, views, timeline: true } };
const [north, south, away] = [{ scope: 'north' }, { scope: 'south' }, { scope: 'north', to: 'south' }];
const places = async (db) =>
  (await db.collection('reports').all({ scopes: '*' })).map(({ _scope = '' }) => _scope);

async function started(t, options = { collections }) {
  const [db, other] = await devices(t, 2, options);
  const reports = db.collection('reports');
  const first = await reports.create({ _id: 'r', title: 'Gate', body: 'one', visits: 1 }, north);
  await db.syncOnce(other);
  return { db, other, reports, first };
}

test('an item moves with its history and files, and back', async (t) => {
  const { db, reports, first } = await started(t);
  await reports.putAttachment('r', 'f', new Blob(['old']), north);
  const { _version } = await reports.update('r', (report) => void report.visits++, north);
  await reports.putAttachment('r', 'f', new Blob(['new']), north);
  const [before, history] = [await reports.get('r', north), await reports.history('r', north)];

  const moved = await reports.move('r', { ...away, meta: { by: 'al' } });
  assert.deepEqual([fields(moved), moved._scope], [fields(before), 'south']);
  assert.deepEqual([await reports.get('r', south), await reports.get('r', north)], [moved, undefined]);
  const after = await reports.history('r', south);
  assert.deepEqual(
    after.filter(({ move }) => !move),
    history,
  );
  assert.deepEqual(
    after.filter(({ move }) => move).map(({ move, meta, ops }) => [move, meta, ops]),
    [[{ from: 'north', to: 'south' }, { by: 'al' }, []]],
  );
  assert.equal(await (await reports.getAttachment('r', 'f', south)).text(), 'new');
  assert.equal(await (await reports.getAttachment('r', 'f', { ...south, version: _version })).text(), 'old');
  assert.deepEqual(
    (await reports.query('titles', { scopes: '*' })).rows.map(({ scope }) => scope),
    ['south'],
  );
  assert.deepEqual(await db.scopes(), ['south']);

  assert.equal((await reports.restore('r', first._version, south))._scope, 'south');
  assert.deepEqual(fields(await reports.move('r', { scope: 'south', to: 'north' })), fields(first));
  assert.equal((await reports.move('r', { scope: 'north', to: '' }))._scope, undefined);
  assert.deepEqual(await reports.move('r', { to: '' }), await reports.get('r'));
  await db.compact({ trimBefore: Date.now() + 1 });
  await db.rebuild();
  assert.deepEqual([await places(db), (await db.check()).faults, await db.problems()], [[''], [], []]);
});

test('what cannot move, or be done in the old scope, gets a named error', async (t) => {
  const { reports } = await started(t);
  for (const scope of ['taken', 'removed', 'erased']) await reports.create({ _id: 'r' }, { scope });
  await reports.remove('r', { scope: 'removed' });
  await reports.erase('r', { scope: 'erased' });
  const nameOf = (call) =>
    call.then(
      () => 'no error',
      ({ name }) => name,
    );
  for (const [options, name] of [
    [{ ...north, to: 'taken' }, 'conflict'],
    [{ ...north, to: 'removed' }, 'conflict'],
    [{ ...north, to: 'erased' }, 'erased'],
    [{ ...north, to: 'x'.repeat(5000) }, 'invalid_id'],
    [{ scope: 'removed', to: 'south' }, 'not_found'],
    [{ to: 'south' }, 'not_found'],
    [north, 'bad_request'],
    [{ ...north, to: 1 }, 'bad_request'],
    [{ from: 'north', to: 'south' }, 'bad_request'],
    [undefined, 'bad_request'],
  ])
    assert.equal(await nameOf(reports.move('r', options)), name);

  await reports.move('r', away);
  const move = (await reports.history('r', south)).find(({ move }) => move);
  assert.equal(await nameOf(reports.cancel('r', move.id, south)), 'bad_request');
  assert.equal(await nameOf(reports.create({ _id: 'r' }, north)), 'conflict');
  assert.equal(await nameOf(reports.update('r', () => {}, north)), 'not_found');
  assert.equal(await nameOf(reports.move('r', away)), 'not_found');
  await assert.rejects(reports.splice('r', ['body'], 0, 0, 'x', north), /moved to the scope `south`/);
  assert.equal(await reports.seed('r', { title: 'Seed' }, north), undefined);
});

test('a form that was opened before the move saves to the new scope, and counts once', async (t) => {
  const { db, reports } = await started(t);
  const form = await reports.get('r', north);
  await reports.save(Object.assign(form, { visits: 2, body: 'one two' }));
  await reports.move('r', away);
  const saved = await reports.save(Object.assign(form, { visits: 3, body: 'one two three' }));
  assert.deepEqual([saved._scope, saved.visits, saved.body], ['south', 3, 'one two three']);
  assert.deepEqual(await places(db), ['south']);
});

test('a removal follows a concurrent move', async (t) => {
  const { db, other, reports } = await started(t);
  await other.collection('reports').remove('r', north);
  await reports.move('r', away);
  await db.syncOnce(other);
  assert.deepEqual([await places(db), await places(other)], [[], []]);
  const trash = await reports.all({ scopes: '*', removed: true });
  assert.deepEqual(
    trash.map(({ _scope }) => _scope),
    ['south'],
  );
  assert.equal((await reports.undelete('r', south)).title, 'Gate');
});

test('an upgrade that is stored on both sides of a move is one change', async (t) => {
  const [old, db, other] = [
    await device(t),
    ...(await devices(t, 2, {
      collections: { reports: { upgrades: [(report) => ({ ...report, tags: ['a'] })] } },
    })),
  ];
  await old.collection('reports').create({ _id: 'r' }, north);
  for (const one of [db, other]) await one.pull(old);
  assert.deepEqual((await db.collection('reports').move('r', away)).tags, ['a']);
  await db.collection('reports').update('r', (report) => void (report.x = 1), south);
  await other.collection('reports').update('r', (report) => void (report.y = 1), north);
  await db.syncOnce(other);
  assert.deepEqual(fields(await other.collection('reports').get('r', south)), { tags: ['a'], x: 1, y: 1 });
  assert.equal((await db.collection('reports').history('r', south)).filter(({ at }) => at === 0).length, 1);
});

test('a stream moves with its events, and later ones follow', async (t) => {
  const db = await device(t, { collections });
  await db.stream('reports', 's', north).append('a');
  await db.collection('reports').move('s', away);
  await db.stream('reports', 's', north).append('b');
  const values = async (options) => (await db.timeline('reports', options)).map(({ value }) => value);
  assert.deepEqual([await values(north), await values(south)], [[], ['a', 'b']]);
});

test('a long history stays moved through restarts, and another tab sees it', async (t) => {
  const disk = new MapDisk();
  const tab = async () => {
    const db = await open('long', {
      collections: { reports: { merge: { body: text() } } },
      storage: new RowStorage(() => disk.connect()),
    });
    t.after(() => db.close());
    return db;
  };
  const [db, other] = [await tab(), await device(t)];
  const reports = db.collection('reports');
  const type = (count, options) =>
    Promise.all(Array.from({ length: count }, () => reports.splice('r', ['body'], 0, 0, 'x', options)));
  await reports.create({ _id: 'r', body: '' }, north);
  await type(4500, north);
  await db.syncOnce(other);
  const live = (await tab()).collection('reports').live.get('r', south);
  t.after(live.subscribe(() => {}));
  await reports.move('r', away);
  await eventually(() => live.getSnapshot());
  await type(4500, south);
  await other.collection('reports').splice('r', ['body'], 0, 0, 'y', north);
  await (await tab()).syncOnce(other);

  const restarted = await tab();
  assert.deepEqual([await places(restarted), (await restarted.check()).faults], [['south'], []]);
  const back = await restarted.collection('reports').move('r', { scope: 'south', to: 'north' });
  assert.equal(back.body.length, 9001);
  const last = await tab();
  assert.deepEqual([await places(last), (await last.check()).faults], [['north'], []]);
});

test('an item that is handed on through many scopes still takes an edit from the first', async (t) => {
  const { db, other, reports } = await started(t);
  for (let step = 0; step < 24; step++) {
    await reports.move('r', { scope: step === 0 ? 'north' : `s${step}`, to: `s${step + 1}` });
    if (step % 7 === 0) await db.push(await device(t));
  }
  await other.collection('reports').update('r', (report) => void report.visits++, north);
  await db.syncOnce(other);
  assert.deepEqual([await places(db), await places(other)], [['s24'], ['s24']]);
  assert.equal((await reports.get('r', { scope: 's24' })).visits, 2);
});

test('a move counts as the latest change, and leaves nothing in the trash', async (t) => {
  const { reports } = await started(t, { collections, meta: { by: 'al' } });
  const { createdAt } = await reports.info('r', north);
  await reports.move('r', { ...away, meta: { why: 'closer' } });
  const info = await reports.info('r', south);
  assert.deepEqual([info.createdAt, info.meta], [createdAt, { by: 'al', why: 'closer' }]);
  const { results } = await reports.changes({ scopes: '*' });
  assert.deepEqual(results.map(({ scope, removed }) => [scope, removed]).sort(), [
    ['north', true],
    ['south', false],
  ]);
  assert.deepEqual(await reports.all({ scopes: '*', removed: true }), []);
});

test('live lists show a moved item once, in its new scope', async (t) => {
  const { reports } = await started(t);
  const lives = [
    reports.live.all({ scopes: '*' }),
    reports.live.query('titles', { scopes: ['north', 'south'] }),
    reports.live.find({ scopes: '*', selector: { title: 'Gate' } }),
  ];
  const shown = () =>
    lives
      .map((live) => live.getSnapshot())
      .flatMap((value) => value?.rows ?? value?.docs ?? value ?? [])
      .map((row) => row.scope ?? row._scope)
      .join();
  lives.forEach((live) => t.after(live.subscribe(() => {})));
  await eventually(() => shown() === 'north,north,north');
  await reports.move('r', away);
  await eventually(() => shown() === 'south,south,south');
});

test('an export holds a move', async (t) => {
  const { db, reports } = await started(t);
  await reports.putAttachment('r', 'f', new Blob(['file']), north);
  const [moved, copy] = [await reports.move('r', away), await device(t)];
  await copy.import(db.export());
  assert.deepEqual(await copy.collection('reports').all({ scopes: '*' }), [moved]);
  assert.equal(await (await copy.collection('reports').getAttachment('r', 'f', south)).text(), 'file');
});

test('a move that only one scope claims gives no hold on the item of another', async (t) => {
  const { db, reports, first } = await started(t);
  const record = (digit, ...changes) => ({
    _id: `~own:reports:r:${digit.repeat(32)}`,
    _rev: `1-${digit.repeat(32)}`,
    settee: 1,
    changes,
  });
  const move = (id, at, from, to) => ({ id, parents: ['format-2'], at, ops: [], move: { from, to } });
  const edit = { id: 'e', parents: [], at: 2 ** 47, ops: [{ op: 'set', path: ['title'], value: 'Other' }] };
  for (const claim of [
    record('a', edit, move('m', 1, 'own', 'north')),
    record('b', move('n', 2, 'north', 'own')),
  ]) {
    await db.bulkDocs([claim], { new_edits: false });
    assert.deepEqual(await reports.get('r', north), first);
  }
  await reports.erase('r', { scope: 'own' });
  assert.deepEqual(await reports.get('r', north), first);
});

test('a form, a text handle and a Yjs provider follow a move whose new scope arrives later', async (t) => {
  const [[here, there, hub], north, south] = [await devices(t, 3), { scope: 'north' }, { scope: 'south' }];
  const [mine, theirs] = [here, there].map((db) => db.collection('reports'));
  await theirs.create({ _id: 'r', title: 'Roof' }, north);
  await here.pull(there);
  const [draft, title] = [createDraft(mine, 'r', north), await mine.text('r', ['title'], north)];
  await new Promise((resolve) => draft.subscribe(({ value }) => value && resolve()));
  const provider = await connect(mine, 'r', 'body', new Y.Doc(), north);

  await theirs.move('r', { ...north, to: 'south' });
  await theirs.splice('r', ['title'], 0, 0, 'Old ', south);
  const writer = await connect(theirs, 'r', 'body', new Y.Doc(), south);
  writer.doc.getText().insert(0, 'It leaks');
  await writer.close();
  await there.push(hub);
  await here.pull(hub, { scopes: ['north'] });
  await Promise.all([title.flush(), provider.flush(), eventually(() => draft.getSnapshot().removed)]);
  await here.pull(hub);
  const shown = () => [draft.getSnapshot().value.title, title.value, provider.doc.getText().toString()];
  await eventually(() => shown().join() === 'Old Roof,Old Roof,It leaks');
  assert.deepEqual(
    [draft.getSnapshot().removed, title.status.scope, provider.status.scope],
    [false, 'south', 'south'],
  );
});
