// Keeps a Y.Doc and the deltas of an item in step, and decides when to write, to merge and to copy.
import * as Y from 'yjs';
import { checkFlag } from '../common/checks.js';
import { storageRetryDelay, unref } from '../common/delays.js';
import { SetteeError, badRequest, hasName } from '../common/errors.js';
import { knownOptions } from '../common/known-options.js';
import { Listeners } from '../common/listeners.js';
import { onPageLeave } from '../common/page.js';
import { coalesce } from '../common/queues.js';
import type { Copy } from './copy.js';
import { type Deltas, isUnsent } from './deltas.js';
import type { Update } from './encoding.js';
import { Merger, replay } from './merger.js';
import { Reader } from './reader.js';
import { Writer } from './writer.js';

/** Where a provider stands. It is a new object whenever something in it changes. */
export interface ProviderStatus {
  /** Whether the document has edits that are not yet stored on this device. */
  readonly unsaved: boolean;
  /** Why it cannot store or show everything. Edits stay in the document, and the provider tries again. */
  readonly error: Error | undefined;
  /** The scope that the item is in. The provider follows a move. */
  readonly scope: string;
  /** Whether the provider or its database is closed. */
  readonly closed: boolean;
}

/** The least time between two writes, in milliseconds. */
const WRITE_INTERVAL = 100;
/** A pause this long after this device's edit is the time to copy and to shrink. */
const OWN_PAUSE = 2000;
/** After anyone else's edit, its author has the first turn. */
const OTHERS_PAUSE = 8000;
/** Editing without a pause puts those off for no longer than this. */
const LONGEST_WAIT = 30_000;

type Task = 'write' | 'read' | 'upkeep';

/** Stores a `Y.Doc` in an item, and applies what other tabs and devices store there. It is the origin of those updates. */
export class Provider {
  /** @internal Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'Provider';
  readonly #deltas: Deltas;
  readonly #copy: Copy | undefined;
  readonly #isReadOnly: boolean;
  readonly #reader: Reader;
  readonly #writer: Writer;
  readonly #merger: Merger;
  readonly #listeners = new Listeners<ProviderStatus>();
  readonly #errors: Partial<Record<Task, Error>> = {};
  readonly #timers: Partial<Record<Task, ReturnType<typeof setTimeout>>> = {};
  readonly #failures = { write: 0, read: 0 };
  readonly #releases: (() => void)[] = [];
  #status: ProviderStatus;
  #isClosed = false;
  #closing: Promise<void> | undefined;
  #nextWrite = 0;
  #busySince: number | undefined;
  #upkeep: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(
    /** The document that was connected. */
    readonly doc: Y.Doc,
    deltas: Deltas,
    copy: Copy | undefined,
    isReadOnly: boolean,
  ) {
    this.#deltas = deltas;
    this.#copy = copy;
    this.#isReadOnly = isReadOnly;
    this.#reader = new Reader(deltas, doc, this);
    this.#writer = new Writer(deltas);
    this.#merger = new Merger(deltas, doc);
    this.#status = { unsaved: false, error: undefined, scope: deltas.scope, closed: false };
  }

  /** Whether all edits are stored, and why not. */
  get status(): ProviderStatus {
    return this.#status;
  }

  /** Calls `listener` with the status, at once and whenever it changes. Returns a function that ends that. */
  readonly subscribeStatus = (listener: (status: ProviderStatus) => void): (() => void) => {
    if (typeof listener !== 'function') throw badRequest('`subscribeStatus` takes a function.');
    return this.#listeners.add(listener, this.#status);
  };

  /**
   * Resolves when every edit so far is stored on this device with its `copy`, and the document shows all that the device
   * has. It rejects if an edit could not be stored.
   */
  async flush(): Promise<void> {
    if (this.#isClosed) {
      if (!this.#writer.hasUnsaved) return;
      throw this.#errors.write ?? badRequest('The provider was closed before it stored its last edits.');
    }
    await this.#write();
    // What is stored stays so, and the status tells of a failure to read.
    await this.#read().catch(() => {});
    await this.#maintain(() => this.#updateCopy());
  }

  /** Merges all that is stored into one record, without the deleted content. The next push replaces the server's with it. */
  async compact(): Promise<void> {
    await this.flush();
    if (this.#isClosed || this.#isReadOnly)
      throw badRequest('A provider that is closed or read-only cannot compact.');
    await this.#maintain(() => this.#read().then(() => this.#merger.mergeAll()));
  }

  /** Flushes, and then lets go of the document. If the edits cannot be stored, this rejects and the provider stays open, unless `discard` is set. */
  async close(options?: { discard?: boolean }): Promise<void> {
    const { discard = false } = knownOptions(options, { discard: true }, '`close`');
    checkFlag(discard, 'discard');
    if (this.#isClosed) return;
    try {
      await (this.#closing ??= this.#finish().finally(() => (this.#closing = undefined)));
    } catch (error) {
      if (!discard) throw error;
      this.#release();
    }
  }

  /** @internal Loads the document, unless `check` fails. What the document held before is stored. */
  async start(check: () => Promise<void>): Promise<void> {
    let [isLoaded, isOutdated] = [false, false];
    const changed = () => (isLoaded ? this.#readSoon() : void (isOutdated = true));
    this.#releases.push(
      this.#deltas.connection.observe({
        changed: (report) => void (this.#deltas.isTouchedBy(report) && changed()),
        lost: changed,
        unsaved: () => (this.#writer.hasUnsaved ? this.#deltas.address : undefined),
        finish: () => (this.#writer.hasUnsaved || this.#writer.hasWritten ? this.flush() : undefined),
        closing: (fault) => this.#databaseCloses(fault),
      }),
    );
    try {
      const applyAll = await this.#reader.read(() => []);
      await check();
      if (this.#isClosed) throw new SetteeError('database_closed', 'The database was closed.');
      const hasOwn = this.doc.store.clients.size > 0 && !this.#isReadOnly;
      const own = hasOwn && Y.encodeStateAsUpdate(this.doc);
      this.#watch();
      const stored = applyAll();
      if (own) this.#takeOver(own, stored);
    } catch (error) {
      this.#release();
      throw error;
    }
    isLoaded = true;
    if (isOutdated) changed();
    if (!this.#writer.hasUnsaved) this.#restAfter(OTHERS_PAUSE);
    this.#report();
  }

  /** Queues what the document had and the item lacks. */
  #takeOver(own: Uint8Array, stored: Update[]): void {
    const doc = replay(stored, this.doc);
    doc.on('update', (update) => this.#edited(update));
    Y.applyUpdate(doc, own);
  }

  #watch(): void {
    const updated = (update: Uint8Array, origin: unknown, _: Y.Doc, transaction: Y.Transaction) => {
      this.#merger.noteDeletions(transaction);
      this.#copy?.noteChange();
      if (origin !== this && !this.#isReadOnly) this.#edited(update);
      else this.#restAfter(OTHERS_PAUSE);
    };
    // Nobody is left to hear of a failure, but the status.
    const destroyed = () => void this.close({ discard: true });
    this.doc.on('update', updated);
    this.doc.on('destroy', destroyed);
    this.#releases.push(() => {
      this.doc.off('update', updated);
      this.doc.off('destroy', destroyed);
    });
    if (typeof document === 'undefined' || this.#isReadOnly) return;
    const leave = ({ type }: Event) => {
      if (type === 'visibilitychange' && document.visibilityState !== 'hidden') return;
      this.#store(true)
        .then(() => (this.#writer.hasWritten ? this.flush() : undefined))
        .catch(() => {});
    };
    this.#releases.push(onPageLeave(leave));
  }

  #edited(update: Uint8Array): void {
    this.#writer.add(update);
    if (this.#timers.write === undefined)
      this.#after('write', this.#nextWrite - performance.now(), this.#write);
    this.#restAfter(OWN_PAUSE);
    this.#report();
  }

  /** A failure of the task is in the status. */
  #after(task: Task, delay: number, run: () => Promise<unknown>): void {
    clearTimeout(this.#timers[task]);
    if (this.#isClosed) return;
    const timer = setTimeout(
      () => {
        this.#timers[task] = undefined;
        run().catch(() => {});
      },
      Math.max(delay, 0),
    );
    this.#timers[task] = timer;
    // Only edits that wait to be stored keep a Node process alive.
    if (task !== 'write' || this.#errors.write) unref(timer);
  }

  /** Reports how it went, and after a failure tries again. */
  async #attempt(task: 'write' | 'read', work: Promise<void>, retry: () => Promise<void>): Promise<void> {
    try {
      await work;
      [this.#errors[task], this.#failures[task]] = [undefined, 0];
    } catch (error) {
      this.#errors[task] = error as Error;
      if (!hasName(error, 'erased')) this.#after(task, storageRetryDelay(++this.#failures[task]), retry);
      throw error;
    } finally {
      this.#report();
    }
  }

  #store(isLeaving: boolean): Promise<void> {
    this.#nextWrite = performance.now() + WRITE_INTERVAL;
    return this.#attempt('write', this.#writer.write(isLeaving), this.#write);
  }

  readonly #write = coalesce(async () => {
    if (this.#isClosed || !(this.#writer.hasUnsaved || this.#errors.write)) return;
    await this.#store(false);
    this.#mergeSoon().catch(() => {});
  });

  readonly #read = coalesce(async (): Promise<void> => {
    const show = async () => {
      const applyAll = await this.#reader.read(() => this.#writer.spans);
      if (!this.#isClosed) applyAll();
    };
    if (!this.#isClosed) await this.#attempt('read', show(), this.#read);
  });

  #readSoon(): void {
    this.#read().catch(() => {});
    // Two copies that were made at once may have merged into a wrong one.
    if (this.#copy && this.#timers.upkeep === undefined) this.#restAfter(OTHERS_PAUSE);
  }

  /** Runs one piece of upkeep after another. */
  #maintain(work: () => Promise<void>): Promise<void> {
    const done = this.#upkeep.then(() => (this.#isClosed ? undefined : work()));
    this.#upkeep = done.catch(() => {});
    return done;
  }

  /** A merge that the engine cannot store loses nothing, and the next write tries again. */
  async #merge(merge: () => Promise<unknown>): Promise<void> {
    try {
      await this.#read();
      if (this.#writer.hasWritten) await merge();
    } catch (error) {
      if (error instanceof SetteeError) return;
      this.#errors.upkeep = error as Error;
      this.#report();
    }
  }

  readonly #mergeSoon = coalesce(() => this.#maintain(() => this.#merge(() => this.#merger.mergeMany())));

  async #updateCopy(): Promise<void> {
    try {
      // A document that has parted from the item would make a wrong copy.
      if (!this.#errors.write && !this.#errors.read && !this.#reader.fault) await this.#copy?.update();
      this.#errors.upkeep = undefined;
    } catch (error) {
      if (!this.#isClosed) throw (this.#errors.upkeep = error as Error);
    } finally {
      this.#report();
    }
  }

  #restAfter(pause: number): void {
    if (this.#isReadOnly) return;
    const now = performance.now();
    const latest = (this.#busySince ??= now) + LONGEST_WAIT;
    // Devices that would all rest at once seldom do.
    this.#after('upkeep', Math.min(pause * (1 + Math.random() / 2), latest - now), () => this.#rest(false));
  }

  #rest(isLeaving: boolean): Promise<void> {
    this.#busySince = undefined;
    return this.#maintain(async () => {
      await this.#merge(() => this.#writer.rest());
      await this.#merge(() => this.#merger.mergeMany());
      await this.#merge(() => this.#merger.shrink(isLeaving));
      await this.#updateCopy();
    });
  }

  async #finish(): Promise<void> {
    const store = () =>
      this.#store(true).catch((error: unknown) => {
        if (this.#writer.hasUnsaved) throw error;
      });
    await store();
    // A copy that fails is in the status. The edits themselves are safe.
    await this.#rest(true).catch(() => {});
    while (this.#writer.hasUnsaved && !this.#isClosed) await store();
    this.#release();
  }

  async #databaseCloses(fault: SetteeError | undefined): Promise<void> {
    // A note of the editing's end would be all that a sign-out finds unsent, and would keep the database on the device.
    const isAllSent = !this.#writer.hasUnsaved && !this.#deltas.all.some(isUnsent);
    const stored = this.#store(!(isAllSent && hasName(fault, 'signed_out'))).catch(() => {});
    this.#release();
    await stored;
    this.#errors.write = fault ?? (this.#writer.hasUnsaved ? this.#errors.write : undefined);
    this.#report();
  }

  #release(): void {
    this.#isClosed = true;
    for (const release of this.#releases.splice(0)) release();
    for (const timer of Object.values(this.#timers)) clearTimeout(timer);
    this.#report();
  }

  #report(): void {
    const [last, { write, read, upkeep }] = [this.#status, this.#errors];
    const found = write ?? read ?? this.#reader.fault ?? upkeep;
    const error = found?.message === last.error?.message ? last.error : found;
    const status = {
      unsaved: this.#writer.hasUnsaved,
      error,
      scope: this.#deltas.scope,
      closed: this.#isClosed,
    };
    if (Object.entries(status).every(([name, value]) => value === last[name as keyof ProviderStatus])) return;
    this.#status = status;
    this.#listeners.tell(() => this.#status);
  }
}
