// Follows the changes feed.
import { badRequest, callListener, hasName } from '../common/errors.js';
import { coalesce } from '../common/queues.js';
import { readChanges } from '../documents/changes.js';
import { subscribeOptions } from '../documents/options.js';
import type { IsTouched } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import type { Change, SubscribeOptions } from '../types/documents.js';
import { onDocuments } from './dependencies.js';

const CHANGES_PER_READ = 500;

/** A sign-out is no failure that anyone must hear of. */
function rethrow(error: Error): void {
  if (error.name !== 'signed_out') throw error;
}

export function subscribeToChanges<T extends object>(
  connection: Connection,
  listener: (change: Change<T>) => void,
  given: SubscribeOptions<T> | undefined,
): () => void {
  if (typeof listener !== 'function')
    throw badRequest('`subscribe` takes a function first, and then its options.');
  const { onError = rethrow, since: start = 'now', ...options } = subscribeOptions(given);
  let isTouched: IsTouched = () => true;
  let since = start;
  let isActive = true;
  const catchUp = coalesce(async () => {
    try {
      while (isActive) {
        const { results, last_seq } = await readChanges(connection, {
          ...options,
          since,
          limit: CHANGES_PER_READ,
        });
        since = last_seq;
        isTouched = onDocuments(options.doc_ids);
        for (const change of results) if (isActive) callListener(listener, change);
        if (results.length < CHANGES_PER_READ) return;
      }
    } catch (error) {
      // The database carries on empty, and so does this.
      if (hasName(error, 'database_deleted')) return;
      if (isActive) callListener(onError, error as Error);
      stop();
    }
  });
  const unobserve = connection.observe({
    changed: (report) => void (isTouched(report) && catchUp()),
    lost: () => ((since = 0), void catchUp()),
    closing(fault) {
      if (fault && isActive) callListener(onError, fault);
      stop();
    },
  });
  function stop() {
    isActive = false;
    unobserve();
  }
  void catchUp();
  return stop;
}
