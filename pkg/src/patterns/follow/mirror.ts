// Makes documents of a target what their subjects in the source say.
//
// The target is read before the source, and written with a revision check. So of two publishers, the one that read
// the source first cannot write last. Creating a document has no revision to check, which the target's audit makes up for.
import { joinId } from '../../common/ids.js';
import { type Fields, checkObject, encode, isObject } from '../../common/json.js';
import { isSameData } from '../../common/same-data.js';
import type { RemoteDatabase, WriteResult } from '../../couch/remote-database.js';
import { means } from '../../couch/replies.js';
import type { Document } from '../../types/documents.js';
import { toStored } from '../failures.js';
import { type SetAside, type Subject, keyOf, setAside } from './checkpoint.js';
import { type PublishedFile, filesFor, listingFiles } from './published-files.js';
import type { SourceReader } from './source-reader.js';
import type { Details, SubjectState } from './subjects.js';

export interface Publication {
  name: string;
  source: SourceReader;
  target: RemoteDatabase;
  details: Details;
  withChanges: boolean;
  withFiles: boolean;
  /** Differs when the options would publish something else. */
  optionsHash: number;
  /** What this publisher wrote with a revision check since the last audit, which can pass over it. */
  checkedRevisions: Set<string>;
  isWanted(subject: Subject): boolean;
  /** The members to publish, or nothing to leave the subject out. It does not change `current`. */
  render(current: SubjectState): unknown;
}

/** Where a published document came from. `since` is the version that was published before. */
type SourceMark = Subject & { publisher: string; version: unknown; since?: unknown; files?: unknown };
type Write = Fields & { _id: string; _rev?: string };
/** `write` does not list the files yet. */
type Planned = { current: SubjectState; write: Write; files: PublishedFile[] };

function targetId({ collection, scope, id }: Subject): string {
  if (collection === undefined) return id;
  // An id may not start with an underscore, and one that starts with a tilde could pass for a record's.
  return joinId(...(scope ? [scope] : []), collection, id)
    .replace(/^_/, '%5F')
    .replace(/^~/, '%7E');
}

export function markOf(document: Document | undefined): SourceMark | undefined {
  const mark = document?.settee_source;
  return isObject(mark) && typeof mark.id === 'string' ? (mark as unknown as SourceMark) : undefined;
}

export function versionOf({ doc }: SubjectState): unknown {
  return doc?._version ?? doc?._rev;
}

async function render(
  publication: Publication,
  current: SubjectState,
): Promise<{ body?: Fields; attachments?: unknown }> {
  const { id, collection, scope, doc, span } = current;
  const mark = {
    publisher: publication.name,
    collection,
    scope,
    id,
    version: versionOf(current),
    since: span?.from,
  };
  const rendered = doc && publication.isWanted(current) && (await publication.render(current));
  if (!rendered) return {};
  const members = checkObject(rendered, 'result of `transform`');
  const body = JSON.parse(encode({ ...ownMembers(members), settee_source: mark }, 'doc')) as Fields;
  return { body, attachments: publication.withFiles && members._attachments };
}

function ownMembers(document: Fields): Fields {
  return Object.fromEntries(Object.entries(document).filter(([name]) => !name.startsWith('_')));
}

async function plan(
  publication: Publication,
  current: SubjectState,
  held: Document | undefined,
): Promise<Planned[]> {
  const [_id, mark, { body, attachments }] = [
    targetId(current),
    markOf(held),
    await render(publication, current),
  ];
  const isOwn = mark?.publisher === publication.name && keyOf(mark) === keyOf(current);
  if (!body && !isOwn) return [];
  if (mark && !isOwn)
    throw Object.assign(new Error(`The target's \`${_id}\` was published from elsewhere.`), {
      name: 'conflict',
    });
  // A losing revision would come to the top when the winner is deleted.
  const losers = (held?._conflicts ?? []).map((_rev) => ({
    current,
    write: { _id, _rev, _deleted: true },
    files: [],
  }));
  const files = filesFor(current, attachments, held, mark?.files);
  const hasFiles =
    files.every(({ isHeld }) => isHeld) && Object.keys(held?._attachments ?? {}).length === files.length;
  if (held && body && hasFiles && isSameData(ownMembers(held), ownMembers(listingFiles(body, files))))
    return losers;
  return [{ current, write: { ...(body ?? { _deleted: true }), _id, _rev: held?._rev }, files }, ...losers];
}

function toVerdict(error: unknown): WriteResult {
  if (!means(error, 'verdict')) throw error;
  return { error };
}

/** One bad document fails its whole batch, so such a batch is halved until the culprit is alone. */
async function send(target: RemoteDatabase, writes: Write[]): Promise<WriteResult[]> {
  if (writes.length === 0) return [];
  try {
    return (await target.writeMany(writes)).rows;
  } catch (error) {
    const verdict = toVerdict(error);
    if (writes.length === 1) return [verdict];
    const half = writes.length >> 1;
    return [...(await send(target, writes.slice(0, half))), ...(await send(target, writes.slice(half)))];
  }
}

/** One call of `mirror`. */
class Mirroring {
  readonly failed = new Map<string, SetAside>();
  readonly #publication: Publication;

  constructor(publication: Publication) {
    this.#publication = publication;
  }

  async compare(subjects: Subject[], signal?: AbortSignal): Promise<Planned[]> {
    const { source, target, details, withChanges } = this.#publication;
    const held = await target.read(subjects.map(targetId), signal);
    const planned: Planned[] = [];
    const expected = subjects.map(({ collection, scope, id }, index) => {
      const { version, since } = markOf(held[index]) ?? {};
      // Publishing an item again as it is must give the same document, and not one in which nothing has changed.
      return { collection, scope, id, version, baselines: withChanges ? [version, since] : undefined };
    });
    for (const [index, current] of (await source.read(expected, details, signal)).entries()) {
      this.failed.delete(keyOf(current));
      if (current.fault && this.#publication.isWanted(current)) this.#fail(current, current.fault);
      if (current.isUnreadable && this.#publication.isWanted(current)) continue;
      try {
        planned.push(...(await plan(this.#publication, current, held[index])));
      } catch (error) {
        this.#fail(current, error);
      }
    }
    return planned;
  }

  /** Resolves to the subjects that someone else wrote first. */
  async write(planned: Planned[], signal?: AbortSignal): Promise<Subject[]> {
    const needsBytes = ({ files }: Planned) => files.some(({ isHeld }) => !isHeld);
    const [light, heavy] = [planned.filter((one) => !needsBytes(one)), planned.filter(needsBytes)];
    const rows = await send(
      this.#publication.target,
      light.map(({ write, files }) => listingFiles(write, files)),
    );
    for (const one of heavy) rows.push(await this.#writeWithFiles(one, signal));
    const again = new Map<string, Subject>();
    [...light, ...heavy].forEach(({ current, write }, index) => {
      const row = rows[index] as WriteResult;
      if (!row.error) {
        if (write._rev) this.#publication.checkedRevisions.add(row.rev);
      } else if (row.error.meaning === 'conflict') again.set(keyOf(current), current);
      else
        this.#fail(current, {
          name: row.error.name,
          message: row.error.details?.reason || row.error.message,
        });
    });
    return [...again.values()];
  }

  /** A file that the source lacks is left out. Its arrival shows in the feed, and the subject is then published again. */
  async #writeWithFiles({ current, write, files }: Planned, signal?: AbortSignal): Promise<WriteResult> {
    const { source, target } = this.#publication;
    const contents = new Map<string, Blob>();
    for (const { name, sourceName } of files.filter(({ isHeld }) => !isHeld)) {
      const content = await source.file(current, sourceName, signal);
      if (content) contents.set(name, content);
      else
        this.#fail(current, {
          name: 'missing_stub',
          message: `The source lacks the file \`${sourceName}\`.`,
        });
    }
    const document = listingFiles(
      write,
      files.filter(({ name, isHeld }) => isHeld || contents.has(name)),
    );
    if (contents.size === 0) return (await send(target, [document]))[0] as WriteResult;
    return target.writeWithFiles(document, contents, signal).catch(toVerdict);
  }

  #fail(subject: Subject, error: unknown): void {
    this.failed.set(keyOf(subject), setAside(subject, toStored(error)));
  }
}

/** Resolves to the subjects that cannot be published. */
export async function mirror(
  publication: Publication,
  subjects: Subject[],
  signal?: AbortSignal,
): Promise<SetAside[]> {
  const mirroring = new Mirroring(publication);
  for (let left = subjects; left.length > 0;)
    left = await mirroring.write(await mirroring.compare(left, signal), signal);
  return [...mirroring.failed.values()];
}
