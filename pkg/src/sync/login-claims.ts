// Tells the live syncs of one database, in every tab, under which login each of them pushes.
//
// Unsent writes belong to the database and not to a tab, so whichever sync comes first sends them all. Only one
// login may therefore push the same writes to a server, and it is the newest.
import { pushesOverlap } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';

export interface LoginClaim {
  /** When the app gave the login, and then what breaks a tie. */
  since: number;
  order: number;
  /** Digests of the URL and of the login's identity. */
  address: string;
  identity: string;
  settings: string;
  /** The connection that it shares, if it does. */
  group: string | undefined;
}

export interface ClaimChannel {
  post(claim: LoginClaim): void;
  close(): void;
}

/** The listeners of each database that no other tab can open. */
const rooms = new WeakMap<Connection, Set<(claim: LoginClaim) => void>>();
let lastOrder = Math.random();

export function stamp(): Pick<LoginClaim, 'since' | 'order'> {
  return { since: Date.now(), order: ++lastOrder };
}

export function isNewer(left: LoginClaim, right: LoginClaim): boolean {
  return (left.since - right.since || left.order - right.order) > 0;
}

/** Those that share a connection have only one login at work anyway. */
export function areRivals(left: LoginClaim, right: LoginClaim): boolean {
  return (
    left.address === right.address &&
    left.identity !== right.identity &&
    (left.group === undefined || left.group !== right.group) &&
    pushesOverlap(left.settings, right.settings)
  );
}

export function openClaims(connection: Connection, listener: (claim: LoginClaim) => void): ClaimChannel {
  const { backend, sharedName } = connection;
  if (backend?.processes) return backend.processes.openChannel(connection, listener);
  if (sharedName) {
    const channel = connection.openChannel(`settee-logins:${sharedName}`);
    channel.onmessage = ({ data }: MessageEvent<LoginClaim>) => listener(data);
    return { post: (claim) => channel.postMessage(claim), close: () => channel.close() };
  }
  const room = rooms.get(connection) ?? new Set();
  rooms.set(connection, room.add(listener));
  return {
    post: (claim) => queueMicrotask(() => room.forEach((other) => other !== listener && other(claim))),
    close: () => void room.delete(listener),
  };
}
