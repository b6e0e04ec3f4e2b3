// Runs a live sync with a server under the right login: with the tabs that have the same, and not beside another.
import { SetteeError } from '../common/errors.js';
import { hasWebLocks } from '../common/web-locks.js';
import type { Client, Destination } from '../couch/client.js';
import { isLoginHeader } from '../couch/login.js';
import { type Activity, type Replication, addressOf } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';
import type { Driver, DriverEvents } from './driver.js';
import { LocalDriver } from './local-driver.js';
import { type ClaimChannel, type LoginClaim, areRivals, isNewer, openClaims, stamp } from './login-claims.js';
import type { SyncPlan } from './options.js';
import { SharedDriver, type SharedLogin } from './shared-driver.js';

interface LoginSetup {
  connection: Connection;
  client: Client;
  plan: SyncPlan;
  sharedName: string | undefined;
  replication: Replication;
  events: DriverEvents;
}

/** Unnamed logins count as one user's here, since a token changes each time that it is renewed. */
function userOf({ login }: Destination): string {
  return login.kind === 'unnamed' ? login.kind : login.identity;
}

export class LoginDriver implements Driver {
  readonly #setup: LoginSetup;
  readonly #canShare: boolean;
  readonly #claims: ClaimChannel | undefined;
  #destination: Destination | undefined;
  #stamp = stamp();
  #isClaimed = false;
  #phase: Activity['phase'] = 'connecting';
  /** Absent while it finds out whose login it has. */
  #running: { driver: Driver; group: string | undefined } | undefined;
  #identifying: Promise<void> | undefined;
  #stopping: Promise<unknown> = Promise.resolve();
  #isStopped = false;
  /** Ends the checks that wait for a driver. */
  #started = () => {};
  #starting = Promise.resolve();

  constructor(setup: LoginSetup) {
    const { connection, client, plan, sharedName } = (this.#setup = setup);
    // Processes each keep their own connection to the server, since they have no limit on those.
    const isAmongTabs = connection.sharedName !== undefined && !connection.backend?.processes;
    this.#canShare = sharedName !== undefined && isAmongTabs && hasWebLocks();
    this.#claims = plan.pushes ? openClaims(connection, (claim) => this.#hear(claim)) : undefined;
    client.watch((destination) => this.#adopt(destination));
    if (this.#canShare) this.#identify(false);
    else this.#start();
  }

  async check(): Promise<void> {
    while (!this.#isStopped) {
      const running = this.#running;
      await (running ? running.driver.check() : this.#starting);
      if (running && running === this.#running) return;
    }
  }

  wake(insist: boolean): void {
    if (!insist) return this.#running?.driver.wake(false);
    [this.#stamp, this.#isClaimed] = [stamp(), false];
    if (this.#canShare) this.#identify(false, () => this.#running?.driver.wake(true));
    else this.#running?.driver.wake(true);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#claims?.close();
    this.#pause();
    this.#started();
    await this.#stopping;
  }

  /** Sends nothing until it knows the login. If that fails, the sync runs by itself, and reports why. */
  #identify(isFresh: boolean, then?: () => void): void {
    this.#pause();
    const finish = () => {
      if (this.#identifying !== identifying || this.#isStopped) return;
      this.#identifying = undefined;
      this.#start();
      then?.();
    };
    const identifying: Promise<void> = this.#setup.client.destination({ isFresh }).then(finish, finish);
    this.#identifying = identifying;
  }

  #pause(): void {
    if (this.#running)
      this.#stopping = Promise.all([this.#stopping, this.#running.driver.stop()]).then(() => {});
    if (!this.#identifying) this.#starting = new Promise((resolve) => (this.#started = resolve));
    this.#running = undefined;
  }

  #start(): void {
    const { connection, replication, events } = this.#setup;
    const [group, destination] = [this.#group(), this.#destination];
    const relay: DriverEvents = { ...events, activity: (activity) => this.#note(activity) };
    const driver =
      group && destination
        ? new SharedDriver(group, connection.openChannel(group), replication, relay, () =>
            this.#sharedLogin(this.#destination ?? destination),
          )
        : new LocalDriver(replication, relay);
    this.#running = { driver, group };
    this.#started();
  }

  #group(): string | undefined {
    const { connection, plan, sharedName } = this.#setup;
    if (!this.#canShare || !this.#destination) return undefined;
    const headers = [...this.#destination.login.headers].filter((header) => !isLoginHeader(header));
    const sameness = [sharedName, userOf(this.#destination), headers, !plan.options.fetch];
    return `settee:${connection.sharedName}:${addressOf(connection.salt + JSON.stringify(sameness))}`;
  }

  #sharedLogin({ login }: Destination): SharedLogin {
    return {
      since: this.#stamp.since,
      proof: addressOf(JSON.stringify([...login.headers])),
      // The app's own `fetch` may add any login.
      isOpaque: login.kind === 'unnamed' || (login.kind === 'ambient' && !!this.#setup.plan.options.fetch),
    };
  }

  #adopt(destination: Destination): void {
    if (this.#isStopped) return;
    const last = this.#destination;
    this.#destination = destination;
    if (last && userOf(last) !== userOf(destination)) [this.#stamp, this.#isClaimed] = [stamp(), false];
    if (last?.url !== destination.url) this.#isClaimed = false;
    // A page that sends no credentials may have no login at all, and must not stop one that has.
    if (destination.login.kind !== 'ambient' && !this.#isClaimed) this.#announce();
    if (!this.#running || this.#running.group === this.#group()) return;
    this.#setup.client.repeatDestination();
    this.#identify(false);
  }

  #note(activity: Activity): void {
    this.#phase = activity.phase;
    if (!this.#isClaimed && (activity.phase === 'pulling' || activity.phase === 'listening'))
      this.#announce();
    this.#setup.events.activity(activity);
  }

  #claim(): LoginClaim | undefined {
    if (!this.#destination || this.#isStopped) return undefined;
    const [address, identity] = [
      addressOf(this.#destination.url),
      addressOf(this.#destination.login.identity),
    ];
    return { ...this.#stamp, address, identity, settings: this.#setup.plan.settings, group: this.#group() };
  }

  #announce(): void {
    const claim = this.#claim();
    this.#isClaimed = claim !== undefined;
    if (claim) this.#claims?.post(claim);
  }

  #hear(rival: LoginClaim): void {
    const own = this.#claim();
    if (!own || !areRivals(own, rival)) return;
    if (isNewer(own, rival)) {
      if (this.#isClaimed) this.#announce();
    } else if (this.#destination?.login.kind === 'ambient' && this.#phase === 'unauthorized') {
      // It sends nothing as it is. A cookie that comes later is the newer login.
      [this.#stamp, this.#isClaimed] = [stamp(), false];
    } else {
      // The app's `auth` function may give the new login here too.
      this.#identify(true, () => this.#yieldTo(rival));
    }
  }

  #yieldTo(rival: LoginClaim): void {
    const own = this.#claim();
    if (!own || !areRivals(own, rival) || isNewer(own, rival)) return;
    const message = 'Another login now syncs this database with this server, so this sync has stopped.';
    this.#setup.events.failed(new SetteeError('login_changed', message));
  }
}
