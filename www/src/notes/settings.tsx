import { useEffect, useRef } from 'react';
import type { Database } from 'settee';
import { IconButton } from '../shared/icon';
import { Backup } from './backup';
import { ServerForm } from './server-form';
import type { Connection } from './use-connection';

interface SettingsProps extends Connection {
  db: Database;
  deviceName: string;
  onRename: (name: string) => void;
  onClose: () => void;
}

export function Settings({ db, server, connect, deviceName, onRename, onClose }: SettingsProps) {
  const dialog = useRef<HTMLDialogElement>(null);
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
          onChange={({ target }) => onRename(target.value.toWellFormed())}
        />
      </label>
      {server && <ServerForm server={server} connect={connect} onDone={close} />}
      <Backup db={db} />
    </dialog>
  );
}
