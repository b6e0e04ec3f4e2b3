// The requests to one database under one login: what they carry, how long they may take, and what comes of them.
import { SetteeError } from '../common/errors.js';
import { type Fields, isObject, tryParse } from '../common/json.js';
import type { Log } from '../types/log.js';
import type { SyncOptions } from '../types/sync.js';
import { type RequestOptions, diagnose, sendByApp, sendByPlatform, unreachable } from './http.js';
import type { PasswordGuard } from './lockout.js';
import type { Login } from './login.js';
import { reserveLongPoll } from './long-polls.js';
import { ReplyError, isUnauthorized } from './replies.js';
import { loggedFailure, loggedUrl } from './request-log.js';
import { decodeChunks, readChunks, retryAfterOf } from './response.js';

/** What a session has from its client. */
export interface SessionHost {
  timeout: number;
  fetch: SyncOptions['fetch'];
  guard: PasswordGuard;
  log: Log | undefined;
  /** The URLs that have answered. */
  proven: Set<string>;
  /** Asks an `auth` function for the login as it is now. */
  currentLogin(): Promise<Login>;
}

export interface Limits {
  /** The size of the request's body. */
  uploadBytes?: number;
  /** How often the server was asked for a sign of life, in milliseconds. */
  heartbeat?: number;
  /** A longer reply fails as `too_large`. */
  maxBytes?: number;
  /** Asks for a file's bytes from here on. */
  offset?: number;
  /** Takes the body of a successful reply as it comes. */
  take?: (chunk: Uint8Array, status: number) => Promise<void>;
}

/** A successful reply. Its body is left in chunks, so that the engine copies it only once. */
export interface Reply {
  status: number;
  chunks: Uint8Array[];
}

/** Who the server takes a session for. */
export interface User {
  isSignedIn: boolean;
  /** Differs whenever a validator might judge differently. Unless it `isFromServer`, it may be a secret. */
  identity: string;
  isFromServer: boolean;
}

/** An upload shows no progress, so it gets a millisecond more for every so many bytes. */
const SLOWEST_BYTES_PER_MILLISECOND = 8;
const MISSED_HEARTBEATS = 2.5;

export class Session {
  readonly #host: SessionHost;
  readonly #origin: string;
  #login: Login;
  #hasAnswered = false;
  #acceptedPassword: string | undefined;

  constructor(
    /** With no credentials, and no slash at its end. */
    readonly url: string,
    login: Login,
    host: SessionHost,
  ) {
    this.#host = host;
    this.#origin = new URL(url).origin;
    this.#login = login;
  }

  /** Adds the login and sends. It rejects with a `ReplyError` on any status but success. */
  async send(request: Request, limits: Limits = {}): Promise<Reply> {
    const { uploadBytes = 0, heartbeat, maxBytes = Infinity, offset, take } = limits;
    const silence = Math.floor(
      heartbeat
        ? heartbeat * MISSED_HEARTBEATS
        : this.#host.timeout + uploadBytes / SLOWEST_BYTES_PER_MILLISECOND,
    );
    request.signal.throwIfAborted();
    const [ending, start] = [new AbortController(), performance.now()];
    const outcome: { status?: number; received: number } = { received: 0 };
    let timer: ReturnType<typeof setTimeout> | undefined;
    let interrupt: (reason: unknown) => void;
    const onAbort = () => interrupt(request.signal.reason);
    const expectBytes = () => {
      clearTimeout(timer);
      if (ending.signal.aborted) return;
      const expire = () =>
        interrupt(new SetteeError('timeout', `The server sent nothing for ${silence} ms.`));
      timer = setTimeout(expire, silence);
    };
    const exchange = async (): Promise<Reply> => {
      expectBytes();
      const options = this.#optionsFor(request, ending.signal);
      if (offset) options.headers.set('range', `bytes=${offset}-`);
      const response = await this.#transmit(request, options);
      outcome.status = response.status;
      const pass = async (chunk: Uint8Array) => {
        outcome.received += chunk.length;
        // It is not the server that keeps the request waiting meanwhile.
        clearTimeout(timer);
        await take?.(chunk, response.status);
      };
      const chunks = await readChunks(
        response,
        maxBytes,
        ending.signal,
        expectBytes,
        take && response.ok ? pass : undefined,
      );
      for (const chunk of chunks) outcome.received += chunk.length;
      if (response.ok) return { status: response.status, chunks };
      throw new ReplyError(response.status, tryParse(decodeChunks(chunks)), retryAfterOf(response));
    };
    try {
      // It does not wait for the abort to take effect, since an app's own `fetch` may ignore it.
      return await new Promise<Reply>((resolve, reject) => {
        interrupt = reject;
        request.signal.addEventListener('abort', onAbort);
        exchange().then(resolve, reject);
      });
    } catch (error) {
      ending.abort();
      Object.assign(outcome, loggedFailure(error));
      throw error;
    } finally {
      clearTimeout(timer);
      request.signal.removeEventListener('abort', onAbort);
      this.#host.log?.({
        type: 'request',
        method: request.method,
        url: loggedUrl(request.url),
        duration: Math.round(performance.now() - start),
        sent: uploadBytes,
        ...outcome,
      });
    }
  }

  /** The server knows best, since it reads cookies and hands out roles. Where it will not say, the login has to do. */
  async user(signal?: AbortSignal): Promise<User> {
    const reply = await this.send(new Request(`${this.url}/../_session`, { signal })).catch(() => undefined);
    const { userCtx } = Object(tryParse(decodeChunks(reply?.chunks ?? []))) as Fields;
    if (isObject(userCtx))
      return {
        isSignedIn: typeof userCtx.name === 'string',
        identity: JSON.stringify(userCtx),
        isFromServer: true,
      };
    return {
      isSignedIn: this.#login.kind !== 'ambient',
      identity: this.#login.identity,
      isFromServer: false,
    };
  }

  /** Says what the failed rows of a bulk write mean. If any depends on the login, it also says whose that is. */
  async judge(rows: unknown[], signal?: AbortSignal): Promise<{ errors: ReplyError[]; user?: User }> {
    const errors = rows.map((row) => new ReplyError('row', row));
    if (!errors.some(isUnauthorized)) return { errors };
    const user = await this.user(signal);
    for (const error of errors) if (error.meaning === 'login' && user.isSignedIn) error.meaning = 'verdict';
    return { errors, user };
  }

  /** Has later requests go with the app's login as it is now. */
  async refreshLogin(): Promise<void> {
    this.#login = await this.#host.currentLogin();
  }

  /** Says that this server has answered before, so that silence is not put down to its configuration. */
  expectAnswers(): void {
    this.#host.proven.add(this.url);
  }

  /** Leave to hold a request open, as a function that gives it back. There is none while connections are scarce. */
  reserveWait(): Promise<(() => void) | undefined> {
    return reserveLongPoll(this.#origin);
  }

  #optionsFor({ method }: Request, signal: AbortSignal): RequestOptions {
    const headers = new Headers(this.#login.headers);
    headers.set('accept', 'application/json');
    if (method !== 'GET') headers.set('content-type', 'application/json');
    return { headers, signal, credentials: this.#login.cookies ? 'include' : 'same-origin' };
  }

  async #transmit(request: Request, options: RequestOptions): Promise<Response> {
    const [password, { guard }] = [options.headers.get('authorization'), this.#host];
    const send = () => this.#fetch(request, options);
    if (!password?.startsWith('Basic ')) return send();
    if (password === this.#acceptedPassword) return guard.send(this.#origin, password, send);
    const response = await guard.sendFirst(this.#origin, password, send);
    if (response.status !== 401) this.#acceptedPassword = password;
    return response;
  }

  async #fetch(request: Request, options: RequestOptions): Promise<Response> {
    const { fetch: appFetch, proven } = this.#host;
    const mayDiagnose = !this.#hasAnswered && !appFetch && request.method === 'GET';
    let response: Response;
    try {
      response = await (appFetch ? sendByApp(appFetch, request, options) : sendByPlatform(request, options));
    } catch (error) {
      if (!mayDiagnose) throw unreachable(request.url, error);
      response = await diagnose(request, options, error, proven.has(this.url));
    }
    this.#hasAnswered = true;
    this.expectAnswers();
    return response;
  }
}
