// Stores the updates that are made to a document on this device.
import { type Deltas, isHeldUp, isUnsent, spansOf } from './deltas.js';
import { join, toPlain } from './encoding.js';
import { type Span, Writes, newWriter, unite } from './spans.js';

/** Up to this size, a write replaces the one before if no peer has that, so that a push carries one record. */
const MAX_REWRITTEN_BYTES = 2048;
/** The item's history notes the editing about this often. */
const TOUCH_INTERVAL = 60_000;
/** A delta that stays unsent for longer suggests that the device is offline. */
const SENDING_TIME = 1500;

/** The writes that the next delta will hold again. */
interface Stretch {
  from: number;
  at: number;
  update: Uint8Array;
}

export class Writer {
  readonly #deltas: Deltas;
  readonly #name = newWriter();
  #updates: Uint8Array[] = [];
  #stretch: Stretch | undefined;
  /** The writes so far, and those that are stored. Each attempt takes a number, since a failed one may have been stored. */
  #begun = 0;
  #stored = 0;
  #touchedAt = -Infinity;
  #hasUntouched = false;

  constructor(deltas: Deltas) {
    this.#deltas = deltas;
  }

  get hasWritten(): boolean {
    return this.#stored > 0;
  }

  get hasUnsaved(): boolean {
    return this.#updates.length > 0 || this.#stored < this.#begun;
  }

  /** The writes that it has made or tried. The document has all their updates. */
  get spans(): Span[] {
    return unite([[this.#name, 0, this.#begun]]);
  }

  add(update: Uint8Array): void {
    this.#updates.push(update);
  }

  /** Stores all that is unsaved, even if another write is under way. The engine has it by the time that this returns. */
  async write(isLeaving = false): Promise<void> {
    if (!this.hasUnsaved) return isLeaving && this.#hasUntouched ? this.#touch() : undefined;
    const earlier = this.#continues() ? this.#stretch : undefined;
    const { from, at } = earlier ?? { from: this.#begun, at: Date.now() };
    const update = join([...(earlier ? [earlier.update] : []), ...this.#updates.splice(0)]);
    const to = ++this.#begun;
    this.#stretch = { from, at, update };
    // Only what no peer has can be discarded, and an update that builds on that would never show anywhere.
    const { all, missing } = this.#deltas;
    const needs = unite([...missing, ...spansOf(all.filter(isUnsent)), [this.#name, 0, this.#stored]]);
    const [now, spans] = [Date.now(), unite([[this.#name, from, to]])];
    const touches = isLeaving || Math.abs(now - this.#touchedAt) > TOUCH_INTERVAL || this.#isUnguarded();
    await this.#deltas.write({ ...toPlain(update), at, spans, needs }, touches);
    this.#stored = Math.max(this.#stored, to);
    this.#hasUntouched = !touches;
    if (touches) this.#touchedAt = now;
  }

  /** For a pause in the editing. */
  async rest(): Promise<void> {
    if (this.#hasUntouched && this.#isUnguarded()) await this.#touch();
  }

  #continues(): boolean {
    if (this.#stored < this.#begun) return true;
    const { all } = this.#deltas;
    const sent = new Writes(spansOf(all.filter((delta) => delta.accepted)));
    return (
      (this.#stretch?.update.length ?? Infinity) < MAX_REWRITTEN_BYTES &&
      !all.some(isHeldUp) &&
      !sent.includes([[this.#name, this.#stored - 1, this.#stored]])
    );
  }

  /** Whether a removal elsewhere would hide edits that its author cannot have seen. An unsent change prevents that. */
  #isUnguarded(): boolean {
    const oldest = this.#deltas.all.find(isUnsent);
    return oldest !== undefined && oldest.at > this.#touchedAt && Date.now() - oldest.at > SENDING_TIME;
  }

  async #touch(): Promise<void> {
    const now = Date.now();
    await this.#deltas.write(undefined, true);
    [this.#touchedAt, this.#hasUntouched] = [now, false];
  }
}
