// CodeMirror with a text handle: two people through CouchDB, and then what one editor must get right.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { collaborate } from 'settee/codemirror';
import { examplesOf } from '../packaging/support/examples.js';
import { device, eventually } from '../support/helpers.js';
import { twoBrowsers } from '../support/two-browsers.js';
import { becomes } from './support/demo.js';

const LINE = 'check the roof\n';
const APP = `
import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { EditorSelection, EditorState } from '@codemirror/state';
import { keymap } from '@codemirror/view';
import { open, text } from 'settee';
import { redo, undo } from 'settee/codemirror';
${examplesOf('guides/editors.md', '', 'CodeMirror')['edit-code.ts']}

window.db = await open('test', { collections: { reports: { merge: { body: text() } } } });
const reports = db.collection('reports');
await reports.seed('r1', { body: ${JSON.stringify(LINE.repeat(3))} });
const extensions = [history(), keymap.of([...defaultKeymap, ...historyKeymap]), EditorState.allowMultipleSelections.of(true)];
Object.assign(window, await editCode(reports, 'r1', document.body, extensions));
view.focus();

/** Opens a new item in place of the last, with a second handle that stands for someone else. */
async function start(text, { doc = text, more = [] } = {}) {
  const { _id } = await reports.create({ body: text });
  view.destroy();
  Object.assign(window, { body: await reports.text(_id, ['body']), other: await reports.text(_id, ['body']) });
  window.view = new EditorView({ doc, parent: document.body, extensions: [extensions, more, collaborate(body)] });
  view.focus();
}
Object.assign(window, { start, undo, redo, collaborate, EditorView, EditorState, EditorSelection });
`;

const valueIn = (page) => page.evaluate(() => window.view.state.doc.toString());
const beforeCaret = (page) =>
  page.evaluate(() => window.view.state.doc.sliceString(0, window.view.state.selection.main.head));
const select = (page, anchor, head = anchor) =>
  page.evaluate((selection) => window.view.dispatch({ selection }), { anchor, head });

async function type(page, keys) {
  const named = { '<': 'Backspace', '\n': 'Enter' };
  for (const key of keys)
    await (named[key] ? page.keyboard.press(named[key]) : page.keyboard.type(key, { delay: 25 }));
}

async function typeTogether(t, { pages, remote, setOffline, settle }) {
  const [al, bo] = pages;
  const both = async (expected) => {
    for (const page of pages) await becomes(() => valueIn(page), expected);
  };

  // Each inside a word, on lines that are alike.
  await Promise.all([select(al, 'check the ro'.length), select(bo, 2 * LINE.length + 'che'.length)]);
  await Promise.all([type(al, 'AAx<A😀AAAAAAAA'), type(bo, 'BBBBBBy<B\nBBBBBB')]);
  const online = `check the roAAA😀AAAAAAAAof\n${LINE}cheBBBBBBB\nBBBBBBck the roof\n`;
  await both(online);
  assert.equal(await beforeCaret(al), 'check the roAAA😀AAAAAAAA');
  assert.equal(await beforeCaret(bo), online.slice(0, -'ck the roof\n'.length));

  // Both at the very same place.
  for (const page of pages) await select(page, 'check'.length);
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
  await Promise.all([select(al, second, second + LINE.length), select(bo, shared.length - 'of\n'.length)]);
  await Promise.all([type(al, '<apart '), type(bo, 'CCCC')]);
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
}

test('`collaborate` refuses what is no handle', () => {
  assert.throws(() => collaborate(Promise.resolve()), { name: 'bad_request' });
});

test('CodeMirror', async (t) => {
  const browsers = await twoBrowsers(t, APP);
  const [page] = browsers.pages;
  const start = (text, options) =>
    page.evaluate(([text, options]) => window.start(text, options), [text, options]);
  /** The editor, its handle and another handle must all come to show this. */
  const shows = (text) =>
    becomes(
      () => page.evaluate(() => [window.view.state.doc.toString(), window.body.value, window.other.value]),
      [text, text, text],
    );

  await t.test(
    'two people type at once, online and offline, and nothing is lost, doubled or displaced',
    (t) => typeTogether(t, browsers),
  );

  await t.test(
    "undo leaves others' words alone, restores the selection, and outranks CodeMirror's own",
    async () => {
      await start('one two');
      await select(page, 4, 7);
      await page.keyboard.insertText('three');
      await shows('one three');
      await page.evaluate(() => window.other.splice(0, 0, 'zero '));
      await shows('zero one three');
      for (let press = 0; press < 3; press++) await page.keyboard.press('Control+z');
      await shows('zero one two');
      assert.deepEqual(await page.evaluate(() => window.view.state.selection.main.toJSON()), {
        anchor: 9,
        head: 12,
      });
      await page.keyboard.press('Control+Shift+Z');
      await shows('zero one three');
      const results = () => [window.undo, window.undo, window.redo].map((command) => command(window.view));
      assert.deepEqual(await page.evaluate(results), [true, false, true]);
      await page.keyboard.press('Control+z');
      await page.keyboard.press('Control+y');
      await shows('zero one three');
    },
  );

  await t.test('several carets make one edit', async () => {
    await start('a b c');
    await page.evaluate(() => {
      const { EditorSelection, view } = window;
      view.dispatch({
        selection: EditorSelection.create([0, 2, 4].map((at) => EditorSelection.range(at, at + 1))),
      });
    });
    await page.keyboard.insertText('xy');
    await shows('xy xy xy');
    await page.keyboard.press('Control+z');
    await shows('a b c');
  });

  await t.test('a word that is being composed survives a remote edit, and is one step', async () => {
    await start('one\ntwo ');
    await select(page, 8);
    const session = await page.context().newCDPSession(page);
    const compose = (text) =>
      session.send('Input.imeSetComposition', {
        text,
        selectionStart: text.length,
        selectionEnd: text.length,
      });
    await compose('に');
    await shows('one\ntwo に');
    await page.evaluate(() => window.other.splice(4, 0, 'and '));
    await shows('one\nand two に');
    await compose('にほん');
    await session.send('Input.insertText', { text: '日本' });
    await shows('one\nand two 日本');
    await page.keyboard.press('Control+z');
    await shows('one\nand two ');
  });

  await t.test('a carriage return stays with its line feed', async () => {
    await start('one\r\ntwo\r\nthree');
    await page.keyboard.press('End');
    await type(page, '!');
    await page.keyboard.press('ArrowRight');
    await type(page, '>');
    await shows('one!\r\n>two\r\nthree');
    await select(page, 'one!\r\n>two\r\n'.length);
    await type(page, '<');
    await page.evaluate(() => {
      const clipboardData = new DataTransfer();
      clipboardData.setData('text/plain', '\r\npasted');
      window.view.contentDOM.dispatchEvent(new ClipboardEvent('paste', { clipboardData }));
    });
    await shows('one!\r\n>two\npastedthree');
  });

  await t.test('half of a surrogate pair is widened to the letter', async () => {
    await start('😀');
    await page.evaluate(() => {
      window.view.dispatch({ changes: { from: 1, to: 2, insert: '\ude01' } });
      for (const [from, insert] of [
        [2, '\ud83d'],
        [3, '\ude02'],
      ])
        window.view.dispatch({ changes: { from, insert } });
    });
    await shows('😁😂');
  });

  await t.test(
    'an editor that starts with another text, or filters changes, still shows the handle',
    async () => {
      await page.evaluate(() =>
        window.start('stored', { doc: '', more: window.EditorState.changeFilter.of(() => false) }),
      );
      await page.evaluate(() => window.other.splice(6, 0, ' text'));
      await shows('stored text');
    },
  );

  await t.test("two editors share a handle, and a listener's edits join in", async () => {
    await start('');
    await page.evaluate(() => {
      const { body, collaborate, EditorView } = window;
      window.second = new EditorView({ parent: document.body, extensions: collaborate(body) });
      body.subscribe(({ patches: [{ index, insert }] }) => insert === '(' && body.splice(index + 1, 0, ')'));
    });
    await type(page, 'f(x');
    await shows('f(x)');
    assert.equal(await page.evaluate(() => window.second.state.doc.toString()), 'f(x)');
  });

  await t.test('the editor is read-only once its handle is closed', async () => {
    await start('kept');
    await page.evaluate(() => window.body.close());
    await type(page, 'lost');
    assert.deepEqual(
      [await valueIn(page), await page.evaluate(() => window.view.state.readOnly)],
      ['kept', true],
    );
  });

  assert.deepEqual(browsers.errors(), []);
});
