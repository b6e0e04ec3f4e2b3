// Sends one request, and says why if no answer comes.
import { SetteeError } from '../common/errors.js';
import type { SyncOptions } from '../types/sync.js';

/** What a session adds to a request. */
export interface RequestOptions {
  headers: Headers;
  credentials: RequestCredentials;
  signal: AbortSignal;
}

/** The headers that a page may send anywhere without a preflight, but for a body's type. */
const PLAIN_HEADERS = new Set(['accept', 'content-type']);

/** The bodies that are too large to give an app's `fetch` as text. */
const largeBodies = new WeakMap<Request, Blob>();

export function withLargeBody(request: Request, body: Blob): Request {
  const whole = new Request(request, { body });
  largeBodies.set(whole, body);
  return whole;
}

function isCrossOrigin(url: string): boolean {
  const origin = (globalThis.location as Location | undefined)?.origin;
  return origin !== undefined && origin !== new URL(url).origin;
}

/** A file must not stay behind in the browser's cache, which is neither encrypted nor cleared with the database. */
function isForFile({ url, method }: Request): boolean {
  return method === 'GET' && new URL(url).searchParams.has('rev');
}

/** Chromium keeps no preflight for a request that bypasses the cache, so only those do that have none to lose. */
export function sendByPlatform(request: Request, options: RequestOptions): Promise<Response> {
  const { url } = request;
  const { pathname, searchParams } = new URL(url);
  // Preflights are kept by URL, and each page of a feed has its own. A plain GET needs none.
  const isPlainFeed =
    pathname.endsWith('/_changes') &&
    !searchParams.has('filter') &&
    [...options.headers.keys()].every((name) => PLAIN_HEADERS.has(name));
  if (isPlainFeed && isCrossOrigin(url))
    return fetch(url, { ...options, headers: { accept: 'application/json' }, cache: 'no-store' });
  // A file has a URL of its own too.
  return fetch(
    request,
    isForFile(request) || !isCrossOrigin(url) ? { ...options, cache: 'no-store' } : options,
  );
}

export async function sendByApp(
  appFetch: NonNullable<SyncOptions['fetch']>,
  request: Request,
  options: RequestOptions,
): Promise<Response> {
  const { url, method } = request;
  const body = method === 'GET' ? undefined : (largeBodies.get(request) ?? (await request.text()));
  const response = await appFetch(url, {
    ...options,
    method,
    body,
    ...(isForFile(request) && { cache: 'no-store' }),
  });
  // A session reads a web stream, which not every library's response has.
  if (response instanceof Response && !response.bodyUsed) return response;
  const { status, headers: replyHeaders } = response;
  return new Response(await response.arrayBuffer(), { status, headers: [...replyHeaders] });
}

/** Names only the kind of failure: its message could quote a header. */
export function unreachable(url: string, error: unknown): SetteeError {
  const code = (error as { cause?: { code?: unknown } } | undefined)?.cause?.code;
  return new SetteeError(
    'unreachable',
    `Could not reach ${new URL(url).origin}${typeof code === 'string' ? ` (${code})` : ''}.`,
  );
}

function corsError(url: string, headers: Headers, isCertain: boolean): SetteeError {
  const names = new Set(['accept', 'authorization', 'content-type', ...headers.keys()]);
  return new SetteeError(
    'cors_error',
    `${new URL(url).origin} answers, but does not let this page read it. ` +
      (isCertain ? 'In' : 'The server may be down behind its gateway. If it is not, then in') +
      ` CouchDB's configuration, set [chttpd] enable_cors = true, and under [cors]: origins = ${location.origin}, ` +
      `credentials = true, methods = GET, PUT, POST, headers = ${[...names].join(', ')}.`,
  );
}

/**
 * A browser reports a CORS refusal as it does a dead network, so the two are told apart by trying. A gateway's error
 * page without CORS headers looks like a refusal too, which is ruled out only if the server `hasAnswered` before.
 * Resolves if the GET succeeds after all.
 */
export async function diagnose(
  request: Request,
  options: RequestOptions,
  error: unknown,
  hasAnswered: boolean,
): Promise<Response> {
  const [{ url }, { headers, signal }] = [request, options];
  const answers = (mode: RequestMode) =>
    fetch(url, { mode, credentials: 'omit', cache: 'no-store', signal }).then(Boolean, () => false);
  if (!isCrossOrigin(url) || !(await answers('no-cors'))) throw unreachable(url, error);
  const isReadable = await answers('cors');
  return sendByPlatform(request, options).catch(() => {
    if (isReadable || !hasAnswered) throw corsError(url, headers, isReadable);
    const message = `The server at ${new URL(url).origin} is down. Something answers in its place, without CORS headers.`;
    throw new SetteeError('unreachable', message);
  });
}
