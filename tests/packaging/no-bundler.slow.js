// The tarball's files as they are: in a page, a dedicated worker, a service worker and Node.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Profile } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { App } from './support/app.js';
import { examplesOf } from './support/examples.js';
import {
  checkConsumer,
  checkInBrowser,
  checkInNode,
  checkPreload,
  checkScenario,
} from './support/scenario.js';
import { serveFiles } from './support/static-site.js';

test('the tarball with no bundler', async (t) => {
  const app = await App.create(t, { from: ['plain'] });
  const site = await serveFiles(t, app);

  await t.test('Node', (t) => checkInNode(t, app));

  await t.test('the command `settee serve`', async (t) => {
    const url = await app.serve('settee', 'serve');
    t.after(() => app.stopServers());
    assert.equal((await (await fetch(`${url}/notes`)).json()).db_name, 'notes');
  });

  await t.test('a page and a dedicated worker', async (t) => {
    await checkInBrowser(t, `${site.url}/scenario.html`, ['inPage', 'inWorker']);
  });

  await t.test('a consumer that loads the engine by itself', async (t) => {
    await checkConsumer(t, `${site.url}/scenario.html`);
  });

  await t.test("the manual's page", async (t) => {
    app.write({ 'index.html': examplesOf('guides/installing.md', '', 'No bundler')['index.html'] });
    const page = await (await Profile.launch(t)).open(site.url);
    await page.getByText('Notes: 1').waitFor();
    await checkPreload(page);
    await page.reload();
    await page.getByText('Notes: 2').waitFor();
  });

  await t.test('a service worker that starts offline', async (t) => {
    const profile = await Profile.launch(t);
    const page = await profile.open(`${site.url}/scenario.html`);
    const ask = (...message) => page.evaluate((message) => window.inServiceWorker(message), message);
    const firstLife = await ask('life');

    site.isDown = true;
    await profile.context.setOffline(true);
    const devTools = await profile.context.newCDPSession(page);
    await devTools.send('ServiceWorker.enable');
    await devTools.send('ServiceWorker.stopAllWorkers');
    assert.notEqual(await ask('life'), firstLife);
    assert.equal(await ask('write', 'Written offline'), 'Written offline');

    await profile.context.setOffline(false);
    assert.equal(await ask('push', (await createDatabase(t)).url), 1);
    await checkScenario(t, (url) => ask('scenario', url));
  });
});
