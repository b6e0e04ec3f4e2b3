// CouchDB's cookie login. The cookie serves later visits and the service worker, so no password has to be kept.

/** The address may hold a password, so no error quotes it. */
export function checkDatabaseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash)
    throw new Error('The address must look like https://example.org/notes.');
  if (url.username || url.password)
    throw new Error('Give the name and password in their own fields, not in the address.');
  const path = url.pathname.replace(/\/+$/, '');
  if (!path) throw new Error('The address must end with the name of a database.');
  return url.origin + path;
}

function askSession(databaseUrl: string, init: RequestInit): Promise<Response> {
  return fetch(new URL('_session', databaseUrl), { ...init, credentials: 'include' });
}

export async function signIn(databaseUrl: string, username: string, password: string): Promise<void> {
  const { ok, status } = await askSession(databaseUrl, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ name: username, password }),
  }).catch(() => {
    throw new Error(
      `The server is out of reach, or its CORS settings do not allow ${location.origin} with credentials.`,
    );
  });
  if (status === 401) throw new Error('The server rejected the name or password.');
  if (!ok) throw new Error(`The server answered the login with status ${status}.`);
}

/** Offline, the cookie is left to expire. */
export async function signOut(databaseUrl: string): Promise<void> {
  await askSession(databaseUrl, { method: 'DELETE' }).catch(() => {});
}
