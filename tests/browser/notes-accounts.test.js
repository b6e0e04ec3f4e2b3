// Signing in and out of the field notes, on a device that several people share.
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CouchDB } from '../../scripts/lib/couchdb.js';
import { ask, createDatabase, createUser } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';
import { becomes, checkLooks, startDemo } from './support/demo.js';
import { NotesPage, otherDevice } from './support/notes.js';

async function member(t, server) {
  const [remote, user] = [await createDatabase(t, '', server), await createUser(t, [], server)];
  await remote.allow(user);
  return { remote, user };
}

async function titlesOn(t, { url }) {
  const { db, notes } = await otherDevice(t, url);
  await db.pull(url);
  return (await notes.all()).map(({ title }) => title);
}

/** Whom the server takes the browser's cookie for. */
async function sessionOf({ profile }, { bareUrl }) {
  const cookie = (await profile.context.cookies()).map(({ name, value }) => `${name}=${value}`).join('; ');
  return (await (await fetch(new URL('_session', bareUrl), { headers: { cookie } })).json()).userCtx.name;
}

/** Closes the browser, and says which of the texts are in the files of its storage. */
async function storedOf({ profile }, texts) {
  await profile.context.close();
  const files = ['IndexedDB', 'Local Storage', 'Service Worker']
    .flatMap((name) =>
      readdirSync(join(profile.folder, 'Default', name), { recursive: true, withFileTypes: true }),
    )
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name)));
  return texts.map((text) => files.some((file) => file.includes(text) || file.includes(text, 0, 'utf16le')));
}

test('two people share a browser', async (t) => {
  const demo = await startDemo(t);
  const [first, second] = [await member(t), await member(t)];
  const app = await NotesPage.open(t, `${demo.url}/notes/`);
  const { page } = app;
  const problem = () => page.getByRole('dialog').getByRole('alert').textContent();
  const listIsEmpty = () => page.getByText('No notes yet.').waitFor();

  await t.test('notes stay on the device until the user says where they go', async () => {
    await app.write('Private');
    await app.badgeBecomes('Not syncing');
    await app.press('Settings', 'Use the demo’s public server');
    await page.getByText('Every visitor of this demo could then read').waitFor();
    await checkLooks(page);
    await app.press('Keep them separate');
    await app.badgeBecomes('Synced');
    await listIsEmpty();

    await app.connect(first.remote.bareUrl, first.user);
    await app.press('Upload');
    await becomes(() => titlesOn(t, first.remote), ['Private']);
    await app.press('Settings', 'Use the demo’s public server');
    await listIsEmpty();
    await app.badgeBecomes('Synced');
    assert.deepEqual(await demo.notes.ids(), []);
    await app.connect(first.remote.bareUrl, first.user);
    await becomes(() => app.titles(), ['Private']);
    await becomes(() => sessionOf(app, first.remote), first.user.username);
  });

  await t.test('a failed connection names its cause, and keeps the old one', async () => {
    const { remote, user } = second;
    for (const [address, login, message] of [
      [remote.url, {}, 'Give the name and password in their own fields, not in the address.'],
      [`${remote.bareUrl}x`, user, `The server has no database named “${remote.name}x”.`],
      [first.remote.bareUrl, user, `${user.username} is not a member of “${first.remote.name}”.`],
      [remote.bareUrl, { ...user, password: 'wrong' }, 'The server rejected the name or password.'],
      [remote.bareUrl, {}, 'This database needs a user name and a password.'],
    ]) {
      await app.connect(address, login);
      await becomes(problem, message);
    }
    assert.equal(await sessionOf(app, remote), first.user.username);
    await app.press('Close');
    await app.write('Second');
    await becomes(() => titlesOn(t, first.remote), ['Private', 'Second']);
  });

  await t.test(
    'signing out offline says what is unsent, holds in every tab, and ends the session later',
    async () => {
      const tab = new NotesPage(app.profile, await app.profile.open(`${demo.url}/notes/`));
      await becomes(() => tab.titles(), ['Second', 'Private']);
      await page.bringToFront();
      for (const each of [app, tab]) await each.setOnline(false);
      await app.write('Unsent');
      await becomes(
        () =>
          page
            .locator('.entries a:has(em)')
            .allTextContents()
            .then((marked) => marked.map((text) => text.slice(0, 18))),
        ['UnsentNot uploaded'],
      );
      await app.press('Settings', 'Sign out');
      await page.getByText('Edits to 1 note have not been uploaded.').waitFor();
      await checkLooks(page);
      await app.press('Sign out and keep them');
      for (const each of [app, tab]) await each.page.getByText('No notes yet.').waitFor();
      await tab.page.close();
      await page.reload();
      await app.badgeBecomes('Not syncing');
      await app.setOnline(true);
      await becomes(() => sessionOf(app, first.remote), null);
    },
  );

  await t.test("the second sees and uploads nothing of the first's", async () => {
    await app.connect(second.remote.bareUrl, second.user);
    await app.badgeBecomes('Synced');
    await app.write('Other');
    await becomes(() => titlesOn(t, second.remote), ['Other']);
    assert.deepEqual(await app.titles(), ['Other']);
    await app.signOut('Sign out and remove them');
    await becomes(async () => {
      const names = await page.evaluate(async () =>
        (await indexedDB.databases()).map(({ name }) => name).join(),
      );
      return [first, second].map(({ remote }) => names.includes(remote.name));
    }, [true, false]);

    await app.connect(first.remote.bareUrl, first.user);
    await becomes(() => titlesOn(t, first.remote), ['Private', 'Second', 'Unsent']);
  });

  await t.test('signing out during a slow login leaves the user signed out', async (t) => {
    await app.signOut();
    const proxy = await Proxy.start(t, second.remote);
    const hold = (isHeld) => {
      let release;
      const held = new Promise((resolve) => (release = resolve));
      proxy.fault = (request) => (isHeld(request) ? held : undefined);
      return async () => (release(), eventually(() => !proxy.open.some(isHeld)));
    };

    let release = hold(({ endpoint }) => endpoint === '_all_docs');
    await app.connect(proxy.bareUrl, second.user);
    await eventually(() => proxy.open.length > 0);
    await app.press('Cancel');
    await release();
    await app.connect(proxy.bareUrl);
    await becomes(problem, 'This database needs a user name and a password.');
    await app.badgeBecomes('Not syncing');

    const isLogin = ({ endpoint, method }) => endpoint === '_session' && method === 'POST';
    release = hold(isLogin);
    await app.connect(proxy.bareUrl, second.user);
    await eventually(() => proxy.open.some(isLogin));
    await app.badgeBecomes('Synced');
    await app.signOut();
    await release();
    await eventually(() => proxy.to('_session').at(-1).method === 'DELETE');
    await becomes(() => sessionOf(app, second.remote), null);
  });

  await t.test('no password is stored', async () => {
    const { username, password } = first.user;
    assert.deepEqual(await storedOf(app, [username.slice(-12), password.slice(-12)]), [true, false]);
  });
});

test('a passphrase locks the notes in every tab, and can be changed or given up', async (t) => {
  const demo = await startDemo(t);
  const app = await NotesPage.open(t, `${demo.url}/notes/`);
  const { page } = app;
  const setPassphrase = async (button, passphrase) => {
    await app.press('Settings');
    for (const label of ['New passphrase', 'Once more']) await page.getByLabel(label).fill(passphrase);
    await app.press(button);
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  };
  const unlock = async ({ page }, passphrase) => {
    await page.getByLabel('Passphrase').fill(passphrase);
    await page.keyboard.press('Enter');
  };
  await app.write('Before');
  const tab = new NotesPage(app.profile, await app.profile.open(`${demo.url}/notes/`));
  await becomes(() => tab.titles(), ['Before']);
  await page.bringToFront();
  await setPassphrase('Set passphrase', 'first words');
  await tab.page.getByText('Your notes are locked').waitFor();
  await tab.page.close();
  await app.write('Kingfisher');
  await setPassphrase('Change passphrase', 'second words');

  await app.press('Settings');
  const [download] = await Promise.all([page.waitForEvent('download'), app.press('Export')]);
  assert.doesNotMatch(readFileSync(await download.path(), 'utf8'), /Kingfisher/);
  await page.getByLabel('Import').setInputFiles(await download.path());
  await page.getByText('Imported 2 notes, of which 0 are new.').waitFor();

  await page.reload();
  await unlock(app, 'first words');
  await page.getByText('That is not the passphrase of these notes.').waitFor();
  await checkLooks(page);
  await unlock(app, 'second words');
  await becomes(() => app.titles(), ['Kingfisher', 'Before']);

  await page.reload();
  page.once('dialog', (dialog) => dialog.accept());
  await app.press('I forgot it');
  await page.getByText('No notes yet.').waitFor();
  assert.deepEqual(await storedOf(app, ['device-id', 'Kingfisher', 'second words']), [true, false, false]);
});

test('a login lasts through a reload, and when its time is up the edits wait for the next', async (t) => {
  const couch = await CouchDB.start();
  t.after(() => couch.stop());
  const { remote, user } = await member(t, couch.url);
  const app = await NotesPage.open(t, `${(await startDemo(t)).url}/notes/`);
  await app.connect(remote.bareUrl, user);
  await becomes(() => sessionOf(app, remote), user.username);
  await app.page.reload();
  await app.write('Pond');
  await becomes(() => titlesOn(t, remote), ['Pond']);

  // Each request renews the cookie, so it runs out only while the device is away.
  await app.setOnline(false);
  await ask('PUT', `${couch.url}/_node/_local/_config/chttpd_auth/timeout`, '"2"');
  const [cookie] = await app.profile.context.cookies();
  await becomes(() => sessionOf(app, remote), null);
  assert.deepEqual(await app.profile.context.cookies(), [cookie]);
  await app.write('Mill');
  await app.setOnline(true);
  await app.badgeBecomes('Signed out · 1 pending');
  await app.press('Sign in');
  await app.connect(remote.bareUrl, user);
  await becomes(() => titlesOn(t, remote), ['Pond', 'Mill']);
});
