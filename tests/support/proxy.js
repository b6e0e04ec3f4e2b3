// An HTTP proxy on loopback, in front of a test server, that records requests and injects faults.
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { buffer } from 'node:stream/consumers';

/**
 * `fault` is asked about each request, and may wait before it answers. It returns nothing to let it through, or:
 * - `'lose-request'` or `'lose-reply'`: the connection breaks before, or after, the server has acted
 * - `'hang'`: no answer ever comes
 * - `{ status, body, headers, withoutCors }`: this is the answer, and the server never hears of the request
 * - `{ breakAfter }`: the connection breaks once the answer has brought this many bytes
 * - `{ rewrite, status }`: the server's answer, with its text passed through a function
 */
export class Proxy {
  fault = () => undefined;
  /** Each is `{ method, path, endpoint, headers, body, sent, received, isOpen }`. Preflights are left out. */
  requests = [];
  /** The method and path that each preflight asked about. */
  preflights = [];

  /** `url` is the database's URL through the proxy, with the admin's credentials; `bareUrl` has none. */
  static async start(t, database) {
    const proxy = new Proxy();
    const server = createServer((request, response) =>
      proxy.#handle(request, response).catch(() => response.destroy()),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.after(() => server.close().closeAllConnections());
    const url = new URL(database.url);
    Object.assign(url, { protocol: 'http:', host: `127.0.0.1:${server.address().port}`, pathname: '/db' });
    return Object.assign(proxy, { database, url: url.href, bareUrl: url.origin + url.pathname });
  }

  /** Applies a fault to the next `count` requests to an endpoint, such as `_bulk_docs`. */
  fail(endpoint, fault, count = 1) {
    this.fault = (request) => (request.endpoint === endpoint && count-- > 0 ? fault : undefined);
  }

  to(endpoint) {
    return this.requests.filter((request) => request.endpoint === endpoint);
  }

  get open() {
    return this.requests.filter((request) => request.isOpen);
  }

  async #handle(request, response) {
    const { method, url: path, headers } = request;
    const body = await buffer(request);
    const endpoint = path.split(/[/?]/)[path.startsWith('/db') ? 2 : 1];
    const record = {
      method,
      path,
      endpoint,
      headers,
      body: body.toString(),
      sent: body.length,
      received: 0,
      isOpen: true,
    };
    response.once('close', () => (record.isOpen = false));
    if (method === 'OPTIONS') this.preflights.push(`${headers['access-control-request-method']} ${path}`);
    else this.requests.push(record);
    const fault = method === 'OPTIONS' ? undefined : await this.fault(record);
    if (fault === 'hang') return;
    if (fault === 'lose-request') return response.destroy();
    if (fault?.status && !fault.rewrite) {
      const text = typeof fault.body === 'object' ? JSON.stringify(fault.body) : fault.body;
      return response
        .writeHead(fault.status, {
          ...(!fault.withoutCors && { 'access-control-allow-origin': '*' }),
          ...fault.headers,
        })
        .end(text);
    }

    const target = new URL(path.replace(/^\/db/, this.database.bareUrl), this.database.bareUrl);
    const upstream = forward(target, { method, headers }).end(body);
    upstream.on('error', () => response.destroy());
    response.once('close', () => upstream.destroy());
    const [reply] = await once(upstream, 'response');
    if (fault === 'lose-reply') return buffer(reply).then(() => response.destroy());
    if (fault?.rewrite) {
      const text = fault.rewrite((await buffer(reply)).toString());
      delete reply.headers['content-length'];
      return response.writeHead(fault.status ?? reply.statusCode, reply.headers).end(text);
    }
    response.writeHead(reply.statusCode, reply.headers).flushHeaders();
    if (fault?.breakAfter) {
      const start = (await buffer(reply)).subarray(0, fault.breakAfter);
      record.received = start.length;
      return response.write(start, () => response.socket.end());
    }
    reply.on('data', (chunk) => (record.received += chunk.length)).on('error', () => response.destroy());
    reply.pipe(response);
  }
}
