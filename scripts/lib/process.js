// Runs programs for the other scripts.
import { spawnSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Tools are installed here, so that every checkout shares them. */
export const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'settee');

export function fail(message) {
  console.error(`\n${message}\n`);
  process.exit(1);
}

export function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The path of the first of these programs that is on the PATH. */
export function which(...names) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(isExecutable);
}

/** Runs a program with its output shown, and returns whether it succeeded. */
export function attempt(program, args, options = {}) {
  return spawnSync(program, args, { cwd: root, stdio: 'inherit', ...options }).status === 0;
}

export function run(program, args, options) {
  if (!attempt(program, args, options)) fail(`Failed: ${[program, ...args].join(' ')}`);
}

/** What a program prints, or undefined if it fails. */
export function output(program, args) {
  const result = spawnSync(program, args, { cwd: root, encoding: 'utf8' });
  return result.status === 0 ? result.stdout.trim() : undefined;
}

export function runPackage(name, args) {
  run(join(root, 'node_modules/.bin', name), args);
}
