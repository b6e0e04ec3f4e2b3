// Remembers the version at which a consumer last handled each item, in a local document for each.
//
// The feed cannot say what is new: a pack repeats old changes, and may replace new ones before they are read.
import { isSameData } from '../../common/same-data.js';
import type { Version } from '../../types/items.js';
import { hash } from '../hash.js';
import { isVersion } from './activity.js';
import { type Checkpoint, type LocalDocuments, type Subject, keyOf } from './checkpoint.js';
import { type Feed, inSteps } from './progress.js';
import type { Bookmark, SubjectState } from './subjects.js';

/** A cluster reads a local document from several copies only if it is asked for alone. */
const REQUESTS_AT_ONCE = 10;
/** An id has to fit in a URL. */
const LONGEST_NAME = 200;

export class Bookmarks {
  readonly #store: LocalDocuments;
  readonly #consumer: string;
  readonly #checkpoint: Checkpoint;

  constructor(store: LocalDocuments, consumer: string, checkpoint: Checkpoint) {
    this.#store = store;
    this.#consumer = consumer;
    this.#checkpoint = checkpoint;
  }

  /** Gives each item its bookmark. */
  async find<Row extends Subject>(
    items: Row[],
    signal?: AbortSignal,
  ): Promise<(Row & { bookmark: Bookmark })[]> {
    if (items.length === 0) return [];
    const { epoch } = await this.#checkpoint.load(signal);
    const read = async (item: Row) => {
      const stored = (await this.#store.readLocal(this.#nameOf(item), signal)) ?? {};
      const isOwn = stored.epoch === epoch && stored.item === keyOf(item);
      const versionIn = (value: unknown) => (isOwn && isVersion(value) ? value : undefined);
      const [handled, failed] = [versionIn(stored.handled), versionIn(stored.failed)];
      return { ...item, bookmark: { rev: stored._rev, epoch, handled, failed } };
    };
    const found = [];
    for (const some of inSteps(items, REQUESTS_AT_ONCE)) found.push(...(await Promise.all(some.map(read))));
    return found;
  }

  /** Whether more has happened to the item than that its records were packed, or a file arrived. */
  hasNews({ bookmark, span }: SubjectState): boolean {
    return !span || !isSameData(bookmark?.handled, span.to);
  }

  /** What has failed is delivered again with the item's next change, unless it is dismissed. */
  async note(item: SubjectState, hasFailed: boolean): Promise<void> {
    const { bookmark, span } = item;
    if (!bookmark || !span) return;
    await this.#save(
      item,
      bookmark,
      hasFailed ? { handled: bookmark.handled, failed: span.to } : { handled: span.to },
    );
  }

  async dismiss(items: Subject[]): Promise<void> {
    for (const { bookmark, ...item } of await this.find(items))
      if (bookmark.failed) await this.#save(item, bookmark, { handled: bookmark.failed });
  }

  /** Voids the bookmarks of a checkpoint that was deleted. */
  async beginEpoch(): Promise<void> {
    const epoch = crypto.getRandomValues(new Uint32Array(2)).join('-');
    await this.#checkpoint.update((stored) => (stored.epoch ? undefined : { ...stored, epoch }));
  }

  /** Takes every item as handled, for a consumer that skips the past. */
  async skipPast(feed: Feed<SubjectState>, signal?: AbortSignal): Promise<void> {
    for (let page = await feed.read(0, false, signal); !page.isEnd;) {
      // Another process has got there first, so what was just read may be news to it.
      if ((await this.#checkpoint.load(signal)).since !== undefined) return;
      const unmarked = page.rows.filter((item) => this.hasNews(item));
      for (const some of inSteps(unmarked, REQUESTS_AT_ONCE))
        await Promise.all(some.map((item) => this.note(item, false)));
      if (page.remaining === 0) return;
      page = await feed.read(page.lastSeq, false, signal);
    }
  }

  #nameOf(item: Subject): string {
    const name = JSON.stringify([this.#consumer, item.collection, item.scope, item.id]);
    return `settee-handled:${name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME).toWellFormed()}${hash(name)}` : name}`;
  }

  /** A conflict is left alone: at worst, changes are delivered again. */
  async #save(
    item: Subject,
    { rev, epoch }: Bookmark,
    versions: { handled?: Version; failed?: Version },
  ): Promise<void> {
    const fields = { _rev: rev, epoch, item: keyOf(item), ...versions };
    await this.#store.write({ _id: `_local/${this.#nameOf(item)}`, ...fields });
  }
}
