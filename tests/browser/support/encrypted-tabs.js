// Tabs that can open the database `test` plain or encrypted, and plant a secret in it.
import { readFileSync } from 'node:fs';
import { Profile, startSite } from '../../support/browser.js';

async function prepare() {
  const { searchable } = await import('/settee/search.js');
  Object.assign(window, await import('/settee/encryption.js'), await import('/planting.js'));
  /** A number stands for a key, and none for a plain database. */
  window.keyed = async (seed) => {
    const bytes = new Uint8Array(32).fill(seed);
    const key = await crypto.subtle.importKey('raw', bytes, 'AES-GCM', false, ['encrypt', 'decrypt']);
    return window.encrypted({ key });
  };
  window.openWith = async (seed) => {
    const options = { ...window.definitions(searchable), encryption: seed && (await window.keyed(seed)) };
    window.db = await window.settee.open('test', options);
  };
  window.nameOf = (call) =>
    call.then(
      () => 'ok',
      ({ name }) => name,
    );
}

/** One browser for many tests. Each call of the result gives a new site, and so a new origin, with its `tab`. */
export async function launchTabs(t, options) {
  const profile = await Profile.launch(t, options);
  const planting = readFileSync(new URL('../../support/encryption.js', import.meta.url));
  return async (t, { files = {}, isCached = true } = {}) => {
    // The script that plants the secret must not leave it in the browser's cache itself.
    const headers = isCached ? {} : { 'cache-control': 'no-store' };
    const site = await startSite(t, { files: { '/planting.js': planting, ...files }, headers });
    async function tab() {
      const page = await profile.open(site);
      t.after(() => page.close());
      await page.evaluate(prepare);
      return page;
    }
    return { profile, site, tab };
  };
}

export const openWith = (page, seed) => page.evaluate((seed) => window.nameOf(window.openWith(seed)), seed);
