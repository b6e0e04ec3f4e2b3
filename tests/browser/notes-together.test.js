// Two people use the field notes at once, each in a browser of their own.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { becomes, checkLooks } from './support/demo.js';
import { NotesPage, openNote, select } from './support/notes.js';

test('two devices', async (t) => {
  const checklist = [{ id: 'net', text: 'Net', done: false }];
  const { app: a, demo } = await openNote(t, { title: 'Pond', body: 'Two herons', checklist });
  const b = await NotesPage.join(t, demo, '#note=n');
  const onBoth = (read, expected) => becomes(() => Promise.all([a, b].map(read)), [expected, expected]);
  const setOnline = (isOnline) => Promise.all([a, b].map((app) => app.setOnline(isOnline)));
  const body = (app) => app.body.inputValue();
  const type = async (app, box, [start, end], text) => {
    await select(box, start, end);
    await app.page.keyboard.type(text, { delay: 30 });
  };
  await onBoth(body, 'Two herons');

  await t.test('a picked title shows on both, even where the caret is in it', async () => {
    const choices = ({ page }) => page.getByRole('group', { name: 'Competing titles' }).getByRole('button');
    await setOnline(false);
    await Promise.all([a.title.fill('Mill'), b.title.fill('Weir')]);
    await onBoth((app) => app.page.locator('.badge').textContent(), 'Offline · 1 pending');
    await setOnline(true);
    await onBoth(async (app) => (await choices(app).allTextContents()).sort(), ['Mill', 'Weir']);
    await choices(a).getByText('Mill').click();
    await onBoth(async (app) => [await app.title.inputValue(), await choices(app).count()], ['Mill', 0]);
    await b.page.keyboard.press('End');
    await b.page.keyboard.type(' pond');
    await onBoth(async (app) => [await app.title.inputValue(), await choices(app).count()], ['Mill pond', 0]);
  });

  await t.test('cancelling takes only that typing, though both devices have one name', async () => {
    await type(a, a.body, [10], ' flew');
    await onBoth(body, 'Two herons flew');
    await type(b, b.body, [15], ' off');
    await onBoth(body, 'Two herons flew off');
    for (const app of [a, b]) await app.page.getByText('History').click();
    await a.press('Cancel: Typed “flew”');
    await onBoth(body, 'Two herons off');
    await b.page.getByText('Cancelled: Typed “flew”').waitFor();
  });

  await t.test('cancelling a replacement spares an edit beside it, and counts once', async () => {
    await type(a, a.body, [0, 3], 'Six');
    await onBoth(body, 'Six herons off');
    await type(b, b.body, [4], 'grey ');
    await onBoth(body, 'Six grey herons off');
    for (const app of [a, b]) await app.badgeBecomes('Synced');
    await setOnline(false);
    for (const app of [a, b]) await app.press('Cancel: Replaced “Two” with “Six”');
    await onBoth(body, 'Two grey herons off');
    await setOnline(true);
    await onBoth((app) => app.page.getByText('Cancelled: Replaced “Two” with “Six”').count(), 2);
    await a.button('Cancelled: Replaced “Two” with “Six”').dispatchEvent('click');
    await onBoth(body, 'Two grey herons off');
  });

  await t.test('cancelling typing in a removed task leaves it removed', async () => {
    await type(a, a.box('Task 1'), [3], ' fish');
    await b.press('Remove: Net fish');
    await a.page.getByText('Removed the task “Net fish”').waitFor();
    await a.press('Cancel: Typed “fish” in the task “Net”');
    await b.page.getByText('Cancelled: Typed “fish” in the task “Net”').waitFor();
    await onBoth((app) => app.tasks(), []);
    await checkLooks(a.page);
  });

  await t.test('a formatted report merges, and can be searched', async () => {
    const report = (app) => app.box('Report');
    for (const app of [a, b]) await app.link('Write a formatted report').click();
    await report(a).pressSequentially('The bank is sound');
    await onBoth((app) => report(app).textContent(), 'The bank is sound');
    await setOnline(false);
    await report(a).press('Control+a');
    await a.press('Bold');
    await report(b).press('Control+End');
    await b.page.keyboard.press('Enter');
    await b.page.keyboard.type('Otter tracks');
    await setOnline(true);
    await onBoth(
      (app) => report(app).innerHTML(),
      '<p><strong>The bank is sound</strong></p><p>Otter tracks</p>',
    );
    await checkLooks(a.page);
    for (const app of [a, b]) await app.link('Back to the note').click();
    await b.page.getByRole('searchbox').fill('otter');
    await becomes(() => b.page.locator('mark').allTextContents(), ['Otter']);
  });

  await t.test('a restored note has the edits that were made while this device was offline', async () => {
    await onBoth(body, 'Two grey herons off');
    for (const app of [a, b]) await app.badgeBecomes('Synced');
    await b.setOnline(false);
    await a.body.fill('Gone for the winter');
    await becomes(
      () =>
        a.page
          .locator('nav .entries')
          .textContent()
          .then((text) => text.includes('winter')),
      true,
    );
    await a.press('Delete note');
    await becomes(() => a.titles(), []);
    await b.setOnline(true);
    await b.press('Restore');
    await becomes(() => a.titles(), ['Mill pond']);
    await onBoth(body, 'Gone for the winter');
  });

  await t.test(
    'a deleted note waits in the trash through a reload, until it is deleted for good',
    async () => {
      const openFromTrash = async () => {
        await a.press('Delete note');
        await becomes(() => a.titles(), []);
        await a.link('Trash').click();
        await a.page.reload();
        await a.link('Mill pond').click();
      };
      await openFromTrash();
      await checkLooks(a.page);
      await a.press('Restore');
      await becomes(() => body(a), 'Gone for the winter');

      await openFromTrash();
      a.page.once('dialog', (dialog) => dialog.accept());
      await a.press('Delete for good');
      await a.page.getByText('The trash is empty.').waitFor();
      await b.page.getByText('There is no such note here.').waitFor();
      assert.equal(await b.body.count(), 0);
    },
  );
});
