// A refusal rewrites a device's changes, and an open handle has to follow.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { device } from '../support/helpers.js';
import { editors, type } from '../support/text.js';

/** An editor whose server has refused the paste in 'Roof secret plan leaks'. */
async function refusedPaste(t) {
  const [remote, [one]] = [await createDatabase(t), await editors(t, 1, 'Roof')];
  await remote.validate(`function (doc) {
    if (JSON.stringify(doc).indexOf('secret') >= 0) throw { forbidden: 'No secrets.' };
  }`);
  await one.db.push(remote.url);
  one.handle.splice(4, 0, ' secret plan');
  await one.handle.flush();
  type(one.handle, 16, ' leaks');
  await one.handle.flush();
  await one.db.push(remote.url);
  assert.equal((await one.notes.get('n'))._refused, true);

  one.url = remote.url;
  one.isEverywhere = async (expected) => {
    await one.handle.flush();
    await one.db.push(remote.url);
    await one.handle.flush();
    const newcomer = await device(t);
    await newcomer.pull(remote.url);
    const { body } = await newcomer.collection('notes').get('n');
    assert.deepEqual(
      [one.shown, one.handle.value, body, await one.db.refused()],
      [expected, expected, expected, []],
    );
  };
  return one;
}

test('deleting the refused word in the editor lets the rest through, and disturbs nothing', async (t) => {
  const one = await refusedPaste(t);
  const cursor = one.handle.cursor(19);
  one.handle.splice(4, 7);
  await one.isEverywhere('Roof plan leaks');
  type(one.handle, 9, 's');
  await one.isEverywhere('Roof plans leaks');
  assert.deepEqual([one.events.filter(({ local }) => !local), one.handle.indexOf(cursor)], [[], 13]);
});

test('what is typed while the refused change is being corrected lands where it was typed', async (t) => {
  const one = await refusedPaste(t);
  one.handle.splice(4, 7);
  await one.handle.flush();
  // An update keeps the handle's write waiting until the push has made the correction.
  let resume;
  await new Promise(
    (entered) => void one.notes.update('n', () => new Promise((end) => entered((resume = end)))),
  );
  one.handle.splice(7, 1, 'ai');
  one.handle.splice(6, 1);
  await one.db.push(one.url);
  resume();
  await one.isEverywhere('Roof pain leaks');
});

test('a discard takes the refused text out of the editor, and typing goes on', async (t) => {
  const one = await refusedPaste(t);
  const [entry] = await one.db.refused();
  await entry.discard({ waiting: true });
  type(one.handle, one.handle.length, '!');
  await one.isEverywhere('Roof!');
});
