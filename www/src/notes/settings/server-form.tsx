import { useEffect, useRef, useState } from 'react';
import type { Database } from 'settee';
import { Form } from '../../shared/form';
import { type Server, demoServer } from '../account/account';
import { checkAccess, checkDatabaseUrl } from '../account/login';
import type { Login } from '../account/use-account';
import { SignOut } from './sign-out';

interface ServerFormProps {
  db: Database;
  login: Login;
  onDone: () => void;
}

function whereabouts(server: Server | null): string {
  if (!server) return 'These notes are only on this device.';
  if (server.url === demoServer().url)
    return 'Syncing with the demo’s server, where every visitor can read and change the notes.';
  return `Syncing with ${server.url}${server.username && ` as ${server.username}`}.`;
}

export function ServerForm({ db, login, onDone }: ServerFormProps) {
  const { server } = login.account;
  const own = server?.url === demoServer().url ? null : server;
  const [problem, setProblem] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  // Only the latest attempt may go on. Cancelling, signing out and closing the form all end it.
  const attempt = useRef<object>(undefined);
  const cancel = () => {
    attempt.current = undefined;
    setBusy(false);
  };
  useEffect(() => cancel, []);

  const connect = async (choose: () => Server, password = '') => {
    const self = (attempt.current = {});
    setBusy(true);
    setProblem(undefined);
    try {
      const next = choose();
      await checkAccess(next, password);
      if (attempt.current !== self) return;
      await login.connect(next, next.username ? { password } : {});
      onDone();
    } catch (error) {
      if (attempt.current === self) setProblem((error as Error).message);
    }
    if (attempt.current === self) cancel();
  };
  return (
    <Form
      label="Server"
      onSubmit={({ address = '', username = '', password }) =>
        connect(() => ({ url: checkDatabaseUrl(address.trim()), username: username.trim() }), password)
      }
    >
      <h3 className="eyebrow">Sync</h3>
      <p>{whereabouts(server)}</p>
      {server && <SignOut db={db} server={server} login={login} onStart={cancel} />}
      <p className="hint">
        Each database and user has separate notes on this device, and nothing is carried over unless you say
        so. The password is never stored.
      </p>
      <label className="field">
        Database address
        <input
          name="address"
          inputMode="url"
          required
          autoCapitalize="none"
          placeholder="https://example.org/notes"
          defaultValue={own?.url}
        />
      </label>
      <div className="row">
        <label className="field">
          User name
          <input name="username" autoComplete="username" autoCapitalize="none" defaultValue={own?.username} />
        </label>
        <label className="field">
          Password
          <input name="password" type="password" autoComplete="current-password" />
        </label>
      </div>
      {problem && (
        <p className="notice danger" role="alert">
          {problem}
        </p>
      )}
      <div className="row wrap">
        <button className="primary small">{isBusy ? 'Connecting…' : 'Connect'}</button>
        {isBusy && (
          <button type="button" className="small" onClick={cancel}>
            Cancel
          </button>
        )}
        {own === server && (
          <button type="button" className="small" onClick={() => void connect(demoServer)}>
            Use the demo’s public server
          </button>
        )}
      </div>
    </Form>
  );
}
