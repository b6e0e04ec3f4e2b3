import { SetteeError } from './errors.js';

/** A view's own code failed. `cause` is what it threw. */
export class ViewError extends SetteeError {
  /** @internal */
  constructor(
    /** The view's name. */
    readonly view: string,
    /** The document or item at fault, if there is one. */
    readonly id: string | undefined,
    what: string,
    cause: unknown,
  ) {
    const where = id === undefined ? '' : ` on ${JSON.stringify(id)}`;
    const why =
      cause instanceof Error
        ? `${cause.name}: ${cause.message}`
        : typeof cause === 'string'
          ? cause
          : 'see `cause`.';
    super('view_error', `The ${what} of the view "${view}" failed${where}. ${why}`, { cause });
  }
}
