// The three kinds of peer, behind one shape.
import { type Connection, connectionOf } from '../connection.js';
import type { Documents } from '../documents.js';
import { type Replication, addressOf } from '../generated/engine.js';
import { checkObject, encodeOptions } from '../json.js';
import type { Login } from './login.js';
import { type PouchDatabase, PouchRemote, isPouch } from './pouch.js';
import { Remote, type UrlSource, parseUrl } from './remote.js';
import type { LiveSyncOptions } from './types.js';

/**
 * What to sync with: the URL of a CouchDB database, a function that gives one and is asked again after each
 * failure, another Settee database, or a PouchDB instance.
 */
export type Peer = string | URL | (() => string | URL | Promise<string | URL>) | Documents | PouchDatabase;

/** The options that the engine reads. The others may hold secrets. */
const ENGINE_OPTIONS = [
  'scopes',
  'collections',
  'ids',
  'documents',
  'selector',
  'filter',
  'query_params',
  'attachments',
  'direction',
  'timeout',
  'heartbeat',
] as const;

/** @internal */
export function engineSettings(options: LiveSyncOptions): string {
  checkObject(options, 'options');
  return encodeOptions(Object.fromEntries(ENGINE_OPTIONS.map((name) => [name, options[name]])));
}

/** @internal */
export interface Link {
  replicate(): Replication;
  /** The engine's name for the peer. */
  address(): Promise<string>;
  /** The same, if it is known without asking anyone. */
  fixedAddress?: string;
  /** Equal in tabs that mean the same server. Absent for a peer that only this tab has. */
  sharedName?: string;
  login?: Login;
}

/** @internal */
export function linkTo(connection: Connection, peer: Peer, options: LiveSyncOptions): Link {
  const settings = connection.use(() => engineSettings(options));
  const other = connectionOf(peer);
  if (other) {
    return {
      replicate: () =>
        other.use((target) => connection.use((engine) => engine.replicateLocal(target, settings))),
      address: async () => other.use((engine) => engine.address()),
      fixedAddress: other.use((engine) => engine.address()),
    };
  }
  if (isPouch(peer)) {
    const remote = new PouchRemote(peer);
    return {
      replicate: () => connection.use((engine) => engine.replicateRemote(remote, settings)),
      address: async () => addressOf(await remote.address()),
    };
  }
  const remote = new Remote(peer as UrlSource, options);
  const name = typeof peer === 'function' ? (options.name ?? String(peer)) : parseUrl(peer).url;
  return {
    replicate() {
      connection.fileSources.delete(name);
      connection.fileSources.set(name, remote);
      return connection.use((engine) => engine.replicateRemote(remote, settings));
    },
    address: async () => addressOf(await remote.url()),
    fixedAddress: typeof peer === 'function' ? undefined : addressOf(name),
    sharedName: addressOf(name + settings),
    login: remote.login,
  };
}
