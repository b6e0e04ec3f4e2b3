import { callListener } from './errors.js';

/** The subscribers to one value. */
export class Listeners<T> {
  readonly #subscriptions = new Set<{ listener: (value: T) => void }>();

  get isEmpty(): boolean {
    return this.#subscriptions.size === 0;
  }

  /** Calls `listener` with `current`, and returns a function that ends it. One function may subscribe twice. */
  add(listener: (value: T) => void, current: T): () => void {
    const subscription = { listener };
    this.#subscriptions.add(subscription);
    callListener(listener, current);
    return () => void this.#subscriptions.delete(subscription);
  }

  /** A listener may change the value or end a subscription, so both are looked up for each. */
  tell(current: () => T): void {
    for (const subscription of [...this.#subscriptions])
      if (this.#subscriptions.has(subscription)) callListener(subscription.listener, current());
  }
}
