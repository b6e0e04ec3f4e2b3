// Finds the tools that building and testing need, and installs those that are missing.
import { existsSync, readFileSync, readdirSync, statSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { delimiter, join } from 'node:path';
import { attempt, cache, fail, isExecutable, output, root, run, which } from './process.js';

export const WASM_TARGET = 'wasm32-unknown-unknown';
const RUST = '1.96.0';
const COUCHDB = '3.3.1';
/** The oldest that has `node:sqlite` without a flag. */
const SQLITE_NODE = '22.13.0';

function addToPath(folder) {
  process.env.PATH = folder + delimiter + process.env.PATH;
}

/** Installs conda-forge packages in a folder of the cache, and returns whether that worked. */
function installFromConda(prefix, packages) {
  const conda = which('micromamba', 'mamba', 'conda');
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge'];
  if (conda) console.log(`Installing ${packages.join(', ')} in ${prefix}`);
  return conda !== undefined && attempt(conda, [...args, ...packages]);
}

export function installFromDebian(packages) {
  if (process.getuid?.() !== 0 || !which('apt-get')) return false;
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  return (
    attempt('apt-get', ['update', '-qq']) &&
    attempt('apt-get', ['install', '-y', '-qq', ...packages], { env })
  );
}

export function ensurePackages(folder = root) {
  const installed = join(folder, 'node_modules/.package-lock.json');
  if (
    !existsSync(installed) ||
    statSync(installed).mtimeMs < statSync(join(folder, 'package-lock.json')).mtimeMs
  ) {
    run('npm', ['ci', '--ignore-scripts', '--include=dev'], { cwd: folder });
  }
}

function hasWasmRust() {
  const libraries = output('rustc', ['--print', 'target-libdir', '--target', WASM_TARGET]);
  return libraries !== undefined && existsSync(libraries);
}

/** Puts a Rust that can build for WebAssembly on the PATH. */
export function ensureRust() {
  const prefix = join(cache, `rust-${RUST}`);
  if (hasWasmRust()) return;
  if (!isExecutable(join(prefix, 'bin/cargo'))) {
    const installed = installFromConda(prefix, [`rust=${RUST}`, `rust-std-${WASM_TARGET}=${RUST}`]);
    if (!installed && which('rustup')) attempt('rustup', ['target', 'add', WASM_TARGET]);
  }
  addToPath(join(prefix, 'bin'));
  if (!hasWasmRust()) {
    fail(
      `Settee needs Rust with the ${WASM_TARGET} target. Install rustup (https://rustup.rs) or micromamba\n` +
        '(https://mamba.readthedocs.io), and run this again.',
    );
  }
}

/** The CLI must have exactly the version of the crate. */
export function ensureWasmBindgen() {
  const [, version] = /name = "wasm-bindgen"\r?\nversion = "(.+)"/.exec(
    readFileSync(join(root, 'Cargo.lock'), 'utf8'),
  );
  const prefix = join(cache, `wasm-bindgen-${version}`);
  const isReady = () => output('wasm-bindgen', ['--version']) === `wasm-bindgen ${version}`;
  addToPath(join(prefix, 'bin'));
  if (isReady()) return;
  const install = ['install', '--locked', 'wasm-bindgen-cli', '--version', version];
  attempt('cargo', [...install, '--bin', 'wasm-bindgen', '--root', prefix]);
  if (!isReady()) fail(`Settee needs wasm-bindgen ${version}. Install it with: cargo ${install.join(' ')}`);
}

/** Returns the folder that CouchDB is installed in. */
export function ensureCouchDB() {
  const prefix = join(cache, `couchdb-${COUCHDB}`);
  if (!isExecutable(join(prefix, 'bin/couchdb')) && !installFromConda(prefix, [`couchdb=${COUCHDB}`])) {
    fail(
      'The tests need CouchDB. Install micromamba (https://mamba.readthedocs.io) so that it can be fetched,\n' +
        'or name a CouchDB 3.x that has CORS on: COUCH_URL=http://admin:password@127.0.0.1:5984',
    );
  }
  return prefix;
}

/** Returns the path of a Node that has `node:sqlite`: this one if it does. */
export function ensureSqliteNode() {
  if (process.env.SQLITE_NODE) return process.env.SQLITE_NODE;
  if (isBuiltin('node:sqlite')) return process.execPath;
  const prefix = join(cache, `node-${SQLITE_NODE}`);
  const node = join(prefix, 'bin/node');
  if (!isExecutable(node) && !installFromConda(prefix, [`nodejs=${SQLITE_NODE}`])) {
    fail(
      'The tests of SQLite need Node 22.13 or later. Install micromamba (https://mamba.readthedocs.io) so that it can\n' +
        'be fetched, or set SQLITE_NODE to the path of one.',
    );
  }
  return node;
}

/** Returns the browser's path. */
export function ensureChromium() {
  const find = () => process.env.CHROMIUM ?? which('chromium', 'chromium-browser', 'google-chrome');
  if (!find()) installFromDebian(['chromium']);
  return find() ?? fail('The tests need Chromium or Chrome. Install it, or set CHROMIUM to its path.');
}

/** Returns the browser's path. */
export function ensureFirefox() {
  const find = () => process.env.FIREFOX ?? which('firefox-esr', 'firefox');
  if (!find()) installFromDebian(['firefox-esr']);
  return find() ?? fail('The tests need Firefox. Install it, or set FIREFOX to its path.');
}

/** Returns the path of WebKitGTK's small browser, which needs an X server. */
export function ensureWebKit() {
  const folders = () =>
    readdirSync('/usr/lib').flatMap((platform) =>
      ['4.1', '4.0'].map((api) => `/usr/lib/${platform}/webkit2gtk-${api}`),
    );
  const find = () =>
    which('xvfb-run') &&
    (process.env.WEBKIT ??
      folders()
        .map((folder) => join(folder, 'MiniBrowser'))
        .find(isExecutable));
  if (!find()) installFromDebian(['webkit2gtk-driver', 'xvfb', 'xauth']);
  return (
    find() ??
    fail(
      "The tests need xvfb-run, and WebKitGTK's MiniBrowser (Debian: webkit2gtk-driver). Install them, or set WEBKIT to its path.",
    )
  );
}
