// Applies an item's deltas to the document as they arrive, and notices when the two have parted.
import type * as Y from 'yjs';
import { SetteeError, callListener } from '../common/errors.js';
import type { Delta, Deltas } from './deltas.js';
import { type Update, apply, toUpdate } from './encoding.js';
import { type Span, Writes } from './spans.js';

export class Reader {
  readonly #deltas: Deltas;
  readonly #doc: Y.Doc;
  readonly #origin: object;
  readonly #applied = new Writes();

  /** `origin` is that of the transactions that it makes. */
  constructor(deltas: Deltas, doc: Y.Doc, origin: object) {
    this.#deltas = deltas;
    this.#doc = doc;
    this.#origin = origin;
  }

  /** Why the document does not show just what is stored, if it does not. */
  get fault(): SetteeError | undefined {
    const { all, missing, description } = this.#deltas;
    if (missing.length > 0)
      return new SetteeError(
        'version_unavailable',
        `${description} has lost edits that this Y.Doc shows, as after a discard. Connect a new Y.Doc.`,
      );
    if (!all.some((delta) => delta.isUnreadable)) return undefined;
    return new SetteeError(
      'unsupported_format',
      `${description} has a part that is damaged, or from a later version of Settee. The rest is shown.`,
    );
  }

  /** Reads what is new, and gives a function that applies it. `own` has the writes that came from the document. */
  async read(own: () => Span[]): Promise<() => Update[]> {
    const added = await this.#deltas.read();
    this.#applied.add(own());
    const news = new Map<Delta, Update>();
    for (const delta of added.filter(({ spans }) => !this.#applied.includes(spans))) {
      const update = await toUpdate(delta);
      if (update) news.set(delta, update);
      else delta.isUnreadable = true;
    }
    return () => this.#apply(news);
  }

  /** Returns those that could be applied. */
  #apply(news: Map<Delta, Update>): Update[] {
    const applyEach = () => {
      for (const [delta, update] of news) {
        try {
          apply(this.#doc, update);
          this.#applied.add(delta.spans);
        } catch {
          delta.isUnreadable = true;
          news.delete(delta);
        }
      }
    };
    // What an editor's observer throws comes out of the transaction.
    if (news.size > 0) callListener(() => this.#doc.transact(applyEach, this.#origin), undefined);
    return [...news.values()];
  }
}
