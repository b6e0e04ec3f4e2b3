// A sync that ends.
import { callListener } from '../common/errors.js';
import type { Activity } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';
import type { SyncOptions, SyncResult } from '../types/sync.js';
import { countBacklog } from './backlog.js';
import { planOnce } from './options.js';
import { type Peer, resolvePeer } from './peer.js';
import { logRefusals } from './refusal-log.js';
import { progressOf } from './status.js';

export async function syncOnce(
  connection: Connection,
  peer: Peer,
  given: SyncOptions,
  direction: 'both' | 'pull' | 'push',
): Promise<SyncResult> {
  const plan = planOnce(given, direction, connection, peer);
  const { options } = plan;
  const replication = resolvePeer(connection, peer, plan).replicate();
  const unobserve = connection.observe({ closing: () => replication.stop() });
  const report = (activity: Activity) => {
    if (options.onProgress && activity.phase !== 'connecting')
      callListener(options.onProgress, progressOf(activity));
  };
  try {
    const activity = await connection.write(() => replication.run(false, report));
    const { pulled, pushed, address } = activity;
    // If closing stopped the run, this fails as closed.
    const { refused } = await countBacklog(connection, address, plan);
    await logRefusals(connection, address);
    report({ ...activity, phase: 'listening', remaining: 0 });
    return { pulled, pushed, refused };
  } finally {
    unobserve();
    replication.free();
  }
}
