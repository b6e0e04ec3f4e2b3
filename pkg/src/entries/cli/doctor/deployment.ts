// A deployment as `doctor` meets it. It needs each reply as it came, with its headers, and never a second try.
import { type Fields, isObject, tryParse } from '../../../common/json.js';
import { toLogin } from '../../../couch/login.js';
import type { Credentials } from '../../../types/sync.js';
import { quoted } from '../arguments.js';

export interface Finding {
  /** A `fault` breaks sync or exposes data. A `warning` may be meant. */
  status: 'ok' | 'warning' | 'fault';
  message: string;
  /** How to mend it. */
  remedy?: string;
}

export const ok = (message: string): Finding => ({ status: 'ok', message });
export const warning = (message: string, remedy: string): Finding => ({ status: 'warning', message, remedy });
export const fault = (message: string, remedy: string): Finding => ({ status: 'fault', message, remedy });

export interface Probe {
  method?: string;
  json?: unknown;
  headers?: Record<string, string>;
  isAnonymous?: boolean;
}

export interface Answer {
  status: number;
  headers: Headers;
  /** Undefined if it is no JSON. */
  json: unknown;
  /** The same if it is an object, and else empty. */
  body: Fields;
}

/** Nothing that is asked for is long, but a wrong URL may lead anywhere. */
const MAX_BYTES = 2 ** 22;
/** As in a sync, an upload gets a millisecond more for every so many bytes. */
const SLOWEST_BYTES_PER_MILLISECOND = 8;

export class NoAnswer extends Error {
  /** The system's name for what went wrong, or `TIMEOUT`. Its message could quote a header. */
  readonly code: string;

  constructor(error: unknown) {
    const { name, cause } = error as { name?: string; cause?: { code?: unknown } };
    const code =
      name === 'TimeoutError' ? 'TIMEOUT' : typeof cause?.code === 'string' ? cause.code : 'FAILED';
    super(`No answer came (${code}).`);
    this.code = code;
  }
}

/** The status, with CouchDB's own words. A gateway's page is left out, as it may repeat the request's headers. */
export function describe({ status, body: { error, reason } }: Answer): string {
  if (typeof error !== 'string') return `status ${status}`;
  return `status ${status} (${`${error}: ${String(reason)}`.slice(0, 200)})`;
}

export class Deployment {
  readonly #login: Headers;

  constructor(
    readonly url: string,
    readonly auth: Credentials | undefined,
    readonly timeout: number,
  ) {
    this.#login = toLogin(auth, url, new Headers()).headers;
  }

  withoutLogin(): Deployment {
    return new Deployment(this.url, undefined, this.timeout);
  }

  /** The command that mends something here. */
  setup(...args: string[]): string {
    return `As an admin, run: settee setup ${[this.url, ...args].map(quoted).join(' ')}`;
  }

  /** Resolves when the headers have come. A redirect is not followed, so the login goes nowhere else. */
  open(
    path: string,
    { json, method = json ? 'POST' : 'GET', headers, isAnonymous }: Probe,
    signal: AbortSignal,
  ): Promise<Response> {
    const sent = {
      ...(!isAnonymous && Object.fromEntries(this.#login)),
      ...(method !== 'OPTIONS' && { accept: 'application/json' }),
      ...(json !== undefined && { 'content-type': 'application/json' }),
      ...headers,
    };
    return fetch(`${this.url}/${path}`, {
      method,
      headers: sent,
      body: JSON.stringify(json),
      redirect: 'manual',
      signal,
    });
  }

  /** `path` goes on from the database's URL. It rejects only with `NoAnswer`. */
  async ask(path: string, probe: Probe = {}): Promise<Answer> {
    const uploadTime = Math.floor((JSON.stringify(probe.json)?.length ?? 0) / SLOWEST_BYTES_PER_MILLISECOND);
    try {
      const response = await this.open(path, probe, AbortSignal.timeout(this.timeout + uploadTime));
      const chunks: Uint8Array[] = [];
      let length = 0;
      for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        chunks.push(chunk);
        if ((length += chunk.length) > MAX_BYTES) break;
      }
      const json = tryParse(Buffer.concat(chunks).toString());
      return { status: response.status, headers: response.headers, json, body: isObject(json) ? json : {} };
    } catch (error) {
      throw new NoAnswer(error);
    }
  }
}
