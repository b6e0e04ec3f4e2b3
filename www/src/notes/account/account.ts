// Whose notes are open, and where they sync. It is kept in a small database that never syncs, where every tab can follow
// it and the service worker can read it. It never holds a password.
import { type Database, SetteeError } from 'settee/slim';

export const SETTINGS = 'field-notes-settings';
export const ACCOUNT_ID = 'account';

export interface Server {
  url: string;
  /** Empty for a database that asks for no login. */
  username: string;
}

export interface Account {
  /** With none, the notes stay on this device. */
  server: Server | null;
  /** The addresses of the sessions that have yet to be ended, as after signing out with no network. */
  ending: string[];
  /** Rises when the notes are locked or given up, so that tabs with no passphrase open them again. */
  reopened: number;
}

export const NO_ACCOUNT: Account = { server: null, ending: [], reopened: 0 };

export function demoServer(): Server {
  return { url: new URL('../db/notes', location.href).href, username: '' };
}

/** Each server and user has a database of its own, so nobody sees or uploads what someone else has left. */
export function databaseName(server: Server | null): string {
  return server ? `field-notes ${JSON.stringify([server.url, server.username])}` : 'field-notes';
}

export function sessionUrl({ url }: Server): string {
  return new URL('_session', url).href;
}

/** Until its last session has ended, the browser's cookie for a server may be someone else's. */
export function hasStaleCookie({ server, ending }: Account): boolean {
  return server !== null && ending.includes(sessionUrl(server));
}

export async function readAccount(settings: Pick<Database, 'get'>): Promise<Account> {
  try {
    return await settings.get<Account>(ACCOUNT_ID);
  } catch (error) {
    if (error instanceof SetteeError && error.name === 'not_found') return NO_ACCOUNT;
    throw error;
  }
}

export async function updateAccount(
  settings: Database,
  change: (account: Account) => Partial<Account>,
): Promise<void> {
  await settings.upsert<Account>(ACCOUNT_ID, (stored) => {
    const account = { ...NO_ACCOUNT, ...stored };
    return { ...account, ...change(account) };
  });
}
