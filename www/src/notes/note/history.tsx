import { useState } from 'react';
import type { ItemChange } from 'settee';
import { useLive } from 'settee/react';
import { type Step, cancelledIn, toSteps } from '../../shared/steps';
import { useRead } from '../../shared/use-read';
import { describeStep } from '../describe';
import type { Editing } from './editing';

const PAGE = 20;
const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

interface RowProps extends Pick<Editing, 'items'> {
  id: string;
  step: Step;
  history: ItemChange[];
  isCancelled: boolean;
}

function Row({ items, id, step, history, isCancelled }: RowProps) {
  const what = useRead(() => describeStep(items, id, step.changes, history), [items, id, step.id]);
  if (!what) return null;
  const action = isCancelled ? 'Cancelled' : 'Cancel';
  const cancel = () =>
    items.cancel(
      id,
      step.changes.map((change) => change.id),
    );
  return (
    <li className="row spread" data-cancelled={isCancelled}>
      <div>
        <p>{what}</p>
        <p className="hint">{[step.by, WHEN.format(step.at)].filter(Boolean).join(' · ')}</p>
      </div>
      {step.parents.length > 0 && (
        <button
          className="small"
          aria-label={`${action}: ${what}`}
          aria-disabled={isCancelled}
          onClick={() => void (isCancelled || cancel())}
        >
          {action}
        </button>
      )}
    </li>
  );
}

/** The report has its own undo. Cancelling the copy of its words would not change it. */
function isEdit({ changes }: Step): boolean {
  return changes[0]?.ops[0]?.path[0] !== 'reportText';
}

function Steps({ db, items, item: { _id: id } }: Editing) {
  const [shown, setShown] = useState(PAGE);
  const history =
    useLive(() => db.live.compute((read) => read.collection(items.name).history(id)), [db, id]).value ?? [];
  const cancelled = cancelledIn(history);
  // Another device may have cancelled as much of a burst as it had seen.
  const steps = toSteps(history, (last, next) => cancelled.has(last.id) === cancelled.has(next.id)).filter(
    isEdit,
  );
  return (
    <>
      <ol>
        {steps
          .slice(-shown)
          .reverse()
          .map((step) => (
            <Row
              key={step.changes[0]?.id}
              {...{ items, id, step, history }}
              isCancelled={cancelled.has(step.id)}
            />
          ))}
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
