// Follows the tutorial, step by step, with its own files and commands.
import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { test } from 'node:test';
import { freePort } from '../../scripts/lib/couchdb.js';
import { becomes } from '../browser/support/demo.js';
import { Profile } from '../support/browser.js';
import { App } from './support/app.js';
import { commandsOf, examplesOf } from './support/examples.js';

const PAGE = 'tutorial.md';

test('the tutorial leads from an empty folder to an app that syncs and starts offline', async (t) => {
  const commands = commandsOf(PAGE);
  const packages = commands
    .find((command) => command.startsWith('npm install'))
    .split(' ')
    .slice(2, -1);
  const app = await App.create(t, { packages });
  const port = await freePort();
  const follow = (step) => {
    for (const [name, code] of Object.entries(examplesOf(PAGE, '', step)))
      appendFileSync(app.path(name), code.replace('5984', port));
  };
  const wordsOf = (command) => {
    assert.ok(commands.includes(`npx ${command}`), command);
    return command.split(' ');
  };
  const startSite = (command) => app.serve(...wordsOf(command), '--host', '127.0.0.1');
  const startServer = () => app.serveOn(port, ...wordsOf('settee serve'));
  const text = (page) => page.locator('textarea').inputValue();
  const status = (page) => page.locator('#status').textContent();

  ['1. Make an empty app', '2. Open a database', '3. Show and edit the notes'].forEach(follow);
  let site = await startSite('vite');
  const profiles = [await Profile.launch(t), await Profile.launch(t)];
  const first = await profiles[0].open(site);
  await first.waitForFunction(() => document.querySelector('button').onclick);
  await first.getByRole('button').click();
  await first.locator('textarea').pressSequentially('roof', { delay: 100 });
  await first.reload();
  await becomes(() => text(first), 'roof');

  const stopServer = await startServer();
  follow('4. Sync');
  await first.goto(site);
  const second = await profiles[1].open(site);
  const onBoth = (read, expected) =>
    becomes(() => Promise.all([first, second].map(read)), [expected, expected]);
  await onBoth(text, 'roof');
  await onBoth(status, 'synced, 0 to upload');

  await stopServer();
  for (const [page, key, words] of [
    [first, 'Home', 'The '],
    [second, 'End', ' leaks'],
  ]) {
    await page.locator('textarea').press(key);
    await page.keyboard.type(words);
  }
  await onBoth(status, 'offline, 1 to upload');
  await startServer();
  await onBoth(text, 'The roof leaks');

  follow('6. Start with no network');
  await app.tool(...wordsOf('vite build'));
  site = await startSite('vite preview');
  await first.goto(site);
  await becomes(() => text(first), 'The roof leaks');
  await first.evaluate(() => navigator.serviceWorker.ready);
  await app.stopServers();
  await profiles[0].restart();
  const offline = await profiles[0].open(site);
  await becomes(() => text(offline), 'The roof leaks');
  await offline.locator('textarea').pressSequentially('!');
  await becomes(() => status(offline), 'offline, 1 to upload');
  assert.deepEqual(
    profiles.flatMap(({ errors }) => errors),
    [],
  );
});
