import { Suspense, lazy, useState } from 'react';
import type { Database } from 'settee';
import { IconButton } from '../shared/icon';
import { SyncBadge } from '../shared/sync-badge';
import { useRead } from '../shared/use-read';
import { CarryOver } from './account/carry-over';
import type { Login } from './account/use-account';
import { useLiveSync } from './account/use-live-sync';
import { Sidebar } from './list/sidebar';
import { Trash } from './list/trash';
import { NotePane } from './note/note-pane';
import { RefusedList } from './refused-list';
import { useRoute } from './route';
import { Settings } from './settings/settings';
import { SyncNotices } from './sync-notices';

// The rich-text editor is larger than the rest of the app, so it loads with its page.
const ReportPage = lazy(() => import('./note/report-page'));

function Welcome({ isSyncing }: { isSyncing: boolean }) {
  return (
    <div className="welcome">
      <img src="../icon.svg" alt="" width={64} height={64} />
      <h2>Notes that work anywhere</h2>
      <p>
        {isSyncing
          ? 'Write with or without a signal. When you are back in range, your edits merge with everyone else’s.'
          : 'Your notes stay on this device until you choose a server in Settings.'}
      </p>
      <a href="../">See how edits merge, in the playground</a>
    </div>
  );
}

export function App({ db, login }: { db: Database; login: Login }) {
  const { server } = login.account;
  const status = useLiveSync(db, login.account, login.secretsOf(server).password);
  const isSyncing = server !== null && status?.state !== 'stopped';
  const refusals = useRead(async () => (isSyncing ? db.refused(server.url) : []), [db, status]) ?? [];
  const { note, page } = useRoute();
  const [hasSettings, showSettings] = useState(false);

  const pane =
    note && page === 'report' ? (
      <ReportPage key={note} db={db} id={note} />
    ) : note ? (
      <NotePane key={note} db={db} id={note} />
    ) : (
      page === 'trash' && <Trash db={db} />
    );
  return (
    <div className="shell" data-showing={pane ? 'pane' : 'list'}>
      <header className="row bar">
        <h1 className="brand">
          <img src="../icon.svg" alt="" width={30} height={30} />
          Field notes
        </h1>
        {server ? <SyncBadge status={status} /> : <span className="badge">Not syncing</span>}
        <IconButton icon="settings" label="Settings" onClick={() => showSettings(true)} />
      </header>
      <main>
        {server && (
          <div className="notices" aria-live="polite">
            <CarryOver db={db} server={server} passphrase={login.secretsOf(null).passphrase} />
            {status && <SyncNotices server={server} status={status} onSettings={() => showSettings(true)} />}
            <RefusedList db={db} url={server.url} refusals={refusals} />
          </div>
        )}
        <Sidebar db={db} server={server} refusals={refusals} openId={note} />
        <div className="pane" key={`${page} ${note}`}>
          <Suspense>{pane || <Welcome isSyncing={isSyncing} />}</Suspense>
        </div>
      </main>
      {hasSettings && <Settings db={db} login={login} onClose={() => showSettings(false)} />}
    </div>
  );
}
