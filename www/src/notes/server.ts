// Which server the notes sync with. It is kept in a local document, where the service worker can read it too.
import { type Database, SetteeError } from 'settee/slim';

/** The database that the page and the service worker share. */
export const NAME = 'field-notes';
const ID = '_local/server';

/** It never holds a password. */
export interface Server {
  /** With none, the notes stay on this device. */
  url: string | null;
  username: string;
}

export function demoServer(): Server {
  return { url: new URL('../db/notes', location.href).href, username: '' };
}

export async function readServer(db: Pick<Database, 'get'>): Promise<Server> {
  try {
    const { url, username } = await db.get<Server>(ID);
    return { url, username };
  } catch (error) {
    if (error instanceof SetteeError && error.name === 'not_found') return demoServer();
    throw error;
  }
}

export async function writeServer(db: Database, { url, username }: Server): Promise<void> {
  await db.upsert<Server>(ID, () => ({ url, username }));
}
