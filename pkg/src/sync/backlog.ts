// What is unsent, and what was refused.
import type { Connection } from '../connection.js';
import type { Tally } from '../generated/engine.js';
import { type Peer, engineSettings, linkTo } from './peer.js';
import type { Refused, RouteOptions } from './types.js';

export async function tally(
  connection: Connection,
  address: string | undefined,
  options: RouteOptions,
): Promise<Tally> {
  const counter = connection.use((engine) => engine.counter(engineSettings(options)));
  return connection.call(() => counter.count(address)).finally(() => counter.free());
}

export async function countPending(
  connection: Connection,
  peer: Peer,
  options: RouteOptions,
): Promise<number> {
  return (await tally(connection, await linkTo(connection, peer, options).address(), options)).pending;
}

export async function listRefused(connection: Connection): Promise<Refused[]> {
  const rows = await connection.rows<Omit<Refused, 'retry' | 'discard'>>((engine) => engine.refused());
  return rows.map((row) => {
    const request = JSON.stringify({ collection: row.collection, scope: row.scope, id: row.id });
    const settle = (discard: boolean) => connection.write((engine) => engine.settleRefused(request, discard));
    return { ...row, retry: () => settle(false), discard: () => settle(true) };
  });
}
