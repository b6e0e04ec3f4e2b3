// When to try a server again. Sync, the fetching of files and the patterns all ask here.
//
// Errors are told apart by name, so that the engine's own, such as a full quota, take the same way as a server's.
import { HOUR, exponentialDelay } from '../common/delays.js';
import { type ErrorName, SetteeError, hasName } from '../common/errors.js';
import type { RetryEvent } from '../types/log.js';
import { ReplyError, isUnauthorized } from './replies.js';

/** How the tries of one piece of work have gone so far. */
export interface History {
  /** Live work waits out any failure. Other work has a caller, who is told soon. */
  isLive: boolean;
  /** How many tries failed before this one. */
  failures: number;
  /** Whether this try had a fresh login, because the one before may have needed it. */
  hasRenewedLogin: boolean;
}

export interface Recovery {
  /** `reconnect` is at once, and nobody need hear of the failure. */
  action: 'reconnect' | 'wait' | 'fail';
  /** The next try is to ask the app for a fresh login. */
  renewsLogin: boolean;
  /** The milliseconds that the server asked for. Nothing cuts them short. */
  retryAfter: number;
  /** The milliseconds to wait after those, unless there is news of the network. */
  backoff: number;
  isUnauthorized: boolean;
  needsAction: boolean;
}

/** How often work that is not live starts again. */
const MAX_RETRIES = 3;
const [FIRST_BACKOFF, LONGEST_BACKOFF] = [250, 15_000];

/** Whether waiting is of no use until somebody logs in, creates the database, mends a filter, or gives a key. */
export function needsAction(error: unknown): boolean {
  const names = ['not_found', 'bad_arg', 'wrong_key'] as const;
  return isUnauthorized(error) || names.some((name) => hasName(error, name));
}

/** Trying again cannot cure a malformed request, or a database that is closed. */
export function isFatal(error: unknown): boolean {
  if (error instanceof ReplyError) return error.meaning === 'mistake';
  return error instanceof SetteeError && (error.status === 400 || error.name === 'database_closed');
}

/** Work that is not live waits for a busy server only if that asks for no more than `timeout`. */
export function recoveryFrom(error: unknown, history: History, timeout: number): Recovery {
  const { isLive, failures, hasRenewedLogin } = history;
  const isReply = error instanceof ReplyError;
  const renewsLogin = isReply ? error.meaning === 'login' : isUnauthorized(error);
  const retryAfter = isReply ? Math.min(error.retryAfter, HOUR) : 0;
  const mayRetry = isLive || failures < MAX_RETRIES;
  const mayWait = isLive || (hasName(error, 'too_many_requests') && retryAfter <= timeout);
  return {
    action: !mayRetry ? 'fail' : renewsLogin && !hasRenewedLogin ? 'reconnect' : mayWait ? 'wait' : 'fail',
    renewsLogin,
    retryAfter,
    // Spread out, so that the clients of a server that was down do not all return together.
    backoff: Math.floor(exponentialDelay(failures + 1, FIRST_BACKOFF, LONGEST_BACKOFF) * (1 + Math.random())),
    isUnauthorized: isUnauthorized(error),
    needsAction: needsAction(error),
  };
}

/** `failures` came before this one. */
export function retryEvent(
  error: ErrorName,
  failures: number,
  { action, retryAfter, backoff }: Recovery,
): RetryEvent {
  return {
    type: 'retry',
    error,
    failures: failures + 1,
    delay: action === 'wait' ? retryAfter + backoff : 0,
  };
}

/** The whole wait of live work whose requests renew their own login. */
export function retryDelay(error: unknown, failures: number): number {
  const { retryAfter, backoff } = recoveryFrom(error, { isLive: true, failures, hasRenewedLogin: true }, 0);
  return retryAfter + backoff;
}
