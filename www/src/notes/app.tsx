import { useState } from 'react';
import type { Database } from 'settee';
import { Icon, IconButton } from '../shared/icon';
import { SyncBadge } from '../shared/sync-badge';
import { NoteList } from './note-list';
import { NotePane } from './note-pane';
import { linkTo, useOpenNoteId } from './route';
import { notesOf, tidy } from './schema';
import { Settings } from './settings';
import { SyncNotices } from './sync-notices';
import { useConnection } from './use-connection';
import { useStored } from './use-stored';

function Welcome() {
  return (
    <div className="welcome">
      <img src="../icon.svg" alt="" width={64} height={64} />
      <h2>Notes that work anywhere</h2>
      <p>
        Write with or without a signal. When you are back in range, your edits merge with everyone else’s.
      </p>
      <a href="../">See how, in the playground</a>
    </div>
  );
}

export function App({ db }: { db: Database }) {
  const notes = notesOf(db);
  const connection = useConnection(db);
  const openId = useOpenNoteId();
  const [deviceName, rename] = useStored(
    'device',
    matchMedia('(pointer: coarse)').matches ? 'Phone' : 'Laptop',
  );
  const [hasSettings, showSettings] = useState(false);
  const create = async () => {
    const { _id } = await notes.create(tidy({ created: Date.now() }), { meta: { by: deviceName } });
    location.hash = linkTo(_id);
  };
  return (
    <div className="shell" data-showing={openId ? 'note' : 'list'}>
      <header className="row bar">
        <h1 className="brand">
          <img src="../icon.svg" alt="" width={30} height={30} />
          Field notes
        </h1>
        {connection.server?.url === null ? (
          <span className="badge">Not syncing</span>
        ) : (
          <SyncBadge status={connection.status} />
        )}
        <IconButton icon="settings" label="Settings" onClick={() => showSettings(true)} />
      </header>
      <main>
        <SyncNotices db={db} {...connection} onSettings={() => showSettings(true)} />
        <nav aria-label="Notes">
          <button className="primary" onClick={() => void create()}>
            <Icon name="plus" />
            New note
          </button>
          <NoteList notes={notes} openId={openId} />
        </nav>
        {openId ? <NotePane key={openId} db={db} id={openId} deviceName={deviceName} /> : <Welcome />}
      </main>
      {hasSettings && (
        <Settings
          db={db}
          {...connection}
          deviceName={deviceName}
          onRename={rename}
          onClose={() => showSettings(false)}
        />
      )}
    </div>
  );
}
