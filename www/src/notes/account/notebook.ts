// Opens the database that holds one account's notes.
import { type Database, open } from 'settee';
import { encrypted } from 'settee/encryption';
import { author } from '../author';
import { DEFINITIONS } from '../schema';
import { type Server, databaseName } from './account';

export function lockOf(passphrase: string | undefined) {
  return passphrase ? encrypted({ passphrase }) : undefined;
}

/** A passphrase encrypts notes that had none. A wrong or missing one rejects as `wrong_key`. */
export function openNotebook(server: Server | null, passphrase: string | undefined): Promise<Database> {
  return open(databaseName(server), { ...DEFINITIONS, meta: author, encryption: lockOf(passphrase) });
}
