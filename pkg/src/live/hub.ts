// Tells all the live reads of a database what has changed, in rounds. What they have in common is read once a round.
import { OVERTAKEN, SetteeError } from '../common/errors.js';
import { coalesce } from '../common/queues.js';
import type { Queries } from '../query/queries.js';
import type { CommitReport } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import { type Change, type Readable, Snapshot, type Source } from './snapshot.js';

/** After a round that changed nobody's rows, commits gather for this long, so that a stream of them shares the cost. */
const REST_MILLISECONDS = 8;
/** With more changes than this for each read of a source, reading afresh is the cheaper way. */
const CHANGES_PER_READ = 500;
const MAX_CHANGES = 10_000;

/** The commits between one snapshot and the next. */
export interface Round {
  reports: CommitReport[];
  /** Lacks the sources that were not touched, that nobody follows, or of which too little is known. */
  changes: Map<Source, Change[] | undefined>;
}

export interface Follower {
  /** Present if it reads snapshots: the sources whose changes it wants to see. */
  readonly sources?: Iterable<Source>;
  /** Returns whether any of its rows may have changed. */
  advance(round: Round): boolean;
  closing(fault?: SetteeError): void;
}

/** A snapshot, or why none could be taken. */
type Pin = Snapshot | Error | undefined;

const hubs = new WeakMap<Connection, Hub>();

export function hubOf(connection: Connection): Hub {
  return hubs.get(connection) as Hub;
}

function release(pin: Pin): void {
  if (pin instanceof Snapshot) pin.release();
}

export class Hub {
  readonly #connection: Connection;
  readonly #open: (pinned: Connection) => Readable;
  readonly #followers = new Set<Follower>();
  /** How many of them read snapshots, and how many wait for a new one. */
  #pinning = 0;
  #waiting = 0;
  #unobserve: (() => void) | undefined;
  /** Where the last round ended. */
  #current: Pin;
  /** Where the next round will end, the reports up to there, and those since. */
  #next: Pin;
  #due: CommitReport[] = [];
  #later: CommitReport[] = [];
  #restsUntil = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    connection: Connection,
    readonly queries: Queries,
    open: (pinned: Connection) => Readable,
  ) {
    this.#connection = connection;
    this.#open = open;
    hubs.set(connection, this);
  }

  /** Returns a function that ends it. */
  add(follower: Follower): () => void {
    this.#unobserve ??= this.#connection.observe({
      defers: () => this.#rests() && this.#wakeLater(),
      wantsPin: () => this.#pinning > 0 && !this.#rests(),
      changed: (report, pinned) => this.#take(report, pinned),
      closing: (fault) => [...this.#followers].forEach((follower) => follower.closing(fault)),
    });
    this.#followers.add(follower);
    if (follower.sources) this.#pinning++;
    return () => {
      this.#followers.delete(follower);
      if (follower.sources && --this.#pinning === 0) this.#moveTo(undefined);
      if (this.#followers.size > 0) return;
      this.#unobserve?.();
      clearTimeout(this.#timer);
      [this.#unobserve, this.#timer, this.#later] = [undefined, undefined, []];
    };
  }

  /** Resolves once a round has ended at the latest commit, with the indexes of these sources as good as up to date. */
  async refresh(indexed: Iterable<Source>): Promise<void> {
    await this.queries.indexer.prepareSnapshot([...indexed]);
    this.#waiting++;
    await this.#connection.reported();
    this.#waiting--;
    await this.#deliver();
    // An ordinary call meets the fault too, and starts the recovery of a database that was lost.
    if (this.#current instanceof Error) await this.#connection.call((engine) => engine.info());
  }

  /** Reads where the last round ended. */
  read<T>(read: (snapshot: Snapshot) => Promise<T>): Promise<T> {
    if (this.#current instanceof Snapshot) return this.#current.hold(read);
    return Promise.reject(this.#current ?? new SetteeError(OVERTAKEN, 'The snapshot has been let go.'));
  }

  #rests(): boolean {
    return this.#waiting === 0 && performance.now() < this.#restsUntil;
  }

  #wakeLater(): true {
    this.#timer ??= setTimeout(
      () => {
        [this.#timer, this.#restsUntil] = [undefined, 0];
        void this.#connection.reported();
      },
      Math.max(this.#restsUntil - performance.now(), 0),
    );
    return true;
  }

  #take(report: CommitReport, pinned: Connection | Error | undefined): void {
    // A read that fails asks for a snapshot, and must not wake another that then does the same.
    const isRepeated = pinned instanceof Error && this.#current instanceof Error;
    if (!isRepeated) this.#later.push(report);
    if (!pinned && (this.#pinning > 0 || this.#rests())) return void this.#wakeLater();
    release(this.#next);
    this.#next = !pinned || pinned instanceof Error ? pinned : new Snapshot(pinned, this.#open);
    this.#due = this.#due.concat(this.#later.splice(0));
    void this.#deliver();
  }

  readonly #deliver = coalesce(async () => {
    const [next, reports] = [this.#next, this.#due.splice(0)];
    if (!next && reports.length === 0) return;
    this.#next = undefined;
    const round: Round = { reports, changes: new Map() };
    for (const [source, limit] of this.#touchedSources(reports)) {
      if (!(next instanceof Snapshot && this.#current instanceof Snapshot)) break;
      // After a failure, the reads of that source are made afresh, and meet it themselves.
      round.changes.set(
        source,
        await this.#changes(this.#current, next, source, limit).catch(() => undefined),
      );
    }
    this.#moveTo(next);
    let mattered = reports.every((report) => report.isEmpty);
    for (const follower of [...this.#followers]) mattered = follower.advance(round) || mattered;
    if (!mattered) this.#restsUntil = performance.now() + REST_MILLISECONDS;
  });

  async #changes(
    earlier: Snapshot,
    later: Snapshot,
    source: Source,
    limit: number,
  ): Promise<Change[] | undefined> {
    const changes = await later.changesSince(earlier, source, limit);
    const mapsInfo = this.queries.catalog.runnable.some(
      ({ identity }) => identity.info && identity.collection === source,
    );
    if (changes && mapsInfo)
      for (const side of [earlier, later]) await side.addInfos(source as string, changes);
    return changes;
  }

  /** Each with the most changes that are worth reading. */
  #touchedSources(reports: CommitReport[]): [Source, number][] {
    if (this.#pinning === 0 || reports.some((report) => report.isEverything)) return [];
    const limits = new Map<Source, number>();
    for (const { sources = [] } of this.#followers)
      for (const source of sources)
        limits.set(source, Math.min((limits.get(source) ?? 0) + CHANGES_PER_READ, MAX_CHANGES));
    return [...limits].filter(([source]) => reports.some((report) => report.touchesSource(source)));
  }

  #moveTo(pin: Pin): void {
    release(this.#current);
    this.#current = this.#pinning > 0 ? pin : void release(pin);
  }
}
