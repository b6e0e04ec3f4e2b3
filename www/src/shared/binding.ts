// Ties a text box to a string in an item, while other devices edit it too.
//
// Each write names the version that the box was showing, so it merges with whatever has arrived since. The box
// takes in other devices' edits only when all of its own are stored.
import { SetteeError, type Version } from 'settee';
import { type TextBox, showText } from './text-edits';

/** Milliseconds without a key, after which a whole value is written. */
const PAUSE = 500;

export interface Snapshot {
  text: string;
  version: Version;
}

export interface Field {
  /** Merged text is written at each key. A whole value waits for a pause, and is the typist's until they leave it. */
  merges: boolean;
  read(): Promise<Snapshot | undefined>;
  /** Resolves to the version that has this edit on top of `base`, and nothing that has arrived since. */
  write(base: Snapshot, text: string, caret: number): Promise<Version>;
}

export class Binding {
  readonly #box: TextBox;
  readonly #field: Field;
  readonly #ending = new AbortController();
  #base: Snapshot;
  #lastTask: Promise<unknown> = Promise.resolve();
  #unwritten = 0;
  #pause: number | undefined;
  /** An input method is composing, or a whole value is being typed. */
  #isHeld = false;

  constructor(box: TextBox, field: Field, initial: Snapshot) {
    this.#box = box;
    this.#field = field;
    this.#base = initial;
    box.value = initial.text;
    const { signal } = this.#ending;
    box.addEventListener('input', () => this.#typed(), { signal });
    box.addEventListener('compositionstart', () => (this.#isHeld = true), { signal });
    box.addEventListener('compositionend', () => field.merges && this.#release(), { signal });
    box.addEventListener('change', () => this.#release(), { signal });
    box.addEventListener('blur', () => this.#release(), { signal });
    document.addEventListener('visibilitychange', () => this.#flush(), { signal });
  }

  /** Shows the merged text, unless that would disturb the typist. */
  refresh(): void {
    this.#enqueue(async () => {
      if (this.#isBusy()) return;
      const latest = await this.#field.read();
      if (!latest || this.#isBusy()) return;
      this.#base = latest;
      showText(this.#box, latest.text);
    });
  }

  close(): void {
    this.#flush();
    this.#ending.abort();
  }

  #isBusy(): boolean {
    return this.#isHeld || this.#unwritten > 0 || this.#ending.signal.aborted;
  }

  #typed(): void {
    if (this.#field.merges) return this.#write();
    this.#isHeld = true;
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => this.#flush(), PAUSE);
  }

  #flush(): void {
    if (this.#pause === undefined) return;
    clearTimeout(this.#pause);
    this.#pause = undefined;
    this.#write();
  }

  #release(): void {
    this.#flush();
    this.#isHeld = false;
    this.refresh();
  }

  #write(): void {
    const text = this.#box.value.toWellFormed();
    const caret = this.#box.selectionEnd ?? text.length;
    const covered = ++this.#unwritten;
    this.#enqueue(async () => {
      if (text !== this.#base.text) this.#base = { text, version: await this.#store(text, caret) };
      // A write that fails leaves the count up, so its text stays in the box until a later one stores it.
      if (covered === this.#unwritten) this.#unwritten = 0;
    });
    this.refresh();
  }

  async #store(text: string, caret: number): Promise<Version> {
    try {
      return await this.#field.write(this.#base, text, caret);
    } catch (error) {
      if (!(error instanceof SetteeError && error.name === 'version_unavailable')) throw error;
      // What the box builds on was refused, and has been discarded.
      const latest = await this.#field.read();
      if (!latest) throw error;
      return this.#field.write(latest, text, caret);
    }
  }

  #enqueue(task: () => Promise<void>): void {
    const running = this.#lastTask.then(task);
    this.#lastTask = running.catch(() => {});
    // Left to reject, so that the page shows the failure.
    void running.then(() => {});
  }
}
