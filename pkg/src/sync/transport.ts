// A client, as the engine uses it.
import { type ErrorName, fromFailure } from '../common/errors.js';
import type { Client } from '../couch/client.js';
import { download } from '../couch/download.js';
import { withLargeBody } from '../couch/http.js';
import { ReplyError, isAboutDocument } from '../couch/replies.js';
import { type Recovery, recoveryFrom, retryEvent } from '../couch/retry.js';
import type { Session, User } from '../couch/session.js';
import { type RetryHandle, type SessionHandle, addressOf } from '../generated/engine.js';
import type { Connection, FileSource } from '../runtime/connection.js';
import type { Log } from '../types/log.js';

/** An engine that has failed gives nothing back, so its leave to wait also ends with the database. */
function untilClosed(connection: Connection, release: (() => void) | undefined): (() => void) | undefined {
  if (!release) return undefined;
  let unobserve: (() => void) | undefined;
  const end = () => {
    unobserve?.();
    release?.();
    release = undefined;
  };
  try {
    unobserve = connection.observe({ closing: end });
  } catch {
    end();
  }
  return end;
}

/** The engine learns no more of a login than a digest. */
function identityOf({ isFromServer, isSignedIn, identity }: User): string {
  return isFromServer ? identity : isSignedIn ? addressOf(identity) : '';
}

/** The retry policy for the engine, which knows an error only by its name. */
export class Retries implements RetryHandle {
  /** What the server last said against a request, if the engine has yet to report it. */
  #reply: ReplyError | undefined;

  constructor(
    readonly timeout: number,
    readonly log?: Log,
  ) {}

  note(error: unknown): void {
    if (error instanceof ReplyError && !isAboutDocument(error)) this.#reply = error;
  }

  /** The reply that an error of the engine came from, or else the error. */
  causeOf(error: Error): Error {
    const reply = this.#reply;
    this.#reply = undefined;
    return reply?.name === error.name ? reply : error;
  }

  recoveryFrom(name: string, isLive: boolean, failures: number, hasRenewedLogin: boolean): Recovery {
    const error = this.causeOf(fromFailure({ name, message: '' }));
    const recovery = recoveryFrom(error, { isLive, failures, hasRenewedLogin }, this.timeout);
    if (recovery.action !== 'fail') this.log?.(retryEvent(name as ErrorName, failures, recovery));
    return recovery;
  }
}

export function sessionHandle(connection: Connection, session: Session, retries: Retries): SessionHandle {
  const note = (error: unknown) => {
    retries.note(error);
    throw error;
  };
  return {
    url: session.url,
    address: session.url,
    isServer: true,
    send: (request, uploadBytes, heartbeat, maxBytes) =>
      session.send(request, { uploadBytes, heartbeat, maxBytes }).catch(note),
    async sendParts(request, parts, maxBytes) {
      const body = new Blob(parts);
      const reply = await session
        .send(withLargeBody(request, body), { uploadBytes: body.size, maxBytes })
        .catch(note);
      // Node lets go of a request's signal once the request is collected.
      request.signal.throwIfAborted();
      return reply;
    },
    download(request, offset, pieceBytes) {
      const next = download(session, request, offset, pieceBytes);
      return { next: () => next().catch(note) };
    },
    async judge(rows, signal) {
      const { errors, user } = await session.judge(JSON.parse(rows) as unknown[], signal);
      return { failures: errors, identity: user && identityOf(user) };
    },
    identity: async (signal) => identityOf(await session.user(signal)),
    refreshLogin: () => session.refreshLogin(),
    expectAnswers: () => session.expectAnswers(),
    reserveWait: async () => untilClosed(connection, await session.reserveWait()),
  };
}

/** Fetches files on the session of the sync, or when that has none on its own. */
export function fileSource(connection: Connection, client: Client): FileSource {
  return (read) =>
    client.run((session) => {
      const retries = new Retries(client.timeout);
      return read(sessionHandle(connection, session, retries)).catch((error: Error) => {
        throw retries.causeOf(error);
      });
    });
}
