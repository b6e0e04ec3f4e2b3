// Keeps one editor and a text handle in step.
import {
  Annotation,
  type ChangeSet,
  StateEffect,
  Transaction,
  type TransactionSpec,
} from '@codemirror/state';
import { type EditorView, type PluginValue, type ViewUpdate, logException } from '@codemirror/view';
import type { SpliceOptions, TextEvent, TextHandle } from '../types/text.js';
import { inWholeLetters, replacement, toChanges, toPatches } from './changes.js';

/** Says that the handle has closed. */
export const closing = /* @__PURE__ */ StateEffect.define();
/** Marks the changes that a binding makes, which its handle has already. */
const madeBy = /* @__PURE__ */ Annotation.define<Binding>();

/** The kinds of edit that are an undo step of their own, however little they change. */
const SEPARATE = ['input.paste', 'input.drop', 'input.complete', 'delete.cut', 'move'];

function undoOption(transaction: Transaction): SpliceOptions['undo'] {
  const isComposing =
    transaction.isUserEvent('input.type.compose') && !transaction.isUserEvent('input.type.compose.start');
  if (isComposing || transaction.annotation(Transaction.addToHistory) === false) return 'join';
  return SEPARATE.some((kind) => transaction.isUserEvent(kind)) ? 'separate' : undefined;
}

export class Binding implements PluginValue {
  readonly #view: EditorView;
  readonly #handle: TextHandle;
  readonly #stops: (() => void)[];
  /** From the editor's document to the handle's text. It waits here while the editor is in the middle of an update. */
  #behind: ChangeSet;
  #isUpdating = false;
  #isDestroyed = false;

  constructor(view: EditorView, handle: TextHandle) {
    [this.#view, this.#handle] = [view, handle];
    this.#behind = replacement(view.state.doc, handle.value);
    this.#stops = [
      handle.subscribe((event) => this.#follow(event)),
      handle.subscribeStatus(({ closed }) => closed && this.#catchUpSoon({ effects: closing.of(null) })),
    ];
    this.#catchUpSoon();
  }

  update({ transactions, state }: ViewUpdate): void {
    this.#isUpdating = true;
    try {
      for (const transaction of transactions.filter(({ docChanged }) => docChanged))
        if (transaction.annotation(madeBy) === this) this.#behind = toChanges([], transaction.newDoc.length);
        else this.#take(transaction);
    } catch (refusal) {
      // The editor must not go on showing what will never be stored.
      this.#behind = replacement(state.doc, this.#handle.value);
      logException(state, refusal, 'Settee could not take an edit');
    }
    this.#isUpdating = false;
    if (!this.#behind.empty) this.#catchUpSoon();
  }

  destroy(): void {
    this.#isDestroyed = true;
    for (const stop of this.#stops) stop();
  }

  revert(direction: 'undo' | 'redo'): boolean {
    if (this.#view.state.readOnly || this.#handle.status.closed) return false;
    return this.#handle[direction]({ origin: this }) !== undefined;
  }

  #take(transaction: Transaction): void {
    const [{ startState, newDoc }, behind] = [transaction, this.#behind];
    const changes = inWholeLetters(transaction.changes, startState.doc, newDoc);
    const { anchor, head } = startState.selection.main.map(behind);
    this.#behind = behind.map(changes, true);
    const options = { origin: this, selection: { anchor, head }, undo: undoOption(transaction) };
    this.#handle.edit(toPatches(changes.map(behind)), options);
  }

  #follow({ patches, cause, origin, selection }: TextEvent): void {
    if (origin === this && cause === 'edit') return;
    this.#behind = this.#behind.compose(toChanges(patches, this.#behind.newLength));
    if (this.#isUpdating) return;
    const isOwnUndo = origin === this || (origin === undefined && selection !== undefined);
    try {
      this.#catchUp(isOwnUndo ? { selection, scrollIntoView: true, userEvent: cause } : undefined);
    } catch {
      // Another plugin has edited the handle during an update.
      this.#catchUpSoon();
    }
  }

  #catchUpSoon(spec?: TransactionSpec): void {
    queueMicrotask(() => this.#catchUp(spec));
  }

  #catchUp(spec?: TransactionSpec): void {
    if (this.#isDestroyed || (this.#behind.empty && !spec)) return;
    const isRemote = spec?.userEvent === undefined;
    const annotations = [
      madeBy.of(this),
      Transaction.remote.of(isRemote),
      Transaction.addToHistory.of(false),
    ];
    // A filter that kept the change out would part the editor from the text.
    this.#view.dispatch({ ...spec, changes: this.#behind, annotations, filter: false });
  }
}
