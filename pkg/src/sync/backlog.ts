// What each peer has yet to take.
import type { BacklogCounts } from '../generated/engine.js';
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
  const plan = planCount(options, '`pending`');
  return (await countBacklog(connection, await resolvePeer(connection, peer, plan).address(), plan)).pending;
}

export async function listUnsent(
  connection: Connection,
  peer: Peer,
  options: LiveSyncOptions,
): Promise<Unsent[]> {
  const plan = planCount(options, '`unsent`');
  const address = await resolvePeer(connection, peer, plan).address();
  const counter = connection.use((engine) => engine.counter(plan.settings, plan.filter, false));
  const list = async () => (await counter.count(address), JSON.parse(counter.pending() ?? '') as Unsent[]);
  return connection.call(list).finally(() => counter.free());
}

/** The engine's name for a peer. It works offline. */
export async function addressFor(connection: Connection, peer: Peer): Promise<string> {
  return resolvePeer(connection, peer, planCount({}, 'A peer')).address();
}

export async function forgetPeer(connection: Connection, peer: Peer): Promise<void> {
  const address = await addressFor(connection, peer);
  await connection.write((engine) => engine.forgetPeer(address));
}
