// Notes that were written before connecting go nowhere until the user says so.
import { useState } from 'react';
import type { Database } from 'settee';
import { useDatabase, useLive } from 'settee/react';
import { counted } from '../../shared/words';
import { notesOf } from '../schema';
import { useStored } from '../use-stored';
import { type Server, databaseName, demoServer } from './account';
import { openNotebook } from './notebook';

interface CarryOverProps {
  db: Database;
  server: Server;
  /** That of the notes on this device alone. While they are locked, they are not offered. */
  passphrase: string | undefined;
}

export function CarryOver({ db, server, passphrase }: CarryOverProps) {
  const { value: own } = useDatabase(() => openNotebook(null, passphrase), [passphrase]);
  const ids = useLive(() => own && notesOf(own).live.all(), [own]).value?.map(({ _id }) => _id) ?? [];
  // The question comes back when there is a newer note.
  const [declined, decline] = useStored(`declined ${databaseName(server)}`, '');
  const [isMoved, setMoved] = useState(false);
  const newest = ids.at(-1);
  if (!own || !newest || newest <= declined || isMoved) return null;

  const move = async () => {
    await db.pull(own);
    setMoved(true);
    await own.destroy();
  };
  return (
    <div className="notice calm" role="group" aria-label="Earlier notes">
      <p>
        This device has {counted(ids.length, 'note')} from before you connected. Upload{' '}
        {ids.length > 1 ? 'them' : 'it'}?{' '}
        {server.url === demoServer().url
          ? 'Every visitor of this demo could then read and change them.'
          : `Every member of ${server.url} could then read and change them.`}
      </p>
      <div className="row wrap">
        <button className="small" onClick={() => void move()}>
          Upload
        </button>
        <button className="small" onClick={() => decline(newest)}>
          Keep them separate
        </button>
      </div>
    </div>
  );
}
