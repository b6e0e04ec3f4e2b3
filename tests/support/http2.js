// An HTTP/2 gateway on loopback, with a certificate that lasts for one test.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { request as forward } from 'node:http';
import { createSecureServer } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureCouchDB } from '../../scripts/lib/tools.js';

const ONLY_HTTP1 = /^(:|connection$|keep-alive$|transfer-encoding$)/;
const portable = (headers) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !ONLY_HTTP1.test(name)));

export function certificate() {
  const cwd = mkdtempSync(join(tmpdir(), 'settee-certificate-'));
  const args = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1 -keyout key -out cert'.split(
    ' ',
  );
  execFileSync(join(ensureCouchDB(), 'bin/openssl'), args, { cwd, stdio: 'ignore' });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(cwd, name)));
  rmSync(cwd, { recursive: true });
  return { key, cert };
}

/** Resolves to `url` as it is reached through the gateway. */
export async function startHttp2(t, url) {
  const server = createSecureServer(certificate(), (request, response) => {
    const options = { method: request.method, headers: portable(request.headers) };
    const upstream = forward(new URL(url).origin + request.url, options, (reply) => {
      response.writeHead(reply.statusCode, { ...portable(reply.headers), 'timing-allow-origin': '*' });
      reply.on('error', () => response.destroy()).pipe(response);
    });
    request.pipe(upstream).on('error', () => response.destroy());
    response.once('close', () => upstream.destroy());
  });
  server.on('session', (session) => t.after(() => session.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close());
  return Object.assign(new URL(url), { protocol: 'https:', port: server.address().port }).href;
}
