// Describes a request for the log, without anything that could be a body or a credential.
import { SetteeError } from '../common/errors.js';
import type { RequestEvent } from '../types/log.js';
import { ReplyError } from './replies.js';

/** The others may hold keys, or a filter's parameters. */
const LOGGED_PARAMETERS = new Set(['feed', 'since', 'limit']);

export function loggedUrl(given: string): string {
  const url = new URL(given);
  url.search = String(
    new URLSearchParams([...url.searchParams].filter(([name]) => LOGGED_PARAMETERS.has(name))),
  );
  return url.href;
}

export function loggedFailure(error: unknown): Pick<RequestEvent, 'error' | 'message'> {
  if (!(error instanceof SetteeError)) return { error: 'aborted' };
  return { error: error.name, message: error instanceof ReplyError ? undefined : error.message };
}
