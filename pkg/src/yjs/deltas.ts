// The deltas of one embedded document, as this device has them.
import { SetteeError } from '../common/errors.js';
import { type Json, encodeOptions } from '../common/json.js';
import { parseReply, parseRows } from '../runtime/chunked-reply.js';
import type { CommitReport } from '../runtime/commit-report.js';
import type { Connection } from '../runtime/connection.js';
import type { ItemAddress } from '../types/items.js';
import { commit } from '../writes/commit.js';
import type { Edit } from '../writes/edit.js';
import type { Content } from './encoding.js';
import { type Span, Writes } from './spans.js';

/** Where a delta stands with the peers. */
interface Delivery {
  /** Whether a peer has had it. It can then never be discarded. */
  accepted: boolean;
  /** Whether it is a merge that no peer has yet. Its sources are still there, so nothing is lost if it is dropped. */
  proposed: boolean;
  refused: boolean;
  waiting: boolean;
}

export interface Delta extends Delivery, Content {
  key: string;
  /** When the oldest of its writes was made. */
  at: number;
  spans: Span[];
  /** About the size of its record. */
  size: number;
  isUnreadable?: boolean;
}

export interface NewDelta extends Content {
  at: number;
  spans: Span[];
  /** The writes that it builds on. It is refused if one is not here. */
  needs: Span[];
  isMerge?: boolean;
}

interface Row extends Delivery {
  key: string;
  change?: { at: number; delta: Content & { spans: Span[] } };
}

/** What a record takes beside its data and spans: its id, its revision and the frame of its change. */
const RECORD_BYTES = 280;

export function sizeOf({ data, spans }: Content & { spans: Span[] }): number {
  return String(data).length + JSON.stringify(spans).length + RECORD_BYTES;
}

export const isUnsent = (delta: Delta): boolean => !delta.accepted && !delta.proposed;
export const isHeldUp = (delta: Delta): boolean => delta.refused || delta.waiting;
export const spansOf = (deltas: Delta[]): Span[] => deltas.flatMap((delta) => delta.spans);

export class Deltas {
  /** As of the last `read`, oldest first. */
  all: Delta[] = [];
  /** Writes that were here at an earlier `read`, and are not now: they were discarded, evicted or lost. */
  missing: Span[] = [];
  /** The scope that the item was last seen in. */
  scope: string;
  readonly #meta: Json | undefined;

  constructor(
    readonly connection: Connection,
    readonly collection: string,
    readonly id: string,
    readonly name: string,
    { scope = '', meta }: { scope?: string; meta?: Json },
  ) {
    this.scope = scope;
    this.#meta = meta;
  }

  /** For the start of an error's message. */
  get description(): string {
    return `The document \`${this.name}\` in the item \`${this.id}\` of \`${this.collection}\``;
  }

  isTouchedBy(report: CommitReport): boolean {
    return report.touchesItemAnywhere(this.collection, this.id);
  }

  /** Brings `all` up to date, and resolves to the new ones. Only one may be under way. */
  async read(): Promise<Delta[]> {
    const known = new Map(this.all.map((delta) => [delta.key, delta]));
    const request = encodeOptions({ ...this.address, name: this.name, known: [...known.keys()] });
    const chunks = await this.connection.call((engine) => engine.deltas(request));
    const { scope, erased } = parseReply<{ scope: string; erased: boolean }>(chunks);
    if (erased) throw new SetteeError('erased', `${this.description} was erased.`, { status: 410 });
    if (scope !== this.scope) {
      // Commits in the new scope went unnoticed until now.
      this.scope = scope;
      return this.read();
    }
    const added: Delta[] = [];
    this.all = parseRows<Row>(chunks).map(({ change, ...row }) => {
      const old = known.get(row.key);
      known.delete(row.key);
      if (old || !change) return Object.assign(old as Delta, row);
      const { type, data, spans } = change.delta;
      const delta = { ...row, at: change.at, type, data, spans, size: sizeOf(change.delta) };
      added.push(delta);
      return delta;
    });
    for (const deltas of [this.all, added]) deltas.sort((left, right) => left.at - right.at);
    const gone = [...this.missing, ...spansOf([...known.values()].filter((delta) => !delta.isUnreadable))];
    const held = new Writes(gone.length > 0 ? spansOf(this.all.filter((delta) => !delta.proposed)) : []);
    this.missing = gone.filter((span) => !held.includes([span]));
    return added;
  }

  /** The engine has the write by the time that this returns. With `touches`, the item's history gets a change too. */
  async write(delta: NewDelta | undefined, touches = false): Promise<void> {
    const target = { ...this.address, meta: this.#meta };
    const edits: Edit[] = touches ? [{ action: 'touch', ...target }] : [];
    if (delta) {
      const { spans, type, data, ...options } = delta;
      edits.push({ action: 'delta', ...target, ...options, value: { name: this.name, spans, type, data } });
    }
    await commit(this.connection, { edits });
  }

  get address(): ItemAddress {
    return { collection: this.collection, scope: this.scope, id: this.id };
  }
}
