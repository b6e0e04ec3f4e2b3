// The one way into an open engine: it refuses calls after closing, and turns results and errors into JavaScript's.
import { SetteeError, fromEngine, hasName } from '../common/errors.js';
import type { Channel } from '../common/leader-election.js';
import { coalesce } from '../common/queues.js';
import type { Engine, SessionHandle } from '../generated/engine.js';
import type { StorageKind } from '../types/database.js';
import type { ItemAddress } from '../types/items.js';
import type { Log } from '../types/log.js';
import { type ChunkedReply, parseRows } from './chunked-reply.js';
import { CommitReport } from './commit-report.js';
import type { AttachedBackend } from './custom-storage.js';
import type { DatabaseCipher } from './database-cipher.js';
import type { EngineInstance } from './engine-instance.js';
import type { Presence } from './presence.js';

/** Runs a read that may need a server, and again for as long as the server's client says. */
export type FileSource = <T>(read: (session: SessionHandle) => Promise<T>) => Promise<T>;

/** Something that lives as long as the database, unless it ends first. */
export interface Observer {
  /** The database may have changed, here or in another tab. It hears of every commit after it began to observe. */
  changed?: (report: CommitReport, pinned?: Connection | Error) => void;
  /** The app is not waiting for it, so it is no reason for a process to go on running. */
  isBackground?: boolean;
  /**
   * Asks for a connection that stays where the next report ends, or for the reason that there is none. It must close
   * that. Only one observer may ask.
   */
  wantsPin?(): boolean;
  /** With true, it need not hear of the latest commit yet, and will call `reported` itself. */
  defers?(): boolean;
  /** A write resolves only after this, so that no status is behind it. */
  wrote?(): Promise<void>;
  /** The data was deleted from outside, and the database has started again from nothing. */
  lost?(error: SetteeError): void;
  /** The item that it has edits for which are not stored yet. That item is not evicted. */
  unsaved?(): ItemAddress | undefined;
  /** The database is about to close, and waits for this. Calls still work, whereas after `closing` no new one does. */
  finish?(): Promise<void> | undefined;
  /** With a `fault`, the app did not call `close`: the engine has failed, or the user has signed out. */
  closing(fault?: SetteeError): Promise<void> | void;
}

export class Connection {
  /** The servers that files may be fetched from, by URL. */
  readonly fileSources = new Map<string, FileSource>();
  /** Present if it is encrypted on the device. */
  readonly cipher: DatabaseCipher | undefined;
  /** Present if a sign-out in another tab can reach it. */
  presence: Presence | undefined;
  /** Present if the app gave the option `log`. */
  log: Log | undefined;
  /** Let go on closing, so that a database that the app still holds does not keep a failed engine's memory. */
  #engine: Engine | undefined;
  /** Equal for all connections to one stored database. Absent if no other can reach it. */
  readonly sharedName: string | undefined;
  readonly #instance: EngineInstance;
  readonly #unwatchFaults: () => void;
  readonly #observers = new Set<Observer>();
  readonly #running = new Set<Promise<unknown>>();
  #closed: Promise<void> | undefined;
  /** Why it closed by itself, if it did. */
  #closeReason: SetteeError | undefined;
  /** Set by a sign-out. It runs when all calls have ended, and says whether to destroy the database. */
  #lastWord: ((engine: Engine) => Promise<boolean>) | undefined;
  #recovering: Promise<void> | undefined;
  /** The engine keeps no report while nothing observes changes. */
  #isReporting = false;
  /** Resolves once the observers have heard of every commit so far. */
  readonly reported = coalesce(() => this.#report());

  constructor(
    engine: Engine,
    instance: EngineInstance,
    readonly name: string,
    readonly storage: StorageKind,
    /** Present if JavaScript supplies the rows. */
    readonly backend?: AttachedBackend,
    /** Present if this stays at one commit of that connection. What is written to it then stays in memory. */
    readonly origin?: Connection,
  ) {
    this.#engine = engine;
    this.#instance = instance;
    this.cipher = backend?.cipher;
    this.sharedName = storage === 'indexeddb' ? name : backend?.sharedName;
    backend?.watch(() => void (instance.fault ?? this.#engine?.invalidate()));
    if (!origin) engine.watch(() => this.#noticeCommit());
    this.#unwatchFaults = instance.onFault((fault) => {
      this.#closeReason ??= fault;
      // The app hears of it from its calls, and from its own `close`.
      (this.#closed ??= this.#shutDown(false, fault)).catch(() => {});
    });
  }

  #checkOpen(): Engine {
    if (this.origin) this.origin.#checkOpen();
    if (this.#engine && !this.#closed) return this.#engine;
    throw this.#closeReason ?? new SetteeError('database_closed', `The database "${this.name}" is closed.`);
  }

  use<T>(action: (engine: Engine) => T): T {
    const engine = this.#checkOpen();
    try {
      return action(engine);
    } catch (thrown) {
      throw fromEngine(thrown);
    }
  }

  /** Closing waits for the call. */
  async call<T>(action: (engine: Engine) => Promise<T>): Promise<T> {
    if (this.#recovering) await this.#recovering;
    this.backend?.poll();
    const running = this.use(action);
    this.#running.add(running);
    try {
      return await running;
    } catch (thrown) {
      const error = fromEngine(thrown);
      if (hasName(error, 'database_deleted') && !this.#closed && !this.origin)
        this.#recovering ??= this.#recover(error);
      throw error;
    } finally {
      this.#running.delete(running);
    }
  }

  async rows<T>(action: (engine: Engine) => Promise<ChunkedReply>): Promise<T[]> {
    return parseRows(await this.call(action));
  }

  async write<T>(action: (engine: Engine) => Promise<T>): Promise<T> {
    const result = await this.call(action);
    for (const observer of this.#observers) if (observer.wrote) await observer.wrote();
    return result;
  }

  /** Returns a function that ends it. */
  observe(observer: Observer): () => void {
    this.#checkOpen();
    this.#observers.add(observer);
    if (observer.changed && !this.#isReporting && !this.origin) {
      this.use((engine) => engine.setReporting(true));
      this.#isReporting = true;
      // Commits of other tabs that nobody has read yet would otherwise be reported with the next one.
      void this.reported();
    }
    this.#keepAlive();
    return () => (this.#observers.delete(observer), this.#keepAlive());
  }

  unsavedIds(collection: string | undefined, scope: string): Set<string> {
    const items = [...this.#observers].flatMap((observer) => observer.unsaved?.() ?? []);
    return new Set(
      items.flatMap((item) => (item.collection === collection && item.scope === scope ? item.id : [])),
    );
  }

  /** Has the observers make their last writes. */
  finish(): Promise<void>[] {
    return [...this.#observers].flatMap((observer) => observer.finish?.() ?? []);
  }

  close(destroy: boolean): Promise<void> {
    if (destroy) this.#checkOpen();
    return (this.#closed ??= this.#shutDown(destroy, this.#lastWord && this.#closeReason));
  }

  /** Makes the coming `close` a sign-out. */
  signOut(lastWord: (engine: Engine) => Promise<boolean>): void {
    this.#checkOpen();
    if (this.#closeReason) throw this.#closeReason;
    this.#closeReason = new SetteeError('signed_out', `A sign-out has closed the database "${this.name}".`);
    this.#lastWord = lastWord;
  }

  /** Goes into the hash of a lock's or a channel's name, so that an encrypted database's cannot be guessed. */
  get salt(): string {
    return this.cipher?.salt ?? '';
  }

  /** A channel to the other tabs. That of an encrypted database shows nothing to a tab with no key. */
  openChannel(name: string): Channel {
    return this.cipher?.openChannel(name) ?? new BroadcastChannel(name);
  }

  #keepAlive(): void {
    this.backend?.keepAlive(
      [...this.#observers].some((observer) => observer.changed && !observer.isBackground),
    );
  }

  #noticeCommit(): void {
    if (!this.#isReporting) return;
    const following = [...this.#observers].filter((observer) => observer.changed);
    if (following.length === 0 || !following.every((observer) => observer.defers?.())) void this.reported();
  }

  async #report(): Promise<void> {
    let text: string | undefined;
    let pinned: Connection | Error | undefined;
    const asker = [...this.#observers].find((observer) => observer.wantsPin?.());
    const pin = (engine: Engine) =>
      void (pinned = new Connection(engine, this.#instance, this.name, this.storage, undefined, this));
    try {
      const engine = this.#checkOpen();
      this.#isReporting = [...this.#observers].some((observer) => observer.changed !== undefined);
      if (!this.#isReporting) return engine.setReporting(false);
      text = await engine.takeReport(asker && pin);
    } catch (thrown) {
      // Every observer then reads, and meets the fault itself.
      pinned = fromEngine(thrown);
    }
    const report = new CommitReport(text);
    const observers = this.#closed ? [] : [...this.#observers];
    if (pinned instanceof Connection && !observers.includes(asker as Observer)) void pinned.close(false);
    for (const observer of observers) observer.changed?.(report, observer === asker ? pinned : undefined);
  }

  async #recover(loss: SetteeError): Promise<void> {
    try {
      await this.#engine?.recover();
      this.#recovering = undefined;
      for (const observer of [...this.#observers]) observer.lost?.(loss);
    } catch (thrown) {
      this.#recovering = undefined;
      // After any other failure, the next call finds the data missing and tries again.
      const error = fromEngine(thrown);
      if (!hasName(error, 'database_deleted')) return;
      this.#closeReason = error;
      void this.close(false);
    }
  }

  #shutDown(destroy: boolean, fault?: SetteeError): Promise<void> {
    return this.#release(destroy, fault).finally(() => this.presence?.leave());
  }

  async #release(destroy: boolean, fault?: SetteeError): Promise<void> {
    await Promise.allSettled([...this.#observers].map(async (observer) => observer.closing(fault)));
    this.#observers.clear();
    await Promise.allSettled([...this.#running, this.#recovering]);
    try {
      if (this.#lastWord && this.#engine) destroy ||= await this.#lastWord(this.#engine);
      if (!this.origin) await this.#engine?.close(destroy);
    } catch (thrown) {
      await this.backend?.close(false).catch(() => {});
      throw fromEngine(thrown);
    } finally {
      this.#unwatchFaults();
      this.#engine?.free();
      this.#engine = undefined;
    }
    await this.backend?.close(destroy);
  }
}

/** The connection of an open database. Anything else has none. */
export function connectionOf(value: unknown): Connection | undefined {
  const { connection } = Object(value) as { connection?: unknown };
  return connection instanceof Connection ? connection : undefined;
}
