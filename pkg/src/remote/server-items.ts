// Brings a server's items into a workspace, no older than they are known to be, and takes writes back.
import { sleep } from '../common/delays.js';
import { SetteeError } from '../common/errors.js';
import { rangeUnder } from '../common/ids.js';
import type { Json } from '../common/json.js';
import { type ItemId, recordPrefix } from '../common/record-id.js';
import type { RemoteDatabase } from '../couch/remote-database.js';
import { isVersion } from '../patterns/follow/activity.js';
import { inSteps } from '../patterns/follow/progress.js';
import type { Document } from '../types/documents.js';
import { metaSource } from '../writes/default-meta.js';
import { type WriteLock, WriteLocks, itemKey } from '../writes/locks.js';
import { type SharedWatermark, type Watermark, Watermarks } from './watermarks.js';
import { Workspace, type WorkspaceOptions } from './workspace.js';

/** With a version that the caller has named, and that is worth waiting for. */
export type Wanted = ItemId & { version?: unknown };

/** What a write does in its workspace. `include` loads a further item, which then counts as written. */
export interface Writing {
  workspace: Workspace;
  lock: WriteLock;
  include(items: Wanted[], options?: { areNew: boolean }): Promise<void>;
}

/** Before each further read of an item that lacks something. Another copy may answer, or this one catch up. */
const PAUSES = [0, 100, 400, 1500];
const RANGES_PER_REQUEST = 100;

const addressOf = ({ collection, scope, id }: ItemId): ItemId => ({ collection, scope, id });

export class ServerItems {
  readonly server: RemoteDatabase;
  readonly watermarks: Watermarks;
  readonly #options: WorkspaceOptions;
  readonly #meta: (() => unknown) | undefined;
  readonly #locks = new WriteLocks();

  constructor(server: RemoteDatabase, options: WorkspaceOptions) {
    this.server = server;
    this.watermarks = new Watermarks(server);
    this.#options = options;
    this.#meta = metaSource(options.meta);
  }

  inWorkspace<T>(work: (workspace: Workspace) => Promise<T>): Promise<T> {
    return Workspace.use(this.server, this.#options, work);
  }

  read<T>(item: Wanted, read: (workspace: Workspace) => Promise<T>): Promise<T> {
    return this.inWorkspace(async (workspace) => {
      const known = this.watermarks.own(item);
      await this.#load(workspace, [item]);
      const [mark] = await this.#marksOf(workspace, [item]);
      // A write may have ended meanwhile, and knows better.
      if (mark && this.watermarks.own(item) === known) this.watermarks.remember(mark);
      return read(workspace);
    });
  }

  /** The writes of one item take turns, so that each sees the one before. */
  write<T>(item: Wanted | undefined, edit: (writing: Writing) => Promise<T>): Promise<T> {
    // Asked now, since a function may look at the request that is being served.
    const options = { ...this.#options, meta: this.#meta?.() as Json | undefined };
    const run = (lock: WriteLock) =>
      Workspace.use(this.server, options, async (workspace) => {
        const [written, shared] = [[] as ItemId[], new Map<string, SharedWatermark>()];
        const include: Writing['include'] = async (items, { areNew } = { areNew: false }) => {
          for (const item of items) written.push(item);
          if (!areNew)
            for (const [prefix, mark] of await this.#load(workspace, items)) shared.set(prefix, mark);
        };
        if (item) await include([item]);
        const result = await edit({ workspace, lock, include });
        await workspace.push();
        const marks = await this.#marksOf(workspace, written);
        for (const mark of marks) this.watermarks.remember(mark);
        await this.watermarks.share(marks, shared);
        return result;
      });
    return item
      ? this.#locks.exclusive(itemKey(item.collection, item.scope, item.id), run)
      : new WriteLocks().exclusive('', run);
  }

  /** The live records of these items, as one copy of each shard has them. */
  async records(items: ItemId[]): Promise<Document[]> {
    const found: Document[][] = [];
    for (const some of inSteps(items, RANGES_PER_REQUEST))
      found.push((await this.server.ranges(some.map(recordPrefix).map(rangeUnder))).flat());
    return found.flat();
  }

  /** Loads what ranges gave of some items, and then whatever that turns out to lack. */
  async complete(
    workspace: Workspace,
    items: Wanted[],
    records: Document[],
    shared = new Map<string, SharedWatermark>(),
  ): Promise<void> {
    const own = new Map(items.map((item) => [item, this.watermarks.own(item)]));
    const marksOf = (item: Wanted) =>
      [own.get(item), shared.get(recordPrefix(item))?.mark].flatMap((mark) => mark ?? []);
    const replaced = new Set<string>();
    for (let round = 0, lacking = items; ; round++) {
      await workspace.load(records);
      const losers = records.flatMap(({ _id, _conflicts = [] }) =>
        _conflicts.map((rev) => ({ id: _id, rev })),
      );
      const named = [...losers, ...lacking.flatMap(marksOf).flatMap((mark) => mark.records)];
      const leaves = await this.server.leaves(named.filter((record) => !workspace.holds(record)));
      for (const { _id, _deleted } of leaves) if (_deleted) replaced.add(_id);
      await workspace.load(leaves);
      lacking = await this.#lacking(workspace, lacking, marksOf);
      if (lacking.length === 0) return;
      if (round === PAUSES.length)
        return this.#giveUp(
          workspace,
          lacking.flatMap((item) => own.get(item) ?? []),
          replaced,
        );
      await sleep(PAUSES[round] as number);
      records = await this.records(lacking);
    }
  }

  async #load(workspace: Workspace, items: Wanted[]): Promise<Map<string, SharedWatermark>> {
    // The workspace refuses what is no id, before it goes into a request.
    for (const { collection, scope, id } of items)
      await workspace.collection(collection).store.read(id, { scope });
    const [records, shared] = await Promise.all([this.records(items), this.watermarks.readShared(items)]);
    await this.complete(workspace, items, records, shared);
    return shared;
  }

  async #lacking(
    workspace: Workspace,
    items: Wanted[],
    marksOf: (item: Wanted) => Watermark[],
  ): Promise<Wanted[]> {
    const [incomplete, lacking] = [await workspace.incomplete(), [] as Wanted[]];
    for (const item of items) {
      const versions = [item.version, ...marksOf(item).map(({ version }) => version)].filter(isVersion);
      const reached = await Promise.all(versions.map((version) => workspace.hasReached(item, version)));
      if (incomplete.has(recordPrefix(item)) || reached.includes(false)) lacking.push(item);
    }
    return lacking;
  }

  /**
   * Records that no copy has were lost in a restore. Those that were deleted are in a pack that has yet to show, so the
   * item would be out of date. That fails only once, since somebody may also have deleted them by hand.
   */
  async #giveUp(workspace: Workspace, marks: Watermark[], replaced: Set<string>): Promise<void> {
    let isBehind = false;
    for (const { item, version, records } of marks) {
      if (await workspace.hasReached(item, version)) continue;
      this.watermarks.forget(item);
      isBehind ||= records.some(({ id }) => replaced.has(id));
    }
    if (isBehind)
      throw new SetteeError('server_error', 'The server cannot read the latest version of an item yet.');
  }

  async #marksOf(workspace: Workspace, items: ItemId[]): Promise<Watermark[]> {
    const [live, marks] = [workspace.liveRecords(), [] as Watermark[]];
    for (const item of items) {
      const records = live.get(recordPrefix(item));
      if (records) marks.push({ item: addressOf(item), version: await workspace.versionOf(item), records });
    }
    return marks;
  }
}
