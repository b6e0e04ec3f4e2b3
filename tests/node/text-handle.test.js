// A text handle's edits, patches, cursors and undo.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { device, eventually } from '../support/helpers.js';
import { NOTES, editor, editors, type } from '../support/text.js';

const patch = (index, deleteCount, insert) => ({ index, deleteCount, insert });
const merged = ({ events }) => events.filter(({ local }) => !local).flatMap(({ patches }) => patches);

test('a splice shows at once, and a burst of them is stored as one change', async (t) => {
  const [{ handle, events, notes }] = await editors(t, 1, 'Roof leaks');
  const statuses = [];
  handle.subscribeStatus(({ unsaved }) => statuses.push(unsaved));
  type(handle, 0, 'The ');
  handle.splice(4, 1, 'r', { origin: 'mine' });
  assert.deepEqual([handle.value, handle.length], ['The roof leaks', 14]);
  assert.deepEqual(events.at(-1), {
    patches: [patch(4, 1, 'r')],
    local: true,
    cause: 'edit',
    origin: 'mine',
  });
  await handle.flush();
  assert.equal((await notes.get('n')).body, 'The roof leaks');
  assert.deepEqual(
    [events.length, statuses, (await notes.history('n')).length],
    [5, [false, true, false], 2],
  );
  assert.equal(handle.status, handle.status);
});

test('its edits keep their place among the other writes, and closing the database stores them', async (t) => {
  const db = await device(t, { ...NOTES, meta: { by: 'al' } });
  const notes = db.collection('notes');
  void notes.create({ _id: 'n', body: 'a' });
  const handle = await notes.text('n', ['body'], { meta: { via: 'editor' } });
  handle.splice(1, 0, 'b');
  assert.equal((await notes.update('n', (note) => void (note.body += 'c'))).body, 'abc');
  assert.deepEqual((await notes.history('n'))[1].meta, { by: 'al', via: 'editor' });
  handle.splice(0, 0, '>');
  await notes.remove('n');
  await handle.flush();
  assert.deepEqual([await notes.get('n'), handle.value, handle.status.removed], [undefined, '>abc', true]);

  handle.splice(0, 1);
  const closed = db.close();
  handle.splice(0, 1);
  await closed;
  assert.deepEqual([handle.status.unsaved, handle.status.closed], [false, true]);
  assert.throws(() => handle.splice(0, 0, 'x'), { name: 'database_closed' });
  await assert.rejects(notes.text('n', ['body']), { name: 'database_closed' });
});

test('patches say where an edit was made, even among equal lines', async (t) => {
  const all = await editors(t, 2, 'ok\nok\nok\n');
  const [here, there] = all;
  const caret = here.handle.cursor(4);
  there.handle.splice(0, 0, 'ok\n');
  await all.exchange();
  assert.deepEqual(
    [merged(here), here.handle.indexOf(caret), there.handle.indexOf(caret)],
    [[patch(0, 0, 'ok\n')], 7, 7],
  );
  there.handle.splice(9, 3);
  await all.exchange();
  assert.deepEqual([merged(here).at(-1), here.events.at(-1).cause], [patch(9, 3, ''), 'merge']);
});

test('an `update`, a `splice` and another handle on this device each give their own patches', async (t) => {
  for (const lineBreak of ['\n', '\r\n']) {
    const [one] = await editors(t, 1, `😀 one${lineBreak}two`);
    const { handle, notes } = one;
    const lineEnd = handle.cursor(6, 'right');
    await notes.update('n', (note) => void (note.body = note.body.replace('one', 'one more')));
    await notes.splice('n', ['body'], 0, 2, '!');
    await eventually(() => handle.value.startsWith('!'));
    const other = await notes.text('n', ['body']);
    other.splice(other.length, 0, '.');
    await eventually(() => handle.value.endsWith('.'));
    assert.equal(one.shown, `! one more${lineBreak}two.`);
    assert.deepEqual(
      merged(one)
        .map(({ insert }) => insert)
        .sort(),
      [' more', '!', '.'],
    );
    assert.equal(handle.indexOf(lineEnd), 10);
  }
});

test('two people who type at one place keep their words whole', async (t) => {
  const all = await editors(t, 2, '[]');
  const carets = all.map(({ handle }) => handle.cursor(1));
  for (const letters of ['a1', 'b2', 'c3', 'd4']) {
    for (const [who, { handle }] of all.entries()) {
      const index = handle.indexOf(carets[who]);
      handle.splice(index, 0, letters[who]);
      carets[who] = handle.cursor(index + 1);
    }
    await all.exchange();
  }
  assert.match(all[0].shown, /^\[(abcd1234|1234abcd)]$/);
  assert.equal(all[1].shown, all[0].shown);
});

test('a cursor keeps to its side, outlives its letter, and is unknown until that arrives', async (t) => {
  const all = await editors(t, 2, 'ab');
  const [{ handle }, { handle: other }] = all;
  const cursors = [handle.cursor(0), handle.cursor(1), handle.cursor(1, 'right'), handle.cursor(2, 'right')];
  const places = () => cursors.map((cursor) => handle.indexOf(cursor));
  handle.edit([patch(2, 0, '>'), patch(1, 0, '-'), patch(0, 0, '<')]);
  assert.deepEqual(places(), [0, 2, 3, 5]);
  const fresh = handle.cursor(3);
  assert.equal(other.indexOf(fresh), undefined);
  handle.splice(1, 3, '', { undo: 'separate' });
  assert.deepEqual(places(), [0, 1, 1, 2]);
  handle.undo();
  await all.exchange();
  assert.deepEqual([places(), other.indexOf(fresh)], [[0, 2, 3, 5], 3]);
});

test("undo takes back this handle's edits, and leaves others' words where they are", async (t) => {
  const all = await editors(t, 2, 'The roof.');
  const [{ handle }, { handle: other }] = all;
  type(handle, 8, ' leaks badly');
  await all.exchange();
  other.splice(15, 0, 'very ');
  other.splice(0, 3, 'A');
  await all.exchange();
  const event = handle.undo({ origin: 'key' });
  assert.deepEqual(
    [handle.value, event.cause, event.origin, all[0].events.at(-1)],
    ['A roofvery .', 'undo', 'key', event],
  );
  assert.deepEqual([handle.undo(), handle.status.canUndo, handle.status.canRedo], [undefined, false, true]);
  handle.redo();
  await all.exchange();
  assert.equal(other.value, 'A roof leaks very badly.');

  other.splice(6, 17);
  await all.exchange();
  assert.deepEqual([handle.undo(), handle.value], [undefined, 'A roof.']);
});

test('typing is one step until it pauses, moves or starts a line, and undo gives the selection back', async (t) => {
  const [{ handle }] = await editors(t, 1, 'old');
  let now = 0;
  t.mock.method(Date, 'now', () => 1e12 + now);
  handle.splice(0, 3, 'n', { selection: { anchor: 3, head: 0 } });
  type(handle, 1, 'eq');
  handle.splice(2, 1);
  type(handle, 2, 'w');
  now += 5000;
  type(handle, 3, ' one\ntwo');
  type(handle, 0, '>');
  handle.endStep();
  type(handle, 1, '>');
  handle.splice(2, 0, 'pasted ');
  handle.splice(0, 0, '!', { undo: 'join' });
  const texts = [];
  let last;
  for (let event; (event = handle.undo()); last = event) texts.push(handle.value);
  assert.deepEqual(texts, ['>>new one\ntwo', '>new one\ntwo', 'new one\ntwo', 'new one', 'new', 'old']);
  assert.deepEqual(
    [last.selection, handle.redo().selection],
    [
      { anchor: 3, head: 0 },
      { anchor: 3, head: 3 },
    ],
  );
  assert.deepEqual(handle.undo().selection, { anchor: 3, head: 0 });
  type(handle, 0, 'x');
  assert.equal(handle.redo(), undefined);
});

test('undo and `cancel` never bring the same letters back twice', async (t) => {
  const [{ handle, notes }] = await editors(t, 1, 'one two three');
  const remove = async () => {
    handle.splice(3, 4, '', { undo: 'separate' });
    await handle.flush();
    return (await notes.history('n')).at(-1).id;
  };
  await notes.cancel('n', await remove());
  await handle.flush();
  assert.deepEqual([handle.undo(), handle.value], [undefined, 'one two three']);
  const change = await remove();
  handle.undo();
  assert.equal((await notes.cancel('n', change)).body, 'one two three');
});

test('a listener that edits does not put the events out of order', async (t) => {
  const [{ notes }] = await editors(t, 1, '');
  const handle = await notes.text('n', ['body']);
  const heard = [];
  handle.subscribe(({ patches: [{ index, insert }] }) => insert === '(' && handle.splice(index + 1, 0, ')'));
  const stop = handle.subscribe(({ patches: [{ insert }] }) => heard.push(insert));
  handle.splice(0, 0, '(');
  stop();
  handle.splice(0, 0, '(');
  assert.deepEqual([heard, handle.value], [['(', ')'], '()()']);
});

test('bad input is refused by name, and changes nothing', async (t) => {
  const [{ handle, notes, events }] = await editors(t, 1, 'a😀b');
  for (const call of [
    () => handle.splice(5, 0, 'x'),
    () => handle.splice(-1, 0, 'x'),
    () => handle.splice(0.5, 0, 'x'),
    () => handle.splice(0, 5),
    () => handle.splice(0),
    () => handle.splice(2, 0, 'x'),
    () => handle.splice(0, 2),
    () => handle.splice(0, 0, '\ud83d'),
    () => handle.splice(0, 0, 5),
    () => handle.splice(0, 0, 'x', { undo: true }),
    () => handle.splice(0, 0, 'x', { selection: { anchor: 0, head: 9 } }),
    () => handle.splice(0, 0, 'x', { orign: 1 }),
    () => handle.edit([patch(0, 1, ''), patch(1, 0, 'x')]),
    () => handle.edit([patch(0, 0, '😀'), patch(1, 0, 'x')]),
    () => handle.edit([patch(0, 4, ''), patch(1, 0, 'x')]),
    () => handle.edit([null]),
    () => handle.edit('x'),
    () => handle.cursor(2),
    () => handle.cursor(0, 'up'),
    () => handle.indexOf(3),
    () => handle.indexOf('<<'),
    () => handle.subscribe(),
    () => handle.undo({ steps: 2 }),
  ])
    assert.throws(call, { name: 'bad_request' }, String(call));
  assert.throws(() => handle.splice(0, 0, 'é'.repeat(2 ** 21 + 1)), { name: 'too_large' });
  handle.splice(1, 0);
  assert.deepEqual(
    [handle.value, events, handle.status.unsaved, handle.status.canUndo],
    ['a😀b', [], false, false],
  );

  await notes.update('n', (note) => void (note.count = 1));
  for (const [name, ...given] of [
    ['not_found', 'other', ['body']],
    ['not_found', 'n', ['body'], { scope: 'north' }],
    ['invalid_id', 7, ['body']],
    ['bad_request', 'n', 'body'],
    ['bad_request', 'n', []],
    ['bad_request', 'n', ['count']],
    ['bad_request', 'n', ['_id']],
    ['bad_request', 'n', ['no', 'such']],
    ['bad_request', 'n', ['body'], { scope: 5 }],
    ['bad_request', 'n', ['body'], { version: [] }],
  ])
    await assert.rejects(notes.text(...given), { name }, JSON.stringify(given));

  await handle.close();
  await handle.close();
  assert.throws(() => handle.splice(0, 0, 'x'), { name: 'bad_request', message: /closed/ });
  const watched = await editor(notes);
  await notes.splice('n', ['body'], 0, 1);
  await eventually(() => watched.shown === '😀b');
  assert.equal(handle.value, 'a😀b');
});
