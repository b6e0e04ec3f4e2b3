// The two devices: each is a database of its own, behind a network that can be cut.
import { type Collection, type Database, type Sync, counter, open, text } from 'settee';
import { keep, recall } from './memory';

export type Side = 'A' | 'B';

/** The item that both devices edit. */
export interface Report {
  title: string;
  body: string;
  visits: number;
}

/** The plain document that both devices edit. */
export interface Job {
  status: string;
  day: string;
}

const SERVER = new URL('db/playground', location.href);
const FIRST_REPORT: Report = { title: 'Barn roof', body: 'Two slates are loose.', visits: 0 };
const FIRST_JOB: Job = { status: 'Open', day: 'Monday' };

export class Device {
  readonly reports: Collection<Report>;
  readonly sync: Sync;
  #network = new AbortController();

  private constructor(
    readonly side: Side,
    readonly db: Database,
    isOnline: boolean,
  ) {
    if (!isOnline) this.#network.abort();
    this.reports = db.collection<Report>('reports');
    this.sync = db.sync(SERVER, { fetch: (url, init) => this.#fetch(url, init) });
  }

  static async open(side: Side, isOnline: boolean): Promise<Device> {
    const collections = { reports: { merge: { body: text(), visits: counter() } } };
    const db = await open(`playground-${side}`, { collections, meta: { by: side }, persist: false });
    return new Device(side, db, isOnline);
  }

  /** Both devices make the very same first change and first revision, so neither needs the other to start. */
  async seed(id: string): Promise<void> {
    await this.reports.seed(id, FIRST_REPORT);
    await this.db.upsert<Job>(id, ({ _rev }) => !_rev && FIRST_JOB);
  }

  setOnline(isOnline: boolean): void {
    if (isOnline !== this.#network.signal.aborted) return;
    if (!isOnline) return this.#network.abort();
    this.#network = new AbortController();
    this.sync.resume();
  }

  async editReport(id: string, change: (report: Report) => unknown): Promise<void> {
    await this.reports.update(id, change);
  }

  async editJob(id: string, changes: Partial<Job>): Promise<void> {
    const { rev } = await this.db.upsert<Job>(id, (job) => ({ ...FIRST_JOB, ...job, ...changes }));
    this.#sign(id, rev);
  }

  async keepJob(id: string, { status, day }: Job): Promise<void> {
    this.#sign(id, (await this.db.resolve<Job>(id, () => ({ status, day }))).rev);
  }

  close(): Promise<void> {
    return this.db.close();
  }

  /** A revision does not name its author. */
  #sign(id: string, rev = ''): void {
    keep('authors', id, recall<Side>('authors', id).set(rev, this.side));
  }

  /** Settee is told nothing of the switch. It finds its requests failing, as it would in a tunnel. */
  #fetch(url: string, init: RequestInit): Promise<Response> {
    return fetch(url, {
      ...init,
      signal: AbortSignal.any([this.#network.signal, init.signal as AbortSignal]),
    });
  }
}
