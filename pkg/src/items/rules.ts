import type { Connection } from '../runtime/connection.js';

/** The definitions that `open` was given, for the optional entry points that follow merge rules. */
export const definitionsOf = new WeakMap<Connection, ReadonlyMap<string, { merge?: unknown }>>();
