// What the server would not take, and what can be done about it.
import type { Database, Refused } from 'settee';
import { toSteps } from '../shared/steps';
import { useRead } from '../shared/use-read';
import { describeStep } from './describe';
import { notesOf, tidy } from './schema';

function RefusedNote({ db, refused }: { db: Database; refused: Refused }) {
  const { id, changes = [], waiting = [], files, error, reason } = refused;
  const title = useRead(async () => tidy((await notesOf(db).get(id)) ?? {}).title, [db, refused]);
  const steps = useRead(
    () => Promise.all(toSteps(changes).map((step) => describeStep(notesOf(db), id, step.changes, changes))),
    [db, refused],
  );
  const discard = (waiting: boolean) => confirm('Discard for good?') && refused.discard({ waiting });
  // The names of photos are made up, so the reason would name one that the user has never seen.
  const why =
    files.length > 0 && error.endsWith('too_large') ? 'It is larger than the server allows.' : reason;
  return (
    <li className="notice danger">
      <p>
        <strong>
          The server refused {files.length > 0 ? 'a photo in' : 'edits to'} {title ? `“${title}”` : 'a note'}:
        </strong>{' '}
        {why}
      </p>
      <p className="hint">{steps?.join(' · ')}</p>
      <p className="hint">
        This stays on your device, and you can keep editing.
        {waiting.length > 0 &&
          ` ${waiting.length} later ${waiting.length > 1 ? 'edits wait' : 'edit waits'} for it.`}
      </p>
      <div className="row wrap">
        <button className="small" onClick={() => void refused.retry()}>
          Retry
        </button>
        <button className="small" onClick={() => void discard(false)}>
          Discard
        </button>
        {waiting.length > 0 && (
          <button className="small" onClick={() => void discard(true)}>
            Discard later edits too
          </button>
        )}
      </div>
    </li>
  );
}

export function RefusedList({ db, url, refusals }: { db: Database; url: string; refusals: Refused[] }) {
  if (refusals.length === 0) return null;
  return (
    <>
      {refusals.length > 1 && (
        <div className="notice danger">
          <div className="row spread">
            The server refused edits to {refusals.length} notes.
            <button className="small" onClick={() => void db.retryRefused(url)}>
              Retry all
            </button>
          </div>
        </div>
      )}
      <ul aria-label="Refused edits">
        {refusals.map((refused) => (
          <RefusedNote key={refused.id} db={db} refused={refused} />
        ))}
      </ul>
    </>
  );
}
