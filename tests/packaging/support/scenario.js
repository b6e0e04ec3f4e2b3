// Checks the outcome of `apps/scenario.js`.
import assert from 'node:assert/strict';
import { Profile } from '../../support/browser.js';
import { createDatabase } from '../../support/couch.js';
import { device } from '../../support/helpers.js';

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

/** In a page that has opened no database. */
export async function checkConsumer(t, site) {
  const [remote, db, profile] = [await createDatabase(t), await device(t), await Profile.launch(t)];
  await db.collection('notes').create({ title: 'Roof' });
  await db.push(remote.url);
  const page = await profile.open(site);
  await page.waitForFunction(() => window.asConsumer);
  const consuming = page.evaluate((url) => window.asConsumer(url), remote.url);
  const failure = new Promise((resolve) => page.once('pageerror', resolve));
  assert.deepEqual(await Promise.race([consuming, failure]), ['Roof']);
}

/** The page has opened a database. Its HTML must name the engine, and nothing else may have asked for it. */
export async function checkPreload(page) {
  const loads = await page.evaluate(() =>
    performance
      .getEntriesByType('resource')
      .filter(({ name }) => new URL(name).pathname.endsWith('.wasm'))
      .map(({ name, initiatorType }) => ({ file: name.split('/').at(-1), initiatorType })),
  );
  assert.deepEqual(
    loads.map(({ initiatorType }) => initiatorType),
    ['link'],
    JSON.stringify(loads),
  );
  assert.ok((await (await fetch(page.url())).text()).includes(loads[0].file), 'no script has to run first');
}

export async function checkInNode(t, app) {
  const program = `
    import * as settee from 'settee';
    import { runScenario } from './scenario.js';
    console.log(JSON.stringify(await runScenario(settee, { url: process.argv[2], storage: 'memory' })));`;
  app.write({ 'main.js': program });
  await checkScenario(t, async (url) => JSON.parse(await app.run(process.execPath, 'main.js', url)));
}
