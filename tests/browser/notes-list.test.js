// The field notes with 2,000 notes, and on a phone.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { becomes, checkLooks, startDemo } from './support/demo.js';
import { BLANK, NotesPage, otherDevice } from './support/notes.js';

const LONG =
  'The gate at the far end of the water meadow no longer shuts, and the cattle have found that out';

test('a long list', async (t) => {
  const demo = await startDemo(t);
  const other = await otherDevice(t, demo.notes.url);
  const note = (n) => ({
    ...BLANK,
    title: `Note ${n}`,
    body: `Seen at post p${n}x`,
    tags: [`tag${n % 20}`],
    created: n + 1,
  });
  await other.notes.createMany(Array.from({ length: 2000 }, (_, n) => note(n)));
  const checklist = [{ id: 'gate', text: LONG, done: false }];
  await other.notes.create({
    ...BLANK,
    title: LONG,
    body: LONG,
    checklist,
    tags: ['rare'],
    created: Date.UTC(2019, 5, 15),
  });
  await other.push();
  const app = await NotesPage.join(t, demo, '', { locale: 'en-GB' });
  const { page } = app;
  const count = async () => (await app.titles()).length;

  await t.test('is searched, and filtered by any tag', async () => {
    await page.getByRole('searchbox').fill('P1234');
    await becomes(() => app.titles(), ['Note 1234']);
    assert.equal(await page.locator('mark').textContent(), 'p1234x');
    await checkLooks(page);
    await page.getByRole('searchbox').clear();
    await app.press('All 21 tags', 'rare 1');
    await becomes(() => app.titles(), [LONG]);
    await page.getByText('15 Jun 2019').waitFor();
  });

  await t.test('shows long text whole on a phone, with targets for a finger', async () => {
    await app.link(LONG).click();
    await becomes(() => app.tasks(), [LONG]);
    await checkLooks(page);
    await page.setViewportSize({ width: 360, height: 740 });
    const small = await page
      .locator(':is(button, .button, summary, .tick):visible')
      .evaluateAll((all) =>
        all
          .filter((node) => Math.min(node.offsetWidth, node.offsetHeight) < 44)
          .map((node) => node.outerHTML),
      );
    assert.deepEqual(small, []);
    await page.goBack();
    await app.press('rare 1', 'Fewer tags');
  });

  await t.test('keeps its place on a phone, and typing touches one row of it', async () => {
    for (const expected of [100, 150]) {
      await app.press('Show more');
      await becomes(count, expected);
    }
    const link = app.link('Note 1880');
    await link.scrollIntoViewIfNeeded();
    const place = await link.boundingBox();
    await link.click();
    await page.evaluate(() => {
      window.touched = new Set();
      const note = ({ target }) =>
        window.touched.add((target.parentElement.closest('a') ?? target).querySelector('strong').textContent);
      const all = { subtree: true, childList: true, characterData: true };
      new MutationObserver((changes) => changes.forEach(note)).observe(
        document.querySelector('.entries'),
        all,
      );
    });
    await becomes(() => app.body.inputValue(), 'Seen at post p1880x');
    await app.body.press('End');
    await page.keyboard.type(' again');
    await becomes(async () => (await page.locator('.entries').textContent()).includes('p1880x again'), true);
    await app.badgeBecomes('Synced');
    assert.deepEqual(await page.evaluate(() => [...window.touched]), ['Note 1880']);

    await page.getByRole('link', { name: 'Notes', exact: true }).click();
    await link.waitFor();
    assert.deepEqual([(await link.boundingBox()).y, await count()], [place.y, 150]);
  });
});
