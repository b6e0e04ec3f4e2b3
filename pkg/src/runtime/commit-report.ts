// What some commits changed. It may name what they left alone, and never leaves out what they changed.
import { compareIds } from '../common/ids.js';
import { isSameData } from '../common/same-data.js';
import type { CommitEvent } from '../types/log.js';

/** The first and the last key of each span, in turn. A key is a list of its parts. */
type Spans = string[][];

/** As `src/database/report.rs` writes it. */
interface Described {
  /** As they are after the commits. */
  documentCount: number;
  seq: number;
  indexes: boolean;
  /** Whether anything was written but indexes and local documents. */
  synced: boolean;
  /** Whether the tree or a body of any document was written. */
  bodies: boolean;
  /** By id. */
  documents: Spans;
  local: Spans;
  /** By collection, scope and id. Their records changed, or what a peer has of them. */
  items: Spans;
  /** By collection. Some of their merged values changed. */
  values: Spans;
}

/** Whether the commits may have changed the result of a read. */
export type IsTouched = (report: CommitReport) => boolean;

/** Whether any of the ids from `first` to `last` matters. */
export type IdTest = (first: string, last: string) => boolean;

const ANY_ID: IdTest = () => true;

function onlyId(id: string): IdTest {
  return (first, last) => compareIds(first, id) <= 0 && compareIds(id, last) <= 0;
}

/** Whether a span may hold a key that starts with these parts, and ends with an id that matters. Undefined is any part. */
function overlaps(spans: Spans, leading: (string | undefined)[], matters = ANY_ID): boolean {
  const overlapsOne = (first: string[], last: string[]) => {
    for (const [depth, part] of leading.entries()) {
      // These parts are not in the order of their text, so any may lie between two that differ.
      if (first[depth] !== last[depth]) return true;
      if (part !== undefined && first[depth] !== part) return false;
    }
    return matters(first[leading.length] as string, last[leading.length] as string);
  };
  return spans.some((last, index) => index % 2 === 1 && overlapsOne(spans[index - 1] as string[], last));
}

export class CommitReport {
  /** Undefined if anything may have changed. */
  readonly #known: Described | undefined;

  constructor(text: string | undefined) {
    this.#known = text === undefined ? text : (JSON.parse(text) as Described);
  }

  get isEverything(): boolean {
    return !this.#known;
  }

  /** Whether nothing at all was written. */
  get isEmpty(): boolean {
    return !this.touchesIndexes && !this.touchesSync && this.#known?.local.length === 0;
  }

  get touchesIndexes(): boolean {
    return this.#known?.indexes ?? true;
  }

  /** Whether what a peer has yet to take may have changed. */
  get touchesSync(): boolean {
    return this.#known?.synced ?? true;
  }

  /** Whether the database still has this many documents, and is at this sequence number if one is given. */
  leavesCounts(documentCount: number, seq?: number): boolean {
    return this.#known?.documentCount === documentCount && (seq ?? this.#known.seq) === this.#known.seq;
  }

  /** The documents and items that were surely written. Undefined if none may have been. */
  listWritten(): Omit<CommitEvent, 'type'> | undefined {
    if (!this.#known) return { documents: [], items: [], more: true };
    const { seq, documents, items } = this.#known;
    // Both ends of a span were written, and it is unknown what lies between them.
    const ends = (spans: Spans) => spans.filter((key, index) => !isSameData(key, spans[index - 1]));
    const [ids, addresses, all] = [ends(documents), ends(items), documents.length + items.length];
    if (all === 0) return undefined;
    return {
      seq,
      documents: ids.flat(),
      items: addresses.map(([collection = '', scope = '', id = '']) => ({ collection, scope, id })),
      more: (ids.length + addresses.length) * 2 > all || undefined,
    };
  }

  touchesDocuments(matters?: IdTest): boolean {
    const known = this.#known;
    if (!known) return true;
    // Settee 0.1.0, in another tab, compacts a document and fills in its files without naming it.
    return known.documents.length === 0 ? known.bodies : overlaps(known.documents, [], matters);
  }

  touchesLocalDocuments(matters: IdTest): boolean {
    return !this.#known || overlaps(this.#known.local, [], matters);
  }

  /** Whether the merged value of an item may have changed. With no scope, it asks about all. */
  touchesItems(collection: string, scope?: string, matters?: IdTest): boolean {
    if (this.#known && !overlaps(this.#known.values, [collection])) return false;
    return scope === undefined || this.touchesHistories(collection, scope, matters);
  }

  /** Whether the records of an item may have changed, which they can while its value does not. */
  touchesHistories(collection: string, scope: string, matters?: IdTest): boolean {
    return !this.#known || overlaps(this.#known.items, [collection, scope], matters);
  }

  /** Whether an item's records may have changed, in any scope: the scope that it moves to may arrive long after it has left. */
  touchesItemAnywhere(collection: string, id: string): boolean {
    return !this.#known || overlaps(this.#known.items, [collection, undefined], onlyId(id));
  }

  /** Whether what a query reads may have changed: the items of a collection, or with none the plain documents. */
  touchesSource(collection: string | undefined, scope?: string): boolean {
    return collection === undefined ? this.touchesDocuments() : this.touchesItems(collection, scope);
  }
}
