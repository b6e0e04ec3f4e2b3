// Checks the outcome of `apps/scenario.js`.
import assert from 'node:assert/strict';
import { Profile } from '../../support/browser.js';
import { createDatabase } from '../../support/couch.js';

/** `run` is given the URL of a new database on CouchDB. */
export async function checkScenario(t, run) {
  const remote = await createDatabase(t);
  const merged = { body: 'Two slates are loose', rows: [{ key: 'Barn roof', value: 2 }] };
  assert.deepEqual(await run(remote.url), [merged, merged]);
  assert.equal((await remote.ids()).length, 3);
}

/** `places` are the page's functions that run it, such as `inPage`. Resolves to the page. */
export async function checkInBrowser(t, site, places) {
  const profile = await Profile.launch(t);
  const page = await profile.open(site);
  await page.waitForFunction(() => window.inPage);
  for (const place of places)
    await checkScenario(t, (url) => page.evaluate(([place, url]) => window[place](url), [place, url]));
  assert.deepEqual(profile.errors, []);
  return page;
}

export async function checkInNode(t, app) {
  const program = `
    import * as settee from 'settee';
    import { runScenario } from './scenario.js';
    console.log(JSON.stringify(await runScenario(settee, { url: process.argv[2], storage: 'memory' })));`;
  app.write({ 'main.js': program });
  await checkScenario(t, async (url) => JSON.parse(await app.run(process.execPath, 'main.js', url)));
}
