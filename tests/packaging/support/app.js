// New apps outside the checkout, which know Settee only as an installed package.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from '../../../scripts/lib/couchdb.js';
import { root } from '../../../scripts/lib/process.js';
import { eventually } from '../../support/helpers.js';

const APPS = join(root, 'tests/packaging/apps');
// `npm run` passes its own settings down, and an app must start from none.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(package|lifecycle|config_local)/.test(name),
);
const env = { ...Object.fromEntries(inherited), NEXT_TELEMETRY_DISABLED: '1', NO_COLOR: '1' };

export class App {
  #stops = [];

  /** Copies the named folders of `apps/`, and installs `packages` beside Settee: the packed tarball, or `settee`. */
  static async create(t, { from = [], packages = [], settee } = {}) {
    const app = new App();
    app.folder = mkdtempSync(join(tmpdir(), 'settee-app-'));
    t.after(() => app.#remove());
    cpSync(join(APPS, 'scenario.js'), app.path('scenario.js'));
    for (const name of from) cpSync(join(APPS, name), app.folder, { recursive: true });
    app.write({ 'package.json': '{ "private": true, "type": "module" }' });
    if (!settee)
      app.tarball = app.path((await app.run('npm', 'pack', root, '--ignore-scripts', '--silent')).trim());
    await app.run('npm', 'install', '--no-audit', '--no-fund', settee ?? app.tarball, ...packages);
    return app;
  }

  path(...parts) {
    return join(this.folder, ...parts);
  }

  write(files) {
    for (const [name, content] of Object.entries(files)) writeFileSync(this.path(name), content);
  }

  /** Resolves to what the program prints, which must succeed. */
  async run(program, ...args) {
    const running = promisify(execFile)(program, args, { cwd: this.folder, env, maxBuffer: 2 ** 26 });
    const { stdout } = await running.catch((error) => {
      throw new Error(error.message + error.stdout);
    });
    return stdout;
  }

  /** Runs a command that one of the app's packages brings. */
  tool(name, ...args) {
    return this.run(this.path('node_modules/.bin', name), ...args);
  }

  /** Starts such a command as a server, adding `--port`. Resolves to its URL once it answers. */
  async serve(name, ...args) {
    const port = await freePort();
    await this.serveOn(port, name, ...args);
    return `http://127.0.0.1:${port}`;
  }

  /** The same on a given port. Resolves to a function that stops the server. */
  async serveOn(port, name, ...args) {
    const options = { cwd: this.folder, env, stdio: ['ignore', 'ignore', 'inherit'] };
    const server = spawn(this.path('node_modules/.bin', name), [...args, '--port', port], options);
    const exited = once(server, 'exit');
    const stop = () => (server.kill(), exited);
    this.#stops.push(stop);
    await eventually(() => fetch(`http://127.0.0.1:${port}`).catch(() => false), 300_000);
    return stop;
  }

  async stopServers() {
    for (const stop of this.#stops.splice(0)) await stop();
  }

  async #remove() {
    await this.stopServers();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
