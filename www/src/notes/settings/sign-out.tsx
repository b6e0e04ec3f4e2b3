import { useState } from 'react';
import type { Database } from 'settee';
import { useLive } from 'settee/react';
import { useRead } from '../../shared/use-read';
import { counted } from '../../shared/words';
import type { Server } from '../account/account';
import type { Login } from '../account/use-account';

interface SignOutProps {
  db: Database;
  server: Server;
  login: Login;
  onStart: () => void;
}

function Choice({ db, server, login }: SignOutProps) {
  const unsent = useLive(() => db.live.unsent(server.url), [db]).value;
  const refused = useRead(() => db.refused(server.url), [db, unsent]);
  if (!unsent || !refused) return null;
  const atRisk = new Set([...unsent, ...refused].map(({ id }) => id)).size;
  return (
    <div className="notice" role="group" aria-label="Signing out">
      <p>
        {atRisk > 0
          ? `Edits to ${counted(atRisk, 'note')} have not been uploaded.`
          : 'Everything has been uploaded.'}{' '}
        If you keep the notes on this device, they show again when you next sign in.
      </p>
      <div className="row wrap">
        <button type="button" className="small" onClick={() => void login.signOut('keep')}>
          Sign out and keep them
        </button>
        <button
          type="button"
          className="small"
          onClick={() => void login.signOut(atRisk > 0 ? 'discard' : 'remove')}
        >
          {atRisk > 0 ? 'Sign out and lose those edits' : 'Sign out and remove them'}
        </button>
      </div>
    </div>
  );
}

export function SignOut(props: SignOutProps) {
  const [isAsking, setAsking] = useState(false);
  if (isAsking) return <Choice {...props} />;
  return (
    <div className="row">
      <button type="button" className="small" onClick={() => (props.onStart(), setAsking(true))}>
        Sign out
      </button>
    </div>
  );
}
