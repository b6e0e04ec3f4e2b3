// Waiting.

export const HOUR = 3_600_000;

/** Doubles with each failure after the first. */
export function exponentialDelay(failures: number, first: number, longest = HOUR): number {
  return Math.min(first * 2 ** Math.min(failures - 1, 32), longest);
}

/** How long an editor or a form waits before it tries this device's storage again. */
export function storageRetryDelay(failures: number): number {
  return exponentialDelay(failures, 1000, 30_000);
}

/** Lets a Node process end while the timer waits. A browser's timer is a number, and holds nothing up. */
export function unref(timer: ReturnType<typeof setTimeout>): void {
  (timer as { unref?(): void }).unref?.();
}

/** Ends early if the signal aborts. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, milliseconds);
    signal?.addEventListener('abort', end);
  });
}
