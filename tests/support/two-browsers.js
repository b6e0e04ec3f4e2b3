// Two people, each in a browser of their own, whose databases sync through one on CouchDB.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/lib/process.js';
import { bundle } from '../browser/support/bundle.js';
import { Profile, startSite } from './browser.js';
import { createDatabase } from './couch.js';
import { eventually } from './helpers.js';

/** Serves a page that runs `source`, which is TypeScript or JSX that imports `settee`. */
export async function startApp(t, source) {
  const files = {
    '/main.js': `${await bundle(source)}\nwindow.isLoaded = true;`,
    '/settee.wasm': readFileSync(join(root, 'pkg/dist/settee.wasm')),
  };
  return startSite(t, { files });
}

export async function openApp(profile, site) {
  const page = await profile.open(site);
  await eventually(() => profile.errors.length > 0 || page.evaluate(() => window.isLoaded));
  if (profile.errors.length > 0) throw profile.errors[0];
  return page;
}

/**
 * `source` must put its open database in `window.db`. Each page then gets a live sync as `window.sync`.
 *
 * Resolves to `{ pages, remote, errors, setOffline, settle }`. `settle` waits until each has what the other has stored,
 * so an editor must be flushed before it. `errors()` lists what the pages threw.
 */
export async function twoBrowsers(t, source) {
  const [remote, site] = [await createDatabase(t), await startApp(t, source)];
  const profiles = [await Profile.launch(t), await Profile.launch(t)];
  const pages = await Promise.all(profiles.map((profile) => openApp(profile, site)));
  for (const page of pages)
    await page.evaluate(
      ([url, auth]) => void (window.sync = window.db.sync(url, { auth })),
      [remote.bareUrl, remote.admin],
    );

  const isIn = (states) => (page) =>
    eventually(() => page.evaluate((states) => states.includes(window.sync.status.state), states));
  return {
    pages,
    remote,
    errors: () => profiles.flatMap(({ errors }) => errors),
    async setOffline(isOffline) {
      for (const { context } of profiles) await context.setOffline(isOffline);
      if (isOffline) await Promise.all(pages.map(isIn(['offline'])));
    },
    async settle() {
      // Both have sent after the first round, and both have received after the second.
      for (const page of [...pages, ...pages])
        await page.evaluate(
          ([url, auth]) => window.db.syncOnce(url, { auth }).then(() => {}),
          [remote.bareUrl, remote.admin],
        );
    },
  };
}
