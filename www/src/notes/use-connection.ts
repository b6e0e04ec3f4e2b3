// Keeps a live sync running with the chosen server.
import { useEffect, useState } from 'react';
import type { Credentials, Database, SyncStatus } from 'settee';
import { useSync, useSyncStatus } from 'settee/react';
import { requestBackgroundSync } from 'settee/service-worker';
import { useRead } from '../shared/use-read';
import { type Server, readServer, writeServer } from './server';

const otherTabs = new BroadcastChannel('field-notes-server');

export interface Connection {
  server: Server | undefined;
  status: SyncStatus | undefined;
  connect: (server: Server, password?: string) => Promise<void>;
}

export function useConnection(db: Database): Connection {
  // A browser may withhold another site's cookie. So the password serves, from memory, until the page closes.
  const [login, setLogin] = useState<{ url?: string | null; auth?: Credentials }>({});
  const server = useRead(() => readServer(db), [db, login]);
  useEffect(() => {
    otherTabs.onmessage = () => setLogin({});
  }, []);

  const sync = useSync(() => {
    if (!server?.url) return undefined;
    return db.sync(server.url, { auth: (login.url === server.url && login.auth) || 'cookie' });
  }, [db, server]);
  useEffect(() => sync && requestBackgroundSync(sync), [sync]);

  const connect = async ({ url, username }: Server, password = '') => {
    await writeServer(db, { url, username });
    setLogin({ url, auth: username ? { username, password } : undefined });
    otherTabs.postMessage('changed');
  };
  return { server, status: useSyncStatus(sync), connect };
}
