import { useState } from 'react';
import { ITEMS, type Timing, runLoadTrial } from './load-trial';

function formatTime(milliseconds: number): string {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(2)} s`;
  return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
}

export function LoadPanel() {
  const [written, setWritten] = useState<number>();
  const [timings, setTimings] = useState<Timing[]>([]);
  const isRunning = written !== undefined;
  const start = async () => {
    setTimings([]);
    setWritten(0);
    try {
      await runLoadTrial(setWritten, (timing) => setTimings((timings) => [...timings, timing]));
    } finally {
      setWritten(undefined);
    }
  };
  return (
    <section className="card load" aria-label="Speed">
      <div className="row spread wrap">
        <div>
          <h2>How fast is it here?</h2>
          <p className="hint">
            Fills a third database in this browser’s IndexedDB, times it, and deletes it.
          </p>
        </div>
        <button aria-disabled={isRunning} onClick={() => void (isRunning || start())}>
          Load {ITEMS.toLocaleString('en')} items
        </button>
      </div>
      {isRunning && (
        <progress aria-label="Items written" value={written < ITEMS ? written : undefined} max={ITEMS} />
      )}
      <ul aria-live="polite">
        {timings.map(({ task, milliseconds, outcome }) => (
          <li key={task}>
            <span>{task}</span> <strong>{formatTime(milliseconds)}</strong>{' '}
            <span className="hint">{outcome}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}
