// What the user should know about sync, beyond the badge.
import { useEffect } from 'react';
import type { Database, Refused, SyncStatus } from 'settee';
import { useRead } from '../shared/use-read';
import { describe } from './describe';
import { toSteps } from '../shared/steps';
import { notesOf, tidy } from './schema';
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

function RefusedWrite({ db, refused }: { db: Database; refused: Refused }) {
  const title = useRead(async () => tidy((await notesOf(db).get(refused.id)) ?? {}).title, [db, refused]);
  const steps = toSteps(refused.changes ?? []).map(({ changes }) => describe(changes));
  const discard = () => confirm('Discard these edits for good?') && refused.discard();
  return (
    <li className="notice danger">
      <p>
        <strong>The server refused edits to {title ? `“${title}”` : 'a note'}:</strong> {refused.reason}
      </p>
      <p className="hint">{steps.join(' · ')}</p>
      <div className="row">
        <button className="small" onClick={() => void refused.retry()}>
          Retry
        </button>
        <button className="small" onClick={() => void discard()}>
          Discard
        </button>
      </div>
    </li>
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
  const refusals = useRead(() => db.refused(), [db, status]) ?? [];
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
      {refusals.length > 0 && (
        <ul aria-label="Refused edits">
          {refusals.map((refused) => (
            <RefusedWrite key={refused.id} db={db} refused={refused} />
          ))}
        </ul>
      )}
    </div>
  );
}
