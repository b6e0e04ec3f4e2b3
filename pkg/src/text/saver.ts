// Keeps a handle's replica and the stored text in step: it writes the strokes, and reads what has changed.
//
// A write starts as soon as its turn comes, and takes every stroke so far. So a keystroke waits for no timer, and a burst
// of them shares a commit.
import { storageRetryDelay, unref } from '../common/delays.js';
import { OVERTAKEN, SetteeError, hasName } from '../common/errors.js';
import { onPageLeave } from '../common/page.js';
import { coalesce } from '../common/queues.js';
import { asConflict } from '../writes/attempts.js';
import type { TextPatch } from '../types/text.js';
import type { Replica } from './replica.js';
import type { StoredText } from './stored-text.js';

/** How often one write starts again because the text was replaced under it. */
const MAX_REBASES = 5;

export class Saver {
  removed = false;
  /** Why it has stopped, if it has. */
  closed: Error | undefined;
  readonly #text: StoredText;
  readonly #replica: Replica;
  /** Hears of others' edits, and is called with no patches when only the state of this may have changed. */
  readonly #tell: (patches: TextPatch[]) => void;
  readonly #unobserve: () => void;
  readonly #unwatchPage: () => void;
  /** How many strokes have left the replica's list, and how many of all are stored. */
  #dropped = 0;
  #stored = 0;
  /** The write that has yet to take its strokes. */
  #waiting: Promise<void> | undefined;
  #writeError: Error | undefined;
  #readError: Error | undefined;
  #failures = 0;
  #retry: ReturnType<typeof setTimeout> | undefined;

  constructor(text: StoredText, replica: Replica, tell: (patches: TextPatch[]) => void) {
    [this.#text, this.#replica, this.#tell] = [text, replica, tell];
    this.#unobserve = text.connection.observe({
      changed: (report) => void (text.isTouchedBy(report) && this.refresh()),
      lost: () => void this.refresh(),
      unsaved: () => (this.unsaved ? text.address : undefined),
      finish: () => (this.unsaved ? this.save() : undefined),
      closing: (fault) => {
        const last = this.#write();
        this.stop(
          fault ?? new SetteeError('database_closed', `The database "${text.connection.name}" is closed.`),
        );
        return last;
      },
    });
    // A page that is going away may not live to see its turn. Writing a stroke twice does no harm.
    this.#unwatchPage = onPageLeave(() => void this.#write(), ['beforeunload']);
  }

  get unsaved(): boolean {
    return this.#stored < this.#typed;
  }

  get error(): Error | undefined {
    return this.#writeError ?? this.#readError;
  }

  get #typed(): number {
    return this.#dropped + this.#replica.strokes.length;
  }

  /** Resolves once the strokes so far are stored, or have failed. */
  save(): Promise<void> {
    return (this.#waiting ??= this.#text.inTurn(async () => {
      // The edits of one task, or of one chain of promises, then go together.
      await Promise.resolve();
      this.#waiting = undefined;
      await this.#write();
    }));
  }

  async flush(): Promise<void> {
    const typed = this.#typed;
    if (this.unsaved && !this.closed) await this.save();
    const failure = this.#writeError ?? this.closed;
    if (failure && this.#stored < typed) throw failure;
    if (!this.closed) await this.refresh();
  }

  /** Takes in what has been stored since the last read. A failure shows in `error`. */
  readonly refresh = coalesce(async () => {
    if (this.closed) return;
    const stored = this.#stored;
    let patches: TextPatch[] = [];
    try {
      const { removed, rows, isWhole } = await this.#text.read();
      if (this.closed) return;
      this.#replica.strokes.splice(0, stored - this.#dropped);
      [this.#dropped, this.removed, this.#readError] = [stored, removed, undefined];
      if (rows) patches = isWhole ? this.#replica.reset(rows) : this.#replica.merge(rows);
    } catch (thrown) {
      this.#readError = thrown as Error;
      this.#retryLater();
    }
    this.#tell(patches);
  });

  stop(reason: Error): void {
    this.closed ??= reason;
    this.#unobserve();
    this.#unwatchPage();
    clearTimeout(this.#retry);
    this.#tell([]);
  }

  async #write(): Promise<void> {
    if (this.closed || !this.unsaved) return;
    const lackedRoom = hasName(this.#writeError, 'quota_exceeded') || hasName(this.#writeError, 'too_large');
    if (lackedRoom && this.#replica.shed(this.#unstored())) await this.#rebase();
    for (let rebases = 0; ; rebases++) {
      const typed = this.#typed;
      try {
        await this.#text.write(this.#unstored(), () => this.#replica.letters.value);
        this.#stored = Math.max(this.#stored, typed);
        [this.#writeError, this.#failures] = [undefined, 0];
      } catch (thrown) {
        if (hasName(thrown, OVERTAKEN) && rebases < MAX_REBASES) {
          await this.#rebase();
          continue;
        }
        if (this.#stored < typed) this.#writeError = asConflict(thrown, undefined);
        this.#retryLater();
      }
      return this.#tell([]);
    }
  }

  /** Nothing may join a stroke once it has been handed out. */
  #unstored() {
    this.#replica.endStroke();
    return this.#replica.strokes.slice(this.#stored - this.#dropped);
  }

  /** Gives each stroke a neighbour that the stored text has. */
  #rebase(): Promise<void> {
    this.#text.readWholeNext();
    return this.refresh();
  }

  #retryLater(): void {
    if (this.closed) return;
    clearTimeout(this.#retry);
    this.#retry = setTimeout(
      () => void Promise.all([this.save(), this.refresh()]),
      storageRetryDelay(++this.#failures),
    );
    unref(this.#retry);
  }
}
