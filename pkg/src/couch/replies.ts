// What a server's error means.
//
// The first rule of the table that fits decides. A rule fits if the status starts as its `status` does, the `error` is
// one that it lists, and the `reason` holds one of its phrases. A row of a bulk write has the status `row`.
import { type ErrorName, SetteeError, hasName } from '../common/errors.js';
import { type Fields, isObject } from '../common/json.js';

/**
 * A `verdict` judges a document. A fresh `login` may help, and nothing will with a `mistake` in the request. A `fault`
 * may pass by itself.
 */
export type Meaning = 'verdict' | 'login' | 'mistake' | 'absent' | 'conflict' | 'fault';

interface Rule {
  status: string;
  error?: string[];
  reason?: string[];
  means: Meaning;
  name: ErrorName;
}

const RULES: Rule[] = [
  { status: '401', means: 'login', name: 'unauthorized' },
  { status: '403', means: 'login', name: 'forbidden' },

  { status: '413', means: 'verdict', name: 'too_large' },
  { status: '412', error: ['missing_stub'], means: 'verdict', name: 'bad_request' },
  {
    status: '400',
    error: ['doc_validation', 'illegal_docid', 'illegal_partition', 'invalid_design_doc'],
    means: 'verdict',
    name: 'bad_request',
  },
  {
    status: '400',
    error: ['bad_request'],
    reason: [
      'invalid UTF-8 JSON',
      'Invalid rev format',
      'Attachment name',
      'Invalid attachment data',
      'needs `_rev`',
    ],
    means: 'verdict',
    name: 'bad_request',
  },
  {
    status: '400',
    error: ['bad_request'],
    reason: [
      'Invalid operator',
      'Bad argument for operator',
      'missing a field name',
      'Selector error',
      'Malformed sequence',
    ],
    means: 'mistake',
    name: 'bad_request',
  },
  {
    status: '400',
    error: ['bad_request'],
    reason: [
      'Bad HMAC',
      'Bad signature',
      'Malformed token',
      'Unknown kid',
      ' claim',
      ' header parameter',
      'Malformed AuthSession',
    ],
    means: 'login',
    name: 'unauthorized',
  },
  { status: '400', error: ['illegal_database_name'], means: 'fault', name: 'not_found' },
  { status: '400', means: 'login', name: 'bad_request' },

  { status: '404', error: ['not_found'], reason: ['missing', 'deleted'], means: 'absent', name: 'not_found' },
  { status: '404', error: ['not_found'], means: 'fault', name: 'not_found' },
  { status: '409', error: ['conflict'], means: 'conflict', name: 'conflict' },
  { status: '429', means: 'fault', name: 'too_many_requests' },
  { status: '5', means: 'fault', name: 'server_error' },

  // A session makes it a verdict if its user is signed in, since the login has then not run out.
  { status: 'row', error: ['unauthorized'], means: 'login', name: 'unauthorized' },
  { status: 'row', error: ['forbidden'], means: 'verdict', name: 'forbidden' },
  { status: 'row', error: ['conflict'], means: 'conflict', name: 'conflict' },
  {
    status: 'row',
    error: [
      'doc_validation',
      'illegal_docid',
      'invalid_design_doc',
      'bad_request',
      'missing_stub',
      'too_large',
      'document_too_large',
      'attachment_too_large',
    ],
    means: 'verdict',
    name: 'bad_request',
  },
  {
    status: 'row',
    error: ['compilation_error'],
    reason: ['Compilation of the'],
    means: 'verdict',
    name: 'bad_request',
  },
  {
    status: 'row',
    error: ['Error', 'TypeError', 'ReferenceError', 'RangeError', 'SyntaxError', 'URIError'],
    means: 'verdict',
    name: 'bad_request',
  },
  { status: 'row', means: 'fault', name: 'server_error' },
];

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
    const name = rule?.name ?? 'bad_response';
    const quote = details ? ` (${`${details.error}: ${details.reason}`.slice(0, MAX_QUOTED_LETTERS)})` : '';
    const lead =
      status === 'row'
        ? `The server did not write \`${toText(id)}\``
        : `The server answered with status ${status}`;
    super(name, `${lead}${quote}.`, { status: status === 'row' ? (ROW_STATUSES[name] ?? 500) : status });
    this.meaning = rule?.means ?? 'fault';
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
