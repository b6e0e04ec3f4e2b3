// Logs each entry of the refused list once. A server's verdicts would not do, since most that it refuses is tried in
// another form, and never reaches the list.
import type { Connection } from '../runtime/connection.js';
import type { RefusalReport } from './refusal-messages.js';

/** By peer, the entries that were on the list at the last look. */
const logged = new WeakMap<Connection, Map<string | undefined, Set<string>>>();

export async function logRefusals(connection: Connection, address: string | undefined): Promise<void> {
  const { log } = connection;
  if (!log) return;
  const reports = await connection.rows<RefusalReport>((engine) => engine.refused(address)).catch(() => []);
  const byPeer = logged.get(connection) ?? new Map<string | undefined, Set<string>>();
  const [before, now] = [byPeer.get(address), new Set<string>()];
  logged.set(connection, byPeer.set(address, now));
  for (const { id, collection, scope, error, changes } of reports) {
    const key = JSON.stringify([id, collection, scope, error, changes?.[0]?.id]);
    now.add(key);
    // A validator may throw any text as its error's name, the document's included.
    const name = /^\w{1,40}$/.test(error) ? error : 'refused';
    if (!before?.has(key)) log({ type: 'refusal', id, collection, scope, error: name });
  }
}
