// Holds the credentials of one sync. They stay in this object: never in an error, a log or storage.
import { SetteeError, badRequest } from '../errors.js';
import { isObject } from '../json.js';
import type { Auth, Credentials } from './types.js';

interface Proof {
  authorization?: string;
  cookies: boolean;
}

function toProof(credentials: Credentials | undefined): Proof {
  if (credentials === undefined || credentials === 'cookie') return { cookies: credentials === 'cookie' };
  const { username, password, token } = isObject(credentials)
    ? (credentials as Record<string, unknown>)
    : ({} as Record<string, unknown>);
  if (typeof token === 'string' && /^[!-~]+$/.test(token))
    return { authorization: `Bearer ${token}`, cookies: false };
  if (typeof username === 'string' && typeof password === 'string') {
    const bytes = new TextEncoder().encode(`${username}:${password}`);
    return {
      authorization: `Basic ${btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''))}`,
      cookies: false,
    };
  }
  throw badRequest(
    "`auth` must be { username, password }, { token } with no spaces, 'cookie', or a function that gives one.",
  );
}

function unauthorized(message: string): SetteeError {
  return new SetteeError('unauthorized', message, { status: 401 });
}

export class Login {
  #auth: Auth | undefined;
  /** What the function last gave. */
  #fetched: Proof | undefined;
  #lastUsed: string | undefined;
  /** CouchDB locks a user out after a few wrong passwords, so one that failed is not sent again unasked. */
  #wrongPassword: string | undefined;

  constructor(auth: Auth | undefined) {
    this.reset(auth);
  }

  /** Forgets what failed, and takes new credentials if there are any. */
  reset(auth: Auth | undefined): void {
    if (typeof auth !== 'function') toProof(auth);
    if (auth !== undefined) [this.#auth, this.#fetched] = [auth, undefined];
    this.#wrongPassword = this.#lastUsed = undefined;
  }

  /** `fromUrl` counts only if no `auth` was given. */
  async prove(
    url: string,
    fromUrl: Credentials | undefined,
    expired: boolean,
    rejected: boolean,
  ): Promise<Proof> {
    if (rejected) this.#wrongPassword = this.#lastUsed ?? this.#wrongPassword;
    const proof =
      typeof this.#auth === 'function'
        ? await this.#fetch(this.#auth, expired)
        : toProof(this.#auth ?? fromUrl);
    this.#lastUsed = proof.authorization?.startsWith('Basic ') ? `${url} ${proof.authorization}` : undefined;
    if (this.#lastUsed !== undefined && this.#lastUsed === this.#wrongPassword)
      throw unauthorized('The server rejected the name or password.');
    return proof;
  }

  async #fetch(auth: Extract<Auth, (...args: never[]) => unknown>, expired: boolean): Promise<Proof> {
    if (this.#fetched && !expired) return this.#fetched;
    let credentials: Credentials | undefined;
    try {
      credentials = await auth({ expired });
    } catch {
      // What it threw may quote a secret.
      throw unauthorized('The `auth` function failed.');
    }
    return (this.#fetched = toProof(credentials));
  }
}
