// Merges deltas as they pile up. The engine deletes the sources once a peer has the result, whoever else merges meanwhile.
import * as Y from 'yjs';
import { SetteeError, tooLarge } from '../common/errors.js';
import { type Delta, type Deltas, isHeldUp, isUnsent, sizeOf, spansOf } from './deltas.js';
import { type Update, apply, toCompressed, toUpdate } from './encoding.js';
import { Writes, unite } from './spans.js';

const DELTAS_BEFORE_MERGE = 8;
/** Below the 8 MB that CouchDB takes by default. */
const MAX_MERGED_BYTES = 6_000_000;
/** For this long after a merge is refused, merges are at most half its size. */
const REFUSAL_MEMORY = 600_000;
/** The deltas may take twice the document's encoded state, and this much more. */
const SLACK_BYTES = 1024;
/** A merge that is made for its size must be at most this share of what it replaces. */
const WORTHWHILE = 0.75;
/** Measuring the document takes at most one part in this many of the time. */
const MEASURING_SHARE = 100;

const sizeOfAll = (deltas: Delta[]) => deltas.reduce((sum, delta) => sum + delta.size, 0);

/** Those to merge. Leaving out what far outweighs the rest keeps a long document from being sent for every few edits. */
function smallest(deltas: Delta[], limit: number): Delta[] {
  if (deltas.length < DELTAS_BEFORE_MERGE) return [];
  const chosen = [...deltas].sort((left, right) => left.size - right.size);
  for (let sum = sizeOfAll(chosen), largest; (largest = chosen.at(-1)); sum -= largest.size) {
    if (sum <= limit && largest.size <= 2 * (sum - largest.size)) break;
    chosen.pop();
  }
  return chosen;
}

/** A new document with these updates. Unlike the app's own, it keeps nothing for an undo. */
export function replay(updates: Update[], { gc, gcFilter }: Y.Doc): Y.Doc {
  const doc = new Y.Doc({ gc, gcFilter });
  doc.transact(() => updates.forEach((update) => apply(doc, update)));
  return doc;
}

export class Merger {
  readonly #deltas: Deltas;
  readonly #doc: Y.Doc;
  /** The last merge that peers were to be offered, with the keys of the sources that they had. */
  #proposal: { scope: string; writes: Delta['spans']; keys: string[]; size: number } | undefined;
  #refusal = { limit: MAX_MERGED_BYTES, until: 0 };
  #nextMeasuring = 0;
  /** How many letters and other elements have been deleted since the document was last measured. */
  #deleted = 0;

  constructor(deltas: Deltas, doc: Y.Doc) {
    this.#deltas = deltas;
    this.#doc = doc;
  }

  noteDeletions({ deleteSet }: Y.Transaction): void {
    for (const ranges of deleteSet.clients.values()) for (const { len } of ranges) this.#deleted += len;
  }

  /** Keeps the number and the size of the deltas down while the editing goes on. Resolves to whether it merged any. */
  async mergeMany(): Promise<boolean> {
    const [limit, readable, lasting] = [this.#limit(), this.#readable(), this.#lasting()];
    const bytes = sizeOfAll(lasting);
    if (this.#deleted > Math.max(bytes / 4, SLACK_BYTES) && (await this.shrink(true))) return true;
    const largest = lasting.reduce((most, { size }) => Math.max(most, size), 0);
    if (bytes > 1.5 * largest + 2 * SLACK_BYTES && bytes <= limit && !lasting.some(isHeldUp))
      return this.#merge(lasting, true, limit);
    const unsent = smallest(
      readable.filter((delta) => isUnsent(delta) && !delta.refused),
      limit,
    );
    if (unsent.length > 1) return this.#merge(unsent, unsent.length === readable.length, limit);
    const sent = lasting.filter((delta) => !isUnsent(delta) && !isHeldUp(delta));
    const sources = smallest(sent, limit);
    return sources.length > 1 && this.#merge(sources, sources.length === sent.length, limit);
  }

  /** Merges all, whatever that saves. */
  async mergeAll(): Promise<void> {
    const [sources, { description }] = [this.#lasting(), this.#deltas];
    if (sources.some(isHeldUp))
      throw new SetteeError('refused', `${description} has refused edits. Retry or discard those first.`);
    if (sources.length === 0 || (await this.#merge(sources, true, MAX_MERGED_BYTES))) return;
    if (sources.some((delta) => delta.isUnreadable)) return this.mergeAll();
    throw tooLarge(`${description} takes more than 6 MB even when merged.`);
  }

  /** Deleted content can be dropped only if the sources are whole, and so have all that they build on. */
  async #merge(sources: Delta[], isWhole: boolean, limit: number): Promise<boolean> {
    const updates = await this.#updatesOf(sources);
    if (!updates) return false;
    const toV2 = ({ bytes, isV2 }: Update) => (isV2 ? bytes : Y.convertUpdateFormatV1ToV2(bytes));
    const merged = isWhole
      ? Y.encodeStateAsUpdateV2(replay(updates, this.#doc))
      : Y.mergeUpdatesV2(updates.map(toV2));
    return this.#replace(sources, merged, limit);
  }

  /** Drops what has been deleted, if that is much, or if a server has refused it. */
  async shrink(isUrgent: boolean): Promise<boolean> {
    const sources = this.#lasting();
    const isDue = isUrgent || performance.now() >= this.#nextMeasuring;
    if (!isDue || sizeOfAll(sources) <= SLACK_BYTES) return false;
    this.#deleted = 0;
    const refused = sources.filter((delta) => delta.refused && isUnsent(delta));
    if (refused.length > 0) return this.#correct(sizeOfAll(refused));
    const updates = !sources.some(isHeldUp) && (await this.#updatesOf(sources));
    if (!updates) return false;
    const state = this.#measuring(() => Y.encodeStateAsUpdateV2(replay(updates, this.#doc)));
    if (sizeOfAll(sources) <= 2 * state.length + SLACK_BYTES) return false;
    return this.#replace(sources, state, Math.min(this.#limit(), WORTHWHILE * sizeOfAll(sources)));
  }

  /** Puts all that is unsent into one delta, without what has been deleted since. Being new, it is offered again. */
  async #correct(refusedBytes: number): Promise<boolean> {
    const [unsent, accepted] = [
      this.#readable().filter(isUnsent),
      this.#readable().filter((delta) => delta.accepted),
    ];
    const [base, updates] = [await this.#updatesOf(accepted), await this.#updatesOf(unsent)];
    if (!base || !updates) return false;
    const corrected = this.#measuring(() => {
      const doc = replay(base, this.#doc);
      const before = Y.encodeStateVector(doc);
      doc.transact(() => updates.forEach((update) => apply(doc, update)));
      return Y.encodeStateAsUpdateV2(doc, before);
    });
    return this.#replace(unsent, corrected, WORTHWHILE * refusedBytes);
  }

  #measuring(work: () => Uint8Array): Uint8Array {
    const start = performance.now();
    const result = work();
    this.#nextMeasuring = start + MEASURING_SHARE * (performance.now() - start);
    return result;
  }

  #readable(): Delta[] {
    return this.#deltas.all.filter((delta) => !delta.isUnreadable);
  }

  /** The deltas that will be left once peers have taken the proposed merges. */
  #lasting(): Delta[] {
    const readable = this.#readable();
    const merges = readable.filter((delta) => delta.proposed).map(({ spans }) => new Writes(spans));
    return readable.filter(
      ({ proposed, spans }) => proposed || !merges.some((merge) => merge.includes(spans)),
    );
  }

  /** The most that a merge may take. A proposal that has gone while all its sources stay was refused. */
  #limit(): number {
    const [{ all, scope }, proposal] = [this.#deltas, this.#proposal];
    if (proposal && !all.some(({ spans }) => new Writes(spans).includes(proposal.writes))) {
      const isLeft = (key: string) => all.some((delta) => delta.key === key);
      if (proposal.scope === scope && proposal.keys.every(isLeft) && !all.some(isHeldUp))
        this.#refusal = { limit: proposal.size / 2, until: Date.now() + REFUSAL_MEMORY };
      this.#proposal = undefined;
    }
    return Date.now() < this.#refusal.until ? this.#refusal.limit : MAX_MERGED_BYTES;
  }

  /** Oldest first. Undefined if one turns out to be unreadable. */
  async #updatesOf(deltas: Delta[]): Promise<Update[] | undefined> {
    const updates: Update[] = [];
    for (const delta of [...deltas].sort((left, right) => left.at - right.at)) {
      const update = await toUpdate(delta);
      if (!update) return void (delta.isUnreadable = true);
      updates.push(update);
    }
    return updates;
  }

  async #replace(sources: Delta[], updateV2: Uint8Array, limit: number): Promise<boolean> {
    const merge = { ...(await toCompressed(updateV2)), spans: unite(spansOf(sources)) };
    const [size, at] = [sizeOf(merge), sources.reduce((oldest, { at }) => Math.min(oldest, at), Date.now())];
    if (size > limit) return false;
    const writes = new Writes(merge.spans);
    const keys = this.#deltas.all.filter(({ accepted, spans }) => accepted && writes.includes(spans));
    await this.#deltas.write({ ...merge, at, needs: merge.spans, isMerge: true });
    if (keys.length > 0)
      this.#proposal = {
        scope: this.#deltas.scope,
        writes: merge.spans,
        keys: keys.map(({ key }) => key),
        size,
      };
    return true;
  }
}
