// Opens a URL in each browser engine. Only Chromium can be driven, so the page must do the work and report it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../../scripts/lib/couchdb.js';
import { ensureFirefox, ensureWebKit } from '../../../scripts/lib/tools.js';
import { Profile } from '../../support/browser.js';

/** Starts a browser in a process group and a home folder of its own, and ends it with the test. */
function launch(t, program, args) {
  const home = mkdtempSync(join(tmpdir(), 'settee-browser-'));
  const env = { ...process.env, HOME: home, XDG_DATA_HOME: home, XDG_CACHE_HOME: home, TMPDIR: home };
  const browser = spawn(program, args(home), { env, detached: true, stdio: 'ignore' });
  const exited = once(browser, 'exit');
  t.after(async () => {
    if (browser.exitCode === null) process.kill(-browser.pid, 'SIGTERM');
    await exited;
    rmSync(home, { recursive: true, force: true, maxRetries: 10 });
  });
}

export const ENGINES = {
  Chromium: async (t, site) => (await Profile.launch(t)).open(site),
  async Firefox(t, site) {
    // Its own calls home go to a closed port on loopback. Loopback itself is never proxied.
    const port = await freePort();
    const proxy = {
      type: 1,
      http: '127.0.0.1',
      http_port: port,
      ssl: '127.0.0.1',
      ssl_port: port,
      failover_direct: false,
      allow_bypass: false,
    };
    const preferences = {
      ...Object.fromEntries(Object.entries(proxy).map(([name, value]) => [`network.proxy.${name}`, value])),
      'network.connectivity-service.enabled': false,
      'network.captive-portal-service.enabled': false,
      'network.dns.disablePrefetch': true,
    };
    launch(t, ensureFirefox(), (home) => {
      writeFileSync(
        join(home, 'user.js'),
        Object.entries(preferences)
          .map((entry) => `user_pref(${JSON.stringify(entry).slice(1, -1)});\n`)
          .join(''),
      );
      return ['--headless', '--no-remote', '--profile', home, site];
    });
  },
  WebKit: async (t, site) => launch(t, 'xvfb-run', () => ['--auto-servernum', ensureWebKit(), site]),
};
