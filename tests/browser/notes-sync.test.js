import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { Proxy } from '../support/proxy.js';
import { device } from '../support/helpers.js';
import { becomes, checkLooks, startDemo } from './support/demo.js';
import { BLANK, NotesPage, openNote, otherDevice } from './support/notes.js';

test('after one visit it can be installed, and starts with the network cut, even without its last slash', async (t) => {
  const { app, page, demo } = await openNote(t, { title: 'Pond', body: 'Herons' });
  const activeWorkers = () =>
    page.evaluate(async () =>
      (await navigator.serviceWorker.getRegistrations()).map(({ active }) => active?.state),
    );
  await becomes(activeWorkers, ['activated', 'activated']);
  const devTools = await page.context().newCDPSession(page);
  assert.deepEqual(await devTools.send('Page.getInstallabilityErrors'), { installabilityErrors: [] });

  await demo.close();
  await app.profile.restart();
  const offline = new NotesPage(app.profile, await app.profile.open(`${demo.url}/notes`));
  await offline.page.getByRole('link', { name: 'Pond' }).click();
  await becomes(() => offline.body.inputValue(), 'Herons');
  await offline.button('Add one').click();
  await offline.badgeBecomes('Offline · 1 pending');
});

test('its service worker uploads what was pending when the app closed', async (t) => {
  const { app, page, other } = await openNote(t, { title: 'Pond' });
  await page.evaluate(() => navigator.serviceWorker.ready);
  await app.setOnline(false);
  await app.button('Add one').click();
  await app.badgeBecomes('Offline · 1 pending');
  const { origin } = new URL(page.url());
  await page.close();
  await app.profile.fireBackgroundSync(origin);
  await becomes(async () => (await other.read('n')).count, 1);
});

test('a refused edit is listed until it is retried or discarded', async (t) => {
  const { app, page, demo, other } = await openNote(t, { title: 'Pond' });
  const refuse = () =>
    demo.notes.validate('function () { throw { forbidden: "Closed for <b>winter</b>." }; }');
  const refusal = page.getByText('The server refused edits to “Pond”: Closed for <b>winter</b>.');
  await refuse();
  await app.button('Add one').click();
  await refusal.waitFor();
  await app.badgeBecomes('Refused');
  await checkLooks(page);

  await demo.notes.validate(undefined);
  await app.button('Retry').click();
  await app.badgeBecomes('Synced');
  assert.equal((await other.read('n')).count, 1);

  await refuse();
  await app.button('Add one').click();
  page.once('dialog', (dialog) => dialog.accept());
  await app.button('Discard').click();
  await refusal.waitFor({ state: 'detached' });
  await app.badgeBecomes('Synced');
  await becomes(() => app.count.textContent(), '1');

  await app.title.fill('Mill');
  await page.getByText('The server refused edits to “Mill”').waitFor();
  await demo.notes.validate(undefined);
  await page.keyboard.type(' pond');
  await becomes(async () => (await other.read('n')).title, 'Mill pond');
});

test('a refused note stays in the list, and all refusals are retried at once', async (t) => {
  const { app, page, demo, other } = await openNote(t, { title: 'Pond' });
  await demo.notes.validate('function () { throw { forbidden: "Closed for winter." }; }');
  await app.body.pressSequentially('Her');
  await page.getByText('The server refused edits to “Pond”').waitFor();
  await app.body.pressSequentially('ons');
  await page.getByText(/later edits? waits? for it/).waitFor();
  await app.button('New note').click();
  await becomes(() => app.title.inputValue(), '');
  await app.title.fill('Mill');
  await page.getByText('The server refused edits to “Mill”').waitFor();
  await app.badgeBecomes('Refused');
  await becomes(() => app.titles(), ['Mill', 'Pond']);
  await becomes(() => page.locator('.entries em').allTextContents(), ['Refused', 'Refused']);
  await checkLooks(page);

  await demo.notes.validate(undefined);
  await app.button('Retry all').click();
  await app.badgeBecomes('Synced');
  assert.deepEqual([(await other.read('n')).body, (await other.notes.all()).length], ['Herons', 2]);
});

test('typing that the server refuses stays in its box, and arrives once and in order', async (t) => {
  const { app, page, demo, other } = await openNote(t, { title: 'Pond', body: 'Saw ' });
  await demo.notes.validate('function () { throw { forbidden: "Closed." }; }');
  await app.body.focus();
  await page.keyboard.press('End');
  let typed = '';
  for (const keys of ['t', 'wo', ' herons']) {
    await page.keyboard.type(keys, { delay: 15 });
    typed += keys;
    await page.getByRole('list', { name: 'Refused edits' }).getByText(`Typed “${typed}”`).waitFor();
  }
  assert.equal(await app.body.inputValue(), 'Saw two herons');

  await demo.notes.validate(undefined);
  await app.button('Retry').click();
  await becomes(async () => (await other.read('n')).body, 'Saw two herons');
  await becomes(() => app.body.inputValue(), 'Saw two herons');
});

test('photos sync, and an export carries everything to a device with no server', async (t) => {
  const { app, page, other } = await openNote(t, { title: 'Pond', tags: ['water'] });
  const picker = page.getByLabel('Add photos');
  await page.setViewportSize({ width: 2000, height: 500 });
  await picker.setInputFiles({ name: 'pond.png', mimeType: 'image/png', buffer: await page.screenshot() });
  const size = (page) =>
    page.getByAltText('Photo 1').evaluate((image) => [image.naturalWidth, image.naturalHeight]);
  await becomes(() => size(page), [1600, 400]);
  await becomes(
    async () => Object.values((await other.read('n'))._attachments).map(({ type }) => type),
    ['image/jpeg'],
  );

  await app.button('Settings').click();
  const [download] = await Promise.all([page.waitForEvent('download'), app.button('Export').click()]);
  const fresh = await NotesPage.open(t, `${(await startDemo(t)).url}/notes/`);
  await fresh.press('Settings');
  const outcome = fresh.page.getByRole('dialog').getByRole('status');
  const importFile = (file) => fresh.page.getByLabel('Import').setInputFiles(file);
  const stranger = await device(t);
  await stranger.collection('recipes').create({ title: 'Soup' });
  for (const [name, text] of [
    ['list.json', '[{ "name": "Soup" }]'],
    ['recipes.jsonl', await new Response(stranger.export()).text()],
  ]) {
    await importFile({ name, mimeType: 'application/json', buffer: Buffer.from(text) });
    await becomes(
      () => outcome.textContent(),
      `“${name}” is not an export of field notes, so nothing was imported.`,
    );
  }
  for (const news of ['1 is', '0 are']) {
    await importFile(await download.path());
    await becomes(() => outcome.textContent(), `Imported 1 note, of which ${news} new.`);
  }
  const [again] = await Promise.all([fresh.page.waitForEvent('download'), fresh.press('Export')]);
  assert.doesNotMatch(readFileSync(await again.path(), 'utf8'), /Soup/);
  await fresh.button('Close').click();
  await fresh.page.getByRole('link', { name: 'Pond' }).click();
  await becomes(() => size(fresh.page), [1600, 400]);
  assert.deepEqual(await fresh.topTags(), ['water 1']);
});

test('a refused photo leaves its note, with a plain reason', async (t) => {
  const { app, page, demo, other } = await openNote(t, { title: 'Pond' });
  await demo.notes.validate(
    'function (doc) { if (doc._attachments) throw { forbidden: "Photos are too large." }; }',
  );
  await page
    .getByLabel('Add photos')
    .setInputFiles({ name: 'a.png', mimeType: 'image/png', buffer: await page.screenshot() });
  await page.getByText('The server refused a photo in “Pond”: Photos are too large.').waitFor();
  await page.getByAltText('Photo 1').waitFor();
  await app.press('Add one');
  await becomes(async () => (await other.read('n')).count, 1);
});

test('the first sync shows its progress', async (t) => {
  const app = await NotesPage.open(t, `${(await startDemo(t)).url}/notes/`);
  const remote = await createDatabase(t);
  const other = await otherDevice(t, remote.url);
  await other.notes.createMany(Array.from({ length: 1100 }, (_, n) => ({ ...BLANK, title: `Note ${n}` })));
  await other.push();
  await remote.ask('PUT', '_security', {});
  const proxy = await Proxy.start(t, remote);
  let release;
  const held = new Promise((resolve) => (release = resolve));
  proxy.fault = ({ endpoint }) =>
    endpoint === '_bulk_get' && proxy.to('_bulk_get').length > 1 ? held : undefined;

  await app.connect(proxy.bareUrl);
  await app.page
    .getByRole('progressbar', { name: /First sync: [1-9][\d,]* received, about [\d,]+ to go/ })
    .waitFor();
  release();
  await app.badgeBecomes('Synced');
  await app.page.getByRole('progressbar').waitFor({ state: 'detached' });
});
