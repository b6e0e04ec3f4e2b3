// What shows in place of notes that are encrypted, until their passphrase is given.
import { Form } from '../../shared/form';
import type { Login } from './use-account';

export function Unlock({ login }: { login: Login }) {
  const { server } = login.account;
  const startAfresh = () =>
    confirm('Delete these notes from this device? Any that were not uploaded are lost for good.') &&
    login.giveUpLockedNotes();
  return (
    <main className="unlock">
      <Form className="card" label="Unlock" onSubmit={({ passphrase = '' }) => login.unlock(passphrase)}>
        <h1>Your notes are locked</h1>
        <label className="field">
          Passphrase
          <input name="passphrase" type="password" required autoFocus autoComplete="off" />
        </label>
        {login.secretsOf(server).passphrase && (
          <p className="notice danger" role="alert">
            That is not the passphrase of these notes.
          </p>
        )}
        <div className="row wrap">
          <button className="primary small">Unlock</button>
          {server && (
            <button type="button" className="small" onClick={() => void login.signOut('keep')}>
              Sign out
            </button>
          )}
          <button type="button" className="small" onClick={() => void startAfresh()}>
            I forgot it
          </button>
        </div>
      </Form>
    </main>
  );
}
