// A CouchDB database, as sync and the patterns reach it.
import { SetteeError, badRequest } from '../common/errors.js';
import type { Auth, Credentials, SyncOptions } from '../types/sync.js';
import { diagnose, sendByApp, sendByPlatform, unreachable } from './http.js';
import { PasswordGuard } from './lockout.js';
import { CredentialSource, type Login, toLogin } from './login.js';
import { type UrlSource, parseUrl } from './url.js';
import { reserveWait } from './waits.js';

/** Where requests go, and as whom. */
export interface Target {
  url: string;
  login: Login;
}

/** One attempt's way to the database. */
export interface Endpoint {
  /** With no credentials, and no slash at its end. */
  url: string;
  login: () => Login;
  /** Asks an `auth` function for the login as it is now. */
  refreshLogin: () => Promise<void>;
  send: (request: Request) => Promise<Response>;
  /** Says that this server has answered before, so that silence is not put down to its configuration. */
  expectAnswers: () => void;
  reserveWait: () => Promise<(() => void) | undefined>;
}

type Place = { url: string; credentials?: Credentials };

function parseHeaders(given: HeadersInit | undefined): Headers {
  try {
    return new Headers(given);
  } catch {
    throw badRequest('The option `headers` has a name or a value that HTTP does not allow.');
  }
}

export class Remote {
  readonly #source: UrlSource;
  readonly #headers: Headers;
  readonly #fetch: SyncOptions['fetch'];
  readonly #credentials: CredentialSource;
  readonly #guard = new PasswordGuard();
  readonly #watchers: ((target: Target) => void)[] = [];
  /** The URLs that have answered. */
  readonly #proven = new Set<string>();
  #place: Place | undefined;
  /** A URL function is asked once for each connection, however early its answer was needed. */
  #isPlaceUsed = false;
  #isRepeating = false;

  constructor(source: UrlSource, options: Pick<SyncOptions, 'auth' | 'headers' | 'fetch'>) {
    if (typeof source !== 'function') parseUrl(source);
    if (options.fetch !== undefined && typeof options.fetch !== 'function')
      throw badRequest('The option `fetch` must be a function.');
    this.#source = source;
    this.#headers = parseHeaders(options.headers);
    this.#fetch = options.fetch;
    this.#credentials = new CredentialSource(options.auth);
  }

  /** Tells `watcher` of each target, before any request goes there. */
  watch(watcher: (target: Target) => void): void {
    this.#watchers.push(watcher);
  }

  /** Forgets what failed, and takes new credentials if there are any. Returns whether the login may be another. */
  reset(auth: Auth | undefined): boolean {
    this.#guard.reset();
    return this.#credentials.reset(auth);
  }

  /** The URL last connected to, or else the one that would be. */
  async url(): Promise<string> {
    return (this.#place ??= await this.#ask()).url;
  }

  /** The URL as `url` gives it, and the login for it. It makes no request. */
  async target({ isFresh = false } = {}): Promise<Target> {
    if (isFresh) this.#credentials.reset();
    return this.#logIn((this.#place ??= await this.#ask()), false);
  }

  /** Has the next connection go to the last target, whatever has failed. */
  repeatTarget(): void {
    [this.#isPlaceUsed, this.#isRepeating] = [false, true];
  }

  /** With `expired`, the last attempt failed in a way that a fresh login may mend. */
  async connect(expired: boolean): Promise<Endpoint> {
    const place = this.#place && !this.#isPlaceUsed ? this.#place : await this.#ask();
    const needsLogin = expired && !this.#isRepeating;
    [this.#place, this.#isPlaceUsed, this.#isRepeating] = [place, true, false];
    const { url } = place;
    const { origin } = new URL(url);
    let { login } = await this.#logIn(place, needsLogin);
    let [hasAnswered, accepted] = [false, ''];
    const transmit = async (request: Request) => {
      const response = await this.#transmit(request, !hasAnswered, this.#proven.has(url));
      hasAnswered = true;
      this.#proven.add(url);
      return response;
    };
    return {
      url,
      login: () => login,
      refreshLogin: async () => {
        this.#credentials.reset();
        ({ login } = await this.#logIn(place, false));
      },
      send: async (request) => {
        const password = request.headers.get('authorization');
        if (!password?.startsWith('Basic ')) return transmit(request);
        if (password === accepted) return this.#guard.send(origin, password, () => transmit(request));
        const response = await this.#guard.sendFirst(origin, password, () => transmit(request));
        if (response.status !== 401) accepted = password;
        return response;
      },
      expectAnswers: () => void this.#proven.add(url),
      reserveWait: () => reserveWait(origin),
    };
  }

  async #ask(): Promise<Place> {
    const source = this.#source;
    const ask = async () => (typeof source === 'function' ? source() : source);
    const failed = () =>
      Promise.reject(new SetteeError('unreachable', 'The function that gives the sync URL failed.'));
    return parseUrl(await ask().catch(failed));
  }

  async #logIn({ url, credentials }: Place, expired: boolean): Promise<Target> {
    const target = {
      url,
      login: toLogin(await this.#credentials.get(credentials, expired), url, this.#headers),
    };
    for (const watcher of this.#watchers) watcher(target);
    return target;
  }

  async #transmit(request: Request, isFirst: boolean, isProven: boolean): Promise<Response> {
    try {
      return await (this.#fetch ? sendByApp(this.#fetch, request) : sendByPlatform(request));
    } catch (error) {
      if (!isFirst || this.#fetch || request.method !== 'GET') throw unreachable(request.url, error);
      return diagnose(request, error, isProven);
    }
  }
}
