// Two people type at once in a textarea, each in their own browser, through CouchDB.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { examplesOf } from '../packaging/support/examples.js';
import { device, eventually } from '../support/helpers.js';
import { twoBrowsers } from '../support/two-browsers.js';
import { becomes } from './support/demo.js';

const LINE = 'check the roof\n';
const APP = `
import { open, text } from 'settee';
${examplesOf('guides/editors.md', '', 'Bind a field')['edit-body.ts']}

window.db = await open('test', { collections: { reports: { merge: { body: text() } } } });
await db.collection('reports').seed('r1', { body: ${JSON.stringify(LINE.repeat(3))} });
window.field = document.body.appendChild(document.createElement('textarea'));
await editBody(db.collection('reports'), 'r1', field);
field.focus();
`;

test('two people type at once, online and offline, and nothing is lost, doubled or displaced', async (t) => {
  const { pages, remote, errors, setOffline, settle } = await twoBrowsers(t, APP);
  const [al, bo] = pages;
  const valueIn = (page) => page.evaluate(() => window.field.value);
  const beforeCaret = (page) => page.evaluate(() => window.field.value.slice(0, window.field.selectionStart));
  const putCaret = (page, index) =>
    page.evaluate((index) => window.field.setSelectionRange(index, index), index);
  /** "<" is Backspace. The delay lets each one's keys arrive between the other's. */
  const type = async (page, keys) => {
    for (const key of keys)
      await (key === '<' ? page.keyboard.press('Backspace') : page.keyboard.type(key, { delay: 25 }));
  };
  const both = async (expected) => {
    for (const page of pages) await becomes(() => valueIn(page), expected);
  };

  // Each inside a word, on lines that are alike.
  await putCaret(al, 'check the ro'.length);
  await putCaret(bo, 2 * LINE.length + 'che'.length);
  await Promise.all([type(al, 'AAx<A 😀 AAAAAAAA'), type(bo, 'BBBBBBy<B\nBBBBBB')]);
  const online = `check the roAAA 😀 AAAAAAAAof\n${LINE}cheBBBBBBB\nBBBBBBck the roof\n`;
  await both(online);
  assert.equal(await beforeCaret(al), 'check the roAAA 😀 AAAAAAAA');
  assert.equal(await beforeCaret(bo), online.slice(0, -'ck the roof\n'.length));

  // Both at the very same place.
  for (const page of pages) await putCaret(page, 'check'.length);
  await Promise.all([type(al, '-abcdefghijkl'), type(bo, '+0123456789')]);
  await eventually(async () => (await valueIn(al)).length === online.length + 24);
  const shared = await valueIn(al);
  assert.match(shared, /^check(-abcdefghijkl\+0123456789|\+0123456789-abcdefghijkl) the roAAA/);
  await both(shared);
  assert.match(await beforeCaret(al), /kl$/);
  assert.match(await beforeCaret(bo), /89$/);

  // Offline, one deletes the line above the other's caret, and they go on typing as the connection comes back.
  await setOffline(true);
  const second = shared.indexOf('\n') + 1;
  await putCaret(al, second + LINE.length);
  await putCaret(bo, shared.length - 'of\n'.length);
  await Promise.all([type(al, `${'<'.repeat(LINE.length)}apart `), type(bo, 'CCCC')]);
  assert.doesNotMatch(await valueIn(al), /C/);
  assert.doesNotMatch(await valueIn(bo), /apart/);
  await Promise.all([setOffline(false), type(al, 'and back '), type(bo, 'DDDDDDDD')]);
  const ended = `${shared.slice(0, second)}apart and back cheBBBBBBB\nBBBBBBck the roCCCCDDDDDDDDof\n`;
  await both(ended);
  assert.match(await beforeCaret(al), /\napart and back $/);
  assert.match(await beforeCaret(bo), /roCCCCDDDDDDDD$/);

  await settle();
  const newcomer = await device(t);
  await newcomer.pull(remote.url);
  assert.equal((await newcomer.collection('reports').get('r1')).body, ended);
  assert.deepEqual(errors(), []);
});
