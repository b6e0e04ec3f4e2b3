// The one way to a CouchDB database, for sync, for files and for the patterns. It says where requests go, as whom,
// and when they go again.
import { checkFunction, wholeNumber } from '../common/checks.js';
import { HOUR, sleep } from '../common/delays.js';
import { SetteeError, badRequest } from '../common/errors.js';
import type { OptionNames } from '../common/known-options.js';
import type { Log } from '../types/log.js';
import type { Auth, SyncOptions } from '../types/sync.js';
import { PasswordGuard } from './lockout.js';
import { CredentialSource, type Login, toLogin } from './login.js';
import { isAboutDocument } from './replies.js';
import { recoveryFrom, retryEvent } from './retry.js';
import { Session } from './session.js';
import { type ParsedUrl, type UrlSource, parseUrl } from './url.js';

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

/** Where requests go, and as whom. */
export interface Destination {
  url: string;
  login: Login;
}

export function timeoutOf({ timeout }: ServerOptions): number {
  return wholeNumber(timeout ?? 30_000, 'timeout', 1, HOUR);
}

function parseHeaders(given: HeadersInit | undefined): Headers {
  try {
    return new Headers(given);
  } catch {
    throw badRequest('The option `headers` has a name or a value that HTTP does not allow.');
  }
}

export class Client {
  /** How long a server may send nothing, in milliseconds. */
  readonly timeout: number;
  readonly #source: UrlSource;
  readonly #headers: Headers;
  readonly #fetch: SyncOptions['fetch'];
  readonly #credentials: CredentialSource;
  readonly #guard = new PasswordGuard();
  readonly #watchers: ((destination: Destination) => void)[] = [];
  /** The URLs that have answered. */
  readonly #proven = new Set<string>();
  #location: ParsedUrl | undefined;
  /** A URL function is asked once for each connection, however early its answer was needed. */
  #isLocationUsed = false;
  #isRepeating = false;
  /** The latest, until it fails or the login may have changed. */
  #session: Promise<Session> | undefined;
  /** Whether `run` gave the last session up for its login. */
  #needsLogin = false;

  constructor(
    source: UrlSource,
    options: ServerOptions,
    readonly log?: Log,
  ) {
    if (typeof source !== 'function') parseUrl(source);
    if (options.fetch !== undefined) checkFunction(options.fetch, 'option `fetch`');
    this.timeout = timeoutOf(options);
    this.#source = source;
    this.#headers = parseHeaders(options.headers);
    this.#fetch = options.fetch;
    this.#credentials = new CredentialSource(options.auth);
  }

  /** Tells `watcher` of each target, before any request goes there. */
  watch(watcher: (destination: Destination) => void): void {
    this.#watchers.push(watcher);
  }

  /** Forgets what failed, and takes new credentials if there are any. Returns whether the login may be another. */
  reset(auth: Auth | undefined): boolean {
    this.#guard.reset();
    [this.#session, this.#needsLogin] = [undefined, false];
    return this.#credentials.reset(auth);
  }

  /** The URL last connected to, or else the one that would be. */
  async url(): Promise<string> {
    return (this.#location ??= await this.#resolveUrl()).url;
  }

  /** The URL as `url` gives it, and the login for it. It makes no request. */
  async destination({ isFresh = false } = {}): Promise<Destination> {
    if (isFresh) {
      this.#credentials.reset();
      this.#session = undefined;
    }
    return this.#logIn((this.#location ??= await this.#resolveUrl()), false);
  }

  /** Has the next connection go to the last target, whatever has failed. */
  repeatDestination(): void {
    [this.#isLocationUsed, this.#isRepeating] = [false, true];
  }

  /** Starts a session. With `renewsLogin`, the last one failed in a way that a fresh login may mend. */
  connect(renewsLogin: boolean): Promise<Session> {
    const session = (this.#session = this.#connect(renewsLogin));
    session.catch(() => this.#session === session && (this.#session = undefined));
    return session;
  }

  /** Runs work that is not live on the latest session, and again on a new one for as long as the policy says. */
  async run<T>(work: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let failures = 0, hasRenewedLogin = false; ; failures++) {
      hasRenewedLogin ||= !this.#session && this.#needsLogin;
      const session = this.#session ?? this.connect(this.#needsLogin);
      try {
        return await work(await session);
      } catch (error) {
        // An abort is no failure.
        if (!(error instanceof SetteeError) || isAboutDocument(error)) throw error;
        const recovery = recoveryFrom(error, { isLive: false, failures, hasRenewedLogin }, this.timeout);
        // Other work may have connected anew already.
        if ((this.#session ?? session) === session)
          [this.#session, this.#needsLogin] = [undefined, recovery.renewsLogin];
        if (recovery.action === 'fail') throw error;
        this.log?.(retryEvent(error.name, failures, recovery));
        if (recovery.action === 'wait') await sleep(recovery.retryAfter + recovery.backoff, signal);
        hasRenewedLogin = recovery.renewsLogin;
      }
    }
  }

  async #connect(renewsLogin: boolean): Promise<Session> {
    const location = this.#location && !this.#isLocationUsed ? this.#location : await this.#resolveUrl();
    const expired = renewsLogin && !this.#isRepeating;
    [this.#location, this.#isLocationUsed, this.#isRepeating] = [location, true, false];
    const { login } = await this.#logIn(location, expired);
    const currentLogin = async () => {
      this.#credentials.reset();
      return (await this.#logIn(location, false)).login;
    };
    const host = { timeout: this.timeout, fetch: this.#fetch, guard: this.#guard, proven: this.#proven };
    return new Session(location.url, login, { ...host, log: this.log, currentLogin });
  }

  async #resolveUrl(): Promise<ParsedUrl> {
    const source = this.#source;
    const ask = async () => (typeof source === 'function' ? source() : source);
    const failed = () =>
      Promise.reject(new SetteeError('unreachable', 'The function that gives the sync URL failed.'));
    return parseUrl(await ask().catch(failed));
  }

  async #logIn({ url, credentials }: ParsedUrl, expired: boolean): Promise<Destination> {
    const destination = {
      url,
      login: toLogin(await this.#credentials.get(credentials, expired), url, this.#headers),
    };
    for (const watcher of this.#watchers) watcher(destination);
    return destination;
  }
}
