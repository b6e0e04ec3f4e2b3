import assert from 'node:assert/strict';
import { test } from 'node:test';
import { becomes, checkLooks, startDemo, tabTo } from './support/demo.js';
import { BLANK, NotesPage, openNote, otherDevice, select, selection } from './support/notes.js';

test('a note is written, reordered and undone by keyboard alone', async (t) => {
  const demo = await startDemo(t);
  const app = await NotesPage.join(t, demo);
  const { page } = app;
  const press = async (locator, key = 'Enter') => tabTo(locator).then(() => page.keyboard.press(key));
  const type = async (locator, text) => tabTo(locator).then(() => page.keyboard.type(text));
  await page.getByText('No notes yet.').waitFor();
  await checkLooks(page);

  await press(app.button('New note'));
  await app.body.waitFor();
  await type(app.body, 'Two herox');
  await page.keyboard.press('Backspace');
  await page.keyboard.type('ns');
  await tabTo(app.title, 'Shift+Tab');
  await page.keyboard.type('Pond');
  await type(app.box('Add a tag'), 'Water\n');
  await type(app.box('Add a task'), 'Net\nCount\nLeave\n');
  await tabTo(app.button('Move up: Leave'), 'Shift+Tab');
  for (const order of [
    ['Net', 'Leave', 'Count'],
    ['Leave', 'Net', 'Count'],
  ]) {
    await page.keyboard.press('Enter');
    await becomes(() => app.tasks(), order);
  }
  await press(page.getByRole('checkbox', { name: 'Done: Net' }), 'Space');
  await press(app.button('Add one'));
  await press(page.getByText('History'));
  await app.button('Cancel: Added 1 to the count').waitFor();
  assert.equal(await app.body.inputValue(), 'Two herons');
  await checkLooks(page);

  await app.body.press('End');
  await page.keyboard.type('!');
  await press(app.button('Cancel: Added 1 to the count'));
  await press(app.button('Cancel: Typed “Two herons”'));
  await becomes(() => app.body.inputValue(), '!');
  await app.button('Cancelled: Typed “Two herons”').waitFor();
  await app.badgeBecomes('Synced');

  const other = await otherDevice(t, demo.notes.url);
  await other.db.pull(demo.notes.url);
  const [{ title, body, tags, count, checklist }] = await other.notes.all();
  assert.deepEqual(
    [title, body, tags, count, checklist.map(({ text, done }) => [text, done])],
    [
      'Pond',
      '!',
      ['water'],
      0,
      [
        ['Leave', false],
        ['Net', true],
        ['Count', false],
      ],
    ],
  );

  await app.button('Settings').press('Enter');
  await app.button('Export').waitFor();
  await checkLooks(page);
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
});

test('edits from another device do not disturb the typist', async (t) => {
  const checklist = ['one', 'two'].map((text) => ({ id: text, text, done: false }));
  const { app, page, other } = await openNote(t, { title: 'Pond', body: 'red 🦆 green blue', checklist });
  const arrives = async (change) => {
    await other.edit('n', (note) => (change(note), (note.count += 1)));
    await becomes(() => app.count.textContent(), String((await other.notes.get('n')).count));
  };

  await t.test('the selection stays on its words, with edits on both sides of it', async () => {
    await select(app.body, 7, 12);
    await arrives((note) => (note.body = 'Now: red 🦢 green blue, later'));
    await becomes(() => selection(app.body), 'Now: red 🦢 [green] blue, later');
  });

  await t.test("another's new line leaves the caret on its own, and undo still works", async () => {
    await arrives((note) => (note.body = `same\nsame\nsame\n${note.body}`));
    await becomes(async () => (await app.body.inputValue()).slice(0, 4), 'same');
    await select(app.body, 7);
    await page.keyboard.type('!');
    await other.notes.splice('n', ['body'], 4, 0, '\nsame');
    await other.push();
    await becomes(async () => (await selection(app.body)).slice(0, 22), 'same\nsame\nsa![]me\nsame');
    await page.keyboard.press('Control+z');
    await becomes(async () => (await selection(app.body)).slice(0, 21), 'same\nsame\nsa[]me\nsame');
    await select(app.body, 0, 20);
    await page.keyboard.press('Delete');
    await becomes(async () => (await other.read('n')).body, 'Now: red 🦢 green blue, later');
    await select(app.body, 12, 17);
  });

  await t.test('typing through a stream of edits loses and misplaces nothing', async () => {
    const typed = 'the quick 🦊 jumps over the lazy dog';
    const stream = async () => {
      for (const digit of '123456') await arrives((note) => (note.body = `${digit}${note.body}${digit}`));
    };
    await Promise.all([page.keyboard.type(typed, { delay: 25 }), stream()]);
    await becomes(() => selection(app.body), `654321Now: red 🦢 ${typed}[] blue, later123456`);
    await becomes(async () => (await other.read('n')).body, await app.body.inputValue());
  });

  await t.test('a word that an input method is composing stays', async () => {
    await app.body.fill('ab');
    await becomes(async () => (await other.read('n')).body, 'ab');
    const devTools = await page.context().newCDPSession(page);
    await devTools.send('Input.imeSetComposition', { text: 'にほ', selectionStart: 2, selectionEnd: 2 });
    await arrives((note) => (note.body = `> ${note.body}`));
    await devTools.send('Input.insertText', { text: '日本' });
    await becomes(() => selection(app.body), '> ab日本[]');
  });

  await t.test('a task keeps the caret when it is moved', async () => {
    await select(app.box('Task 1'), 1);
    await arrives((note) => note.checklist.reverse());
    await page.keyboard.type('-');
    await becomes(() => app.tasks(), ['two', 'o-ne']);
  });

  await t.test('typing brings back a note that was deleted meanwhile', async () => {
    await app.body.press('End');
    await app.badgeBecomes('Synced');
    await other.read('n');
    await other.notes.remove('n');
    await other.push();
    await page.getByText('This note is in the trash.').waitFor();
    await page.keyboard.type('!');
    await becomes(async () => (await other.read('n'))?.body, '> ab日本!');
  });

  await t.test('a deleted note can be restored', async () => {
    await app.button('Delete note').click();
    await becomes(() => app.titles(), []);
    await app.button('Restore').click();
    await becomes(() => app.titles(), ['Pond']);
  });
});

test('a note full of HTML stays text, and one of the wrong shape does no harm', async (t) => {
  const html = '"><img src=x onerror=alert(1)><script>alert(2)</script></textarea><i>&amp;';
  const checklist = [{ id: html, text: html, done: false }];
  const { app, page, demo, other } = await openNote(t, { title: html, body: html, tags: [html], checklist });
  await other.notes.splice('n', ['body'], html.length, 0, html, { meta: { by: html } });
  await other.notes.create({ ...BLANK, title: 'Odd id', tags: [html, 'b'] }, { id: `${html}#&note=/%` });
  await other.push();
  const careless = await otherDevice(t, demo.notes.url, {});
  await careless.notes.create({ title: { a: 1 }, body: [1], tags: 'x', checklist: [null, 4], count: 'many' });
  await careless.push();

  await page.getByText('History').click();
  await page.getByText(`Typed “${html}”`).waitFor();
  await becomes(() => app.body.inputValue(), html + html);
  await becomes(() => app.topTags(), [`${html} 2`, 'b 1']);
  await becomes(async () => (await app.titles()).sort(), [html, 'Odd id', 'Untitled']);
  assert.deepEqual([await app.title.inputValue(), await app.tasks()], [html, [html]]);
  assert.equal(await page.locator('main :is(img, script, i)').count(), 0);

  await page.getByRole('link', { name: 'Untitled' }).click();
  await becomes(() => app.title.inputValue(), '');
  await page.getByRole('link', { name: 'Odd id' }).click();
  await becomes(() => app.title.inputValue(), 'Odd id');
  await app.button('b 1').click();
  await becomes(() => app.titles(), ['Odd id']);
});

test('a slip of the hand loses nothing and does nothing twice', async (t) => {
  const checklist = ['one', 'two', 'three'].map((text) => ({ id: text, text, done: false }));
  const { app, page, other } = await openNote(t, { title: 'Pond', checklist });

  await t.test('a task or tag that is typed and left is kept, and the click still counts', async () => {
    await app.box('Add a task').fill('four');
    await app.button('Add one').click({ delay: 150 });
    await app.box('Add a tag').fill('water');
    await app.body.focus();
    await becomes(async () => {
      const { checklist, tags, count } = await other.read('n');
      return [checklist.at(-1).text, tags, count];
    }, ['four', ['water'], 1]);
  });

  await t.test('a double click acts once, except on the counter', async () => {
    await app.button('Remove: one').dblclick({ delay: 100 });
    await app.button('Add one').dblclick();
    await becomes(() => app.count.textContent(), '3');
    assert.deepEqual(await app.tasks(), ['two', 'three', 'four']);
  });

  await t.test('a picture that cannot be read costs no other', async () => {
    const picture = { name: 'pond.png', mimeType: 'image/png', buffer: await page.screenshot() };
    const broken = { name: 'notes.png', mimeType: 'image/png', buffer: Buffer.from('no picture') };
    await page.getByLabel('Add photos').setInputFiles([picture, broken, picture]);
    await page.getByAltText('Photo 2').waitFor();
    assert.equal(
      await page.getByRole('alert').textContent(),
      '“notes.png” is not a picture that this browser can read.',
    );
  });

  await t.test('a double click makes one note', async () => {
    await app.button('New note').dblclick();
    await becomes(() => app.title.inputValue(), '');
    await app.title.fill('Mill');
    await becomes(() => app.titles(), ['Mill', 'Pond']);
  });
});
