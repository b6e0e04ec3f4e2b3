// Keeps a live sync running with the account's server.
import { useEffect } from 'react';
import type { Database, SyncStatus } from 'settee';
import { useSync, useSyncStatus } from 'settee/react';
import { requestBackgroundSync } from 'settee/service-worker';
import { type Account, hasStaleCookie } from './account';

export function useLiveSync(
  db: Database,
  account: Account,
  password: string | undefined,
): SyncStatus | undefined {
  const { url, username } = account.server ?? {};
  const mustWait = password === undefined && hasStaleCookie(account);
  const sync = useSync(() => {
    if (!url || mustWait) return undefined;
    // The password serves until there is a cookie, which a browser may withhold if the server is on another site.
    const login = password === undefined ? 'cookie' : { username: username ?? '', password };
    return db.sync(url, { auth: username ? login : undefined });
  }, [db, url, username, password, mustWait]);
  useEffect(() => sync && requestBackgroundSync(sync), [sync]);
  return useSyncStatus(sync);
}
