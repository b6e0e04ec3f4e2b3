/** Runs the tasks for one key one after another, so that read-then-write calls in one tab never overlap. */
export class KeyedQueue {
  readonly #last = new Map<string, Promise<unknown>>();

  enqueue<T>(key: string, task: () => Promise<T>): Promise<T> {
    const result = this.#last.get(key)?.then(task) ?? task();
    const end = () => void (this.#last.get(key) === done && this.#last.delete(key));
    const done: Promise<unknown> = result.then(end, end);
    this.#last.set(key, done);
    return result;
  }
}

/** Returns a function that resolves once `task` has run from start to end after the call. Calls share runs. */
export function coalesce(task: () => Promise<void>): () => Promise<void> {
  let running: Promise<void> | undefined;
  let queued: Promise<void> | undefined;
  const start = () => {
    queued = undefined;
    return (running = task().finally(() => (running = undefined)));
  };
  return () => queued ?? (running ? (queued = running.then(start, start)) : start());
}
