// Makes the value for the option `storage`.
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { checkFlag, wholeNumber } from '../common/checks.js';
import { HOUR } from '../common/delays.js';
import { badRequest } from '../common/errors.js';
import { type OptionNames, knownOptions } from '../common/known-options.js';
import { typeName } from '../common/realms.js';
import { RowStorage } from '../storage/storage.js';
import type { DatabaseStorage } from '../types/database.js';
import { SqliteBackend } from './backend.js';
import type { FileSettings } from './file.js';

/** The options of `sqlite`. */
export interface SqliteOptions {
  /** Never creates or changes the file. Writes fail as `read_only`. */
  readOnly?: boolean;
  /** How many milliseconds a call waits for another process's lock, before it fails as `database_locked`. The default is 10,000. */
  timeout?: number;
  /** The most that the file may grow to. Past that, writes fail as `quota_exceeded`. */
  maxBytes?: number;
}

const OPTIONS: OptionNames<SqliteOptions> = { readOnly: true, timeout: true, maxBytes: true };
const SMALLEST_LIMIT = 2 ** 16;

function pathOf(file: string | URL): string {
  const isUrl = typeName(file) === 'URL';
  const text: unknown = isUrl ? (file as URL).href : file;
  if (text === ':memory:') throw badRequest("For a database in memory, use `storage: 'memory'`.");
  try {
    if (typeof text !== 'string' || text === '' || text.includes('\0')) throw new TypeError();
    return isUrl || /^(file:|\w{2,}:\/\/)/.test(text) ? fileURLToPath(text) : resolve(text);
  } catch {
    throw badRequest('`sqlite` takes the path of a file, or a `file:` URL.');
  }
}

/** @internal */
export function fileSettings(file: string | URL, options?: SqliteOptions): FileSettings {
  const { readOnly = false, timeout = 10_000, maxBytes } = knownOptions(options, OPTIONS, '`sqlite`');
  checkFlag(readOnly, 'readOnly');
  if (maxBytes !== undefined) wholeNumber(maxBytes, 'maxBytes', SMALLEST_LIMIT, Number.MAX_SAFE_INTEGER);
  return { path: pathOf(file), readOnly, timeout: wholeNumber(timeout, 'timeout', 0, HOUR), maxBytes };
}

/**
 * Keeps databases in a SQLite file, each under its name. The file is created at the first `open`, and several
 * processes may share it. It needs Node 22.13.
 */
export function sqlite(file: string | URL, options?: SqliteOptions): DatabaseStorage {
  const settings = fileSettings(file, options);
  return new RowStorage((name) => SqliteBackend.open(settings, name), 'sqlite');
}
