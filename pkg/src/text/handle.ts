// The text handle that an app holds.
import { checkFlag } from '../common/checks.js';
import { badRequest, callListener, hasName } from '../common/errors.js';
import { checkText } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import { Listeners } from '../common/listeners.js';
import { noSuchItem } from '../items/edits.js';
import type { ItemStore } from '../items/item-store.js';
import { WRITE } from '../items/options.js';
import type { Connection } from '../runtime/connection.js';
import type { MemberPath } from '../types/items.js';
import type * as Text from '../types/text.js';
import { checkIndex, checkPatches, checkSpliceOptions } from './checks.js';
import { cursorAt, indexOfCursor } from './cursors.js';
import { Replica } from './replica.js';
import { Saver } from './saver.js';
import { StoredText } from './stored-text.js';
import { UndoStack } from './undo.js';

type Subscription = { listener: (event: Text.TextEvent) => void };

function checkListener<T>(listener: T): T {
  if (typeof listener === 'function') return listener;
  throw badRequest('A listener must be a function.');
}

class Handle implements Text.TextHandle {
  /** Keeps Vue from wrapping it in a proxy, which could not reach its private fields. */
  readonly [Symbol.toStringTag] = 'TextHandle';
  readonly #replica = new Replica();
  readonly #undo = new UndoStack(this.#replica);
  readonly #stored: StoredText;
  readonly #saver: Saver;
  readonly #subscriptions = new Set<Subscription>();
  readonly #statusListeners = new Listeners<Text.TextStatus>();
  /** A listener may edit, and the others must still hear of the edits in order. */
  readonly #undelivered: [Text.TextEvent, Subscription[]][] = [];
  #status: Text.TextStatus | undefined;
  #toldStatus: Text.TextStatus | undefined;

  private constructor(stored: StoredText) {
    this.#stored = stored;
    this.#saver = new Saver(stored, this.#replica, (patches) => {
      this.#undo.follow(patches);
      this.#tell({ patches, local: false, cause: 'merge' });
    });
  }

  static async open(stored: StoredText, absence: () => Error): Promise<Handle> {
    const [handle, { scope }] = [new Handle(stored), stored];
    const saver = handle.#saver;
    await saver.refresh();
    const fault = saver.closed ?? saver.error ?? ((saver.removed || stored.scope !== scope) && absence());
    if (!fault) return handle;
    saver.stop(fault);
    throw fault;
  }

  get value(): string {
    return this.#replica.letters.value;
  }

  get length(): number {
    return this.#replica.letters.length;
  }

  get status(): Text.TextStatus {
    const { unsaved, error, removed, closed } = this.#saver;
    const [last, { scope }] = [this.#status, this.#stored];
    const [canUndo, canRedo] = [!closed && this.#undo.can('undo'), !closed && this.#undo.can('redo')];
    const status = { unsaved, error, removed, scope, canUndo, canRedo, closed: closed !== undefined };
    for (const name in status)
      if (!last || last[name as keyof typeof status] !== status[name as keyof typeof status])
        return (this.#status = status);
    return last as Text.TextStatus;
  }

  splice(index: number, deleteCount: number, insert = '', options?: Text.SpliceOptions): void {
    this.edit([{ index, deleteCount, insert }], options);
  }

  edit(given: readonly Text.TextPatch[], givenOptions?: Text.SpliceOptions): void {
    this.#checkOpen();
    const { letters } = this.#replica;
    const [patches, options] = [checkPatches(letters, given), checkSpliceOptions(letters, givenOptions)];
    if (patches.length === 0) return;
    this.#undo.begin(patches, options);
    for (const { index, deleteCount, insert } of patches)
      this.#undo.record(...this.#replica.splice(index, deleteCount, insert));
    void this.#saver.save();
    this.#tell({ patches, local: true, cause: 'edit', origin: options.origin });
  }

  subscribe(listener: (event: Text.TextEvent) => void): () => void {
    const subscription = { listener: checkListener(listener) };
    this.#subscriptions.add(subscription);
    return () => void this.#subscriptions.delete(subscription);
  }

  subscribeStatus(listener: (status: Text.TextStatus) => void): () => void {
    if (this.#statusListeners.isEmpty) this.#toldStatus = this.status;
    return this.#statusListeners.add(checkListener(listener), this.status);
  }

  cursor(index: number, side: 'left' | 'right' = 'left'): Text.TextCursor {
    if (side !== 'left' && side !== 'right') throw badRequest("A cursor's side must be 'left' or 'right'.");
    return cursorAt(this.#replica.letters, checkIndex(this.#replica.letters, index), side);
  }

  indexOf(cursor: Text.TextCursor): number | undefined {
    return indexOfCursor(this.#replica.letters, cursor);
  }

  undo(options?: Pick<Text.SpliceOptions, 'origin'>): Text.TextEvent | undefined {
    return this.#revert('undo', options);
  }

  redo(options?: Pick<Text.SpliceOptions, 'origin'>): Text.TextEvent | undefined {
    return this.#revert('redo', options);
  }

  endStep(): void {
    this.#undo.endStep();
  }

  flush(): Promise<void> {
    return this.#saver.flush();
  }

  async close(options?: { discard?: boolean }): Promise<void> {
    const { discard = false } = knownOptions(options, { discard: true }, '`close`');
    checkFlag(discard, 'discard');
    try {
      while (this.#saver.unsaved) await this.flush();
    } catch (thrown) {
      if (!discard) throw thrown;
    }
    this.#saver.stop(badRequest('The text handle is closed.'));
  }

  #checkOpen(): void {
    if (this.#saver.closed) throw this.#saver.closed;
  }

  #revert(cause: 'undo' | 'redo', options: { origin?: unknown } | undefined): Text.TextEvent | undefined {
    this.#checkOpen();
    const { origin } = knownOptions(options, { origin: true }, `\`${cause}\``);
    const reverted = this.#undo.revert(cause);
    const event = reverted && { ...reverted, local: true, cause, origin };
    if (event) void this.#saver.save();
    this.#tell(event);
    return event;
  }

  #tell(event: Text.TextEvent | undefined): void {
    const queue = this.#undelivered;
    if (
      event?.patches.length &&
      this.#subscriptions.size > 0 &&
      queue.push([event, [...this.#subscriptions]]) === 1
    )
      for (let next; (next = queue[0]); queue.shift())
        for (const subscription of next[1])
          if (this.#subscriptions.has(subscription)) callListener(subscription.listener, next[0]);
    if (this.#statusListeners.isEmpty || this.#toldStatus === this.status) return;
    this.#toldStatus = this.status;
    this.#statusListeners.tell(() => this.status);
  }
}

export async function openText(
  connection: Connection,
  store: ItemStore,
  id: string,
  path: MemberPath,
  options: Text.TextOptions | undefined,
): Promise<Text.TextHandle> {
  if (!Array.isArray(path) || path.length === 0) throw badRequest("`text` takes a path, such as `['body']`.");
  const stored = new StoredText(
    connection,
    store,
    checkText(id, 'id'),
    path,
    knownOptions(options, WRITE, '`text`'),
  );
  // The writes that were called before it, such as the item's `create`, come first.
  await stored.inTurn(async () => {});
  const absence = () => noSuchItem(store.name, id);
  return Handle.open(stored, absence).catch(async (fault: unknown) => {
    // No path leads anywhere in an item whose records are all locked, or wait for others.
    const isAbsent = hasName(fault, 'bad_request') && !(await store.read(id, { scope: stored.scope }));
    throw isAbsent ? absence() : fault;
  });
}
