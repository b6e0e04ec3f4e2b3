// Serves the built demo on loopback, with its databases under /db/.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';
import { connectUpstream } from './demo-upstream.js';

const TYPES = {
  '.css': 'text/css',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.png': 'image/png',
  '.svg': 'image/svg+xml',
  '.wasm': 'application/wasm',
  '.webmanifest': 'application/manifest+json',
  '.woff2': 'font/woff2',
};
// The notes connect to whichever CouchDB their user names.
const POLICY =
  "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' blob:; connect-src *; frame-ancestors 'none'";

function refuse(response, status, message) {
  response.writeHead(status, { 'content-type': 'text/plain' }).end(message);
}

async function sendFile(folder, pathname, response) {
  // The URL parser has resolved any `..`, and nothing is decoded after it.
  const path = join(folder, pathname.endsWith('/') ? `${pathname}index.html` : pathname);
  try {
    const body = await readFile(path);
    const headers = { 'cache-control': 'no-cache', 'content-security-policy': POLICY };
    response.writeHead(200, { ...headers, 'content-type': TYPES[extname(path)] }).end(body);
  } catch (error) {
    if (error.code !== 'EISDIR') return refuse(response, 404, 'There is no such page.');
    response.writeHead(308, { location: `${pathname.split('/').at(-1)}/` }).end();
  }
}

/** The databases are reached with the server's own login, so only the demo's own pages may ask. */
function isOwnRequest({ headers }) {
  return (
    /^(localhost|127\.0\.0\.1)(:\d+)?$/.test(headers.host) &&
    [undefined, `http://${headers.host}`].includes(headers.origin)
  );
}

/**
 * The databases are `PREFIX-playground` and `PREFIX-notes` on the CouchDB at `couchUrl`, or with none on the
 * development server. Resolves to `{ url, description, close }`.
 */
export async function serveDemo({ folder, port = 0, couchUrl, prefix = 'settee-demo' }) {
  const upstream = await connectUpstream(couchUrl, prefix);
  const server = createServer((request, response) => {
    const url = URL.parse(request.url, 'http://127.0.0.1');
    if (!url || !isOwnRequest(request)) refuse(response, 403, 'The demo answers only its own pages.');
    else if (url.pathname.startsWith('/db/')) void upstream.forward(request, url, response);
    else void sendFile(folder, url.pathname, response);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    description: upstream.description,
    async close() {
      server.close().closeAllConnections();
      await upstream.close();
    },
  };
}
