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
import type { SourceReader } from './source-reader.js';
import type { SubjectState } from './subjects.js';

export interface Publication {
  name: string;
  source: SourceReader;
  target: RemoteDatabase;
  withEvents: boolean;
  /** Differs when the options would publish something else. */
  optionsHash: number;
  /** What this publisher wrote with a revision check since the last audit, which can pass over it. */
  checkedRevisions: Set<string>;
  isWanted(subject: Subject): boolean;
  /** The members to publish, or nothing to leave the subject out. It does not change `current`. */
  render(current: SubjectState): unknown;
}

/** Where a published document came from. */
type SourceMark = Subject & { publisher: string; version: unknown };
type Write = Fields & { _id: string; _rev?: string };
type Planned = { current: SubjectState; write: Write };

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

async function bodyFor(publication: Publication, current: SubjectState): Promise<Fields | undefined> {
  const { id, collection, scope, doc } = current;
  const mark = { publisher: publication.name, collection, scope, id, version: versionOf(current) };
  const rendered = doc && publication.isWanted(current) && (await publication.render(current));
  if (!rendered) return undefined;
  const members = ownMembers(checkObject(rendered, 'result of `transform`'));
  return JSON.parse(encode({ ...members, settee_source: mark }, 'doc')) as Fields;
}

function ownMembers(document: Fields): Fields {
  return Object.fromEntries(Object.entries(document).filter(([name]) => !name.startsWith('_')));
}

async function plan(
  publication: Publication,
  current: SubjectState,
  held: Document | undefined,
): Promise<Write[]> {
  const [_id, mark, body] = [targetId(current), markOf(held), await bodyFor(publication, current)];
  const isOwn = mark?.publisher === publication.name && keyOf(mark) === keyOf(current);
  if (!body && !isOwn) return [];
  if (mark && !isOwn)
    throw Object.assign(new Error(`The target's \`${_id}\` was published from elsewhere.`), {
      name: 'conflict',
    });
  // A losing revision would come to the top when the winner is deleted.
  const losers = (held?._conflicts ?? []).map((_rev) => ({ _id, _rev, _deleted: true }));
  if (held && isSameData(ownMembers(held), body)) return losers;
  return [{ ...(body ?? { _deleted: true }), _id, _rev: held?._rev }, ...losers];
}

/** One bad document fails its whole batch, so such a batch is halved until the culprit is alone. */
async function send(target: RemoteDatabase, writes: Write[]): Promise<WriteResult[]> {
  if (writes.length === 0) return [];
  try {
    return (await target.writeMany(writes)).rows;
  } catch (error) {
    if (!means(error, 'verdict')) throw error;
    if (writes.length === 1) return [{ error }];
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
    const { source, target, withEvents } = this.#publication;
    const held = await target.read(subjects.map(targetId), signal);
    const planned: Planned[] = [];
    const expected = subjects.map((subject, index) => ({
      ...subject,
      version: markOf(held[index])?.version,
    }));
    for (const [index, current] of (await source.read(expected, withEvents, signal)).entries()) {
      try {
        for (const write of await plan(this.#publication, current, held[index]))
          planned.push({ current, write });
      } catch (error) {
        this.#fail(current, error);
      }
    }
    return planned;
  }

  /** Resolves to the subjects that someone else wrote first. */
  async write(planned: Planned[]): Promise<Subject[]> {
    const rows = await send(
      this.#publication.target,
      planned.map(({ write }) => write),
    );
    const again = new Map<string, Subject>();
    planned.forEach(({ current, write }, index) => {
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
    left = await mirroring.write(await mirroring.compare(left, signal));
  return [...mirroring.failed.values()];
}
