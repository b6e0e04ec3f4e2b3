// Lets the tabs and workers of one origin share one live connection.
import { type Failure, type SetteeError, fromFailure } from '../common/errors.js';
import { Leadership } from '../common/leadership.js';
import type { Activity, Replication } from '../generated/engine.js';
import { type Driver, type DriverEvents, Runner } from './runner.js';

/** What tabs compare of their logins. All that share a connection have one user, as far as a page can tell. */
export interface SharedLogin {
  /** When the app gave it. */
  since: number;
  /** A digest of the credentials. */
  proof: string;
  /** Whether it may be another user's all the same. The newest then holds the connection. */
  isOpaque: boolean;
}

type Report = { activity: Activity; login: SharedLogin };
type Message = Report | { check: string } | { checked: string; failure?: Failure } | { wake: true };

export class SharedDriver implements Driver {
  readonly #leadership: Leadership<Message>;
  readonly #events: DriverEvents;
  readonly #login: () => SharedLogin;
  /** This tab's checks that have no answer yet. They are put again to each new leader. */
  readonly #checks = new Map<string, (failure?: Failure) => void>();
  /** The checks that this tab, as leader, is at work on. */
  readonly #answering = new Set<string>();
  #runner: Runner | undefined;
  #activity: Activity | undefined;
  #hasTriedOwnLogin = false;

  constructor(name: string, replication: Replication, events: DriverEvents, login: () => SharedLogin) {
    this.#events = events;
    this.#login = login;
    this.#leadership = new Leadership(name, {
      elected: () => this.#lead(replication),
      deposed: () => void this.#stopLeading(),
      received: (message) => this.#receive(message),
      pinged: () => this.#report(),
      waiting: () => this.#checks.forEach((_, check) => this.#leadership.post({ check })),
    });
    if (login().isOpaque) this.#leadership.takeOver();
  }

  check(): Promise<void> {
    const check = Math.random().toString(36);
    return new Promise((resolve, reject) => {
      this.#checks.set(check, (failure) => (failure ? reject(fromFailure(failure)) : resolve()));
      if (this.#runner) void this.#answer(check);
      else this.#leadership.post({ check });
    });
  }

  wake(insist: boolean): void {
    if (this.#runner) this.#runner.wake(insist);
    else if (insist) this.#leadership.takeOver();
    else this.#leadership.post({ wake: true });
  }

  async stop(): Promise<void> {
    this.#leadership.close();
    this.#checks.forEach((settle) => settle());
    await this.#stopLeading();
  }

  #lead(replication: Replication): void {
    this.#hasTriedOwnLogin = true;
    this.#runner = new Runner(replication, {
      activity: (activity) => {
        this.#activity = activity;
        this.#report();
        this.#events.activity(activity);
      },
      failed: (error) => this.#events.failed(error),
    });
    this.#checks.forEach((_, check) => void this.#answer(check));
  }

  #report(): void {
    if (this.#activity) this.#leadership.post({ activity: this.#activity, login: this.#login() });
  }

  async #stopLeading(): Promise<void> {
    const runner = this.#runner;
    this.#runner = this.#activity = undefined;
    this.#answering.clear();
    await runner?.stop();
  }

  #receive(message: Message): void {
    if ('checked' in message) this.#settle(message.checked, message.failure);
    else if ('check' in message) void this.#answer(message.check);
    else if ('wake' in message) this.#runner?.wake(false);
    else if (!this.#runner) this.#follow(message);
  }

  #follow({ activity, login }: Report): void {
    const own = this.#login();
    // Trying the same wrong password from every tab would lock the user out.
    const mayDoBetter =
      activity.phase === 'unauthorized' && !this.#hasTriedOwnLogin && own.proof !== login.proof;
    if (mayDoBetter || (own.isOpaque && own.since > login.since)) this.#leadership.takeOver();
    else this.#events.activity(activity);
  }

  async #answer(check: string): Promise<void> {
    const runner = this.#runner;
    if (!runner || this.#answering.has(check)) return;
    this.#answering.add(check);
    const failure = await runner.check().then(
      () => undefined,
      ({ name, message, status }: SetteeError) => ({ name, message, status }),
    );
    if (runner !== this.#runner) return;
    this.#answering.delete(check);
    this.#leadership.post({ checked: check, failure });
    this.#settle(check, failure);
  }

  #settle(check: string, failure: Failure | undefined): void {
    this.#checks.get(check)?.(failure);
    this.#checks.delete(check);
  }
}
