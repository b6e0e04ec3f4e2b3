// Looks for what a publisher's feed cannot show: other options, a restored source, and another login to the target.
import { isObject } from '../../common/json.js';
import { isSameData } from '../../common/same-data.js';
import type { RevisionId } from '../../couch/remote-database.js';
import { type Checkpoint, type Subject, listAfter } from './checkpoint.js';
import { type Publication, markOf, mirror } from './mirror.js';
import { inSteps } from './progress.js';
import { ROWS_PER_PAGE } from './subjects.js';

export class RebuildCheck {
  readonly #publication: Publication;
  readonly #checkpoint: Checkpoint;
  readonly #name: string;
  /** Options are compared once, so that two publishers that differ do not rebuild by turns for ever. */
  #hasComparedOptions = false;
  /** The login under which refusals, and what lacked a key, were last offered again. */
  #login: string | undefined;
  /** `witnesses` are the last revisions that the feed named. A source that lacks one has been restored. */
  #stored: { _rev?: unknown; options?: unknown; witnesses?: unknown } = {};

  constructor(publication: Publication, checkpoint: Checkpoint) {
    this.#publication = publication;
    this.#checkpoint = checkpoint;
    this.#name = `settee-basis:${publication.name}`;
  }

  /** Resolves to true if it has started over, so that the position that was read before is void. */
  async run(signal?: AbortSignal): Promise<boolean> {
    const { source, target, optionsHash } = this.#publication;
    const { options = optionsHash, witnesses } = (this.#stored =
      (await target.readLocal(this.#name, signal)) ?? {});
    const revisions = Array.isArray(witnesses) ? (witnesses.filter(isObject) as unknown as RevisionId[]) : [];
    // A restored server takes a position from its lost future, and then leaves out later writes.
    const isOutdated =
      (!this.#hasComparedOptions && options !== optionsHash) ||
      (await source.server.lacksAny(revisions, signal));
    if (isOutdated) await this.startOver(signal);
    else await this.#offerRefusedAgain(signal);
    this.#hasComparedOptions = true;
    return isOutdated;
  }

  /** Call with the last revisions of a page, before the position passes them. */
  async note(lastRevisions: RevisionId[]): Promise<void> {
    if (lastRevisions.length > 0 && !isSameData(lastRevisions, this.#stored.witnesses))
      await this.#save(lastRevisions);
  }

  /** Checks what the target holds, of which the feed may no longer speak, and then has the feed read from its start. */
  async startOver(signal?: AbortSignal): Promise<void> {
    const { name, source, target } = this.#publication;
    source.forget();
    for (let startkey = ''; ;) {
      const [documents = []] = await target.ranges([{ startkey, limit: ROWS_PER_PAGE }], signal);
      const last = documents.at(-1);
      if (!last) break;
      const marks = documents.flatMap((document) => markOf(document) ?? []);
      await this.#mirror(
        marks.filter(({ publisher }) => publisher === name),
        signal,
      );
      startkey = `${last._id}\u0000`;
    }
    await this.#checkpoint.update((stored) => ({ ...stored, since: 0 }));
    await this.#save([]);
  }

  async #save(lastRevisions: RevisionId[]): Promise<void> {
    const { target, optionsHash } = this.#publication;
    await target.write({
      _id: `_local/${this.#name}`,
      _rev: this.#stored._rev,
      options: optionsHash,
      witnesses: lastRevisions,
    });
  }

  async #offerRefusedAgain(signal?: AbortSignal): Promise<void> {
    const { setAside } = await this.#checkpoint.load(signal);
    const refused = setAside.filter(({ error }) =>
      ['forbidden', 'unauthorized', 'wrong_key'].includes(error.name),
    );
    if (refused.length === 0) return;
    const identity = await this.#publication.target.identity(signal);
    if (identity === this.#login) return;
    for (const subjects of inSteps(refused, ROWS_PER_PAGE)) await this.#mirror(subjects, signal);
    this.#login = identity;
  }

  async #mirror(subjects: Subject[], signal?: AbortSignal): Promise<void> {
    const failed = await mirror(this.#publication, subjects, signal);
    await this.#checkpoint.update((stored) => {
      const setAside = listAfter(stored.setAside, subjects, failed);
      return isSameData(setAside, stored.setAside) ? undefined : { ...stored, setAside };
    });
  }
}
