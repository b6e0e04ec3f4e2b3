// CouchDB's cookie serves later visits and the service worker, so that no password has to be stored. Only the server
// can clear that cookie, so a sign-out is remembered until the server has heard of it.
import { useEffect } from 'react';
import type { Database } from 'settee';
import { type Account, type Server, databaseName, readAccount, sessionUrl, updateAccount } from './account';

const RETRY_MS = 5000;
const TIMEOUT_MS = 30_000;

async function askSession(url: string, init: RequestInit = {}): Promise<Response> {
  const reply = await fetch(url, {
    ...init,
    credentials: 'include',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (reply.status >= 500) throw new Error(`The server answered with status ${reply.status}.`);
  return reply;
}

async function endSession(settings: Database, url: string): Promise<void> {
  await askSession(url, { method: 'DELETE' });
  await updateAccount(settings, ({ ending }) => ({ ending: ending.filter((other) => other !== url) }));
}

/** Resolves to whether the cookie works. A browser may withhold that of another site. */
async function startSession(settings: Database, server: Server, password: string): Promise<boolean> {
  const account = await readAccount(settings);
  if (databaseName(account.server) !== databaseName(server)) return false;
  if (account.ending.includes(sessionUrl(server))) await endSession(settings, sessionUrl(server));
  await askSession(sessionUrl(server), {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ name: server.username, password }),
  });
  const session = (await (await askSession(sessionUrl(server))).json()) as { userCtx?: { name: unknown } };
  return session.userCtx?.name === server.username;
}

/** Tabs take turns at each server, so that a slow login cannot undo the sign-out that follows it. */
function keepTrying(url: string, work: () => Promise<void>): () => void {
  let [isWanted, timer] = [true, 0];
  const attempt = () =>
    void navigator.locks
      .request(url, () => isWanted && work())
      .catch(() => (timer = setTimeout(attempt, RETRY_MS)));
  attempt();
  return () => {
    isWanted = false;
    clearTimeout(timer);
  };
}

/** Ends the sessions of those who have signed out, and starts one for a user who has just given their password. */
export function useSessions(
  settings: Database,
  { server, ending }: Account,
  password: string | undefined,
  onCookie: () => void,
): void {
  useEffect(() => {
    const stops = ending.map((url) =>
      keepTrying(url, async () => {
        if ((await readAccount(settings)).ending.includes(url)) await endSession(settings, url);
      }),
    );
    return () => stops.forEach((stop) => stop());
  }, [settings, ending]);
  useEffect(() => {
    if (!server?.username || password === undefined) return;
    return keepTrying(sessionUrl(server), async () => {
      if (await startSession(settings, server, password)) onCookie();
    });
  }, [settings, databaseName(server), password]);
}
