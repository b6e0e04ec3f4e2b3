// A text of an item, held open for an editor. Indexes and lengths count UTF-16 units, as JavaScript's strings do.
import type { WriteOptions } from './items.js';

/** The options of `text`. `meta` is stored with each change that the handle makes. */
export type TextOptions = WriteOptions;

/** One replacement in a text. */
export interface TextPatch {
  readonly index: number;
  readonly deleteCount: number;
  readonly insert: string;
}

/** A selection, from where it began to where the caret is. The two are equal if nothing is selected. */
export interface TextSelection {
  readonly anchor: number;
  readonly head: number;
}

/** A place in a text that follows its neighbouring letter through every edit. It means the same on every device. */
export type TextCursor = string;

/** The options of `splice` and `edit`. */
export interface SpliceOptions {
  /** Comes back in the event, so that an editor can pass over the edits that it made itself. */
  origin?: unknown;
  /** The selection before the edit, which `undo` gives back. */
  selection?: TextSelection;
  /**
   * Whether the edit joins the undo step before it, or is a step of its own. By default, typing or deleting that goes
   * on in one place is one step until it pauses or starts a new line.
   */
  undo?: 'join' | 'separate';
}

/** Says how a text has changed. The handle's `value` is already the result. */
export interface TextEvent {
  /** To apply in turn: each index is into the text that the patch before has left. There is at least one. */
  readonly patches: readonly TextPatch[];
  /** Whether this handle made the edit. It is false for other handles, `update`, other tabs and other devices. */
  readonly local: boolean;
  readonly cause: 'edit' | 'undo' | 'redo' | 'merge';
  /** What `splice` or `edit` was given as `origin`. */
  readonly origin?: unknown;
  /** After `undo` and `redo`, what the editor that asked for it should select. */
  readonly selection?: TextSelection;
}

/** Where a handle stands. It is a new object whenever something in it changes. */
export interface TextStatus {
  /** Whether `value` holds edits that are not yet stored on this device. */
  readonly unsaved: boolean;
  /** Why the last attempt to store or to read failed. The edits stay in `value`, and the handle tries again. */
  readonly error: Error | undefined;
  /** Whether the item, or the row that held the text, is removed. `value` is then the text as it last was. */
  readonly removed: boolean;
  /** The scope that the item is in. The handle follows a move. */
  readonly scope: string;
  readonly canUndo: boolean;
  readonly canRedo: boolean;
  /** Whether the handle or its database is closed. It then takes no more edits. */
  readonly closed: boolean;
}

/** A text that an editor can change synchronously, and that reports everyone else's edits as exact patches. */
export interface TextHandle {
  /** The text, with every edit so far. */
  readonly value: string;
  /** The length of `value`, which costs nothing to read however long that is. */
  readonly length: number;
  readonly status: TextStatus;
  /** Replaces `deleteCount` units from `index`. It throws, and changes nothing, if that range is not in the text. */
  splice(index: number, deleteCount: number, insert?: string, options?: SpliceOptions): void;
  /** Applies several patches in turn, as one edit: all of them or none, with one event and one step to undo. */
  edit(patches: readonly TextPatch[], options?: SpliceOptions): void;
  /** Calls `listener` synchronously after each edit, but not at once. Returns a function that ends that. */
  subscribe(listener: (event: TextEvent) => void): () => void;
  /** Calls `listener` with the status, at once and whenever it changes. Returns a function that ends that. */
  subscribeStatus(listener: (status: TextStatus) => void): () => void;
  /**
   * A cursor at `index`. It keeps to the letter on its `side`, so by default what others insert at that very place
   * comes after it.
   */
  cursor(index: number, side?: 'left' | 'right'): TextCursor;
  /** Where a cursor is. It is undefined while the letter that the cursor keeps to is not on this device. */
  indexOf(cursor: TextCursor): number | undefined;
  /** Takes back this handle's last step, and leaves others' edits alone. Returns the event, or undefined if there is no step. */
  undo(options?: Pick<SpliceOptions, 'origin'>): TextEvent | undefined;
  /** Makes the last step that was undone again, unless there has been an edit since. */
  redo(options?: Pick<SpliceOptions, 'origin'>): TextEvent | undefined;
  /** Ends the undo step, so that the next edit starts another. */
  endStep(): void;
  /** Resolves when every edit so far is stored on this device, and `value` has all else that is. Rejects if one could not be. */
  flush(): Promise<void>;
  /** Flushes, and then frees the handle. If the flush fails, this rejects and the handle stays open, unless `discard` is set. */
  close(options?: { discard?: boolean }): Promise<void>;
}
