// Databases and users on the CouchDB that COUCH_URL names. Tests touch only what they make here.
import { randomBytes } from 'node:crypto';

function serverUrl() {
  if (!process.env.COUCH_URL) throw new Error('COUCH_URL is not set. Run the tests with `npm test`.');
  return process.env.COUCH_URL.replace(/\/$/, '');
}

export function uniqueName(prefix) {
  return `settee-test-${prefix}-${randomBytes(6).toString('hex')}`;
}

/** Makes a request with the credentials in the URL. Resolves to `{ status, text, body }`. */
export async function request(method, url, body) {
  const { origin, pathname, search, username, password } = new URL(url);
  const login = username && {
    authorization: `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64')}`,
  };
  const response = await fetch(origin + pathname + search, {
    method,
    headers: { 'content-type': 'application/json', accept: 'application/json', ...login },
    body: typeof body === 'object' ? JSON.stringify(body) : body,
  });
  const text = await response.text();
  const isJson = response.headers.get('content-type')?.includes('json');
  return { status: response.status, text, body: isJson ? JSON.parse(text) : undefined };
}

/** The body of a request that must succeed. */
export async function ask(method, url, body) {
  const reply = await request(method, url, body);
  if (reply.status >= 300)
    throw new Error(`${method} ${new URL(url).pathname}: ${reply.status} ${reply.text}`);
  return reply.body;
}

export class RemoteDatabase {
  /** `url` has the admin's credentials, and `bareUrl` has none. */
  constructor(url) {
    const { origin, pathname, username, password } = new URL(url);
    this.url = url;
    this.name = pathname.slice(1);
    this.bareUrl = origin + pathname;
    this.admin = { username: decodeURIComponent(username), password: decodeURIComponent(password) };
  }

  ask(method, path, body) {
    return ask(method, `${this.url}/${path}`, body);
  }

  get(id, query = '') {
    return this.ask('GET', `${encodeURIComponent(id)}?${query}`);
  }

  put(document) {
    return this.ask('POST', '', document);
  }

  /** Changes the winning revision. */
  async edit(id, changes) {
    return this.put({ ...(await this.get(id)), ...changes });
  }

  bulk(docs, options) {
    return this.ask('POST', '_bulk_docs', { docs, ...options });
  }

  /** The live documents, with their conflicts, but without design documents. */
  async documents() {
    const { rows } = await this.ask('GET', '_all_docs?include_docs=true&conflicts=true');
    return rows.map((row) => row.doc).filter((doc) => !doc._id.startsWith('_design/'));
  }

  async ids() {
    return (await this.documents()).map((doc) => doc._id);
  }

  /** Installs a `validate_doc_update`, given as source text, or with none removes it. */
  async validate(source) {
    const { body } = await request('GET', `${this.url}/_design/rules`);
    await this.put({ _id: '_design/rules', _rev: body._rev, validate_doc_update: source });
  }

  allow(...users) {
    return this.ask('PUT', '_security', { members: { names: users.map((user) => user.username) } });
  }
}

/** A new database that is deleted when the test ends. `query` is for such as `partitioned=true`. */
export async function createDatabase(t, query = '', server = serverUrl()) {
  const database = new RemoteDatabase(`${server}/${uniqueName('db')}`);
  await ask('PUT', `${database.url}?${query}`);
  t.after(() => request('DELETE', database.url).catch(() => {}));
  return database;
}

/** A new user, `{ username, password }`, who is deleted when the test ends. */
export async function createUser(t, roles = [], server = serverUrl()) {
  const user = { username: uniqueName('user'), password: `sécret:${randomBytes(6).toString('hex')}` };
  const url = `${server}/_users/org.couchdb.user:${user.username}`;
  const { rev } = await ask('PUT', url, {
    type: 'user',
    name: user.username,
    password: user.password,
    roles,
  });
  t.after(() => request('DELETE', `${url}?rev=${rev}`).catch(() => {}));
  return user;
}
