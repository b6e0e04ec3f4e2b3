// What each peer has yet to take.
import type { BacklogCounts, Counter } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';
import type { Unsent } from '../types/activity.js';
import type { LiveSyncOptions } from '../types/sync.js';
import { type SyncPlan, planCount } from './options.js';
import { type Peer, resolvePeer } from './peer.js';

export async function countBacklog(
  connection: Connection,
  address: string | undefined,
  plan: SyncPlan,
): Promise<BacklogCounts> {
  const counter = connection.use((engine) => engine.counter(plan.settings, plan.filter, false));
  return connection.call(() => counter.count(address)).finally(() => counter.free());
}

export async function countPending(
  connection: Connection,
  peer: Peer,
  options: LiveSyncOptions,
): Promise<number> {
  const plan = planCount(options, '`pending`', connection);
  return (await countBacklog(connection, await resolvePeer(connection, peer, plan).address(), plan)).pending;
}

/** The counter that last listed what is unsent. It reads only what has changed since, which a live list relies on. */
const listers = new WeakMap<Connection, { key?: string; counter?: Counter }>();

function listerFor(connection: Connection, address: string, { settings, filter }: SyncPlan): Counter {
  const last = listers.get(connection) ?? {};
  if (!listers.has(connection)) connection.observe({ closing: () => last.counter?.free() });
  listers.set(connection, last);
  // A function may answer otherwise the next time.
  const key = filter ? undefined : address + settings;
  if (last.counter && key !== undefined && key === last.key) return last.counter;
  const counter = connection.use((engine) => engine.counter(settings, filter, false));
  last.counter?.free();
  Object.assign(last, { key, counter });
  return counter;
}

export async function listUnsent(
  connection: Connection,
  peer: Peer,
  options: LiveSyncOptions,
): Promise<Unsent[]> {
  const plan = planCount(options, '`unsent`', connection);
  const address = await resolvePeer(connection, peer, plan).address();
  return JSON.parse(
    await connection.call(() => listerFor(connection, address, plan).list(address)),
  ) as Unsent[];
}

/** The engine's name for a peer. It works offline. */
export async function addressFor(connection: Connection, peer: Peer): Promise<string> {
  return resolvePeer(connection, peer, planCount({}, 'A peer')).address();
}

export async function forgetPeer(connection: Connection, peer: Peer): Promise<void> {
  const address = await addressFor(connection, peer);
  await connection.write((engine) => engine.forgetPeer(address));
}
