// The calls that a transaction's body makes. One that fails unnoticed must not let the rest commit.

/** A promise that notes whether it, or one that is chained to it, is awaited. */
class TrackedPromise<T> extends Promise<T> {
  usage = { isAwaited: false };

  override then<Value = T, Recovery = never>(
    onValue?: ((value: T) => Value | PromiseLike<Value>) | null,
    onError?: ((error: unknown) => Recovery | PromiseLike<Recovery>) | null,
  ): Promise<Value | Recovery> {
    // `await` and `Promise.all` ask for both outcomes, and a mere `catch` does not.
    if (onValue && onError) this.usage.isAwaited = true;
    return Object.assign(super.then(onValue, onError), { usage: this.usage });
  }
}

export class Steps {
  readonly #running = new Set<Promise<void>>();
  readonly #failures: { error: unknown; usage: { isAwaited: boolean } }[] = [];

  run<T>(task: () => Promise<T>): Promise<T> {
    const outcome = task();
    const step = new TrackedPromise<T>((resolve) => resolve(outcome));
    // The transaction itself reports a failure that nobody handles.
    step.catch(() => {});
    const running: Promise<void> = outcome
      .catch((error: unknown) => this.#failures.push({ error, usage: step.usage }))
      .then(() => void this.#running.delete(running));
    this.#running.add(running);
    return step;
  }

  /** Waits for the steps that outlive the body. Throws the first failure that the body did not deal with. */
  async finish(): Promise<void> {
    const earlier = this.#failures.length;
    while (this.#running.size > 0) await Promise.all(this.#running);
    const failure = this.#failures.find(({ usage }, index) => index >= earlier || !usage.isAwaited);
    if (failure) throw failure.error;
  }
}
