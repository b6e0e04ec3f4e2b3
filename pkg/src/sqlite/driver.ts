// The part of `node:sqlite` that is used. It is looked up late, so that this entry point loads on any Node.
import { SetteeError } from '../common/errors.js';

export type Value = number | string | Uint8Array | null;
export type Row = Record<string, Value>;

export interface Statement {
  get(...values: Value[]): Row | undefined;
  all(...values: Value[]): Row[];
  run(...values: Value[]): unknown;
}

export interface Handle {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

type HandleClass = new (path: string, options: { readOnly: boolean }) => Handle;

export function loadDriver(): HandleClass {
  const driver = process.getBuiltinModule('node:sqlite') as { DatabaseSync: HandleClass } | undefined;
  if (driver) return driver.DatabaseSync;
  throw new SetteeError(
    'unsupported_platform',
    `SQLite storage needs Node 22.13 or later, for its module node:sqlite. This is Node ${process.versions.node}.`,
  );
}
