import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer as createSecureServer } from 'node:https';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { validator } from 'settee/validator';
import { runCommand } from '../support/cli.js';
import { createDatabase, createUser } from '../support/couch.js';
import { NO_CORS, loginOf, ownServer } from '../support/deployment.js';
import { fixture } from '../support/helpers.js';
import { certificate, startHttp2 } from '../support/http2.js';
import { Proxy } from '../support/proxy.js';

const server = ownServer();
const APP = 'https://app.example.org';
const SOUND = {
  ...NO_CORS,
  'chttpd/enable_cors': 'true',
  'cors/origins': APP,
  'couchdb/max_document_size': '8000000',
  'couchdb/max_attachment_size': '1073741824',
};

/** A sound deployment behind a gateway. */
async function setUp(t) {
  await server.configure(SOUND);
  const [couch, user] = [await createDatabase(t, '', server.url), await createUser(t, [], server.url)];
  await Promise.all([couch.allow(user), couch.put(validator())]);
  const gateway = await Proxy.start(t, couch);
  const examine = async ({ url = gateway.bareUrl, env = loginOf(user), args = [] } = {}) => {
    const { code, stdout, stderr } = await runCommand(
      ['doctor', url, '--origin', APP, '--json', ...args],
      env,
    );
    assert.ok(!(stdout + stderr).includes(user.password));
    const report = JSON.parse(stdout);
    assert.equal(code, report.ok ? 0 : 1);
    return { ...report, troubles: report.findings.filter(({ status }) => status !== 'ok') };
  };
  /** It must find this, and nothing else. */
  const finds = async (status, check, pattern, options) => {
    const report = await examine(options);
    const { troubles, ok } = report;
    assert.deepEqual(
      [troubles.map((found) => [found.status, found.check]), ok],
      [[[status, check]], status !== 'fault'],
      JSON.stringify(troubles),
    );
    assert.match(`${troubles[0].message} ${troubles[0].remedy}`, pattern);
    return report;
  };
  return { couch, user, gateway, examine, finds };
}

test('a sound deployment passes every check, and is left as it was', async (t) => {
  const { couch, user, gateway } = await setUp(t);
  const state = () =>
    Promise.all([
      server.config(),
      // A sequence's text depends on which shard answers first.
      couch
        .ask('GET', '_changes')
        .then(({ results }) => results.map(({ id, changes }) => `${id} ${changes[0].rev}`).sort()),
      ...['_local_docs', '_security', '../_all_dbs'].map((path) => couch.ask('GET', path)),
    ]);
  const before = await state();
  const { code, stdout } = await runCommand(['doctor', gateway.bareUrl, '--origin', APP], loginOf(user));
  assert.deepEqual([code, await state()], [0, before], stdout);
  assert.match(stdout, /^(ok +\w+ +.+\n){11}\nFound no faults and no warnings\.\n$/);
});

test('reachability: a dead port, silence, a redirect, a gateway without its server, a web site, no database', async (t) => {
  const { couch, gateway, finds } = await setUp(t);
  const dropping = createServer((socket) => socket.resetAndDestroy()).listen(0, '127.0.0.1');
  await once(dropping, 'listening');
  t.after(() => dropping.close());
  const { skipped } = await finds('fault', 'reachability', /does not answer.*Check the host and the port/, {
    url: `http://127.0.0.1:${dropping.address().port}/db`,
  });
  assert.equal(skipped.length, 9);
  const untrusted = createSecureServer(certificate()).listen(0, '127.0.0.1');
  await once(untrusted, 'listening');
  t.after(() => untrusted.close());
  await finds('fault', 'reachability', /SELF_SIGNED.*certificate/, {
    url: `https://127.0.0.1:${untrusted.address().port}/db`,
  });
  await finds('fault', 'reachability', /only HTTP\/2/, {
    url: await startHttp2(t, couch.bareUrl),
  });
  await finds('fault', 'reachability', /does not speak HTTPS/, {
    url: gateway.bareUrl.replace('http', 'https'),
  });
  await finds('fault', 'reachability', /no such database.*settee setup http/, {
    url: `${couch.bareUrl}-not`,
  });
  await finds('fault', 'reachability', /names a server/, { url: new URL(couch.bareUrl).origin });
  for (const [fault, pattern, args] of [
    ['hang', /TIMEOUT/, ['--timeout', '0.2']],
    [{ status: 302, headers: { location: '/login?key=1' } }, /redirects to \/login\. /],
    [{ status: 502, body: 'Bad gateway' }, /status 502.*Start CouchDB/],
    [{ status: 200, body: '<html>' }, /not CouchDB/],
  ]) {
    gateway.fault = () => fault;
    await finds('fault', 'reachability', pattern, { args });
  }
});

test('encryption: a secure page cannot reach a plain server on another machine', async (t) => {
  const { user, gateway, finds } = await setUp(t);
  // The name leads to the gateway, and no request goes anywhere else.
  const rename = `const real = fetch; globalThis.fetch = (url, init) => real(${JSON.stringify(new URL(gateway.bareUrl).origin)} + url.slice('http://couch.invalid'.length), init);`;
  const env = {
    ...loginOf(user),
    NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(rename)}`,
  };
  await finds('fault', 'encryption', /plain HTTP.*HTTPS/, { url: 'http://couch.invalid/db', env });
});

test('login: a wrong password is tried once, and an ignored token, an admin and a hidden session are named', async (t) => {
  const { couch, user, gateway, finds } = await setUp(t);
  await finds('fault', 'login', /rejects the login.*password/, {
    env: loginOf({ ...user, password: 'wrong' }),
  });
  assert.equal(gateway.requests.filter(({ headers }) => headers.authorization).length, 1);
  await finds('fault', 'login', /ignores the login.*jwt_authentication_handler/, {
    env: { SETTEE_TOKEN: 'a.b.c' },
  });
  await finds('warning', 'login', /is an admin/, { env: loginOf(couch.admin) });
  gateway.fail('_session', {
    status: 403,
    body: { error: 'forbidden', reason: 'Account is temporarily locked' },
  });
  await finds('fault', 'login', /locked out.*Wait/);
  gateway.fail('_session', { status: 400, body: { error: 'illegal_database_name', reason: '_session' } });
  await finds('warning', 'login', /pass GET \/_session/);
});

test('membership and privacy: a stranger, a database that anyone can read, and a gateway that caches', async (t) => {
  const { couch, user, gateway, examine, finds } = await setUp(t);
  let isCached = false;
  gateway.fault = ({ path, headers }) => {
    if (!path.endsWith('_all_docs?limit=0')) return undefined;
    if (isCached) return { status: 200, body: { rows: [] } };
    isCached = Boolean(headers.authorization);
  };
  await finds('fault', 'privacy', /Turn off caching/);
  gateway.fault = () => undefined;

  await couch.allow({ username: 'someone-else' });
  await finds('fault', 'membership', new RegExp(`is no member.*settee setup \\S+ --member ${user.username}`));
  await couch.allow();
  await finds('fault', 'privacy', /Anyone can read/);
  assert.deepEqual((await examine({ args: ['--public'] })).troubles, []);
});

test('CORS: off, for another origin, without a method, a header or cookies, and for everyone', async (t) => {
  const { finds } = await setUp(t);
  for (const [settings, pattern, args] of [
    [{ 'chttpd/enable_cors': 'false' }, /preflight of a GET fails.*settee setup \S+ --origin https:\/\/app/],
    [{ 'cors/origins': 'https://other.example.org' }, /preflight of a GET/],
    [{ 'cors/methods': 'GET, POST' }, /preflight of a PUT/],
    [{}, /--header x-team/, ['--header', 'X-Team']],
    [{}, /does not allow cookies.*--cookies/, ['--cookies']],
    [
      { 'cors/origins': '*', 'cors/credentials': 'true' },
      /any origin may send requests with a visitor's cookie/,
    ],
  ]) {
    await server.configure({ ...SOUND, ...settings });
    await finds('fault', 'cors', pattern, { args });
  }
});

test('CORS: a gateway that doubles the header, or leaves it off its errors', async (t) => {
  const { gateway, finds } = await setUp(t);
  const headers = { 'access-control-allow-origin': [APP, APP] };
  gateway.fault = (request) =>
    request.headers.origin === APP ? { status: 200, body: {}, headers } : undefined;
  await finds('fault', 'cors', /more than once/);
  gateway.fault = (request) =>
    request.headers.authorization ? undefined : { status: 401, withoutCors: true };
  await finds('fault', 'cors', /status 401 has no Access-Control-Allow-Origin.*always/);
});

test('a gateway that blocks a request, cuts the feed short, or buffers it', async (t) => {
  const { gateway, finds } = await setUp(t);
  gateway.fault = ({ method }) => (method === 'PUT' ? { status: 405, body: 'Not allowed' } : undefined);
  await finds('fault', 'requests', /PUT _local gets status 405/);
  gateway.fault = ({ path }) => (path.includes('longpoll') ? { status: 504, body: 'Timeout' } : undefined);
  await finds('fault', 'feed', /ended early/);
  gateway.fault = ({ endpoint }) => (endpoint === '_changes' ? { rewrite: (text) => text } : undefined);
  await finds('fault', 'feed', /buffers the reply.*proxy_buffering off/);
});

test("size limits: a gateway's, with an answer or without, and CouchDB's own", async (t) => {
  const { couch, gateway, finds } = await setUp(t);
  for (const refusal of [{ status: 413, body: '<html>' }, 'lose-request']) {
    gateway.fault = ({ sent }) => (sent > 2 ** 20 ? refusal : undefined);
    await finds('fault', 'sizes', /A request of 1\.5 MB does not get through.*client_max_body_size/);
  }
  gateway.fault = () => undefined;
  await server.configure({ 'couchdb/max_document_size': '200000' });
  await finds('fault', 'sizes', /A document of 250 kB.*max_document_size/);
  await server.configure({ ...SOUND, 'couchdb/max_attachment_size': '3000000' });
  await finds('fault', 'sizes', /An attachment of 4\.2 MB.*max_attachment_size/);
  assert.deepEqual(await couch.ids(), []);
});

test('the validator: outdated, edited and missing', async (t) => {
  const { couch, examine, finds } = await setUp(t);
  await couch.edit('_design/settee', fixture('validator-0.1.0.json'));
  await finds('fault', 'validator', /earlier version.*settee setup/);
  await couch.edit('_design/settee', { validate_doc_update: 'function () {}' });
  await finds('warning', 'validator', /was edited/);
  await couch.edit('_design/settee', { _deleted: true });
  await finds('fault', 'validator', /has no validator.*settee setup/);
  assert.deepEqual((await examine({ args: ['--no-validator'] })).troubles, []);
});
