import type { SyncState, SyncStatus } from 'settee';

const LABELS: Record<SyncState, string> = {
  connecting: 'Connecting',
  syncing: 'Syncing',
  synced: 'Synced',
  offline: 'Offline',
  unauthorized: 'Signed out',
  refused: 'Refused',
  stopped: 'Stopped',
};

export function SyncBadge({ status }: { status: SyncStatus | undefined }) {
  const { state = 'connecting', pending = 0, error } = status ?? {};
  return (
    <span className="badge" data-state={state} title={error?.message}>
      {LABELS[state]}
      {pending > 0 && ` · ${pending} pending`}
    </span>
  );
}
