// One run of a transaction's body: what it reads, what it writes, and their commit.
import { badRequest, hasName } from '../common/errors.js';
import type { Fields } from '../common/json.js';
import { getDocument } from '../documents/read.js';
import type { ItemStore } from '../items/item-store.js';
import type { Connection } from '../runtime/connection.js';
import { commitShaped } from '../schema/write.js';
import type { Document } from '../types/documents.js';
import type { Read } from '../writes/commit.js';
import { type Run, whileWatchingWrites } from '../writes/rerun.js';
import { type Turn, WriteTurns, documentKey, itemKey, turnsOf } from '../writes/write-turns.js';
import { PendingItem } from './pending-item.js';
import { Steps } from './steps.js';

export class Gathering {
  readonly documents = new Map<string, Fields>();
  readonly #connection: Connection;
  readonly #stores = new Map<string, ItemStore>();
  readonly #items = new Map<string, PendingItem>();
  /** The revision of each plain document that was read. */
  readonly #revisions = new Map<string, string | undefined>();
  readonly #steps = new Steps();
  readonly #stepTurns = new WriteTurns();
  /** The page's other writes to what the transaction has touched wait until it ends. */
  readonly #holds = new Map<string, Promise<Turn>>();
  readonly #ended: Promise<void>;
  #end = () => {};
  #isOpen = true;

  constructor(connection: Connection) {
    this.#connection = connection;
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
    task: (item: PendingItem, turn: Turn) => T | Promise<T>,
  ): Promise<T> {
    if (scope !== undefined && scope !== null && typeof scope !== 'string')
      throw badRequest('The option `scope` must be a string.');
    const key = itemKey(store.name, scope, id);
    const item = this.#items.get(key) ?? new PendingItem(this.#connection, store, scope ?? undefined, id);
    this.#items.set(key, item);
    this.#stores.set(store.name, store);
    const held = this.#hold(key);
    const run = async (turn: Turn) => {
      await held;
      this.checkOpen();
      return task(item, turn);
    };
    return isRead && this.#stepTurns.isInCallback(key) ? held.then(run) : this.#stepTurns.take(key, run);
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

  /** Runs the body, which has the `turn` of all transactions, and commits. */
  async run<R>(body: () => R | Promise<R>, turn: Turn, run: Run): Promise<R> {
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
        () => turn.during(gather),
      );
      this.#isOpen = false;
      // The body may have written a document by itself, and would again. One that it puts is still guarded by its `_rev`.
      if (hasWritten || run.isLast) this.#revisions.clear();
      await this.#commit(run);
      return result;
    } finally {
      this.#isOpen = false;
      for (const item of this.#items.values()) item.end();
      this.#end();
    }
  }

  #hold(key: string): Promise<Turn> {
    const take = (grant: (turn: Turn) => void) =>
      void turnsOf(this.#connection).take(key, (turn) => (grant(turn), turn.during(() => this.#ended)));
    const held = this.#holds.get(key) ?? new Promise(take);
    this.#holds.set(key, held);
    return held;
  }

  async #commit(run: Run): Promise<void> {
    const reads: Read[] = Array.from(this.#revisions, ([id, rev]) => ({ id, rev }));
    for (const [key, item] of this.#items) {
      const overtaking = (await this.#holds.get(key))?.overtaking();
      if (overtaking || run.isLast) item.mergeInstead();
      else reads.push(...item.reads());
      if (run.overtaking !== 'reentry') run.overtaking = overtaking ?? run.overtaking;
    }
    const edits = [...this.#items.values()].flatMap((item) => item.edits);
    const batch = { documents: [...this.documents.values()], edits, reads };
    const edited = await commitShaped(this.#connection, (name) => this.#stores.get(name)?.shape, batch);
    const changes = new Map(edits.map((edit, index) => [edit, edited[index]?.change]));
    for (const item of this.#items.values()) item.end(changes);
  }
}
