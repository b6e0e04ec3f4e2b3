// One run of a transaction's body: what it reads, what it writes, and their commit.
import { badRequest, hasName } from '../common/errors.js';
import type { Fields } from '../common/json.js';
import { getDocument } from '../documents/read.js';
import type { ItemStore } from '../items/item-store.js';
import type { Connection } from '../runtime/connection.js';
import { Spools } from '../runtime/spools.js';
import { commitShaped } from '../schema/write.js';
import type { Document } from '../types/documents.js';
import { type Attempt, whileWatchingWrites } from '../writes/attempts.js';
import type { Read } from '../writes/commit.js';
import { type WriteLock, WriteLocks, documentKey, itemKey, locksOf } from '../writes/locks.js';
import { PendingItem } from './pending-item.js';
import { Steps } from './steps.js';

export class PendingTransaction {
  readonly documents = new Map<string, Fields>();
  readonly spools: Spools;
  readonly #connection: Connection;
  readonly #stores = new Map<string, ItemStore>();
  readonly #items = new Map<string, PendingItem>();
  /** The revision of each plain document that was read. */
  readonly #revisions = new Map<string, string | undefined>();
  readonly #steps = new Steps();
  readonly #stepLocks = new WriteLocks();
  /** The page's other writes to what the transaction has touched wait until it ends. */
  readonly #holds = new Map<string, Promise<WriteLock>>();
  readonly #ended: Promise<void>;
  #end = () => {};
  #isOpen = true;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.spools = new Spools(connection);
    this.#ended = new Promise((resolve) => (this.#end = resolve));
  }

  checkOpen(): void {
    if (!this.#isOpen) throw badRequest('The transaction has ended.');
  }

  newId(): string {
    return this.#connection.use((engine) => engine.newId());
  }

  /** Runs one call of the body. `task` must be async, so that its every failure is seen. */
  step<T>(task: () => Promise<T>): Promise<T> {
    return this.#isOpen ? this.#steps.run(task) : Promise.resolve().then(() => this.checkOpen() as never);
  }

  /** Runs `task` after the transaction's earlier steps on the item. A read need not wait for a callback to end. */
  withItem<T>(
    store: ItemStore,
    { scope, id, isRead = false }: { scope: unknown; id: string; isRead?: boolean },
    task: (item: PendingItem, lock: WriteLock) => T | Promise<T>,
  ): Promise<T> {
    if (scope !== undefined && scope !== null && typeof scope !== 'string')
      throw badRequest('The option `scope` must be a string.');
    const key = itemKey(store.name, scope, id);
    const item = this.#items.get(key) ?? new PendingItem(this.#connection, store, scope ?? undefined, id);
    this.#items.set(key, item);
    this.#stores.set(store.name, store);
    const held = this.#hold(key);
    const run = async (lock: WriteLock) => {
      await held;
      this.checkOpen();
      return task(item, lock);
    };
    return isRead && this.#stepLocks.isInCallback(key) ? held.then(run) : this.#stepLocks.exclusive(key, run);
  }

  async readDocument(id: string): Promise<Document> {
    await this.#hold(documentKey(id));
    const note = (rev?: string) => this.#revisions.has(id) || this.#revisions.set(id, rev);
    try {
      const document = (await getDocument(this.#connection, id)) as Document;
      note(document._rev);
      return document;
    } catch (thrown) {
      if (hasName(thrown, 'not_found')) note();
      throw thrown;
    }
  }

  /** Runs the body, which holds the `lock` of all transactions, and commits. */
  async run<R>(body: () => R | Promise<R>, lock: WriteLock, attempt: Attempt): Promise<R> {
    const gather = async () => {
      const result = await body();
      await this.#steps.finish();
      return result;
    };
    let hasWritten = false;
    try {
      const result = await whileWatchingWrites(
        this.#connection,
        () => (hasWritten = true),
        () => lock.during(gather),
      );
      this.#isOpen = false;
      // The body may have written a document by itself, and would again. One that it puts is still guarded by its `_rev`.
      if (hasWritten || attempt.isLast) this.#revisions.clear();
      await this.#commit(attempt);
      return result;
    } finally {
      this.#isOpen = false;
      for (const item of this.#items.values()) item.end();
      this.#end();
      await this.spools.release();
    }
  }

  #hold(key: string): Promise<WriteLock> {
    const take = (grant: (lock: WriteLock) => void) =>
      void locksOf(this.#connection).exclusive(key, (lock) => (grant(lock), lock.during(() => this.#ended)));
    const held = this.#holds.get(key) ?? new Promise(take);
    this.#holds.set(key, held);
    return held;
  }

  async #commit(attempt: Attempt): Promise<void> {
    const reads: Read[] = Array.from(this.#revisions, ([id, rev]) => ({ id, rev }));
    for (const [key, item] of this.#items) {
      const overtaking = (await this.#holds.get(key))?.overtaking();
      if (overtaking || attempt.isLast) item.mergeInstead();
      else reads.push(...item.reads());
      if (attempt.overtaking !== 'reentry') attempt.overtaking = overtaking ?? attempt.overtaking;
    }
    const edits = [...this.#items.values()].flatMap((item) => item.edits);
    const files = new Map([...this.#items.values()].flatMap((item) => [...item.files]));
    const request = { documents: [...this.documents.values()], edits, files, reads };
    const edited = await commitShaped(this.#connection, (name) => this.#stores.get(name)?.shape, request);
    const changes = new Map(edits.map((edit, index) => [edit, edited[index]?.change]));
    for (const item of this.#items.values()) item.end(changes);
  }
}
