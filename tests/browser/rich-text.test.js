// Two people type and format at once in TipTap, each in their own browser, through CouchDB.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect, plainText } from 'settee/yjs';
import * as Y from 'yjs';
import { examplesOf } from '../packaging/support/examples.js';
import { device, eventually } from '../support/helpers.js';
import { twoBrowsers } from '../support/two-browsers.js';
import { becomes } from './support/demo.js';

const APP = `
import { open } from 'settee';
${examplesOf('guides/rich-text.md', '', 'TipTap')['edit-report.ts']}

window.db = await open('test');
await db.collection('reports').seed('r1', { title: 'Roof' });
const element = document.body.appendChild(document.createElement('main'));
Object.assign(window, await editReport(db.collection('reports'), 'r1', element));
`;

test('two people type and format at once, online and offline, and nothing is lost, doubled or displaced', async (t) => {
  const { pages, remote, errors, setOffline, settle } = await twoBrowsers(t, APP);
  const [al, bo] = pages;
  const htmlIn = (page) => page.evaluate(() => window.editor.getHTML());
  const both = async (expected) => {
    for (const page of pages) await becomes(() => htmlIn(page), expected);
  };
  const beforeCaret = (page) =>
    page.evaluate(() => window.editor.state.doc.textBetween(0, window.editor.state.selection.from, '\n'));
  /** Puts the caret after some words, and selects so many letters before it. */
  const select = (page, words, letters = 0) =>
    page.evaluate(
      ([words, letters]) => {
        const { state, commands, view } = window.editor;
        let to = 0;
        while (!state.doc.textBetween(0, to, '\n').endsWith(words)) to++;
        commands.setTextSelection({ from: to - letters, to });
        view.focus();
      },
      [words, letters],
    );
  const type = (page, text) => page.keyboard.type(text, { delay: 25 });

  await al.evaluate(() => window.editor.commands.setContent('<p>The roof leaks</p><p>Check the gutter</p>'));
  await both('<p>The roof leaks</p><p>Check the gutter</p>');

  // In one paragraph, each inside a word, and one of them in bold.
  await Promise.all([select(al, 'The ro'), select(bo, 'lea')]);
  await bo.keyboard.press('Control+b');
  await type(bo, 'B');
  await Promise.all([type(al, 'AAAA😀AAAAAAAAAA'), type(bo, 'BBBBBBBBBBBBBB')]);
  const first = '<p>The roAAAA😀AAAAAAAAAAof lea<strong>BBBBBBBBBBBBBBB</strong>ks</p>';
  await both(`${first}<p>Check the gutter</p>`);
  assert.match(await beforeCaret(al), /😀A{10}$/);
  assert.match(await beforeCaret(bo), /leaB{15}$/);

  // Offline, one makes bold the words that the other types in, and adds a paragraph above.
  await setOffline(true);
  await Promise.all([select(al, 'the gutter', 10), select(bo, 'the gut')]);
  await Promise.all([al.keyboard.press('Control+b'), type(bo, 'CCCC')]);
  await select(al, 'Bks');
  await al.keyboard.press('Enter');
  await type(al, 'Apart');
  assert.doesNotMatch(await htmlIn(al), /CCCC/);
  assert.doesNotMatch(await htmlIn(bo), /Apart/);
  await Promise.all([setOffline(false), type(al, ' and back')]);
  const ended = `${first}<p>Apart and back</p><p>Check <strong>the gutCCCCter</strong></p>`;
  await both(ended);
  assert.match(await beforeCaret(al), /\nApart and back$/);
  assert.match(await beforeCaret(bo), /gutCCCC$/);

  // Undo takes back only one's own.
  await bo.keyboard.press('Control+z');
  await both(ended.replace('CCCC', ''));

  for (const page of pages) {
    await page.evaluate(() => window.provider.flush());
    await settle();
  }
  const newcomer = await device(t);
  await newcomer.pull(remote.url);
  const provider = await connect(newcomer.collection('reports'), 'r1', 'report', new Y.Doc());
  const words = await al.evaluate(() => window.editor.getText({ blockSeparator: '\n' }));
  assert.equal(plainText(provider.doc.getXmlFragment('default')), words);
  assert.equal((await newcomer.collection('reports').get('r1')).words, words);

  // What is typed just before the page goes is there after it.
  await select(al, 'and back');
  await al.evaluate(() => window.sync.stop());
  await al.keyboard.type('!');
  await al.evaluate(() => window.provider.flush());
  await al.keyboard.type('?');
  await al.reload();
  await eventually(() => al.evaluate(() => window.isLoaded));
  assert.match(await htmlIn(al), /and back!\?/);
  assert.deepEqual(errors(), []);
});
