// The server behind the demo's /db/. CouchDB's credentials stay in this process.
import { pipeline } from 'node:stream/promises';
import { serve } from 'settee/serve';

const DATABASES = ['playground', 'notes'];
/** What replication needs, by method, of the path after the database's name. The login may be an admin's. */
const ALLOWED = {
  GET: /^(\/|\/(_changes|_all_docs)|\/(_local\/|_design\/)?(?![_/]|%5f).+)?$/i,
  POST: /^\/(_changes|_revs_diff|_bulk_get|_bulk_docs|_all_docs)$/,
  PUT: /^\/_local\/[^/]+$/,
};

function parseCouchUrl(text) {
  try {
    const { protocol, origin, pathname, username, password } = new URL(text);
    if (!/^https?:$/.test(protocol)) throw new Error();
    const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64');
    return {
      base: origin + pathname.replace(/\/$/, ''),
      login: username ? { authorization: `Basic ${login}` } : {},
    };
  } catch {
    // The parser's own error would quote the password.
    throw new Error('COUCH_URL must look like http://name:password@host:5984, percent-encoded.');
  }
}

async function ensureDatabase({ base, login }, name) {
  const ask = (method) =>
    fetch(`${base}/${name}`, { method, headers: login }).catch(() => {
      throw new Error(`Could not reach ${base}, which COUCH_URL names.`);
    });
  const found = await ask('HEAD');
  const { ok, status } = found.status === 404 ? await ask('PUT') : found;
  if (!ok)
    throw new Error(`${base} answered ${status} for ${name}. Check the name and password in COUCH_URL.`);
}

function complain(response, status, error, reason) {
  if (response.headersSent) return void response.destroy();
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error, reason }));
}

async function relay(request, target, login, response) {
  const left = new AbortController();
  response.once('close', () => left.abort());
  const { method } = request;
  const reply = await fetch(target, {
    method,
    headers: { accept: 'application/json', 'content-type': 'application/json', ...login },
    body: method === 'GET' ? undefined : Buffer.concat(await request.toArray()),
    signal: left.signal,
  });
  // No other header is passed on: CouchDB answers a password with a session cookie.
  response.writeHead(reply.status, {
    'content-type': reply.headers.get('content-type') ?? 'application/octet-stream',
    'content-security-policy': 'sandbox',
    'cache-control': 'no-store',
  });
  response.flushHeaders();
  await pipeline(reply.body ?? [], response);
}

/** Creates the demo's databases. Resolves to `{ description, forward, close }`. */
export async function connectUpstream(couchUrl, prefix) {
  const development = couchUrl ? undefined : await serve();
  const server = parseCouchUrl(couchUrl || development.url);
  const names = DATABASES.map((name) => `${prefix}-${name}`);
  for (const name of names) await ensureDatabase(server, name);
  return {
    description: development
      ? 'Syncing through the development server, which keeps nothing. Set COUCH_URL to use CouchDB.'
      : `Syncing with ${names.join(' and ')} on ${server.base}.`,
    async forward(request, { pathname, search }, response) {
      const [, name, path] = /^\/db\/([^/]*)(.*)$/.exec(pathname);
      if (!DATABASES.includes(name) || !ALLOWED[request.method]?.test(path))
        return complain(
          response,
          403,
          'forbidden',
          "Only replication with the demo's databases is passed on.",
        );
      await relay(request, `${server.base}/${prefix}-${name}${path}${search}`, server.login, response).catch(
        () => complain(response, 502, 'bad_gateway', 'The database server did not answer.'),
      );
    },
    close: async () => development?.close(),
  };
}
