// Runs the Background Sync examples of docs/guides/installing.md.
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
  const examples = examplesOf('guides/installing.md', proxy.url);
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

  // The worker must take the engine from its cache.
  delete files['/settee.wasm'];
  assert.deepEqual(await remote.ids(), []);
  proxy.fault = () => undefined;
  await profile.fireBackgroundSync(site);
  await eventually(async () => (await remote.ids()).includes('pond'));
});
