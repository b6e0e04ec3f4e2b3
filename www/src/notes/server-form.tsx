import { useState } from 'react';
import { checkDatabaseUrl, signIn, signOut } from './login';
import { type Server, demoServer } from './server';
import type { Connection } from './use-connection';

interface ServerFormProps {
  server: Server;
  connect: Connection['connect'];
  onDone: () => void;
}

export function ServerForm({ server, connect, onDone }: ServerFormProps) {
  const [problem, setProblem] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const isDemo = server.url === demoServer().url;

  const attempt = (action: () => Promise<void>) => {
    setBusy(true);
    void action()
      .then(onDone, (error: Error) => setProblem(error.message))
      .finally(() => setBusy(false));
  };
  const submit = async (form: HTMLFormElement) => {
    const {
      address = '',
      username = '',
      password = '',
    } = Object.fromEntries(new FormData(form)) as Record<string, string>;
    const url = checkDatabaseUrl(address.trim());
    if (username) await signIn(url, username, password);
    await connect({ url, username }, password);
  };
  const leaveFor = async (next: Server) => {
    await connect(next);
    if (server.url && server.username) await signOut(server.url);
  };

  return (
    <form
      aria-label="Server"
      onSubmit={(event) => (event.preventDefault(), attempt(() => submit(event.currentTarget)))}
    >
      <h3 className="eyebrow">Your own CouchDB</h3>
      <p className="hint">
        {server.url ? `Syncing with ${isDemo ? 'the demo’s server' : server.url}.` : 'Not syncing.'}{' '}
        Connecting uploads all the notes on this device. The password is never stored.
      </p>
      <label className="field">
        Database address
        <input
          name="address"
          inputMode="url"
          required
          autoCapitalize="none"
          placeholder="https://example.org/notes"
          defaultValue={isDemo ? '' : (server.url ?? '')}
        />
      </label>
      <div className="row">
        <label className="field">
          User name
          <input
            name="username"
            autoComplete="username"
            autoCapitalize="none"
            defaultValue={server.username}
          />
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
        {server.url && (
          <button
            type="button"
            className="small"
            onClick={() => attempt(() => leaveFor({ url: null, username: '' }))}
          >
            Stop syncing
          </button>
        )}
        {!isDemo && (
          <button type="button" className="small" onClick={() => attempt(() => leaveFor(demoServer()))}>
            Use the demo’s server
          </button>
        )}
      </div>
    </form>
  );
}
