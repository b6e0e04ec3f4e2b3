// Opens what `inspect` is to look at. It changes neither a file nor a server.
import { openAsBlob } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { Database } from '../../../api/database.js';
import { hasName } from '../../../common/errors.js';
import { databasesIn } from '../../../sqlite/catalog.js';
import { fileSettings, sqlite } from '../../../sqlite/sqlite.js';
import type { Encryption } from '../../../types/encryption.js';
import type { RouteOptions, SyncProgress } from '../../../types/sync.js';
import { encrypted } from '../../encryption.js';
import { open } from '../../node.js';
import { serverFrom } from '../credentials.js';
import { hide } from '../output.js';

export interface Source {
  kind: 'sqlite' | 'export' | 'server';
  /** Safe to print. */
  place: string;
  db: Database;
}

export interface Request {
  /** Which database of a SQLite file. */
  name: string | undefined;
  /** All that is needed of a server. */
  route: RouteOptions;
  report: (status: string) => void;
}

const SQLITE_HEADER = 'SQLite format 3\0';

/** A copy must show the conflicts that are there, and not merge them. */
const COPY = { storage: 'memory', conflicts: 'keep' } as const;

/** Tries with no key first, since opening a plain database with one would set about encrypting it. */
async function withPassphrase<T>(attempt: (encryption?: Encryption) => Promise<T>): Promise<T> {
  try {
    return await attempt();
  } catch (cause) {
    const passphrase = process.env.SETTEE_PASSPHRASE;
    if (!hasName(cause, 'wrong_key')) throw cause;
    if (!passphrase) throw new Error('It is encrypted. Set SETTEE_PASSPHRASE to its passphrase.', { cause });
    hide(passphrase);
    return attempt(encrypted({ passphrase }));
  }
}

async function filled(db: Database, fill: () => Promise<unknown>): Promise<Database> {
  try {
    await fill();
    return db;
  } catch (error) {
    await db.close();
    throw error;
  }
}

async function openSqlite(path: string, given: string | undefined): Promise<Database> {
  const names = await databasesIn(fileSettings(path, { readOnly: true }));
  const name = given ?? (names.length === 1 ? names[0] : undefined);
  if (names.length === 0) throw new Error(`${path} holds no database.`);
  if (name === undefined || !names.includes(name))
    throw new Error(`Choose a database of ${path} with --name. It holds: ${names.join(', ')}`);
  const storage = sqlite(path, { readOnly: true });
  return withPassphrase((encryption) => open(name, { storage, encryption }));
}

async function openExport(file: Blob, report: Request['report']): Promise<Database> {
  report('Checking the export');
  const db: Database = await open('export', {
    ...COPY,
    log: (event) => event.type === 'commit' && event.seq && report(`Reading the export: ${event.seq} writes`),
  });
  return filled(db, () => withPassphrase((encryption) => db.import(file, { encryption })));
}

/** A pull would leave its checkpoint on the server, and does without one if it may not write it. */
function fetchWithoutWriting(url: string, init: RequestInit): Promise<Response> {
  const isCheckpoint = init.method !== 'GET' && new URL(url).pathname.includes('/_local/');
  return isCheckpoint
    ? Promise.resolve(Response.json({ error: 'forbidden' }, { status: 403 }))
    : fetch(url, init);
}

async function openServer(argument: string, { route, report }: Request): Promise<Source> {
  const { url, auth } = serverFrom(argument);
  const onProgress = ({ pulled, remaining }: SyncProgress) =>
    report(`Reading the server: ${pulled} read, about ${remaining} left`);
  report('Reading the server');
  const db: Database = await open('server', COPY);
  const options = { ...route, auth, onProgress, attachments: 'lazy', fetch: fetchWithoutWriting } as const;
  return { kind: 'server', place: url, db: await filled(db, () => db.pull(url, options)) };
}

export async function openSource(argument: string, request: Request): Promise<Source> {
  const isServer = /^https?:\/\//i.test(argument);
  const found = isServer ? undefined : await stat(argument).catch(() => undefined);
  // It is not quoted, since it may be a mistyped URL with a password.
  if (!isServer && !found?.isFile()) throw new Error('SOURCE is neither a file nor an http(s) URL.');
  const file = found && (await openAsBlob(argument));
  if (file && (await file.slice(0, SQLITE_HEADER.length).text()) === SQLITE_HEADER)
    return { kind: 'sqlite', place: argument, db: await openSqlite(argument, request.name) };
  if (request.name !== undefined) throw new Error('--name is for a SQLite file, and SOURCE is none.');
  if (!file) return openServer(argument, request);
  return { kind: 'export', place: argument, db: await openExport(file, request.report) };
}
