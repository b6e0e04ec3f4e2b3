// Checks an address and a login, before anything on the device changes.
import { remote } from 'settee/remote';
import type { Server } from './account';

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

function explain({ name, message }: Error, { url, username }: Server): string {
  const database = new URL(url).pathname.split('/').at(-1);
  switch (name) {
    case 'unauthorized':
      return username
        ? 'The server rejected the name or password.'
        : 'This database needs a user name and a password.';
    case 'forbidden':
      return `${username} is not a member of “${database}”.`;
    case 'not_found':
      return `The server has no database named “${database}”.`;
    default:
      return message;
  }
}

/** It neither sends nor takes a cookie, so a failed or cancelled attempt leaves the present login alone. */
export async function checkAccess(server: Server, password: string): Promise<void> {
  const { url, username } = server;
  const database = remote(url, {
    auth: username ? { username, password } : undefined,
    fetch: (url, init) => fetch(url, { ...init, credentials: 'omit' }),
  });
  await database.allDocs({ limit: 0 }).catch((error: Error) => {
    throw new Error(explain(error, server));
  });
}
