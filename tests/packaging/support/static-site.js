// Serves folders as a plain web server would.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';

const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.wasm': 'application/wasm' };

/** Serves an app's folder, with the installed package under /settee/. While `isDown`, it drops every request. */
export async function serveFiles(t, app) {
  const site = { isDown: false };
  const server = createServer(async (request, response) => {
    if (site.isDown) return void response.destroy();
    const { pathname } = new URL(request.url, 'http://127.0.0.1');
    const path = pathname
      .replace(/\/$/, '/index.html')
      .replace(/^\/settee\//, 'node_modules/settee/pkg/dist/');
    const body = await readFile(join(app.folder, path)).catch(() => undefined);
    const headers = { 'content-type': TYPES[extname(path)] ?? 'text/plain', 'cache-control': 'no-store' };
    response.writeHead(body ? 200 : 404, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  site.url = `http://127.0.0.1:${server.address().port}`;
  return site;
}
