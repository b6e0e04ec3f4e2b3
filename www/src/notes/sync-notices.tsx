// What the user should know about sync, beyond the badge.
import { useEffect } from 'react';
import type { Database, SyncStatus } from 'settee';
import { RefusedList } from './refused-list';
import type { Connection } from './use-connection';
import { useStored } from './use-stored';

function FirstSync({ url, status: { state, progress } }: { url: string; status: SyncStatus }) {
  const [syncedUrl, setSyncedUrl] = useStored('synced-with', '');
  const isCaughtUp = state === 'synced' || state === 'refused';
  useEffect(() => void (isCaughtUp && setSyncedUrl(url)), [isCaughtUp, url]);
  if (syncedUrl === url || state !== 'syncing') return null;
  const { pulled, remaining } = progress;
  return (
    <label className="notice calm">
      {`First sync: ${pulled.toLocaleString()} received${remaining > 0 ? `, about ${remaining.toLocaleString()} to go` : ''}`}
      <progress value={remaining > 0 ? pulled : undefined} max={pulled + remaining} />
    </label>
  );
}

/** Being out of reach is ordinary here, and the badge says it. Other faults need someone to act. */
function needsAttention({ error }: SyncStatus): boolean {
  return error !== undefined && error.name !== 'unreachable' && error.name !== 'timeout';
}

interface SyncNoticesProps extends Connection {
  db: Database;
  onSettings: () => void;
}

export function SyncNotices({ db, server, status, onSettings }: SyncNoticesProps) {
  const isSignedOut = status?.state === 'unauthorized';
  return (
    <div className="notices" aria-live="polite">
      {server?.url && status && <FirstSync url={server.url} status={status} />}
      {status && needsAttention(status) && (
        <div className="notice">
          <div className="row spread">
            {isSignedOut ? 'Sign in to sync. Your edits are safe on this device.' : status.error?.message}
            <button className="small" onClick={onSettings}>
              {isSignedOut ? 'Sign in' : 'Change server'}
            </button>
          </div>
        </div>
      )}
      {server?.url && <RefusedList db={db} url={server.url} status={status} />}
    </div>
  );
}
