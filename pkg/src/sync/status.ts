// Works out a status from what the connection is doing and what the database holds.
import { fromFailure } from '../common/errors.js';
import { needsAction } from '../couch/retry.js';
import type { Activity, BacklogCounts } from '../generated/engine.js';
import type { SyncProgress, SyncState, SyncStatus } from '../types/sync.js';

export const NO_ACTIVITY: Activity = {
  phase: 'connecting',
  pulled: 0,
  pushed: 0,
  remaining: 0,
  downloaded: 0,
  toDownload: 0,
  uploaded: 0,
  toUpload: 0,
};

export function progressOf(activity: Activity): SyncProgress {
  const { pulled, pushed, remaining, downloaded, toDownload, uploaded, toUpload } = activity;
  const hasFiles = downloaded + toDownload + uploaded + toUpload > 0;
  return {
    pulled,
    pushed,
    remaining,
    ...(hasFiles && { files: { downloaded, toDownload, uploaded, toUpload } }),
  };
}

function stateOf({ phase, error }: Activity, { pending, refused }: BacklogCounts): SyncState {
  if (phase === 'pulling') return 'syncing';
  if (phase !== 'listening') return phase;
  // An error stays until both directions have worked again.
  if (pending > 0 || error) return 'syncing';
  return refused > 0 ? 'refused' : 'synced';
}

export function statusOf(activity: Activity, tally: BacklogCounts): SyncStatus {
  const { error } = activity;
  return {
    state: stateOf(activity, tally),
    pending: tally.pending,
    pendingSince: tally.oldest,
    excluded: tally.excluded,
    refused: tally.refused,
    error: error && fromFailure(error),
    progress: progressOf(activity),
  };
}

/** Whether the last attempt failed in a way that waiting cannot mend. */
export function isStuck({ state, error }: SyncStatus): boolean {
  return (state === 'unauthorized' || state === 'offline') && needsAction(error);
}

export function isSameStatus(left: SyncStatus, right: SyncStatus): boolean {
  const spell = (status: SyncStatus) => JSON.stringify({ ...status, error: String(status.error) });
  return spell(left) === spell(right);
}
