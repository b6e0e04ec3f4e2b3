// Remembers how far items are known to have got, so that a read can tell when a cluster has given it less.
//
// A cluster reads a range of ids from one copy of each shard, which may lag. It asks every copy for a revision, and
// several for a local document. So each write leaves the item's records and version in such a document, for other processes.
import { type Fields, isObject } from '../common/json.js';
import { type ItemId, parseRecordId, recordPrefix } from '../common/record-id.js';
import type { RemoteDatabase, RevisionId } from '../couch/remote-database.js';
import { isVersion } from '../patterns/follow/activity.js';
import { inSteps } from '../patterns/follow/progress.js';
import { hash } from '../patterns/hash.js';
import type { Version } from '../types/items.js';

export interface Watermark {
  item: ItemId;
  version: Version;
  records: RevisionId[];
}

/** As the server holds it. Any member may have written it, so it can make a read wait, but never fail. */
export interface SharedWatermark {
  rev: unknown;
  mark: Watermark | undefined;
}

const REMEMBERED_ITEMS = 10_000;
const MAX_RECORDS = 100;
const REQUESTS_AT_ONCE = 10;
/** An id has to fit in a URL. */
const LONGEST_NAME = 200;

function nameOf(item: ItemId): string {
  const prefix = recordPrefix(item);
  return `settee-written:${prefix.slice(0, LONGEST_NAME).toWellFormed()}${prefix.length > LONGEST_NAME ? hash(prefix) : ''}`;
}

function toWatermark(item: ItemId, { version, records }: Fields): Watermark | undefined {
  const isOwn = (record: unknown): record is RevisionId => {
    if (!isObject(record) || typeof record.id !== 'string' || typeof record.rev !== 'string') return false;
    const owner = parseRecordId(record.id);
    return /^1-[\da-f]{32}$/.test(record.rev) && !!owner && recordPrefix(owner) === recordPrefix(item);
  };
  const own = Array.isArray(records) ? records.slice(-MAX_RECORDS).filter(isOwn) : [];
  return isVersion(version) && own.length > 0 ? { item, version, records: own } : undefined;
}

export class Watermarks {
  readonly #server: RemoteDatabase;
  /** By the item's prefix. The longest idle comes first. */
  readonly #own = new Map<string, Watermark>();
  #isCluster: Promise<boolean> | undefined;

  constructor(server: RemoteDatabase) {
    this.#server = server;
  }

  own(item: ItemId): Watermark | undefined {
    return this.#own.get(recordPrefix(item));
  }

  itemsIn(collection: string): ItemId[] {
    return Array.from(this.#own.values(), ({ item }) => item).filter(
      (item) => item.collection === collection,
    );
  }

  remember({ item, version, records }: Watermark): void {
    this.forget(item);
    if (records.length > 0)
      this.#own.set(recordPrefix(item), { item, version, records: records.slice(-MAX_RECORDS) });
    if (this.#own.size > REMEMBERED_ITEMS) this.#own.delete(this.#own.keys().next().value as string);
  }

  forget(item: ItemId): void {
    this.#own.delete(recordPrefix(item));
  }

  /** By the item's prefix. A single node has none. */
  async readShared(items: ItemId[]): Promise<Map<string, SharedWatermark>> {
    const shared = new Map<string, SharedWatermark>();
    if (items.length === 0 || !(await this.#hasCopies())) return shared;
    const read = async (item: ItemId) => {
      const stored = (await this.#server.readLocal(nameOf(item))) ?? {};
      shared.set(recordPrefix(item), { rev: stored._rev, mark: toWatermark(item, stored) });
    };
    for (const some of inSteps(items, REQUESTS_AT_ONCE)) await Promise.all(some.map(read));
    return shared;
  }

  /** The write itself has succeeded, so this never fails. */
  async share(marks: Watermark[], earlier: Map<string, SharedWatermark>): Promise<void> {
    const documents = marks.map(({ item, version, records }) => ({
      _id: `_local/${nameOf(item)}`,
      _rev: earlier.get(recordPrefix(item))?.rev,
      version,
      records: records.slice(-MAX_RECORDS),
    }));
    const write = async () => {
      if (!(await this.#hasCopies())) return;
      for (const some of inSteps(documents, 1000)) await this.#server.writeMany(some);
    };
    await write().catch(() => {});
  }

  #hasCopies(): Promise<boolean> {
    this.#isCluster ??= this.#server.ask('').then(
      ({ cluster }) => isObject(cluster) && Number(cluster.n) > 1,
      (error: unknown) => {
        this.#isCluster = undefined;
        throw error;
      },
    );
    return this.#isCluster;
  }
}
