import { useState } from 'react';
import type { Database } from 'settee';
import { useRead } from '../shared/use-read';
import { FileButton } from './file-button';

async function download(db: Database): Promise<string> {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await new Response(db.export()).blob());
  link.download = `field-notes-${new Date().toISOString().slice(0, 10)}.jsonl`;
  link.click();
  URL.revokeObjectURL(link.href);
  return `Exported ${link.download}.`;
}

async function upload(db: Database, file: File): Promise<string> {
  const { records } = await db.import(file);
  return `Imported ${records.toLocaleString()} ${records === 1 ? 'record' : 'records'}.`;
}

async function persist(db: Database): Promise<string> {
  return (await db.persist()) ? '' : 'The browser declined. Installing the app usually changes its mind.';
}

export function Backup({ db }: { db: Database }) {
  const [outcome, setOutcome] = useState({ message: '' });
  const storage = useRead(() => db.storage(), [db, outcome]);
  const report = async (action: Promise<string>) =>
    setOutcome({ message: await action.catch((error: Error) => error.message) });
  return (
    <section>
      <h3 className="eyebrow">Backup</h3>
      <p className="hint">
        An export holds every note with its history and photos. Importing merges it with what is here.
        {storage &&
          ` This site uses ${((storage.usage ?? 0) / 1e6).toFixed(1)} MB, which the browser ${storage.persisted ? 'will keep' : 'may clear if it runs short'}.`}
      </p>
      <div className="row wrap">
        <button className="small" onClick={() => void report(download(db))}>
          Export
        </button>
        <FileButton accept=".jsonl" onFiles={async ([file]) => file && report(upload(db, file))}>
          Import
        </FileButton>
        {storage?.persisted === false && (
          <button className="small" onClick={() => void report(persist(db))}>
            Ask to keep it
          </button>
        )}
      </div>
      <p role="status">{outcome.message}</p>
    </section>
  );
}
