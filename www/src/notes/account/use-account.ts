// Signing in and out. Passwords and passphrases stay in this tab's memory.
import { useState } from 'react';
import { type Database, destroy } from 'settee';
import { encrypted, signOut } from 'settee/encryption';
import { useLive } from 'settee/react';
import { LIST_LINK } from '../route';
import {
  ACCOUNT_ID,
  type Account,
  NO_ACCOUNT,
  type Server,
  databaseName,
  sessionUrl,
  updateAccount,
} from './account';
import { openNotebook } from './notebook';
import { useSessions } from './sessions';

export interface Secrets {
  password?: string;
  passphrase?: string;
}

/** What signing out does with the notes on the device. Only `discard` destroys unsent work. */
export type Leaving = 'keep' | 'remove' | 'discard';

export type Login = NonNullable<ReturnType<typeof useAccount>>;

/** When a user leaves, in any tab, all that was typed in before is forgotten. */
function useSecrets(server: Server | null) {
  const [known, setKnown] = useState<Record<string, Secrets | undefined>>({});
  const [last, setLast] = useState(server);
  const name = databaseName(server);
  if (name !== databaseName(last)) {
    setLast(server);
    if (last) setKnown(server ? { [name]: known[name] } : {});
  }
  return {
    secretsOf: (server: Server | null) => known[databaseName(server)] ?? {},
    remember: (server: Server | null, secrets: Secrets) =>
      setKnown((known) => ({
        ...known,
        [databaseName(server)]: { ...known[databaseName(server)], ...secrets },
      })),
  };
}

/** Closes the notes in every tab and worker. Notes that are locked are open nowhere. */
async function leave(server: Server, { passphrase }: Secrets, leaving: Leaving): Promise<void> {
  const db = await openNotebook(server, passphrase).catch((error: Error) => {
    if (error.name !== 'wrong_key') throw error;
  });
  const options = { destroy: leaving !== 'keep', discard: leaving === 'discard' };
  const outcome = db && (await signOut(db, server.url, options));
  if (options.destroy && !outcome?.destroyed)
    throw new Error('You are signed out. Some edits may not be uploaded, so the notes stay on this device.');
}

export function useAccount(settings: Database) {
  const stored = useLive(() => settings.live.get<Account>(ACCOUNT_ID), [settings]);
  const account = stored.value ?? NO_ACCOUNT;
  const { server } = account;
  const { secretsOf, remember } = useSecrets(server);
  useSessions(settings, account, secretsOf(server).password, () => remember(server, { password: undefined }));
  if (stored.loading) return undefined;

  // The account changes first, so that the user is signed out even if the page closes at once.
  const switchTo = async (next: Server | null, leaving: Leaving) => {
    await updateAccount(settings, ({ server, ending }) => ({
      server: next,
      ending: server?.username ? [...new Set([...ending, sessionUrl(server)])] : ending,
    }));
    if (server) await leave(server, secretsOf(server), leaving);
  };
  const reopenEverywhere = () => updateAccount(settings, ({ reopened }) => ({ reopened: reopened + 1 }));
  return {
    account,
    secretsOf,
    unlock: (passphrase: string) => remember(server, { passphrase }),

    async connect(next: Server, secrets: Secrets) {
      remember(next, secrets);
      if (databaseName(next) !== databaseName(server)) await switchTo(next, 'keep');
    },

    async signOut(leaving: Leaving) {
      location.hash = LIST_LINK;
      await switchTo(null, leaving);
    },

    async setPassphrase(db: Database, passphrase: string) {
      if (secretsOf(server).passphrase) await db.rekey(encrypted({ passphrase }));
      remember(server, { passphrase });
      // Opening with the first passphrase is what encrypts the notes.
      await (await openNotebook(server, passphrase)).close();
      await reopenEverywhere();
    },

    async giveUpLockedNotes() {
      await destroy(databaseName(server));
      remember(server, { passphrase: undefined });
      await reopenEverywhere();
    },
  };
}
