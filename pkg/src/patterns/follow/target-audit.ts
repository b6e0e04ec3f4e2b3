// Checks what publishers wrote to a target against the source.
//
// A slow publisher can create a document after another has handled its removal, and then die. The target's own feed
// lists every such write, so whichever publisher is alive puts it right.
import { isSameData } from '../../common/same-data.js';
import type { FeedPage, Seq } from '../../couch/remote-database.js';
import { Checkpoint } from './checkpoint.js';
import { type Publication, markOf, mirror, versionOf } from './mirror.js';
import { ROWS_PER_PAGE } from './subjects.js';

export class TargetAudit {
  readonly #publication: Publication;
  readonly #checkpoint: Checkpoint;

  constructor(publication: Publication) {
    this.#publication = publication;
    this.#checkpoint = new Checkpoint(publication.target, `settee-audit:${publication.name}`);
  }

  /** Resolves to the position in the target's feed up to which all is checked. */
  async catchUp(signal?: AbortSignal): Promise<Seq> {
    for (;;) {
      const { since } = await this.#checkpoint.load(signal);
      const { results, last_seq } = await this.#readWrites(since ?? 0, false, signal);
      await this.#repair(results, signal);
      if (last_seq !== since)
        await this.#checkpoint.update((stored) =>
          stored.since === since ? { ...stored, since: last_seq } : undefined,
        );
      if (results.length > 0) continue;
      this.#publication.checkedRevisions.clear();
      return last_seq;
    }
  }

  async waitForWrite(since: Seq, signal?: AbortSignal): Promise<void> {
    await this.#readWrites(since, true, signal);
  }

  #readWrites(since: Seq, wait: boolean, signal?: AbortSignal): Promise<FeedPage> {
    const { target, name } = this.#publication;
    const selector = { 'settee_source.publisher': name };
    return target.changes({ since, wait, selector, limit: ROWS_PER_PAGE, include_docs: !wait }, signal);
  }

  /** It goes by versions, since publishers whose `transform` never gives the same twice would overwrite each other. */
  async #repair(writes: FeedPage['results'], signal?: AbortSignal): Promise<void> {
    const { source, checkedRevisions } = this.#publication;
    const marks = writes.flatMap(({ doc }) => (doc && !checkedRevisions.has(doc._rev) && markOf(doc)) || []);
    const currents = await source.read(marks, {}, signal);
    const outdated = currents.filter(
      (current, index) => !isSameData(versionOf(current), marks[index]?.version),
    );
    await mirror(this.#publication, outdated, signal);
  }
}
