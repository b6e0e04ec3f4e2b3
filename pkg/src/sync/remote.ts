// A CouchDB database, as the engine reaches it.
import { SetteeError, badRequest } from '../errors.js';
import type { Endpoint, RemoteHandle } from '../generated/engine.js';
import { Login } from './login.js';
import type { Credentials, SyncOptions } from './types.js';

export type Url = string | URL;
export type UrlSource = Url | (() => Url | Promise<Url>);

/** The URL may hold a password, so no error quotes it. */
export function parseUrl(given: unknown): { url: string; credentials?: Credentials } {
  const advice = 'Use http(s)://host/database, with any name and password percent-encoded, and no query.';
  try {
    const text = given instanceof URL ? given.href : (given as string);
    // Only a path is relative. Anything else that lacks a scheme is a mistake, and could send a password astray.
    const url = new URL(
      text,
      /^\.{0,2}\//.test(text) ? (globalThis.location as Location | undefined)?.href : undefined,
    );
    if (!/^https?:$/.test(url.protocol) || url.search || url.hash) throw new Error();
    const credentials = {
      username: decodeURIComponent(url.username),
      password: decodeURIComponent(url.password),
    };
    return {
      url: url.origin + url.pathname.replace(/\/+$/, ''),
      credentials: url.username ? credentials : undefined,
    };
  } catch {
    throw badRequest(`The sync URL is not valid. ${advice}`);
  }
}

function parseHeaders(given: HeadersInit | undefined): Headers {
  try {
    return new Headers(given);
  } catch {
    throw badRequest('The option `headers` has a name or a value that HTTP does not allow.');
  }
}

function corsError(url: string, headers: Headers): SetteeError {
  const names = new Set(['accept', 'authorization', 'content-type', ...headers.keys()]);
  return new SetteeError(
    'cors_error',
    `${new URL(url).origin} answers, but does not let this page read it. In CouchDB's configuration, set ` +
      `[chttpd] enable_cors = true, and under [cors]: origins = ${location.origin}, credentials = true, ` +
      `methods = GET, PUT, POST, headers = ${[...names].join(', ')}.`,
  );
}

export class Remote implements RemoteHandle {
  readonly login: Login;
  readonly #source: UrlSource;
  readonly #headers: Headers;
  readonly #fetch: SyncOptions['fetch'];
  #lastUrl: Url | undefined;

  constructor(source: UrlSource, options: SyncOptions) {
    if (typeof source !== 'function') parseUrl(source);
    if (options.fetch !== undefined && typeof options.fetch !== 'function')
      throw badRequest('The option `fetch` must be a function.');
    this.#source = source;
    this.#headers = parseHeaders(options.headers);
    this.#fetch = options.fetch;
    this.login = new Login(options.auth);
  }

  /** The URL last connected to, or else the one that would be. */
  async url(): Promise<string> {
    return parseUrl(this.#lastUrl ?? (await this.#ask())).url;
  }

  async connect(expired: boolean, rejected: boolean): Promise<Endpoint> {
    const { url, credentials } = parseUrl((this.#lastUrl = await this.#ask()));
    const { authorization, cookies } = await this.login.prove(url, credentials, expired, rejected);
    const headers = new Headers(this.#headers);
    if (authorization) headers.set('authorization', authorization);
    let hasAnswered = false;
    const send = async (request: Request) => {
      const response = await this.#send(request).catch(async (error: unknown) => {
        // A browser reports a CORS refusal as it does a dead network, so the two are told apart by trying.
        if (hasAnswered || request.method !== 'GET' || !(await this.#answersBlindly(url, request.signal)))
          throw unreachable(url, error);
        return this.#send(request).catch(() => Promise.reject(corsError(url, headers)));
      });
      hasAnswered = true;
      return response;
    };
    return { url, address: url, headers, cookies, send };
  }

  async #ask(): Promise<Url> {
    try {
      return typeof this.#source === 'function' ? await this.#source() : this.#source;
    } catch {
      throw new SetteeError('unreachable', 'The function that gives the sync URL failed.');
    }
  }

  async #send(request: Request): Promise<Response> {
    const customFetch = this.#fetch;
    if (!customFetch) return fetch(request, { cache: 'no-store' });
    const { url, method, headers, credentials, signal } = request;
    const response = await customFetch(url, {
      method,
      headers,
      credentials,
      signal,
      body: method === 'GET' ? undefined : await request.text(),
    });
    // The engine reads a web stream, which not every library's response has.
    if (response instanceof Response && !response.bodyUsed) return response;
    const { status, headers: replyHeaders } = response;
    return new Response(await response.arrayBuffer(), { status, headers: [...replyHeaders] });
  }

  async #answersBlindly(url: string, signal: AbortSignal): Promise<boolean> {
    const origin = (globalThis.location as Location | undefined)?.origin;
    if (this.#fetch || origin === undefined || origin === new URL(url).origin) return false;
    return fetch(url, { mode: 'no-cors', credentials: 'omit', cache: 'no-store', signal }).then(
      () => true,
      () => false,
    );
  }
}

/** Names only the kind of failure: its message could quote a header. */
function unreachable(url: string, error: unknown): SetteeError {
  const code = (error as { cause?: { code?: unknown } } | undefined)?.cause?.code;
  return new SetteeError(
    'unreachable',
    `Could not reach ${new URL(url).origin}${typeof code === 'string' ? ` (${code})` : ''}.`,
  );
}
