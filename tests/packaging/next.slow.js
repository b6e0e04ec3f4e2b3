// Next.js imports Settee on the server, in server and client components, and opens it in the browser.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createDatabase } from '../support/couch.js';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';
import { checkInBrowser, checkPreload } from './support/scenario.js';

test('Next.js 16', async (t) => {
  const app = await App.create(t, { from: ['next'], packages: ['next@16', 'react@19', 'react-dom@19'] });
  app.write(examplesOf('guides/installing.md', '', 'Preloading with Next.js'));
  for (const command of ['dev', 'start']) {
    await t.test(`next ${command}`, async (t) => {
      const remote = await createDatabase(t);
      app.write({ 'Notes.jsx': examplesOf('guides/frameworks.md', remote.url)['Notes.jsx'] });
      if (command === 'start') await app.tool('next', 'build');
      const site = await app.serve('next', command, '--hostname', '127.0.0.1');
      t.after(() => app.stopServers());
      assert.match(
        await (await fetch(site)).text(),
        /<h1>The server has imported functions<\/h1><p>Loading…/,
      );

      const page = await checkInBrowser(t, site, ['inPage']);
      await checkPreload(page);
      await page.getByRole('button', { name: 'Add' }).click();
      await page.getByText('From React').waitFor();
      await page.getByText('synced').waitFor();
    });
  }
});
