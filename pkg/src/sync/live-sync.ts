import { SetteeError } from '../common/errors.js';
import { Listeners } from '../common/listeners.js';
import { coalesce } from '../common/queues.js';
import type { Activity, Counter, Replication } from '../generated/engine.js';
import type { Connection, Observer } from '../runtime/connection.js';
import type { Auth, LiveSyncOptions, SyncStatus } from '../types/sync.js';
import type { Driver, DriverEvents } from './driver.js';
import { LocalDriver } from './local-driver.js';
import { LoginDriver } from './login-driver.js';
import { type SyncPlan, planLive } from './options.js';
import { type Peer, type PeerHandle, resolvePeer } from './peer.js';
import { logRefusals } from './refusal-log.js';
import { NO_ACTIVITY, isSameStatus, isStuck, statusOf } from './status.js';

/** A live sync. It retries until it is stopped, and the tabs of one origin share its connection. */
export class Sync {
  /** @internal */
  readonly [Symbol.toStringTag] = 'Sync';
  readonly #connection: Connection;
  readonly #peer: PeerHandle;
  readonly #replication: Replication;
  readonly #counter: Counter;
  readonly #driver: Driver;
  readonly #pushes: boolean;
  readonly #listeners = new Listeners<SyncStatus>();
  readonly #ending = new AbortController();
  readonly #count = coalesce(() => this.#recount());
  /** The count that was last asked for. */
  #counting: Promise<void> | undefined;
  #hasCountFailed = false;
  #activity: Activity = NO_ACTIVITY;
  #status = statusOf(NO_ACTIVITY, { pending: 0, excluded: 0, refused: 0 });
  #stopped: Promise<void> | undefined;

  /** @internal */
  constructor(connection: Connection, peer: Peer, options: LiveSyncOptions) {
    this.#connection = connection;
    const plan = planLive(options, connection, peer);
    this.#peer = resolvePeer(connection, peer, plan);
    this.#replication = this.#peer.replicate();
    this.#counter = connection.use((engine) => engine.counter(plan.settings, plan.filter, true));
    this.#pushes = plan.pushes;
    this.#driver = this.#drive(plan);

    const { signal } = this.#ending;
    const observer: Observer = {
      changed: (report) => void ((report.touchesSync || this.#hasCountFailed) && this.#refresh()),
      wrote: () => connection.reported().then(() => this.#counting),
      lost: () => this.#driver.wake(false),
      closing: (fault?: SetteeError) => (this.#stopped ??= this.#end(fault)),
    };
    signal.addEventListener('abort', connection.observe(observer));
    // Pages and workers have these; Node has neither.
    const scope = globalThis as Partial<typeof globalThis>;
    scope.addEventListener?.('online', () => this.#driver.wake(false), { signal });
    scope.document?.addEventListener('visibilitychange', () => document.hidden || this.#driver.wake(false), {
      signal,
    });
    void this.#refresh();
  }

  /** Where the sync stands. It already reflects any write that has resolved. */
  get status(): SyncStatus {
    return this.#status;
  }

  /** Calls `listener` now and at each change of the status. Returns a function that stops it. */
  readonly subscribe = (listener: (status: SyncStatus) => void): (() => void) =>
    this.#listeners.add(listener, this.#status);

  /**
   * Resolves once this device has everything that the server held at the call, and the server has everything from
   * this device. It waits out a bad network. It rejects as `refused`, `unauthorized`, `not_found`, `wrong_key` or `stopped`,
   * or with the error that stopped the sync.
   */
  async settled(): Promise<void> {
    await this.#refresh();
    const hadUnsent = this.#status.pending > 0;
    await this.#catchUp();
    // The push may have crossed another device's, and what that left to merge shows only in a second look.
    if (hadUnsent && this.#pushes) await this.#catchUp();
    const { refused } = this.#status;
    if (refused > 0)
      throw new SetteeError(
        'refused',
        `The server has refused ${refused} of this device's documents or items. See \`db.refused()\`.`,
      );
  }

  /** Tries again now, with new credentials if they are given. An `auth` function is asked afresh. */
  resume(auth?: Auth): void {
    const mayDiffer = this.#peer.client?.reset(auth) ?? false;
    if (!this.#stopped) this.#driver.wake(mayDiffer || this.#status.state === 'unauthorized');
  }

  /** Ends the sync. What is unsent stays so, for the next one. */
  stop(): Promise<void> {
    return (this.#stopped ??= this.#end(undefined));
  }

  async #catchUp(): Promise<void> {
    if (!this.#stopped) await this.#driver.check();
    // Another tab may have done the work.
    if (!this.#stopped) this.#connection.use((engine) => engine.invalidate());
    await this.#refresh();
    await this.#until(
      (status) => isStuck(status) || (!status.error && (status.pending === 0 || !this.#pushes)),
    );
    if (isStuck(this.#status)) throw this.#status.error as SetteeError;
  }

  #drive(plan: SyncPlan): Driver {
    const events: DriverEvents = {
      activity: (activity) => {
        this.#activity = activity;
        void this.#refresh();
      },
      failed: (error) => void (this.#stopped ??= this.#end(error as SetteeError)),
    };
    const { client, sharedName } = this.#peer;
    const replication = this.#replication;
    return client
      ? new LoginDriver({
          connection: this.#connection,
          client,
          plan,
          sharedName,
          replication,
          events,
        })
      : new LocalDriver(replication, events);
  }

  #refresh(): Promise<void> {
    return (this.#counting = this.#count());
  }

  async #recount(): Promise<void> {
    if (this.#stopped) return;
    // Taken before counting, so that the count is never older than the phase that it is shown with.
    const activity = this.#activity;
    try {
      const tally = await this.#connection.call(() =>
        this.#counter.count(activity.address ?? this.#peer.fixedAddress),
      );
      this.#hasCountFailed = false;
      if (tally.refused !== this.#status.refused)
        await logRefusals(this.#connection, activity.address ?? this.#peer.fixedAddress);
      if (!this.#stopped) this.#publish(statusOf(activity, tally));
    } catch (error) {
      this.#hasCountFailed = true;
      if (!this.#stopped) this.#publish({ ...this.#status, state: 'offline', error: error as SetteeError });
    }
  }

  #publish(status: SyncStatus): void {
    if (isSameStatus(status, this.#status)) return;
    const { state, pending, refused, error } = status;
    if (state !== this.#status.state || error?.name !== this.#status.error?.name)
      this.#connection.log?.({ type: 'status', state, pending, refused, error: error?.name });
    this.#status = status;
    this.#listeners.tell(() => this.#status);
  }

  async #until(isReached: (status: SyncStatus) => boolean): Promise<void> {
    let unsubscribe = () => {};
    const { state, error } = await new Promise<SyncStatus>((resolve) => {
      unsubscribe = this.subscribe((status) => {
        if (status.state === 'stopped' || isReached(status)) resolve(status);
      });
    });
    unsubscribe();
    if (state === 'stopped')
      throw error ?? new SetteeError('stopped', 'The sync was stopped before it had settled.');
  }

  async #end(error: SetteeError | undefined): Promise<void> {
    this.#ending.abort();
    const stopping = this.#driver.stop();
    // After a turn, so that a listener finds the sync stopped already.
    await Promise.resolve();
    this.#publish({ ...this.#status, state: 'stopped', error });
    await stopping;
    this.#replication.free();
    this.#counter.free();
  }
}
