import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile } from '../support/browser.js';
import { becomes, checkLooks, startDemo, tabTo } from './support/demo.js';

test('the playground', async (t) => {
  const demo = await startDemo(t);
  const profile = await Profile.launch(t);
  const page = await profile.open(demo.url);
  const [a, b] = ['A', 'B'].map((side) => page.getByRole('region', { name: `Device ${side}` }));
  const button = (name) => page.getByRole('button', { name });
  const drawn = async (name) =>
    (await page.getByRole('group', { name }).locator('li').allTextContents()).sort();
  const onBoth = (read, expected) => becomes(() => Promise.all([a, b].map(read)), [expected, expected]);
  const badge = (device) => device.locator('.badge').textContent();
  const box = (device, name) => device.getByRole('textbox', { name });

  await t.test('its tour forks and merges, by keyboard alone, and survives a reload', async () => {
    await onBoth(badge, 'Synced');
    await tabTo(button('Go offline'));
    await page.keyboard.press('Enter');
    await button('Edit on both').waitFor();
    await page.keyboard.press('Enter');
    await onBoth(badge, 'Offline · 2 pending');
    await page.reload();
    await becomes(
      () => drawn('Change graph'),
      [
        'Created on both devices',
        'Typed “Bring a ladder.” only on B',
        'Typed “North side.” only on A',
        'Visits +1 only on A',
        'Visits +1 only on B',
      ],
    );
    await becomes(
      async () => (await drawn('Revision tree')).filter((node) => / 2-.+ only on/.test(node)).length,
      2,
    );
    await checkLooks(page);

    await tabTo(button('Reconnect'));
    await page.keyboard.press('Enter');
    await onBoth(
      (device) => box(device, 'Text').inputValue(),
      'North side. Two slates are loose. Bring a ladder.',
    );
    await onBoth((device) => device.getByRole('status').textContent(), '2');
    await page.getByText('the same on both').waitFor();
    await page
      .getByRole('listitem')
      .filter({ hasText: /Urgent, Friday 3-\w+ · merged/ })
      .waitFor();
    await onBoth(badge, 'Synced');
    const [job] = (await demo.playground.documents()).filter(({ _id }) => !_id.startsWith('~'));
    assert.deepEqual([job.status, job.day, job._conflicts], ['Urgent', 'Friday', undefined]);

    const revisions = () =>
      page
        .getByRole('group', { name: 'Revision tree' })
        .locator('li')
        .evaluateAll((nodes) => nodes.map((node) => [node.dataset.side, node.textContent]));
    const before = await revisions();
    await page.reload();
    await becomes(revisions, before);
  });

  await t.test('a second tab cuts the network for both, and a double click takes one step', async () => {
    await button('Start over').click();
    await button('Go offline').waitFor();
    await onBoth(badge, 'Synced');
    const second = await profile.open(demo.url);
    await second.getByRole('button', { name: 'Go offline' }).dblclick({ delay: 100 });
    await page.bringToFront();
    await a.getByRole('button', { name: 'Add one' }).click();
    await becomes(() => badge(a), 'Offline · 1 pending');
    assert.deepEqual(await drawn('Change graph'), ['Created on both devices', 'Visits +1 only on A']);
    await second.close();
    for (const name of ['Edit on both', 'Reconnect']) await button(name).click();
  });

  await t.test('edits of one field leave a choice, and so do two different picks', async () => {
    await button('Start over').click();
    await button('Go offline').waitFor();
    await onBoth(badge, 'Synced');
    for (const [device, title, status] of [
      [a, '<b>Shed</b>', 'Done'],
      [b, 'Stable', 'Urgent'],
    ]) {
      await device.getByRole('switch').uncheck();
      await box(device, 'Title').fill(title);
      await box(device, 'Title').blur();
      await device.getByLabel('Status').selectOption(status);
    }
    await onBoth(badge, 'Offline · 2 pending');
    for (const device of [a, b]) await device.getByRole('switch').check();
    await page.getByRole('group', { name: 'Revision tree' }).getByText('conflict').waitFor();
    await onBoth((device) => device.locator('.notice').count(), 2);
    await checkLooks(page);

    for (const [device, title, job] of [
      [a, '<b>Shed</b>', 'Done, Monday'],
      [b, 'Stable', 'Urgent, Monday'],
    ]) {
      await device.getByRole('switch').uncheck();
      for (const name of [title, job]) await device.getByRole('button', { name }).click();
      await becomes(() => device.locator('.notice').count(), 0);
    }
    for (const device of [a, b]) await device.getByRole('switch').check();
    await onBoth((device) => device.locator('.notice').count(), 2);

    await a.getByRole('button', { name: '<b>Shed</b>' }).click();
    await b.getByRole('button', { name: 'Done, Monday' }).click();
    await onBoth((device) => box(device, 'Title').inputValue(), '<b>Shed</b>');
    await onBoth((device) => device.getByLabel('Status').inputValue(), 'Done');
    await onBoth((device) => device.locator('.notice').count(), 0);
  });

  await t.test('one button loads 50,000 items, and leaves nothing behind', async () => {
    await button('Load 50,000 items').click();
    const results = page.getByRole('region', { name: 'Speed' }).getByRole('listitem');
    await results.nth(4).waitFor({ timeout: 300_000 });
    const shown = (await results.allTextContents()).map((text) => text.replace(/ [\d.]+ m?s /, ': '));
    assert.deepEqual(shown, [
      'Write: 50,000 items',
      'Index and sum: 149,997 visits',
      'Reopen and read one: Reading 25000',
      'Query a site: 500 rows',
      'Edit one, sum again: 149,998 visits',
    ]);
    await becomes(() => page.evaluate(async () => (await indexedDB.databases()).length), 2);
  });

  await t.test('with the server down, the tour does not claim that the devices agree', async () => {
    const caption = () => page.getByRole('region', { name: 'Tour' }).locator('p').textContent();
    await becomes(async () => /^Both hold the same changes/.test(await caption()), true);
    await demo.close();
    await a.getByRole('button', { name: 'Add one' }).click();
    await becomes(async () => /^The server is not answering/.test(await caption()), true);
  });

  assert.deepEqual(profile.errors, []);
});
