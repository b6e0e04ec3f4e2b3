// The URL of a CouchDB database, and the paths below it.
import { badRequest } from '../common/errors.js';
import type { Credentials } from '../types/sync.js';

export type Url = string | URL;
export type UrlSource = Url | (() => Url | Promise<Url>);

export interface ParsedUrl {
  /** With no credentials, and no slash at its end. */
  url: string;
  credentials?: Credentials;
}

/** The URL may hold a password, so no error quotes it. */
export function parseUrl(given: unknown): ParsedUrl {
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
      // CouchDB reads a bare plus in a database's name as a space.
      url: url.origin + url.pathname.replace(/\/+$/, '').replace(/\+(?=[^/]*$)/g, '%2B'),
      credentials: url.username ? credentials : undefined,
    };
  } catch {
    throw badRequest(`The sync URL is not valid. ${advice}`);
  }
}

/** A server refuses a longer URL. */
const LONGEST_PATH = 4000;

/** A URL's parser would take dots alone for a way to another place. */
export const isDots = (name: string): boolean => /^\.\.?$/.test(name);

/** Whether `path`, which is made of these names, can stand in a URL. */
export function isAddressable(path: string, names: string[]): boolean {
  return path.length <= LONGEST_PATH && !names.some(isDots);
}

/** Whether a URL's `hostname` names the machine itself. */
export function isLoopback(hostname: string): boolean {
  return /^(localhost|.+\.localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}
