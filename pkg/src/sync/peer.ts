// The three kinds of peer, behind one shape.
import { Client, timeoutOf } from '../couch/client.js';
import { type UrlSource, parseUrl } from '../couch/url.js';
import { type Replication, type SessionHandle, addressOf } from '../generated/engine.js';
import { type Connection, connectionOf } from '../runtime/connection.js';
import type { SyncPlan } from './options.js';
import { type PouchDatabase, isPouch, pouchAddress, pouchClient } from './pouch.js';
import { Retries, fileSource, sessionHandle } from './transport.js';

/** An open Settee database. Only the methods that tell it from other peers are listed. */
interface SetteeDatabase {
  revsDiff: unknown;
  syncOnce: unknown;
}

/**
 * What to sync with: the URL of a CouchDB database, a function that gives one and is asked again after each
 * failure, another Settee database, or a PouchDB instance.
 */
export type Peer =
  string | URL | (() => string | URL | Promise<string | URL>) | SetteeDatabase | PouchDatabase;

/** @internal */
export interface PeerHandle {
  replicate(): Replication;
  /** The engine's name for the peer. */
  address(): Promise<string>;
  /** The same, if it is known without asking anyone. */
  fixedAddress?: string;
  /** Equal in tabs that mean the same server and the same data. Absent if that cannot be told. */
  sharedName?: string;
  /** Present for a server. */
  client?: Client;
}

function resolveServer(
  connection: Connection,
  peer: UrlSource,
  { options, settings, filter }: SyncPlan,
): PeerHandle {
  const client = new Client(peer, options, connection.log);
  const url = typeof peer === 'function' ? undefined : parseUrl(peer).url;
  // Functions with the same source may have captured different values, so only a name makes two the same.
  const isComparable = options.name !== undefined || (url !== undefined && !filter);
  return {
    replicate() {
      const retries = new Retries(client.timeout, connection.log);
      const connect = async (renewsLogin: boolean) =>
        sessionHandle(connection, await client.connect(renewsLogin), retries);
      const offerFiles = (url: string) => {
        connection.fileSources.delete(url);
        connection.fileSources.set(url, fileSource(connection, client));
      };
      if (url !== undefined) offerFiles(url);
      else client.watch((target) => offerFiles(target.url));
      return connection.use((engine) => engine.replicateRemote({ connect }, retries, settings, filter));
    },
    address: async () => addressOf(await client.url()),
    fixedAddress: url && addressOf(url),
    sharedName: isComparable ? addressOf(JSON.stringify([url, options.name, settings, !filter])) : undefined,
    client,
  };
}

/** @internal */
export function resolvePeer(connection: Connection, peer: Peer, plan: SyncPlan): PeerHandle {
  const { options, settings, filter } = plan;
  const retries = new Retries(timeoutOf(options), connection.log);
  const other = connectionOf(peer);
  if (other) {
    return {
      replicate: () =>
        other.use((target) =>
          connection.use((engine) => engine.replicateLocal(target, retries, settings, filter)),
        ),
      address: async () => other.use((engine) => engine.address()),
      fixedAddress: other.use((engine) => engine.address()),
    };
  }
  if (isPouch(peer)) {
    const client = pouchClient(peer, options.timeout);
    const connect = async (): Promise<SessionHandle> => ({
      ...sessionHandle(connection, await client.connect(false), retries),
      address: await pouchAddress(peer),
      isServer: false,
      // Its feed takes up no connection.
      reserveWait: async () => () => {},
    });
    return {
      replicate: () =>
        connection.use((engine) => engine.replicateRemote({ connect }, retries, settings, filter)),
      address: async () => addressOf(await pouchAddress(peer)),
    };
  }
  return connection.use(() => resolveServer(connection, peer as UrlSource, plan));
}
