// A sync server for development and tests. It asks for no login.
import { once } from 'node:events';
import { type IncomingMessage, type ServerResponse, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { checkName } from '../common/checks.js';
import { knownOptions } from '../common/known-options.js';
import { errorResponse, errorResponseFor } from '../couch/replication-api.js';
import { isLoopback } from '../couch/url.js';
import { Databases } from './databases.js';
import { Shelf } from './shelf.js';

const MAX_BODY_BYTES = 256 * 2 ** 20;

/** The options of `serve`. */
export interface ServeOptions {
  /** The default is a free one. */
  port?: number;
  /** Keeps the databases in this folder, which is made if need be. That needs Node 22.13. Without it, they are in memory. */
  dir?: string;
}

/** A running development server. */
export interface Server {
  /** Such as `http://127.0.0.1:5984`. Add any name to it for a database. */
  url: string;
  /** Stops it. Databases in memory are then gone. */
  close(): Promise<void>;
}

function isLoopbackUrl(url: string): boolean {
  return URL.canParse(url) && isLoopback(new URL(url).hostname);
}

async function readBody(request: IncomingMessage): Promise<Buffer<ArrayBuffer> | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request as AsyncIterable<Buffer>)
    if ((length += chunk.length) <= MAX_BODY_BYTES) chunks.push(chunk);
  return length <= MAX_BODY_BYTES ? Buffer.concat(chunks) : undefined;
}

async function respond(
  databases: Databases,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<Response> {
  const { method = 'GET', headers } = request;
  // With no login, these two checks are what keeps other sites' pages out. The host's defeats DNS rebinding.
  if (
    !isLoopbackUrl(`http://${headers.host}`) ||
    (headers.origin !== undefined && !isLoopbackUrl(headers.origin))
  ) {
    return errorResponse(403, 'forbidden', 'The development server answers only pages on localhost.');
  }
  response.setHeader('vary', 'origin');
  response.setHeader('content-security-policy', 'sandbox');
  if (headers.origin) {
    response.setHeader('access-control-allow-origin', headers.origin);
    response.setHeader('access-control-allow-credentials', 'true');
  }
  if (method === 'OPTIONS') {
    const allowed = {
      'access-control-allow-methods': 'GET, PUT, POST, DELETE',
      'access-control-allow-headers': headers['access-control-request-headers'] ?? '',
    };
    return new Response(null, { status: 204, headers: { ...allowed, 'access-control-max-age': '600' } });
  }
  const body = await readBody(request);
  if (!body) return errorResponse(413, 'too_large', 'A request may be at most 256 MB.');
  return databases.answer(
    new Request(`http://127.0.0.1${request.url}`, {
      method,
      body: method === 'GET' || method === 'HEAD' ? undefined : body,
    }),
  );
}

/** Starts a development server on loopback. */
export async function serve(options: ServeOptions = {}): Promise<Server> {
  const { port = 0, dir } = knownOptions(options, { port: true, dir: true }, '`serve`', {
    host: 'It listens on loopback only.',
  });
  const shelf = await Shelf.in(dir === undefined ? dir : checkName(dir, 'option `dir`'));
  const databases = new Databases(shelf);
  const handle = async (request: IncomingMessage, response: ServerResponse) => {
    const { status, headers, body } = await respond(databases, request, response).catch(errorResponseFor);
    response.writeHead(status, Object.fromEntries(headers)).flushHeaders();
    await pipeline(body ? Readable.fromWeb(body as Parameters<typeof Readable.fromWeb>[0]) : [], response);
  };
  // A client that has gone away is the only way for `handle` to fail.
  const server = createServer(
    (request, response) => void handle(request, response).catch(() => response.destroy()),
  );
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await Promise.all([closed, shelf.close()]);
    },
  };
}
