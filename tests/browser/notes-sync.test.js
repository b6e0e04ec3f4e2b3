import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createDatabase, createUser } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';
import { becomes, checkLooks, startDemo } from './support/demo.js';
import { BLANK, NotesPage, openNote, otherDevice } from './support/notes.js';

async function connect(app, address, { username = '', password = '' } = {}) {
  if (!(await app.page.getByRole('dialog').isVisible())) await app.button('Settings').click();
  await app.box('Database address').fill(address);
  await app.box('User name').fill(username);
  await app.page.getByLabel('Password').fill(password);
  await app.button('Connect').click();
}

test('after one visit it can be installed, and starts with the network cut', async (t) => {
  const { app, page, demo } = await openNote(t, { title: 'Pond', body: 'Herons' });
  await page.evaluate(() => navigator.serviceWorker.ready);
  const devTools = await page.context().newCDPSession(page);
  assert.deepEqual(await devTools.send('Page.getInstallabilityErrors'), { installabilityErrors: [] });

  await demo.close();
  await app.profile.restart();
  const offline = new NotesPage(app.profile, await app.profile.open(`${demo.url}/notes/`));
  await offline.page.getByRole('link', { name: 'Pond' }).click();
  assert.equal(await offline.body.inputValue(), 'Herons');
  await offline.button('Add one').click();
  await offline.badgeBecomes('Offline · 1 pending');
});

test('its service worker uploads what was pending when the app closed', async (t) => {
  const { app, page, other } = await openNote(t, { title: 'Pond' });
  await page.evaluate(() => navigator.serviceWorker.ready);
  await page.evaluate(() => void (window.fetch = () => Promise.reject(new TypeError('Failed to fetch'))));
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
  await app.body.pressSequentially('Herons');
  await page.getByText(/later edits? waits? for it/).waitFor();
  await app.button('New note').click();
  await becomes(() => app.title.inputValue(), '');
  await app.title.fill('Mill');
  await page.getByText('The server refused edits to “Mill”').waitFor();
  await app.badgeBecomes('Refused');
  await becomes(() => app.titles(), ['Mill', 'Pond']);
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
  await picker.setInputFiles({ name: 'notes.png', mimeType: 'image/png', buffer: Buffer.from('no picture') });
  await page.getByText('“notes.png” is not a picture').waitFor();
  // The page has shown it, and the browser reports it as well.
  await eventually(() => app.profile.errors.splice(0).length);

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
  await fresh.button('Settings').click();
  await fresh.button('Stop syncing').click();
  await fresh.badgeBecomes('Not syncing');
  await fresh.button('Settings').click();
  await fresh.page.getByLabel('Import').setInputFiles(await download.path());
  await fresh.page.getByText(/Imported \d+ records/).waitFor();
  await fresh.button('Close').click();
  await fresh.page.getByRole('link', { name: 'Pond' }).click();
  await becomes(() => size(fresh.page), [1600, 400]);
  assert.deepEqual(await fresh.topTags(), ['water 1']);
});

test("connecting to one's own CouchDB", async (t) => {
  const { app, page } = await openNote(t, { title: 'Pond' });

  await t.test('the first sync shows its progress', async (t) => {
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

    await connect(app, proxy.bareUrl);
    const progress = page.getByRole('progressbar', {
      name: /First sync: [1-9][\d,]* received, about [\d,]+ to go/,
    });
    await progress.waitFor();
    release();
    await app.badgeBecomes('Synced');
    await page.getByRole('progressbar').waitFor({ state: 'detached' });
    await app.button('Show more').click();
    await becomes(async () => (await app.titles()).length, 100);
    await app.button('Settings').click();
    await app.button('Stop syncing').click();
    await app.badgeBecomes('Not syncing');
  });

  await t.test('the login lasts as a cookie, and the password is stored nowhere', async (t) => {
    const [remote, user] = [await createDatabase(t), await createUser(t)];
    await remote.allow(user);
    const other = await otherDevice(t, remote.url);
    await connect(app, remote.url);
    await page.getByText('Give the name and password in their own fields').waitFor();
    await connect(app, remote.bareUrl, { ...user, password: 'wrong' });
    await page.getByText('The server rejected the name or password.').waitFor();
    await connect(app, remote.bareUrl, user);
    await becomes(async () => (await other.read('n'))?.title, 'Pond');

    await page.reload();
    await app.button('Add one').click();
    await becomes(async () => (await other.read('n')).count, 1);
    await page.context().clearCookies();
    await app.button('Add one').click();
    await app.badgeBecomes('Signed out · 1 pending');
    await app.button('Sign in').click();
    await connect(app, remote.bareUrl, user);
    await becomes(async () => (await other.read('n')).count, 2);

    await app.profile.context.close();
    const stored = ['IndexedDB', 'Local Storage', 'Service Worker']
      .flatMap((name) =>
        readdirSync(join(app.profile.folder, 'Default', name), { recursive: true, withFileTypes: true }),
      )
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name)));
    const holds = (text) => stored.some((file) => file.includes(text) || file.includes(text, 0, 'utf16le'));
    assert.deepEqual([user.username.slice(-12), user.password.slice(-12)].map(holds), [true, false]);
  });
});
