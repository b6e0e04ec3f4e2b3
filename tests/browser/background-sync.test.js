// Runs the Background Sync examples of docs/installing.md.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { examplesOf } from '../packaging/support/examples.js';
import { root } from '../../scripts/lib/process.js';
import { Profile, startSite } from '../support/browser.js';
import { createDatabase } from '../support/couch.js';
import { eventually } from '../support/helpers.js';
import { Proxy } from '../support/proxy.js';
import { bundle } from './support/bundle.js';

test('a write that the page could not send is uploaded after it has closed', async (t) => {
  const remote = await createDatabase(t);
  const proxy = await Proxy.start(t, remote);
  const examples = examplesOf('installing.md', proxy.url);
  const files = {
    '/page.js': await bundle(examples['page.ts']),
    '/sw.js': await bundle(examples['sw.ts'], { format: 'iife' }),
    '/settee.wasm': readFileSync(join(root, 'pkg/dist/settee.wasm')),
  };
  const site = await startSite(t, { files });
  const profile = await Profile.launch(t);
  proxy.fault = () => 'lose-request';

  const page = await profile.open(site);
  const tags = () => page.evaluate(async () => (await navigator.serviceWorker.ready).sync.getTags());
  await page.evaluate(async () => void (window.db = (await import('/page.js')).db));
  assert.deepEqual(await tags(), []);
  await page.evaluate(() => window.db.put({ _id: 'pond' }));
  await eventually(async () => (await tags()).includes('settee'));
  await page.close();

  // The browser's own retry is minutes away, so it is brought forward. The worker starts cold, from its cache.
  const devTools = await profile.context.newCDPSession(await profile.context.newPage());
  const registered = new Promise((resolve) =>
    devTools.on(
      'ServiceWorker.workerRegistrationUpdated',
      ({ registrations: [first] }) => first && resolve(first),
    ),
  );
  await devTools.send('ServiceWorker.enable');
  const { registrationId } = await registered;
  await devTools.send('ServiceWorker.stopAllWorkers');
  delete files['/settee.wasm'];
  proxy.fault = () => undefined;
  assert.deepEqual(await remote.ids(), []);
  await devTools.send('ServiceWorker.dispatchSyncEvent', {
    origin: site,
    registrationId,
    tag: 'settee',
    lastChance: false,
  });
  await eventually(async () => (await remote.ids()).includes('pond'));
});
