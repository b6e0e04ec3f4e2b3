// Keeps indexes up to date: at once when a query needs it, and otherwise in the background.
import { OVERTAKEN, SetteeError, callListener, hasName } from '../common/errors.js';
import { KeyedQueue, coalesce } from '../common/queues.js';
import { ViewError } from '../common/view-error.js';
import type { Engine } from '../generated/engine.js';
import type { CommitReport } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import type { IndexStatus } from '../types/queries.js';
import type { Catalog } from './catalog.js';
import type { QuerySettings } from './definitions.js';
import type { Index } from './index-code.js';

/** Writes that come within this long are indexed together. */
const GATHER_MILLISECONDS = 100;
/** Summaries wait for this long a lull, since each large batch of a pull would discard them. */
const LULL_MILLISECONDS = 1000;

/** In a database with a higher sequence number, building an index is too much to do again for one snapshot. */
const SMALL_SEQ = 1000;

type Timer = ReturnType<typeof setTimeout> | undefined;

export class Indexer {
  readonly #connection: Connection;
  readonly #catalog: Catalog;
  readonly #settings: QuerySettings;
  /** For a pinned connection, whose indexes catch up only in memory: the indexer that stores them. */
  readonly #origin: Indexer | undefined;
  readonly #steps: KeyedQueue;
  /** The definitions of the indexes that a snapshot has found behind. */
  readonly #neededBySnapshots = new Set<string>();
  /** The background leaves these alone until a query has succeeded, or it would fail over and over. */
  readonly #failing = new WeakSet<Index>();
  readonly #warned = new WeakSet<Index>();
  readonly #audited = new WeakSet<Index>();
  /** Those whose source has changed since the last pass, and since the last that summarised. */
  readonly #behind = new Set<Index>();
  readonly #unsummarised = new Set<Index>();
  #gathering: Timer;
  #lull: Timer;
  #isFollowing = false;

  constructor(connection: Connection, catalog: Catalog, settings: QuerySettings, origin?: Indexer) {
    this.#connection = connection;
    this.#catalog = catalog;
    this.#settings = origin ? { ...settings, inBackground: false } : settings;
    this.#origin = origin;
    this.#steps = origin ? origin.#steps : new KeyedQueue();
    if (origin) return;
    // Whatever stops this will stop the app's own calls too, and be reported there.
    const tidying = setTimeout(() => void this.reclaim(false).catch(() => {}), GATHER_MILLISECONDS);
    connection.observe({ closing: () => [tidying, this.#gathering, this.#lull].forEach(clearTimeout) });
    if (settings.indexes.length > 0 || settings.designDocuments) this.#start(catalog.runnable);
  }

  /** Takes in what `createIndex` and `deleteIndex` have done, in any tab. */
  async refresh(): Promise<void> {
    const created = await this.#catalog.refresh();
    if (created.length === 0) return;
    if (this.#origin) await this.#origin.refresh();
    else this.#start(created);
  }

  /** Resolves to a sequence number that the index has reached, no lower than the latest at the call. */
  async catchUp(index: Index, summarise = true, thorough = false): Promise<number> {
    const { update_seq } = await this.#connection.call((engine) => engine.info());
    if (this.#origin) await this.#origin.#catchUpForSnapshot(index, update_seq);
    await this.#advance(index, update_seq, summarise, thorough);
    if (this.#failing.delete(index)) this.#schedule([index]);
    return update_seq;
  }

  /** Leaves the next snapshot little or nothing to do for the indexes that earlier ones needed of these sources. */
  async prepareSnapshot(sources: (string | undefined)[]): Promise<void> {
    for (const index of this.#catalog.runnable)
      if (this.#neededBySnapshots.has(index.definition) && sources.includes(index.identity.collection))
        // The read that needs it meets the fault.
        await this.catchUp(index).catch(() => {});
  }

  async #catchUpForSnapshot(index: Index, seq: number): Promise<void> {
    const isFirst = !this.#neededBySnapshots.has(index.definition);
    await this.catchUp(index);
    this.#neededBySnapshots.add(index.definition);
    if (isFirst && seq > SMALL_SEQ) throw new SetteeError(OVERTAKEN, 'A later snapshot has the index.');
  }

  /** Catches up with nobody waiting. A fault of the view's own is reported; the next query meets any other. */
  async catchUpQuietly(index: Index, summarise = true): Promise<void> {
    if (this.#origin) return this.#origin.catchUpQuietly(index, summarise);
    try {
      await this.catchUp(index, summarise, summarise);
    } catch (error) {
      this.#failing.add(index);
      if (error instanceof ViewError) this.#report(index, error);
    }
  }

  /** Finishes the audit that a query of a versioned view did not wait for, if the background will not. */
  finishAudit(index: Index): void {
    if (this.#origin) return this.#origin.finishAudit(index);
    if (this.#settings.inBackground || this.#audited.has(index) || !index.isVersioned) return;
    this.#audited.add(index);
    void this.catchUpQuietly(index);
  }

  /** Does the work that a search did not wait for, if the background will not. */
  follow(index: Index): void {
    if (!this.#settings.inBackground) void this.catchUpQuietly(index);
  }

  /** Has each search index drop the words that nothing has any more. */
  async compact(): Promise<void> {
    for (const index of this.#catalog.runnable) {
      if (!index.packed) continue;
      await this.catchUp(index);
      await this.#steps.enqueue(index.definition, async () => index.packed?.compact(this.#connection));
    }
  }

  /** Makes a call that may run an index's functions, and fails with what they threw. */
  async run<T>(index: Index, call: (engine: Engine) => Promise<T>): Promise<T> {
    try {
      return await this.#connection.call(call);
    } catch (error) {
      throw (hasName(error, 'view_error') && index.failure) || error;
    }
  }

  async status(): Promise<IndexStatus[]> {
    await this.refresh();
    const indexes = this.#catalog.runnable;
    const states = await this.#connection.rows<{ rows: number; seq: number; latest: number }>((engine) =>
      engine.indexStatus(indexes),
    );
    return states.map(({ rows, seq, latest }, position) => {
      const { name, collection, fields, crossing, packed } = (indexes[position] as Index).identity;
      return {
        name,
        ...(collection !== undefined && { collection }),
        ...(crossing && { scopes: '*' as const }),
        type: packed ? 'search' : fields ? 'index' : 'view',
        rows,
        progress: seq < latest ? seq / latest : 1,
      };
    });
  }

  async reclaim(atOnce: boolean): Promise<void> {
    await this.refresh();
    const defined = await this.#catalog.defined();
    const kept = [...defined, ...this.#catalog.crossings.beside(defined)];
    await this.#connection.call((engine) => engine.reclaimIndexes(kept, atOnce));
  }

  async #advance(index: Index, seq: number, summarise: boolean, thorough: boolean): Promise<void> {
    const step = () =>
      index.packed?.advance(this.#connection, summarise) ??
      this.run(index, (engine) => engine.advanceIndex(index, seq, summarise, thorough));
    for (let hasMore = true; hasMore;) {
      if (index.parent) await this.#advance(index.parent, seq, true, thorough);
      // One step at a time, so that calls which overlap share the work and do not repeat it.
      hasMore = await this.#steps.enqueue(index.definition, step);
      if (!this.#origin) index.skipped.forEach((error) => this.#report(index, error));
      index.skipped.clear();
    }
  }

  #report(index: Index, error: ViewError): void {
    const { onViewError } = this.#settings;
    if (onViewError) callListener(onViewError, error);
    else if (!this.#warned.has(index)) console.error(error);
    this.#warned.add(index);
  }

  /** Commits are reported only while something follows them, so a database with no index does not. */
  #start(indexes: Index[]): void {
    if (this.#settings.inBackground && !this.#isFollowing) {
      const changed = (report: CommitReport) =>
        this.#schedule(
          this.#catalog.runnable.filter(({ identity }) => report.touchesSource(identity.collection)),
        );
      this.#connection.observe({ changed, isBackground: true, closing() {} });
      this.#isFollowing = true;
    }
    this.#schedule(indexes);
  }

  #schedule(indexes: Index[]): void {
    if (!this.#settings.inBackground || indexes.length === 0) return;
    for (const index of indexes) {
      this.#behind.add(index);
      this.#unsummarised.add(index);
    }
    this.#gathering ??= setTimeout(() => {
      this.#gathering = undefined;
      void this.#follow();
    }, GATHER_MILLISECONDS);
    clearTimeout(this.#lull);
    this.#lull = setTimeout(() => void this.#pass(true), LULL_MILLISECONDS);
  }

  readonly #follow = coalesce(() => this.#pass(false));

  async #pass(summarise: boolean): Promise<void> {
    // What another tab has deleted must not be built again. The app's own calls meet any fault.
    if (this.#catalog.hasCreated) await this.refresh().catch(() => {});
    const waiting = summarise ? this.#unsummarised : this.#behind;
    const due = this.#catalog.runnable.filter((index) => waiting.has(index));
    waiting.clear();
    for (const index of due) if (!this.#failing.has(index)) await this.catchUpQuietly(index, summarise);
  }
}
