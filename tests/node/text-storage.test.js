// A text handle while its item is reshaped, moved, removed or compacted, and while its writes fail.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { rows, text } from 'settee';
import { z } from 'zod';
import { RowStorage } from '../../pkg/dist/storage/storage.js';
import { MapDisk } from '../support/backend-suite.js';
import { device, devices, eventually } from '../support/helpers.js';
import { NOTES, editor, editors, type } from '../support/text.js';

const stored = async (notes, options) => (await notes.get('n', options))?.body;

/** A database whose commits first pass `disk.check`, with an editor. `disk.open` opens it again, as another tab would. */
async function onDisk(t, body) {
  const disk = Object.assign(new MapDisk(), { check() {} });
  const storage = new RowStorage(() => {
    const real = disk.connect();
    return { ...real, commit: async (changes) => (await disk.check(changes), real.commit(changes)) };
  });
  disk.open = async () => (await device(t, { ...NOTES, storage })).collection('notes');
  const notes = await disk.open();
  await notes.create({ _id: 'n', body });
  return Object.assign(await editor(notes), { disk, notes });
}

test('what is not yet a text is opened without a write, and two devices that type in it merge', async (t) => {
  for (const [fields, path, before] of [
    [{ title: 'Roof' }, ['title'], 'Roof'],
    [{ body: 'Roof' }, ['body'], 'Roof'],
    [{ body: null }, ['body'], ''],
    [{}, ['body'], ''],
    [{ tasks: [{ id: 'a', title: 'Roof' }] }, ['tasks', 0, 'title'], 'Roof'],
  ]) {
    const dbs = await devices(t, 2, NOTES);
    const both = [];
    for (const db of dbs) {
      await db.collection('notes').seed('n', fields);
      both.push(await editor(db.collection('notes'), { path }));
    }
    const [one, other] = both.map(({ handle }) => handle);
    assert.deepEqual([one.value, (await dbs[0].collection('notes').history('n')).length], [before, 1]);
    const end = one.cursor(before.length);
    one.splice(0, 0, '*');
    other.splice(before.length, 0, '*');
    await Promise.all([one.flush(), other.flush()]);
    await dbs[0].syncOnce(dbs[1]);
    await Promise.all([one.flush(), other.flush()]);
    for (const { shown, events, handle } of both) {
      assert.deepEqual([shown, handle.indexOf(end)], [`*${before}*`, before ? before.length + 1 : 0]);
      assert.deepEqual(
        events.flatMap(({ patches }) => patches.map(({ insert }) => insert)),
        ['*', '*'],
      );
    }
  }
});

test('what is typed survives a value that takes the place of the text', async (t) => {
  const db = await device(t, NOTES);
  const notes = db.collection('notes');
  await notes.create({ _id: 'n', title: 'Roof' });
  const one = await editor(notes, { path: ['title'] });
  void notes.update('n', (note) => void (note.title = 'Gate'));
  one.handle.splice(4, 0, '!');
  await one.handle.flush();
  assert.deepEqual([one.shown, (await notes.get('n')).title], ['!Gate', '!Gate']);

  await notes.reset('n', ['title'], 'Door');
  await eventually(() => one.shown === 'Door');
  await notes.update('n', (note) => void (note.title = 5));
  await eventually(() => one.handle.status.error);
  one.handle.splice(4, 0, 's');
  await assert.rejects(one.handle.flush(), { name: 'bad_request', message: /not a string/ });
  await notes.update('n', (note) => void delete note.title);
  await one.handle.flush();
  assert.deepEqual([one.shown, (await notes.get('n')).title, one.handle.status.error], ['s', 's', undefined]);
});

test('it stays with its row, and typing brings back a row or an item that was removed', async (t) => {
  for (const merge of [{}, { tasks: rows('id', { note: text() }) }]) {
    const notes = (await device(t, { collections: { notes: { merge } } })).collection('notes');
    await notes.create({
      _id: 'n',
      tasks: [
        { id: 'a', note: 'first' },
        { id: 'b', note: 'second' },
      ],
    });
    const handle = await notes.text('n', ['tasks', 0, 'note']);
    const types = async (letter, expected) => {
      handle.splice(handle.length, 0, letter);
      await handle.flush();
      assert.deepEqual(
        [(await notes.get('n')).tasks.map(({ note }) => note), handle.status.removed],
        [expected, false],
      );
    };
    await notes.update('n', ({ tasks }) => void tasks.reverse());
    await notes.update('n', ({ tasks }) => void tasks.pop());
    await eventually(() => handle.status.removed);
    await types('1', ['second', 'first1']);
    await notes.remove('n');
    await eventually(() => handle.status.removed);
    await assert.rejects(notes.text('n', ['tasks', 0, 'note']), { name: 'not_found' });
    await types('2', ['second', 'first12']);

    await notes.erase('n');
    await eventually(() => handle.status.removed);
    handle.splice(0, 0, '>');
    await assert.rejects(handle.close(), { name: 'erased' });
    assert.deepEqual([handle.value, handle.status.closed], ['>first12', false]);
    await handle.close({ discard: true });
    assert.equal(handle.status.closed, true);
  }
});

test('it follows a move, made here or elsewhere', async (t) => {
  const all = await editors(t, 2, 'Roof');
  const [here, there] = all;
  void here.notes.move('n', { to: 'north' });
  here.handle.splice(4, 0, '!');
  there.handle.splice(0, 0, '>');
  await all.exchange();
  there.handle.splice(0, 0, '>');
  await all.exchange();
  await all.exchange();
  for (const { handle, shown, notes } of all)
    assert.deepEqual(
      [
        shown,
        await stored(notes, { scope: 'north' }),
        await stored(notes),
        handle.status.scope,
        handle.status.removed,
      ],
      ['>>Roof!', '>>Roof!', undefined, 'north', false],
    );
  await assert.rejects(here.notes.text('n', ['body']), { name: 'not_found' });
});

test('cursors, undo and exact patches outlast a long history, its trimming, and a device that was away', async (t) => {
  const all = await editors(t, 2, `${'x'.repeat(3000)} secret end`);
  const [here, there] = all;
  const cursor = here.handle.cursor(3009);
  there.handle.splice(3000, 0, 'away');
  here.handle.splice(3001, 7);
  here.handle.endStep();
  for (let index = 0; index < 4500; index++) {
    here.handle.splice(index, 0, index % 7 ? 'k' : 'é', { undo: 'join' });
    await here.handle.flush();
  }
  assert.equal(await stored(here.notes), here.handle.value);
  await here.db.compact({ trimBefore: Date.now() + 1000 });
  await all.exchange();
  assert.deepEqual(
    here.events.filter(({ local }) => !local).map(({ patches }) => patches),
    [[{ index: 7500, deleteCount: 0, insert: 'away' }]],
  );
  here.handle.undo();
  here.handle.undo();
  await all.exchange();
  for (const { handle, shown, notes } of all)
    assert.deepEqual(
      [shown.slice(2999), handle.indexOf(cursor), await stored(notes)],
      ['xaway secret end', 3013, shown],
    );
});

test('replacing thousands of keystrokes makes changes of bounded size, and can be undone', async (t) => {
  const all = await editors(t, 2, '');
  const [{ handle, notes }, other] = all;
  for (let index = 0; index < 2500; index++)
    handle.splice(index, 0, String(index % 10), { undo: 'separate' });
  const typed = handle.value;
  await all.exchange();
  handle.splice(0, typed.length, 'new');
  await all.exchange();
  assert.equal(other.shown, 'new');
  assert.equal(handle.undo().patches.length, 1);
  await all.exchange();
  assert.equal(other.shown, typed);
  assert.ok((await notes.history('n')).every(({ ops }) => ops.length <= 1001));
});

test('two connections to one database each see what the other types', async (t) => {
  const one = await onDisk(t, '|');
  const other = await editor(await one.disk.open());
  for (const letters of ['a1', 'b2', 'c3']) {
    one.handle.splice(one.handle.value.indexOf('|'), 0, letters[0]);
    other.handle.splice(other.handle.length, 0, letters[1]);
    await one.handle.flush();
  }
  await eventually(() => one.shown === 'abc|123' && other.shown === 'abc|123');
});

test('a write that fails is reported, loses nothing, and is tried again by itself', async (t) => {
  const { handle, disk, notes } = await onDisk(t, 'Roof');
  disk.check = () => Promise.reject(new DOMException('Full', 'QuotaExceededError'));
  type(handle, 4, ' leaks');
  await assert.rejects(handle.flush(), { name: 'quota_exceeded' });
  type(handle, 10, '!');
  await assert.rejects(handle.close(), { name: 'quota_exceeded' });
  assert.deepEqual(
    [handle.value, handle.status.error.name, handle.status.unsaved],
    ['Roof leaks!', 'quota_exceeded', true],
  );
  assert.equal(await stored(notes), 'Roof');
  disk.check = () => {};
  await eventually(() => !handle.status.unsaved);
  assert.deepEqual([await stored(notes), handle.status.error], ['Roof leaks!', undefined]);
});

test('taking back a paste that did not fit makes room for what was typed around it', async (t) => {
  const one = await onDisk(t, 'Roof');
  const { handle, disk, notes } = one;
  disk.check = ({ puts }) => {
    if (puts.reduce((bytes, [, row]) => bytes + row.length, 0) > 500_000)
      throw new DOMException('Full', 'QuotaExceededError');
  };
  const paste = randomBytes(600_000).toString('hex');
  handle.splice(4, 0, ` ${paste}`);
  await assert.rejects(handle.flush(), { name: 'quota_exceeded' });
  type(handle, handle.length, 'leaks');
  handle.splice(5, paste.length);
  await handle.flush();
  assert.deepEqual([one.shown, await stored(notes)], ['Roof leaks', 'Roof leaks']);
});

test('a text that the schema refuses waits until it fits', async (t) => {
  const schema = z.object({ tasks: z.array(z.object({ note: z.string().max(6) })) });
  const notes = (await device(t, { collections: { notes: { schema } } })).collection('notes');
  await notes.create({ _id: 'n', tasks: [{ note: 'a' }, { note: 'Roof' }] });
  const handle = await notes.text('n', ['tasks', 1, 'note']);
  type(handle, 4, ' leaks');
  await assert.rejects(handle.flush(), { name: 'doc_validation', message: /tasks\[1]\.note/ });
  assert.equal((await notes.get('n')).tasks[1].note, 'Roof');
  handle.splice(0, 5);
  await eventually(() => !handle.status.unsaved);
  assert.deepEqual([(await notes.get('n')).tasks[1].note, handle.status.error], ['leaks', undefined]);
});

test('an item of an older shape shows as upgraded, and is upgraded by the first edit', async (t) => {
  const old = await device(t);
  await old.collection('notes').create({ _id: 'n', text: 'Roof' });
  const upgrades = [({ text }) => ({ body: text })];
  const db = await device(t, { collections: { notes: { merge: { body: text() }, upgrades } } });
  await db.syncOnce(old);
  const notes = db.collection('notes');
  const one = await editor(notes);
  assert.deepEqual([one.shown, (await notes.history('n')).length], ['Roof', 1]);
  one.handle.splice(2, 0, '-');
  await one.handle.flush();
  assert.deepEqual([one.shown, one.events.length, await stored(notes)], ['Ro-of', 1, 'Ro-of']);
});
