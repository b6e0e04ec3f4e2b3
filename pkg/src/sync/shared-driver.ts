// Lets the tabs and workers of one origin share one live connection.
import { type Failure, type SetteeError, fromFailure } from '../common/errors.js';
import { type Channel, LeaderElection } from '../common/leader-election.js';
import type { Activity, Replication } from '../generated/engine.js';
import type { Driver, DriverEvents } from './driver.js';
import { LocalDriver } from './local-driver.js';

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
  readonly #election: LeaderElection<Message>;
  readonly #events: DriverEvents;
  readonly #login: () => SharedLogin;
  /** This tab's checks that have no answer yet. They are put again to each new leader. */
  readonly #checks = new Map<string, (failure?: Failure) => void>();
  /** The checks that this tab, as leader, is at work on. */
  readonly #answering = new Set<string>();
  #local: LocalDriver | undefined;
  #activity: Activity | undefined;
  #hasTriedOwnLogin = false;

  constructor(
    name: string,
    channel: Channel,
    replication: Replication,
    events: DriverEvents,
    login: () => SharedLogin,
  ) {
    this.#events = events;
    this.#login = login;
    this.#election = new LeaderElection(
      name,
      {
        elected: () => this.#lead(replication),
        deposed: () => void this.#stopLeading(),
        received: (message) => this.#receive(message),
        pinged: () => this.#report(),
        waiting: () => this.#checks.forEach((_, check) => this.#election.post({ check })),
      },
      channel,
    );
    if (login().isOpaque) this.#election.takeOver();
  }

  check(): Promise<void> {
    const check = Math.random().toString(36);
    return new Promise((resolve, reject) => {
      this.#checks.set(check, (failure) => (failure ? reject(fromFailure(failure)) : resolve()));
      if (this.#local) void this.#answer(check);
      else this.#election.post({ check });
    });
  }

  wake(insist: boolean): void {
    if (this.#local) this.#local.wake(insist);
    else if (insist) this.#election.takeOver();
    else this.#election.post({ wake: true });
  }

  async stop(): Promise<void> {
    this.#election.close();
    this.#checks.forEach((settle) => settle());
    await this.#stopLeading();
  }

  #lead(replication: Replication): void {
    this.#hasTriedOwnLogin = true;
    this.#local = new LocalDriver(replication, {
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
    if (this.#activity) this.#election.post({ activity: this.#activity, login: this.#login() });
  }

  async #stopLeading(): Promise<void> {
    const local = this.#local;
    this.#local = this.#activity = undefined;
    this.#answering.clear();
    await local?.stop();
  }

  #receive(message: Message): void {
    if ('checked' in message) this.#settle(message.checked, message.failure);
    else if ('check' in message) void this.#answer(message.check);
    else if ('wake' in message) this.#local?.wake(false);
    else if (!this.#local) this.#follow(message);
  }

  #follow({ activity, login }: Report): void {
    const own = this.#login();
    // Trying the same wrong password from every tab would lock the user out.
    const mayDoBetter =
      activity.phase === 'unauthorized' && !this.#hasTriedOwnLogin && own.proof !== login.proof;
    if (mayDoBetter || (own.isOpaque && own.since > login.since)) this.#election.takeOver();
    else this.#events.activity(activity);
  }

  async #answer(check: string): Promise<void> {
    const local = this.#local;
    if (!local || this.#answering.has(check)) return;
    this.#answering.add(check);
    const failure = await local.check().then(
      () => undefined,
      ({ name, message, status }: SetteeError) => ({ name, message, status }),
    );
    if (local !== this.#local) return;
    this.#answering.delete(check);
    this.#election.post({ checked: check, failure });
    this.#settle(check, failure);
  }

  #settle(check: string, failure: Failure | undefined): void {
    this.#checks.get(check)?.(failure);
    this.#checks.delete(check);
  }
}
