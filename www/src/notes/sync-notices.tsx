// What the user should know about sync, beyond the badge.
import { useEffect } from 'react';
import type { SyncStatus } from 'settee';
import { type Server, databaseName } from './account/account';
import { useStored } from './use-stored';

function FirstSync({ server, status: { state, progress } }: { server: Server; status: SyncStatus }) {
  const [synced, setSynced] = useStored('synced-with', '');
  const name = databaseName(server);
  const isCaughtUp = state === 'synced' || state === 'refused';
  useEffect(() => void (isCaughtUp && setSynced(name)), [isCaughtUp, name]);
  if (synced === name || state !== 'syncing') return null;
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

interface SyncNoticesProps {
  server: Server;
  status: SyncStatus;
  onSettings: () => void;
}

export function SyncNotices({ server, status, onSettings }: SyncNoticesProps) {
  const isSignedOut = status.state === 'unauthorized';
  return (
    <>
      <FirstSync server={server} status={status} />
      {needsAttention(status) && (
        <div className="notice">
          <div className="row spread">
            {isSignedOut ? 'Sign in to sync. Your edits are safe on this device.' : status.error?.message}
            <button className="small" onClick={onSettings}>
              {isSignedOut ? 'Sign in' : 'Change server'}
            </button>
          </div>
        </div>
      )}
    </>
  );
}
