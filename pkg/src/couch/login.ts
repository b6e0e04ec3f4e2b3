// The credentials of one sync, and whose they are. They stay in memory: never in an error, a log or storage.
import { toBase64, toLatin1, utf8 } from '../common/bytes.js';
import { SetteeError, badRequest } from '../common/errors.js';
import { isObject } from '../common/json.js';
import type { Auth, Credentials } from '../types/sync.js';

/** What requests carry to log in. */
export interface Login {
  /** With the app's own. */
  headers: Headers;
  cookies: boolean;
  /** The page can read the user's name, or only the server can, or the page sends nothing but what the browser adds. */
  kind: 'named' | 'unnamed' | 'ambient';
  /** Equal for logins that are surely one user's. That of an unnamed one is a secret. */
  identity: string;
}

/** Headers that a gateway may take for a login, by their names. */
const LOGIN_HEADER = /auth|token|key|user|session|cookie/;

export function isLoginHeader([name]: [string, string]): boolean {
  return LOGIN_HEADER.test(name);
}

function authorizationFor(credentials: Credentials | undefined): string | undefined {
  if (credentials === undefined || credentials === 'cookie') return undefined;
  const { username, password, token }: Record<string, unknown> = isObject(credentials) ? credentials : {};
  if (typeof token === 'string' && /^[!-~]+$/.test(token)) return `Bearer ${token}`;
  if (typeof username === 'string' && typeof password === 'string')
    return `Basic ${toBase64(utf8(`${username}:${password}`))}`;
  throw badRequest(
    "`auth` must be { username, password }, { token } with no spaces, 'cookie', or a function that gives one.",
  );
}

/** The name beside a password, or the subject of a JWT, as UTF-8 bytes. */
function userIn(authorization: string): unknown {
  const [scheme = '', value = ''] = authorization.split(' ');
  try {
    if (scheme.toLowerCase() === 'basic') return atob(value).split(':')[0];
    const claims = (value.split('.')[1] ?? '').replaceAll('-', '+').replaceAll('_', '/');
    return (JSON.parse(atob(claims)) as { sub?: unknown }).sub;
  } catch {
    return undefined;
  }
}

export function toLogin(credentials: Credentials | undefined, url: string, appHeaders: Headers): Login {
  const [headers, authorization] = [new Headers(appHeaders), authorizationFor(credentials)];
  if (authorization) headers.set('authorization', authorization);
  const sent = { headers, cookies: credentials === 'cookie' };
  const given = isObject(credentials) ? credentials.username : undefined;
  const user =
    userIn(headers.get('authorization') ?? '') ?? (typeof given === 'string' && toLatin1(utf8(given)));
  if (typeof user === 'string') return { ...sent, kind: 'named', identity: `user ${user}` };
  const secrets = [...headers].filter(isLoginHeader);
  if (secrets.length > 0) return { ...sent, kind: 'unnamed', identity: JSON.stringify(secrets) };
  const hasCookies = sent.cookies || new URL(url).origin === globalThis.origin;
  return { ...sent, kind: 'ambient', identity: hasCookies ? 'cookie' : 'anonymous' };
}

/** The option `auth`, and what it last gave if it is a function. */
export class CredentialSource {
  #auth: Auth | undefined;
  #fetched: Promise<Credentials | undefined> | undefined;

  constructor(auth: Auth | undefined) {
    this.reset(auth);
  }

  /** Takes new credentials if there are any. Returns whether the next ones may differ from the last. */
  reset(auth?: Auth): boolean {
    if (typeof auth !== 'function') authorizationFor(auth);
    [this.#auth, this.#fetched] = [auth ?? this.#auth, undefined];
    return auth !== undefined || typeof this.#auth === 'function';
  }

  /** `fromUrl` counts only if no `auth` was given. */
  async get(fromUrl: Credentials | undefined, expired: boolean): Promise<Credentials | undefined> {
    const auth = this.#auth;
    if (typeof auth !== 'function') return auth ?? fromUrl;
    if (expired || !this.#fetched) this.#fetched = (async () => auth({ expired }))();
    const fetched = this.#fetched;
    try {
      return await fetched;
    } catch {
      if (this.#fetched === fetched) this.#fetched = undefined;
      // What it threw may quote a secret.
      throw new SetteeError('unauthorized', 'The `auth` function failed.', { status: 401 });
    }
  }
}
