// The three kinds of peer, behind one shape.
import { Client } from '../couch/client.js';
import { type UrlSource, parseUrl } from '../couch/url.js';
import { type RemoteHandle, type Replication, addressOf } from '../generated/engine.js';
import { type Connection, connectionOf } from '../runtime/connection.js';
import type { SyncPlan } from './options.js';
import { type PouchDatabase, PouchRemote, isPouch } from './pouch.js';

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

/** An engine that has failed gives nothing back, so its leave to wait also ends with the database. */
function untilClosed(connection: Connection, release: (() => void) | undefined): (() => void) | undefined {
  if (!release) return undefined;
  let unobserve: (() => void) | undefined;
  const end = () => {
    unobserve?.();
    release?.();
    release = undefined;
  };
  try {
    unobserve = connection.observe({ closing: end });
  } catch {
    end();
  }
  return end;
}

/** The engine learns no more of a login than a digest. */
function handleOf(connection: Connection, client: Client): RemoteHandle {
  return {
    async connect(expired) {
      const endpoint = await client.connect(expired);
      return {
        url: endpoint.url,
        send: (request) =>
          endpoint.transmit(request, {
            headers: request.headers,
            credentials: request.credentials,
            signal: request.signal,
          }),
        refreshLogin: () => endpoint.refreshLogin(),
        expectAnswers: () => endpoint.expectAnswers(),
        get headers() {
          return endpoint.login.headers;
        },
        get cookies() {
          return endpoint.login.cookies;
        },
        get login() {
          const { kind, identity } = endpoint.login;
          return kind === 'ambient' ? '' : addressOf(identity);
        },
        address: endpoint.url,
        reserveWait: async () => untilClosed(connection, await endpoint.reserveWait()),
      };
    },
  };
}

function resolveServer(
  connection: Connection,
  peer: UrlSource,
  { options, settings, filter }: SyncPlan,
): PeerHandle {
  const client = new Client(peer, options);
  const url = typeof peer === 'function' ? undefined : parseUrl(peer).url;
  // Functions with the same source may have captured different values, so only a name makes two the same.
  const isComparable = options.name !== undefined || (url !== undefined && !filter);
  return {
    replicate() {
      const handle = handleOf(connection, client);
      const offerFiles = (url: string) => {
        connection.fileSources.delete(url);
        connection.fileSources.set(url, handle);
      };
      if (url !== undefined) offerFiles(url);
      else client.watch((target) => offerFiles(target.url));
      return connection.use((engine) => engine.replicateRemote(handle, settings, filter));
    },
    address: async () => addressOf(await client.url()),
    fixedAddress: url && addressOf(url),
    sharedName: isComparable ? addressOf(JSON.stringify([url, options.name, settings, !filter])) : undefined,
    client,
  };
}

/** @internal */
export function resolvePeer(connection: Connection, peer: Peer, plan: SyncPlan): PeerHandle {
  const { settings, filter } = plan;
  const other = connectionOf(peer);
  if (other) {
    return {
      replicate: () =>
        other.use((target) => connection.use((engine) => engine.replicateLocal(target, settings, filter))),
      address: async () => other.use((engine) => engine.address()),
      fixedAddress: other.use((engine) => engine.address()),
    };
  }
  if (isPouch(peer)) {
    const client = new PouchRemote(peer);
    return {
      replicate: () => connection.use((engine) => engine.replicateRemote(client, settings, filter)),
      address: async () => addressOf(await client.address()),
    };
  }
  return connection.use(() => resolveServer(connection, peer as UrlSource, plan));
}
