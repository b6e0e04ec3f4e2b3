// What a server's error means.
//
// The first rule of the table that fits decides. A rule fits if the status starts as its `status` does, the `error` is
// one that it lists, and the `reason` holds one of its phrases. A row of a bulk write has the status `row`.
import { type ErrorName, SetteeError, hasName } from '../common/errors.js';
import { type Fields, isObject } from '../common/json.js';
import RULES from './replies.json' with { type: 'json' };

/**
 * A `verdict` judges a document, and so does `verdict_if_signed_in` unless the session has run out. A fresh `login`
 * may help, and nothing will with a `mistake` in the request. A `fault` may pass by itself.
 */
export type Meaning =
  'verdict' | 'verdict_if_signed_in' | 'login' | 'mistake' | 'absent' | 'conflict' | 'fault';

/** A server may quote the whole request. */
const MAX_QUOTED_LETTERS = 300;
/** What a row's error would have been as a reply. */
const ROW_STATUSES: Partial<Record<ErrorName, number>> = {
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  conflict: 409,
};

/** A validator may throw any value. */
function toText(value: unknown = ''): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** A failed request, or a failed row of one. */
export class ReplyError extends SetteeError {
  meaning: Meaning;
  /** CouchDB's own words. A proxy's error page is not passed on, as it may repeat the request's headers. */
  readonly details: { error: string; reason: string } | undefined;

  constructor(
    status: number | 'row',
    body: unknown,
    /** How many milliseconds the server asked to be left alone. */
    readonly retryAfter = 0,
  ) {
    const { id, error, reason } = isObject(body) ? body : ({} as Fields);
    const details = error === undefined ? undefined : { error: toText(error), reason: toText(reason) };
    const rule = RULES.find(
      ({ status: start, error, reason }) =>
        String(status).startsWith(start) &&
        (error?.some((name) => details?.error === name) ?? true) &&
        (reason?.some((phrase) => details?.reason.includes(phrase)) ?? true),
    );
    const name = (rule?.name ?? 'bad_response') as ErrorName;
    const quote = details ? ` (${`${details.error}: ${details.reason}`.slice(0, MAX_QUOTED_LETTERS)})` : '';
    const lead =
      status === 'row'
        ? `The server did not write \`${toText(id)}\``
        : `The server answered with status ${status}`;
    super(name, `${lead}${quote}.`, { status: status === 'row' ? (ROW_STATUSES[name] ?? 500) : status });
    this.meaning = (rule?.means ?? 'fault') as Meaning;
    this.details = details;
  }
}

export function means(error: unknown, meaning: Meaning): error is ReplyError {
  return error instanceof ReplyError && error.meaning === meaning;
}

/** Whether the server has done its job, and the error is what it has to say of a document. */
export function isAboutDocument(error: unknown): boolean {
  return means(error, 'absent') || means(error, 'conflict') || means(error, 'verdict');
}

export function isUnauthorized(error: unknown): boolean {
  return hasName(error, 'unauthorized') || hasName(error, 'forbidden');
}
