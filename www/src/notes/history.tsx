import { useState } from 'react';
import { type Step, cancelledBy, toSteps } from '../shared/steps';
import { useRead } from '../shared/use-read';
import { describe } from './describe';
import type { Editing } from './editing';
import type { Notes } from './schema';

const PAGE = 20;
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

async function cancel(notes: Notes, id: string, step: Step, by: string): Promise<void> {
  const meta = { by, cancels: step.id };
  if (step.changes.length === 1) return void (await notes.cancel(id, step.id, { meta }));
  // Cancelling a burst key by key would bring back what its own backspaces removed. So its opposite is written
  // where it ended, and merges with all that came after.
  const before = await notes.get(id, { version: step.parents });
  await notes.update(id, (note) => Object.assign(note, before), { version: [step.id], meta });
}

function Steps({ items, item, meta }: Editing) {
  const [shown, setShown] = useState(PAGE);
  const steps = useRead(async () => toSteps(await items.history(item._id)), [items, item]) ?? [];
  const cancelled = new Set(steps.flatMap(({ changes }) => changes.map(cancelledBy)));
  return (
    <>
      <ol>
        {steps
          .slice(-shown)
          .reverse()
          .map((step) => {
            const what = describe(step.changes);
            const isCancelled = cancelled.has(step.id);
            return (
              <li key={step.changes[0]?.id} className="row spread">
                <div>
                  <p>{what}</p>
                  <p className="hint">{[step.by, WHEN.format(step.at)].filter(Boolean).join(' · ')}</p>
                </div>
                {step.parents.length > 0 && (
                  <button
                    className="small"
                    aria-label={`${isCancelled ? 'Cancelled' : 'Cancel'}: ${what}`}
                    aria-disabled={isCancelled}
                    onClick={() => void (isCancelled || cancel(items, item._id, step, meta.by))}
                  >
                    {isCancelled ? 'Cancelled' : 'Cancel'}
                  </button>
                )}
              </li>
            );
          })}
      </ol>
      {steps.length > shown && (
        <button className="small" onClick={() => setShown(shown + PAGE)}>
          Show earlier changes
        </button>
      )}
    </>
  );
}

/** The history is read only while it is open, since it changes at every key. */
export function History(editing: Editing) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="history" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary className="eyebrow">History</summary>
      {isOpen && <Steps {...editing} />}
    </details>
  );
}
