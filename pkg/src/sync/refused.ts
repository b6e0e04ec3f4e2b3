// The list of what servers would not take.
import { checkFlag } from '../common/checks.js';
import { knownOptions } from '../common/known-options.js';
import type { Connection } from '../runtime/connection.js';
import type { ItemChange } from '../types/items.js';
import { addressFor } from './backlog.js';
import type { Peer } from './peer.js';
import { type RefusalReport, explain } from './refusal-messages.js';

/** The options of `discard`. */
export interface DiscardOptions {
  /** Also drops the later edits that were waiting for what was refused. */
  waiting?: boolean;
}

/** A document or an item that a server would not take. It stays on the device, and can be read and edited. */
export interface Refused {
  id: string;
  /** Present for an item, as `scope`, `changes` and `waiting` are. */
  collection?: string;
  scope?: string;
  /** The changes that the server lacks because of this, oldest first: the refused ones, and those that need them. */
  changes?: ItemChange[];
  /** The ids of those of `changes` that were not refused themselves. */
  waiting?: string[];
  /** The names of the files that were refused. */
  files: string[];
  /** The server's name for the fault, such as `forbidden` or `document_too_large`. */
  error: string;
  /** Why, in a validator's own words or else in Settee's. */
  reason: string;
  /** What was refused and why, in whole sentences. */
  message: string;
  /** Queues it for the next push. */
  retry(): Promise<void>;
  /** Drops what was refused for good, and keeps later work. */
  discard(options?: DiscardOptions): Promise<void>;
}

function addressOrAll(connection: Connection, peer: Peer | undefined): Promise<string> | undefined {
  return peer === undefined ? undefined : addressFor(connection, peer);
}

/** @internal */
export async function listRefused(connection: Connection, peer: Peer | undefined): Promise<Refused[]> {
  const address = await addressOrAll(connection, peer);
  const reports = await connection.rows<RefusalReport>((engine) => engine.refused(address));
  return reports.map((report) => {
    const { id, collection, scope, changes, waiting, error } = report;
    const request = JSON.stringify({ collection, scope, ids: [id] });
    return {
      id,
      ...(collection !== undefined && { collection, scope, changes, waiting }),
      error,
      ...explain(report),
      retry: async () => void (await connection.write((engine) => engine.retryRefused(address, request))),
      async discard(options) {
        // As an event handler it is given the event, and no options.
        const given = options instanceof Event || 'nativeEvent' in Object(options) ? undefined : options;
        const { waiting = false } = knownOptions(given, { waiting: true }, '`discard`');
        checkFlag(waiting, 'waiting');
        await connection.write((engine) => engine.discardRefused(address, request, waiting));
      },
    };
  });
}

/** @internal */
export async function retryRefused(connection: Connection, peer: Peer | undefined): Promise<number> {
  const address = await addressOrAll(connection, peer);
  return connection.write((engine) => engine.retryRefused(address));
}
