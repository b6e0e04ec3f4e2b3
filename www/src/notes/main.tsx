import '../shared/base.css';
import './shell.css';
import './list/list.css';
import './note/note.css';
import { type Database, open } from 'settee';
import { useDatabase } from 'settee/react';
import { mount } from '../shared/mount';
import { SETTINGS, databaseName } from './account/account';
import { openNotebook } from './account/notebook';
import { Unlock } from './account/unlock';
import { type Login, useAccount } from './account/use-account';
import { App } from './app';

function Failure({ error }: { error: Error }) {
  return (
    <p className="notice danger toast" role="alert">
      {error.message}
    </p>
  );
}

function Notebook({ login }: { login: Login }) {
  const { server, reopened } = login.account;
  const { passphrase } = login.secretsOf(server);
  const { value: db, error } = useDatabase(() => openNotebook(server, passphrase), [passphrase ?? reopened]);
  if (error) return error.name === 'wrong_key' ? <Unlock login={login} /> : <Failure error={error} />;
  return db && <App db={db} login={login} />;
}

function SignedIn({ settings }: { settings: Database }) {
  const login = useAccount(settings);
  return login && <Notebook key={databaseName(login.account.server)} login={login} />;
}

function Root() {
  const { value: settings, error } = useDatabase(() => open(SETTINGS, { persist: false }), []);
  return error ? <Failure error={error} /> : settings && <SignedIn settings={settings} />;
}

mount(<Root />);
void navigator.serviceWorker.register('service-worker.js');
// The address without its last slash lies outside that worker's scope.
void navigator.serviceWorker.register('../notes-redirect.js', { scope: '../notes' });
