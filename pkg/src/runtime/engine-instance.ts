// One instance of the WASM engine. A trap, as when memory runs out, leaves it in no state to go on, and nothing that it
// had promised would ever settle. So every call into it passes through here, and the first trap ends it all.
import { SetteeError } from '../common/errors.js';

type Export = (...args: unknown[]) => unknown;

/** Callbacks from the platform, and calls that only tidy up. They have no caller to tell, so after a trap they do nothing. */
const UNATTENDED = /closure|(_free|_dealloc|_drop_slice|_stop|_wake)$/;
/** What the glue takes for a result that is not an error. */
const NO_RESULT = [0, 0];

/** The exports that take a handle first. Each class has one that frees it, and its methods start with its name. */
function methodsAmong(names: string[]): (name: string) => boolean {
  const classes = names.flatMap((name) => /^__wbg_(\w+_)free$/.exec(name)?.[1] ?? []);
  return (name) => classes.some((start) => name.startsWith(start) || name === `__wbg_${start}free`);
}

function abandonOpening(request: IDBOpenDBRequest): void {
  // With no handler, an upgrade would leave a database that lacks its store.
  request.onupgradeneeded = () => request.transaction?.abort();
  request.onsuccess = () => (request.result as IDBDatabase | undefined)?.close();
  if (request.readyState === 'done') (request.result as IDBDatabase | undefined)?.close();
}

/** Does what the engine's destructors would have done. Above all, a transaction must not commit half of its rows. */
function release(held: unknown): void {
  const is = (name: string) => {
    const type = (globalThis as Record<string, unknown>)[name];
    return typeof type === 'function' && held instanceof type;
  };
  if (is('IDBTransaction') || is('AbortController')) (held as AbortController).abort();
  else if (is('IDBDatabase') || is('BroadcastChannel')) (held as IDBDatabase).close();
  else if (is('IDBOpenDBRequest')) abandonOpening(held as IDBOpenDBRequest);
  else if (is('MessageChannel')) (held as MessageChannel).port1.close();
  // In Node a timer is an object, and keeps the process running.
  else if (typeof held === 'object' && held !== null && 'hasRef' in held)
    clearTimeout(held as NodeJS.Timeout);
}

/** @internal */
export class EngineInstance {
  /** Why it has ended, if it has. */
  fault: SetteeError | undefined;
  readonly #pending = new Set<(fault: SetteeError) => void>();
  readonly #listeners = new Set<(fault: SetteeError) => void>();
  /** Every JavaScript object that the engine holds. */
  #held: WebAssembly.Table | undefined;

  /** The exports that the glue is to call. */
  guard(exports: WebAssembly.Exports): object {
    this.#held = exports.__wbindgen_externrefs as WebAssembly.Table;
    const isMethod = methodsAmong(Object.keys(exports));
    const guarded = ([name, value]: [string, unknown]) =>
      [
        name,
        typeof value === 'function'
          ? this.#guardCall(value as Export, UNATTENDED.test(name), isMethod(name))
          : value,
      ] as const;
    return Object.fromEntries(Object.entries(exports).map(guarded));
  }

  /** Returns a function that stops it. */
  onFault(listener: (fault: SetteeError) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #guardCall(call: Export, isUnattended: boolean, isMethod: boolean): Export {
    return (...args) => {
      try {
        if (!this.fault) {
          const result = call(...args);
          return result instanceof Promise ? this.#track(result) : result;
        }
      } catch (thrown) {
        // A handle that was freed is null, and wasm-bindgen refuses it before it touches anything.
        if (isMethod && args[0] === 0) throw thrown;
        this.#fail(thrown);
      }
      if (isUnattended) return NO_RESULT;
      throw this.fault as SetteeError;
    };
  }

  #track(result: Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.fault) reject(this.fault);
      this.#pending.add(reject);
      result.then(
        (value) => (this.#pending.delete(reject), resolve(value)),
        (error: Error) => (this.#pending.delete(reject), reject(error)),
      );
    });
  }

  #fail(cause: unknown): void {
    if (this.fault) return;
    const message =
      `Settee's engine has stopped, most likely because it ran out of memory (${String(cause)}). ` +
      'Its databases are closed. What was stored is safe, and `open` starts a new engine.';
    const fault = (this.fault = new SetteeError('engine_failed', message, { cause }));
    for (let index = 0; this.#held && index < this.#held.length; index++) {
      try {
        release(this.#held.get(index));
      } catch {
        // It had ended already.
      }
    }
    this.#held = undefined;
    // Once the stack has unwound, since the engine may be further down it.
    queueMicrotask(() => {
      for (const tell of [...this.#listeners, ...this.#pending]) tell(fault);
      this.#pending.clear();
    });
  }
}
