// Makes the patterns' requests: with a timeout, and again with a fresh login where that may help.
import { wholeNumber } from '../common/checks.js';
import { SetteeError } from '../common/errors.js';
import { encode, isObject } from '../common/json.js';
import type { OptionNames } from '../common/known-options.js';
import { lockNameFor } from '../common/leadership.js';
import type { SyncOptions } from '../types/sync.js';
import type { LongIntegers } from './long-integers.js';
import { type Endpoint, Remote } from './remote.js';
import { Complaint, means } from './replies.js';
import type { UrlSource } from './url.js';

/** How to reach a server. Each option means what it does for `sync`. */
export type ServerOptions = Pick<SyncOptions, 'auth' | 'headers' | 'fetch' | 'timeout'>;

/** The URL of a CouchDB database, or a function that gives it and is asked again after each failure. */
export type ServerUrl = UrlSource;

/** @internal */
export const SERVER_OPTIONS: OptionNames<ServerOptions> = {
  auth: true,
  headers: true,
  fetch: true,
  timeout: true,
};

/** A GET, or with a body a POST. It rejects on any status but success. */
type Ask = (
  path: string,
  body: object | undefined,
  signal?: AbortSignal,
) => Promise<{ status: number; body: unknown }>;

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `Retry-After` holds seconds or a date. */
function retryAfter({ headers }: Response): number {
  const text = headers.get('retry-after') ?? '';
  return Math.max(/^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now() || 0, 0);
}

export class Client {
  readonly timeout: number;
  readonly #remote: Remote;
  readonly #integers: LongIntegers | undefined;
  #endpoint: Promise<Endpoint> | undefined;
  #isExpired = false;

  constructor(url: ServerUrl, options: ServerOptions, integers?: LongIntegers) {
    this.#integers = integers;
    this.#remote = new Remote(url, options);
    this.timeout = wholeNumber(options.timeout ?? 30_000, 'timeout', 1, 3_600_000);
  }

  readonly request: Ask = (...request) => this.withFreshLogin((ask) => ask(...request));

  /** Runs `work` on the connection, and if that fails for its login, once more on a new one. */
  async withFreshLogin<T>(work: (ask: Ask) => Promise<T>): Promise<T> {
    return this.#attempt(work).catch((error: unknown) => {
      if (!means(error, 'login')) throw error;
      return this.#attempt(work);
    });
  }

  async reserveWait(): Promise<(() => void) | undefined> {
    return (await this.#connect()).reserveWait();
  }

  /** Who the server takes this connection for. Where it will not say, as behind some gateways, the login has to do. */
  async user(signal?: AbortSignal): Promise<{ isSignedIn: boolean; identity: string }> {
    const endpoint = await this.#connect();
    const session = await this.#send(endpoint, '../_session', undefined, signal).catch(() => undefined);
    const user = isObject(session?.body) ? session.body.userCtx : undefined;
    if (isObject(user)) return { isSignedIn: typeof user.name === 'string', identity: JSON.stringify(user) };
    const { kind, identity } = endpoint.login();
    return { isSignedIn: kind !== 'ambient', identity };
  }

  /** Equal in tabs that reach one URL as one user. */
  async fingerprint(): Promise<string> {
    const { url, login } = await this.#remote.target();
    return lockNameFor('server', `${url} ${login.identity}`);
  }

  #connect(): Promise<Endpoint> {
    if (this.#endpoint) return this.#endpoint;
    const endpoint = (this.#endpoint = this.#remote.connect(this.#isExpired));
    endpoint.catch(() => this.#endpoint === endpoint && (this.#endpoint = undefined));
    return endpoint;
  }

  async #attempt<T>(work: (ask: Ask) => Promise<T>): Promise<T> {
    const connecting = this.#connect();
    const endpoint = await connecting;
    try {
      return await work((path, body, signal) =>
        this.#send(endpoint, path, body && encode(body, 'request'), signal),
      );
    } catch (error) {
      const isAnswer = (['absent', 'conflict', 'verdict'] as const).some((meaning) => means(error, meaning));
      // An abort is no failure, and another request may have connected anew already.
      if (error instanceof SetteeError && !isAnswer && this.#endpoint === connecting) {
        this.#endpoint = undefined;
        this.#isExpired = means(error, 'login') || error.name === 'unauthorized';
      }
      throw error;
    }
  }

  async #send(
    endpoint: Endpoint,
    path: string,
    body: string | undefined,
    signal: AbortSignal | undefined,
  ): ReturnType<Ask> {
    signal?.throwIfAborted();
    const ending = new AbortController();
    signal?.addEventListener('abort', () => ending.abort(), { signal: ending.signal });
    let timer: ReturnType<typeof setTimeout> | undefined;
    const expectBytes = () => {
      clearTimeout(timer);
      timer = setTimeout(() => ending.abort(), this.timeout);
    };
    const login = endpoint.login();
    const headers = new Headers(login.headers);
    headers.set('accept', 'application/json');
    if (body) headers.set('content-type', 'application/json');
    const request = new Request(`${endpoint.url}/${path}`, {
      method: body ? 'POST' : 'GET',
      credentials: login.cookies ? 'include' : 'same-origin',
      signal: ending.signal,
      headers,
      body: body && (this.#integers?.reveal(body) ?? body),
    });
    try {
      expectBytes();
      const response = await endpoint.send(request);
      const watch = new TransformStream<Uint8Array, Uint8Array>({
        transform: (chunk, stream) => (expectBytes(), stream.enqueue(chunk)),
      });
      const text = await new Response(response.body?.pipeThrough(watch, { signal: ending.signal })).text();
      if (response.ok) return { status: response.status, body: parse(this.#integers?.hide(text) ?? text) };
      throw Object.assign(new Complaint(response.status, parse(text)), { retryAfter: retryAfter(response) });
    } catch (error) {
      signal?.throwIfAborted();
      // Read from the request, which must stay alive: Node stops passing on the abort once it is collected.
      if (request.signal.aborted)
        throw new SetteeError('timeout', `The server sent nothing for ${this.timeout} ms.`);
      throw error instanceof SetteeError
        ? error
        : new SetteeError('unreachable', 'The connection to the server broke.');
    } finally {
      clearTimeout(timer);
      ending.abort();
    }
  }
}
