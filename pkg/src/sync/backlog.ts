// What is unsent, and what was refused.
import type { Connection } from '../connection.js';
import type { Tally } from '../generated/engine.js';
import { type Plan, planCount } from './options.js';
import { type Peer, linkTo } from './peer.js';
import type { LiveSyncOptions, Refused } from './types.js';

export async function tally(connection: Connection, address: string | undefined, plan: Plan): Promise<Tally> {
  const counter = connection.use((engine) => engine.counter(plan.settings, plan.filter, false));
  return connection.call(() => counter.count(address)).finally(() => counter.free());
}

export async function countPending(
  connection: Connection,
  peer: Peer,
  options: LiveSyncOptions,
): Promise<number> {
  const plan = planCount(options, '`pending`');
  return (await tally(connection, await linkTo(connection, peer, plan).address(), plan)).pending;
}

export async function listRefused(connection: Connection): Promise<Refused[]> {
  const rows = await connection.rows<Omit<Refused, 'retry' | 'discard'>>((engine) => engine.refused());
  return rows.map((row) => {
    const request = JSON.stringify({ collection: row.collection, scope: row.scope, id: row.id });
    const settle = (discard: boolean) => connection.write((engine) => engine.settleRefused(request, discard));
    return { ...row, retry: () => settle(false), discard: () => settle(true) };
  });
}
