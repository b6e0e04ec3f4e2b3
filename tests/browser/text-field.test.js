// `bindText` and `useText` under a real keyboard, mouse, clipboard and input method.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { useText } from 'settee/react';
import { examplesOf } from '../packaging/support/examples.js';
import { Profile } from '../support/browser.js';
import { openApp, startApp } from '../support/two-browsers.js';
import { becomes } from './support/demo.js';

const APP = `
import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { open, text } from 'settee';
import { bindText } from 'settee/dom';
${examplesOf('guides/editors.md', '', 'React')['Body.tsx']}

const db = await open('test', { collections: { reports: { merge: { body: text() } } } });
const reports = db.collection('reports');
Object.assign(window, { db, reports, bindText });

window.bind = async (id, tag) => {
  window.unbind?.();
  window.field = document.createElement(tag);
  field.style = 'font: 20px monospace; width: 600px; padding: 0';
  document.body.replaceChildren(field);
  [window.handle, window.other] = [await reports.text(id, ['body']), await reports.text(id, ['body'])];
  window.edits = [];
  handle.subscribe(({ patches, cause }) => cause === 'edit' && edits.push(...patches.map(Object.values)));
  window.unbind = bindText(field, handle);
  field.focus();
};

window.mount = () => {
  document.body.replaceChildren(document.createElement('main'));
  const root = createRoot(document.body.firstChild);
  window.handles = [];
  const watched = { text: (...given) => reports.text(...given).then((handle) => (handles.push(handle), handle)) };
  window.show = (id, isReady = true) =>
    root.render(<StrictMode>{id && <Body reports={isReady ? watched : undefined} id={id} />}</StrictMode>);
};
`;

test('on a server `useText` renders as loading, and opens nothing', () => {
  const Probe = () => String(useText(() => assert.fail('It was opened.'), []).loading);
  assert.equal(renderToString(createElement(Probe)), 'true');
});

test('a bound field', async (t) => {
  const [profile, site] = [await Profile.launch(t), await startApp(t, APP)];
  const page = await openApp(profile, site);
  const { keyboard, mouse } = page;
  const create = (body) => page.evaluate(async (body) => (await window.reports.create({ body }))._id, body);
  const stored = (id) => page.evaluate(async (id) => (await window.reports.get(id)).body, id);

  /** In `marked`, as in what `shown` gives, the selection runs from "[" to "]", and "|" is a caret. */
  async function start(marked, { tag = 'textarea', body = marked.replace(/[[\]|]/g, '') } = {}) {
    const id = await create(body);
    await page.evaluate(([id, tag]) => window.bind(id, tag), [id, tag]);
    const [from, to] = [marked.search(/[[\]|]/), marked.replace(/[[\]|]/, '').search(/[[\]]/)];
    const range = [from, Math.max(from, to), marked[from] === ']' ? 'backward' : 'forward'];
    await page.evaluate((range) => window.field.setSelectionRange(...range), range);
    return id;
  }
  const shown = () =>
    page.evaluate(() => {
      const { value, selectionStart: start, selectionEnd: end, selectionDirection } = window.field;
      const [open, close] = start === end ? ['|', ''] : selectionDirection === 'backward' ? '][' : '[]';
      return value.slice(0, start) + open + value.slice(start, end) + close + value.slice(end);
    });
  const remotely = (...splice) =>
    page.evaluate(async (splice) => {
      await window.handle.flush();
      await window.other.flush();
      window.other.splice(...splice);
      await window.other.flush();
      await window.handle.flush();
    }, splice);
  const edits = () => page.evaluate(() => window.edits.splice(0));
  const text = () => page.evaluate(() => window.handle.value);

  await t.test("keeps its caret and selection under others' edits, also among equal lines", async () => {
    for (const [before, splice, after] of [
      ['ok\no|k\nok\n', [0, 0, 'ok\n'], 'ok\nok\no|k\nok\n'],
      ['ok\no|k\nok\n', [6, 3], 'ok\no|k\n'],
      ['ok\no|k\nok\n', [0, 3], 'o|k\nok\n'],
      ['ok\n|ok\n', [3, 0, 'ok\n'], 'ok\nok\n|ok\n'],
      ['a|b', [1, 0, 'x'], 'a|xb'],
      ['a [bc] d', [2, 0, '<'], 'a <[bc] d'],
      ['a [bc] d', [4, 0, '>'], 'a [bc]> d'],
      ['a ]bc[ d', [3, 0, '😀'], 'a ]b😀c[ d'],
      ['a [bc] d', [1, 2], 'a[c] d'],
      ['a [bc] d', [1, 4, '-'], 'a-|d'],
    ]) {
      await start(before);
      await remotely(...splice);
      assert.equal(await shown(), after);
    }
    await start(`${'line\n'.repeat(200)}|`);
    await page.evaluate(() => void (window.field.scrollTop = 500));
    await remotely(900, 0, 'x');
    assert.equal(await page.evaluate(() => window.field.scrollTop), 500);
  });

  await t.test('records each edit where it was made, also among equal letters', async () => {
    for (const [before, key, edit] of [
      ['a|aa', 'a', [1, 0, 'a']],
      ['aa|a', 'Backspace', [1, 1, '']],
      ['|aaa', 'Delete', [0, 1, '']],
      ['x [aa] y', 'a', [2, 2, 'a']],
      ['ok ok| ok', 'Control+Backspace', [3, 2, '']],
      ['\n|\n', 'Enter', [1, 0, '\n']],
      ['😀|😁', 'Backspace', [0, 2, '']],
    ]) {
      await start(before);
      await keyboard.press(key);
      assert.deepEqual(await edits(), [edit], before);
    }
    await start('😀 teh end|');
    await page.evaluate(() => {
      for (const value of ['😀 the end', '😁 the end', '😁 the end\ud83d', '😁 the end😀']) {
        window.field.value = value;
        window.field.dispatchEvent(new Event('input'));
      }
    });
    assert.deepEqual(await edits(), [
      [4, 2, 'he'],
      [0, 2, '😁'],
      [10, 0, '\ufffd'],
      [10, 1, '😀'],
    ]);
  });

  await t.test("undoes and redoes its own edits by key, and not others'", async () => {
    await start('The [roof]');
    await keyboard.type('gate');
    await remotely(0, 3, 'A');
    await keyboard.press('Control+z');
    assert.equal(await shown(), 'A [roof]');
    await keyboard.press('Control+z');
    await keyboard.press('Control+Shift+Z');
    assert.equal(await shown(), 'A gate|');
    await page.evaluate(() =>
      window.field.dispatchEvent(
        new InputEvent('beforeinput', { inputType: 'historyUndo', cancelable: true }),
      ),
    );
    assert.equal(await text(), 'A roof');
    await keyboard.press('Control+y');
    assert.equal(await text(), 'A gate');
  });

  await t.test('takes a cut, a paste and a drag, each as one step', async () => {
    await start('[one ]two three');
    for (const key of ['Control+x', 'End', 'Control+v']) await keyboard.press(key);
    assert.equal(await text(), 'two threeone ');
    await keyboard.press('Control+z');
    assert.equal(await text(), 'two three');

    await start('[one ]two three');
    const { x, y, width } = await page.locator('textarea').boundingBox();
    await mouse.move(x + 20, y + 12);
    await mouse.down();
    await mouse.move(x + width - 60, y + 12, { steps: 5 });
    await mouse.up();
    await becomes(async () => (await text()).replaceAll(' ', ''), 'twothreeone');
    assert.equal(await text(), await page.locator('textarea').inputValue());
    await keyboard.press('Control+z');
    assert.equal(await shown(), '[one ]two three');
  });

  await t.test("lets an input method finish its word while others' edits arrive", async () => {
    const id = await start('one |two');
    const devTools = await profile.context.newCDPSession(page);
    const compose = (text) =>
      devTools.send('Input.imeSetComposition', {
        text,
        selectionStart: text.length,
        selectionEnd: text.length,
      });
    await compose('k');
    await remotely(0, 3, 'First');
    await compose('か');
    await remotely(7, 3, '2');
    await compose('かん');
    await becomes(() => stored(id), 'First かん2');
    assert.equal(await shown(), 'one かん|two');
    await remotely(7, 0, '!');
    await devTools.send('Input.insertText', { text: '缶' });
    assert.deepEqual([await shown(), await text()], ['First 缶|!2', 'First 缶!2']);
    await keyboard.press('Control+z');
    assert.equal(await text(), 'First !2');
  });

  await t.test('keeps the line breaks that a field cannot show', async () => {
    await start('a\nb|\nc\nd', { body: 'a\r\nb\r\nc\rd' });
    await keyboard.type('!');
    await remotely(0, 0, '\r\n');
    await keyboard.press('Delete');
    assert.deepEqual([await shown(), await text()], ['\na\nb!|c\nd', '\r\na\r\nb!c\rd']);
    await start('ab|', { tag: 'input', body: 'a\nb' });
    await keyboard.type('c');
    await remotely(0, 0, '>');
    assert.deepEqual([await shown(), await text()], ['>abc|', '>a\nbc']);
  });

  await t.test('refuses what it cannot bind, locks when its handle closes, and lets go', async () => {
    await start('a|');
    const refusals = await page.evaluate(() => {
      const number = Object.assign(document.createElement('input'), { type: 'number' });
      const { field, handle } = window;
      return [
        [null, handle],
        [document.body, handle],
        [number, handle],
        [field, Promise.resolve(handle)],
      ].map((given) => {
        try {
          return window.bindText(...given);
        } catch ({ name }) {
          return name;
        }
      });
    });
    assert.deepEqual(refusals, Array(4).fill('bad_request'));
    await page.evaluate(() => window.handle.close());
    await keyboard.type('b');
    await page.evaluate(() => window.unbind());
    await keyboard.type('c');
    assert.deepEqual([await shown(), await text()], ['ac|', 'a']);
  });

  await t.test('`useText` follows its inputs under StrictMode, and leaves no handle open', async () => {
    const [first, second] = [await create('Roof leaks'), await create('Gate')];
    const textarea = page.locator('textarea');
    const show = async (id, isReady, expected) => {
      await page.evaluate((given) => window.show(...given), [id, isReady]);
      await becomes(async () => [await textarea.inputValue(), await textarea.isEditable()], expected);
    };
    await page.evaluate(() => window.mount());
    await show(first, false, ['', false]);
    await show(first, true, ['Roof leaks', true]);
    await textarea.press('Home');
    await keyboard.type('The ');
    await page.evaluate((id) => window.reports.update(id, (report) => void (report.body += '!')), first);
    await becomes(() => page.locator('p').textContent(), '15 characters');
    await keyboard.type('old ');
    await show(second, true, ['Gate', true]);
    assert.equal(await stored(first), 'The old Roof leaks!');
    await show('none', true, ['', false]);
    await becomes(
      () => page.getByRole('alert').textContent(),
      'The item `none` of `reports` does not exist.',
    );
    await page.evaluate(() => window.show());
    await becomes(() => page.evaluate(() => window.handles.filter(({ status }) => !status.closed).length), 0);
  });

  await t.test(
    'shows what another tab types, and stores its last keys as the page is hidden or left',
    async () => {
      const id = await start('Roof|');
      const tab = await openApp(profile, site);
      await tab.evaluate((id) => window.bind(id, 'textarea'), id);
      await tab.evaluate(() => window.handle.splice(0, 0, '>'));
      await becomes(shown, '>Roof|');

      // Each time, the edit is kept from its turn by an update that never ends.
      const typeWhileBlocked = (tab, letter, leave) =>
        tab.evaluate(
          async ([id, letter, leave]) => {
            const { setTimeout } = window;
            window.setTimeout = () => 0;
            await new Promise(
              (entered) => void window.reports.update(id, () => new Promise(() => entered())),
            );
            window.handle.splice(window.handle.length, 0, letter);
            window.setTimeout = setTimeout;
            if (leave) location.reload();
            else document.dispatchEvent(new Event('visibilitychange'));
          },
          [id, letter, leave],
        );
      await typeWhileBlocked(tab, '1', false);
      await becomes(text, '>Roof1');
      const third = await openApp(profile, site);
      await third.evaluate((id) => window.bind(id, 'textarea'), id);
      // The first commit of a page needs an answer from IndexedDB, which one that is leaving may not get.
      await third.evaluate(() => (window.handle.splice(0, 1), window.handle.flush()));
      await Promise.all([third.waitForEvent('load'), typeWhileBlocked(third, '2', true)]);
      const next = await openApp(profile, site);
      assert.equal(await next.evaluate(async (id) => (await window.reports.get(id)).body, id), 'Roof12');
    },
  );

  assert.deepEqual(profile.errors, []);
});
