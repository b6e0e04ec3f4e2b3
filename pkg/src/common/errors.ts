/** The `name` of every error that Settee gives. `docs/reference/errors.md` says when each occurs. */
export type ErrorName =
  | 'bad_arg'
  | 'bad_request'
  | 'bad_response'
  | 'conflict'
  | 'cors_error'
  | 'database_closed'
  | 'database_corrupt'
  | 'database_deleted'
  | 'database_locked'
  | 'doc_validation'
  | 'engine_failed'
  | 'erased'
  | 'forbidden'
  | 'invalid_field_name'
  | 'invalid_id'
  | 'invalid_operator'
  | 'invalid_selector'
  | 'invalid_value'
  | 'login_changed'
  | 'missing_id'
  | 'missing_stub'
  | 'not_found'
  | 'query_parse_error'
  | 'quota_exceeded'
  | 'read_only'
  | 'refused'
  | 'server_error'
  | 'server_reset'
  | 'signed_out'
  | 'stopped'
  | 'storage_error'
  | 'storage_unavailable'
  | 'timeout'
  | 'too_large'
  | 'too_many_requests'
  | 'unauthorized'
  | 'unreachable'
  | 'unsupported_format'
  | 'unsupported_platform'
  | 'version_unavailable'
  | 'view_error'
  | 'wasm_unavailable'
  | 'wrong_key';

/** An error with a stable `name`, and CouchDB's `status` where one applies. */
export class SetteeError extends Error {
  /** Says what went wrong. It stays the same between releases, as the message need not. */
  override readonly name: ErrorName;
  /** The HTTP status that CouchDB gives such an error, if it has one. */
  readonly status: number | undefined;

  constructor(name: ErrorName, message: string, options: { status?: number; cause?: unknown } = {}) {
    super(message, 'cause' in options ? { cause: options.cause } : undefined);
    this.name = name;
    this.status = options.status;
  }

  /** The message, under CouchDB's name for it. */
  get reason(): string {
    return this.message;
  }
}

/** @internal An error as plain data, as the engine and other tabs report it. */
export interface Failure {
  name: string;
  message: string;
  status?: number;
}

/** @internal */
export function fromFailure({ name, message, status }: Failure): SetteeError {
  return new SetteeError(name as ErrorName, message, { status });
}

/** @internal What the engine threw, as an `Error`. */
export function fromEngine(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : fromFailure(thrown as Failure);
}

/** @internal */
export function badRequest(message: string, name: ErrorName = 'bad_request'): SetteeError {
  return new SetteeError(name, message, { status: 400 });
}

/** @internal */
export function notFound(message: string): SetteeError {
  return new SetteeError('not_found', message, { status: 404 });
}

/** @internal */
export function conflict(message: string): SetteeError {
  return new SetteeError('conflict', message, { status: 409 });
}

/** @internal */
export function tooLarge(message: string): SetteeError {
  return new SetteeError('too_large', message, { status: 413 });
}

/** @internal The work rests on a commit that is too old, and must start again. No call fails with this. */
export const OVERTAKEN = 'overtaken' as ErrorName;

/** @internal For `catch`: turns one kind of error into undefined. */
export function ignore(name: ErrorName): (error: unknown) => undefined {
  return (error) => {
    if (!hasName(error, name)) throw error;
  };
}

/** @internal */
export function hasName(error: unknown, name: ErrorName): error is SetteeError {
  return error instanceof SetteeError && error.name === name;
}

/** @internal Reports a listener's error as uncaught, so that it disturbs neither Settee nor other listeners. */
export function callListener<T>(listener: (value: T) => void, value: T): void {
  try {
    listener(value);
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}
