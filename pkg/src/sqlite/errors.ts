// Turns SQLite's result codes into errors that say what to do.
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { type ErrorName, SetteeError } from '../common/errors.js';

const CODES = {
  statement: 1,
  busy: 5,
  readOnly: 8,
  corrupt: 11,
  full: 13,
  cannotOpen: 14,
  protocol: 15,
  foreign: 26,
};
/** The shared index of the write-ahead log could not be given its size. */
const NO_ROOM_FOR_INDEX = 4874;
/** A read that had to mend that index, on a connection that may not, while another is about to. */
const READ_ONLY_RECOVERY = 264;

const extendedCodeOf = (error: unknown) => Number((error as { errcode?: unknown } | undefined)?.errcode);
const codeOf = (error: unknown) => extendedCodeOf(error) & 0xff;

/** Whether the same call may succeed once another process has moved on. */
export function isBusy(error: unknown): boolean {
  return [CODES.busy, CODES.protocol].includes(codeOf(error)) || extendedCodeOf(error) === READ_ONLY_RECOVERY;
}

export function isFull(error: unknown): boolean {
  return codeOf(error) === CODES.full || extendedCodeOf(error) === NO_ROOM_FOR_INDEX;
}

function isAllowed(path: string, access: number): boolean {
  try {
    accessSync(path, access);
    return true;
  } catch {
    return false;
  }
}

/** SQLite has one code for all of these. */
function whyNotOpened(path: string): [ErrorName, string] {
  const [folder, name] = [dirname(path), 'storage_unavailable' as const];
  if (!existsSync(folder)) return [name, `The folder of ${path} does not exist.`];
  if (existsSync(path) && statSync(path).isDirectory()) return [name, `${path} is a folder, and not a file.`];
  if (existsSync(path) && !isAllowed(path, constants.R_OK)) return [name, `This user may not read ${path}.`];
  return isAllowed(folder, constants.W_OK) ? [name, `${path} could not be opened.`] : whyReadOnly(path);
}

function whyReadOnly(path: string): [ErrorName, string] {
  const barred = [dirname(path), path, `${path}-wal`, `${path}-shm`].find(
    (file) => existsSync(file) && !isAllowed(file, constants.W_OK),
  );
  if (barred === dirname(path))
    return [
      'read_only',
      `The folder of ${path} is read-only, and SQLite keeps two more files there, even to read.`,
    ];
  return ['read_only', `${barred ?? path} is read-only.`];
}

function explain(error: unknown, path: string): [ErrorName, string] {
  const detail = error instanceof Error ? error.message : String(error);
  // Only damage makes a row's number too large for JavaScript.
  if ((error as NodeJS.ErrnoException).code === 'ERR_OUT_OF_RANGE')
    return ['database_corrupt', damaged(path, detail).message];
  if (isBusy(error)) return ['database_locked', `Another process keeps ${path} locked.`];
  if (isFull(error))
    return ['quota_exceeded', `${path} cannot grow: the disk is full, or it has reached \`maxBytes\`.`];
  switch (codeOf(error)) {
    case CODES.readOnly:
      return whyReadOnly(path);
    case CODES.cannotOpen:
      return whyNotOpened(path);
    case CODES.foreign:
      return ['database_corrupt', `${path} is no SQLite file, or its start is damaged.`];
    // The statements are right, so one that fails has met tables that are not as they were made.
    case CODES.statement:
    case CODES.corrupt:
      return ['database_corrupt', damaged(path, detail).message];
    default:
      return ['storage_error', `SQLite failed on ${path}: ${detail}.`];
  }
}

export function damaged(path: string, detail: string): SetteeError {
  return new SetteeError('database_corrupt', `${path} is damaged: ${detail}.`);
}

export function toNamedError(cause: unknown, path: string): SetteeError {
  return cause instanceof SetteeError ? cause : new SetteeError(...explain(cause, path), { cause });
}
