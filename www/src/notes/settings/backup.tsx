import { useState } from 'react';
import { type Database, open } from 'settee';
import { FileButton } from '../../shared/file-button';
import { useRead } from '../../shared/use-read';
import { counted } from '../../shared/words';
import { lockOf } from '../account/notebook';
import { notesOf } from '../schema';

async function download(db: Database): Promise<string> {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await new Response(db.export()).blob());
  link.download = `field-notes-${new Date().toISOString().slice(0, 10)}.jsonl`;
  link.click();
  URL.revokeObjectURL(link.href);
  return `Exported ${link.download}.`;
}

/** The file goes into a scratch database first, so that nothing of an unrelated one is ever stored or uploaded. */
async function upload(db: Database, file: File, passphrase: string | undefined): Promise<string> {
  const scratch = await open('import', { storage: 'memory', encryption: lockOf(passphrase) });
  try {
    const { documents } = await scratch.import(file);
    const [collections, scopes] = [await scratch.collections(), await scratch.scopes()];
    if (documents > 0 || String(collections) !== 'notes' || scopes.some(Boolean))
      throw new Error(`“${file.name}” is not an export of field notes, so nothing was imported.`);
    const ids = (await notesOf(scratch).all()).map(({ _id }) => _id);
    const added = (await notesOf(db).info(ids)).filter((info) => !info).length;
    await db.pull(scratch);
    return `Imported ${counted(ids.length, 'note')}, of which ${added.toLocaleString()} ${added === 1 ? 'is' : 'are'} new.`;
  } finally {
    await scratch.close();
  }
}

async function persist(db: Database): Promise<string> {
  return (await db.persist()) ? '' : 'The browser declined. Installing the app usually changes its mind.';
}

export function Backup({ db, passphrase }: { db: Database; passphrase: string | undefined }) {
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
        <FileButton accept=".jsonl" onFiles={async ([file]) => file && report(upload(db, file, passphrase))}>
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
