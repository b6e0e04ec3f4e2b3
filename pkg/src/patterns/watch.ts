import type { IsTouched } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';

/** Runs `probe` now and after each commit that touches it, until it gives something. Closing runs it too, and so makes it fail. */
export async function watchUntil<T>(
  connection: Connection,
  isTouched: IsTouched,
  probe: () => Promise<T | undefined>,
  signal?: AbortSignal,
): Promise<T> {
  let wake = () => {};
  const woken = () => wake();
  let loss: Error | undefined;
  const lost = (error: Error) => ((loss = error), wake());
  const unobserve = connection.observe({
    changed: (report) => void (isTouched(report) && wake()),
    closing: woken,
    lost,
  });
  signal?.addEventListener('abort', woken);
  try {
    for (;;) {
      signal?.throwIfAborted();
      // Whatever the probe remembers of the old data is now false.
      if (loss) throw loss;
      // Made before the probe, so that a commit during it is not missed.
      const changed = new Promise<void>((resolve) => (wake = resolve));
      const found = await probe();
      if (found !== undefined) return found;
      await changed;
    }
  } finally {
    unobserve();
    signal?.removeEventListener('abort', woken);
  }
}
