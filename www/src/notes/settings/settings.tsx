import { useEffect, useRef } from 'react';
import type { Database } from 'settee';
import { Form } from '../../shared/form';
import { IconButton } from '../../shared/icon';
import type { Login } from '../account/use-account';
import { DEFAULT_NAME } from '../author';
import { useStored } from '../use-stored';
import { Backup } from './backup';
import { ServerForm } from './server-form';

interface SettingsProps {
  db: Database;
  login: Login;
  onClose: () => void;
}

function PassphraseForm({ db, login }: Omit<SettingsProps, 'onClose'>) {
  const isSet = login.secretsOf(login.account.server).passphrase !== undefined;
  const submit = (
    { passphrase = '', repeated }: Record<string, string | undefined>,
    form: HTMLFormElement,
  ) => {
    if (passphrase === repeated) return login.setPassphrase(db, passphrase);
    (form.elements.namedItem('repeated') as HTMLInputElement).setCustomValidity(
      'The two passphrases differ.',
    );
    form.reportValidity();
  };
  return (
    <Form label="Passphrase" onSubmit={submit}>
      <h3 className="eyebrow">Passphrase</h3>
      <p className="hint">
        {isSet
          ? 'These notes are encrypted on this device.'
          : 'A passphrase encrypts these notes on this device.'}{' '}
        It is asked for at each visit. Without it, notes that were not uploaded cannot be recovered.
      </p>
      <div className="row">
        <label className="field">
          New passphrase
          <input name="passphrase" type="password" required autoComplete="new-password" />
        </label>
        <label className="field">
          Once more
          <input
            name="repeated"
            type="password"
            required
            autoComplete="new-password"
            onInput={({ currentTarget }) => currentTarget.setCustomValidity('')}
          />
        </label>
      </div>
      <div className="row">
        <button className="small">{isSet ? 'Change passphrase' : 'Set passphrase'}</button>
      </div>
    </Form>
  );
}

export function Settings({ db, login, onClose }: SettingsProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [deviceName, rename] = useStored('device', DEFAULT_NAME);
  useEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    <dialog className="card settings" ref={dialog} aria-label="Settings" onClose={onClose}>
      <div className="row spread">
        <h2>Settings</h2>
        <IconButton icon="close" label="Close" onClick={close} />
      </div>
      <label className="field">
        <span>
          This device <span className="hint">· its name in the history</span>
        </span>
        <input
          value={deviceName}
          maxLength={40}
          onChange={({ target }) => rename(target.value.toWellFormed())}
        />
      </label>
      <ServerForm db={db} login={login} onDone={close} />
      <PassphraseForm db={db} login={login} />
      <Backup db={db} passphrase={login.secretsOf(login.account.server).passphrase} />
    </dialog>
  );
}
