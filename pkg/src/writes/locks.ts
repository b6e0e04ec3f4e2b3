// Puts this page's writes to one item or document in the order of their calls.
//
// A write that runs the app's callback keeps its lock meanwhile. The callback may itself be waiting for a later write,
// and JavaScript cannot tell. So the lock is lent to those who have waited too long, and its holder is then overtaken.
import type { Connection } from '../runtime/connection.js';

/** How many milliseconds a write waits for a callback, by when it was called. */
const WAIT_LIMITS = { fromInside: 0, whilePending: 1000, beforehand: 30_000 };
/** A callback that ends within this many milliseconds of the write that overtook it was most likely waiting for it. */
const PROMPTLY = 250;

/** Whether another write went ahead during a callback, and if so, whether the callback seems to have made it. */
export type Overtaking = 'reentry' | 'other' | undefined;

/** A write's hold on its item. */
export interface WriteLock {
  /** Runs the app's code. */
  during<T>(callback: () => T | PromiseLike<T>): Promise<T>;
  /** Of the latest callback. */
  overtaking(): Overtaking;
}

interface Callback {
  isOnStack: boolean;
  timers: ReturnType<typeof setTimeout>[];
}

interface Waiter {
  isShared: boolean;
  /** The callback that was pending when it was called. */
  during?: Callback;
  start(queue: Queue): Promise<unknown>;
}

class Queue implements WriteLock {
  readonly #onIdle: () => void;
  #waiting: Waiter[] = [];
  #running = 0;
  #isShared = false;
  #callback: Callback | undefined;
  #wasReentered = false;
  /** Those who borrow the lock. They take turns among themselves. */
  #borrowers: Queue | undefined;
  #borrowedUntil = 0;

  constructor(onIdle: () => void) {
    this.#onIdle = onIdle;
  }

  get isInCallback(): boolean {
    return this.#callback !== undefined;
  }

  enter(waiter: Waiter): void {
    const callback = this.#callback;
    if (callback?.isOnStack) this.#wasReentered = true;
    if (this.#borrowers) return this.#lendTo([waiter]);
    this.#waiting.push(Object.assign(waiter, { during: callback }));
    if (!callback) return this.#advance();
    const limit = callback.isOnStack ? WAIT_LIMITS.fromInside : WAIT_LIMITS.whilePending;
    this.#lendAfter(limit, callback, ({ during }) => during === callback);
  }

  async during<T>(run: () => T | PromiseLike<T>): Promise<T> {
    const callback: Callback = (this.#callback = { isOnStack: true, timers: [] });
    this.#wasReentered = false;
    try {
      const result = run();
      callback.isOnStack = false;
      if (typeof (result as Partial<PromiseLike<T>> | undefined)?.then !== 'function') return result;
      if (this.#waiting.length > 0) this.#lendAfter(WAIT_LIMITS.beforehand, callback, () => true);
      return await result;
    } finally {
      this.#callback = undefined;
      callback.timers.forEach(clearTimeout);
    }
  }

  overtaking(): Overtaking {
    if (!this.#borrowers) return undefined;
    return this.#wasReentered || Date.now() - this.#borrowedUntil < PROMPTLY ? 'reentry' : 'other';
  }

  #lendAfter(milliseconds: number, callback: Callback, isDue: (waiter: Waiter) => boolean): void {
    const lend = () => {
      const due = this.#waiting.filter(isDue);
      this.#waiting = this.#waiting.filter((waiter) => !isDue(waiter));
      this.#lendTo(due);
    };
    callback.timers.push(setTimeout(lend, milliseconds));
  }

  #lendTo(waiters: Waiter[]): void {
    for (const waiter of waiters)
      (this.#borrowers ??= new Queue(() => (this.#borrowedUntil = Date.now()))).enter(waiter);
  }

  #advance(): void {
    for (let next; (next = this.#waiting[0]) && (this.#running === 0 || (this.#isShared && next.isShared));) {
      this.#waiting.shift();
      this.#running++;
      this.#isShared = next.isShared;
      void next.start(this).then(() => this.#leave());
    }
    if (this.#running === 0) this.#onIdle();
  }

  #leave(): void {
    const borrowers = this.#borrowers;
    if (!borrowers) {
      this.#running--;
      return this.#advance();
    }
    // The lock comes back once those who have it now are done. Later ones wait here again.
    const takeBack = async () => {
      this.#waiting.push(...borrowers.#waiting.splice(0));
      this.#borrowers = undefined;
      this.#leave();
    };
    borrowers.enter({ isShared: false, start: takeBack });
  }
}

/** The locks of many items, by key. A task starts at once if nothing is in its way. */
export class WriteLocks {
  readonly #queues = new Map<string, Queue>();

  /** For a write that reads first, and so must be alone. */
  exclusive<T>(key: string, task: (lock: WriteLock) => Promise<T>): Promise<T> {
    return this.#enter(key, false, task);
  }

  /** For a write that goes straight to the engine, which keeps their order. A burst of them shares a commit. */
  shared<T>(key: string, task: () => Promise<T>): Promise<T> {
    return this.#enter(key, true, task);
  }

  isInCallback(key: string): boolean {
    return this.#queues.get(key)?.isInCallback ?? false;
  }

  /** Resolves after the writes that have been called so far. Undefined if there are none. */
  drain(): Promise<unknown> | undefined {
    if (this.#queues.size === 0) return undefined;
    return Promise.all([...this.#queues.keys()].map((key) => this.exclusive(key, async () => {})));
  }

  #enter<T>(key: string, isShared: boolean, task: (lock: WriteLock) => Promise<T>): Promise<T> {
    const queue = this.#queues.get(key) ?? new Queue(() => this.#queues.delete(key));
    this.#queues.set(key, queue);
    return new Promise((resolve, reject) => {
      const run = async (lock: WriteLock) => task(lock);
      queue.enter({ isShared, start: (lock) => run(lock).then(resolve, reject) });
    });
  }
}

const locksByConnection = new WeakMap<Connection, WriteLocks>();
const locksByName = new Map<string, WriteLocks>();

/** A page that opens one stored database twice has one order of writes for both. */
export function locksOf(connection: Connection): WriteLocks {
  const { sharedName } = connection;
  const locks =
    (sharedName ? locksByName.get(sharedName) : locksByConnection.get(connection)) ?? new WriteLocks();
  if (sharedName) locksByName.set(sharedName, locks);
  else locksByConnection.set(connection, locks);
  return locks;
}

/** The key of all transactions. */
export const TRANSACTIONS = '';

export function documentKey(id: string): string {
  return JSON.stringify(id);
}

/** A scope that is no string is the engine's to refuse. */
export function itemKey(collection: string, scope: unknown, id: string): string {
  return JSON.stringify([collection, typeof scope === 'string' ? scope : '', id]);
}
