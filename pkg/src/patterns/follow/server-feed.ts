// Reads a server's changes as documents and merged items, keeping nothing between pages.
import type { Document } from '../../document-types.js';
import type { Item } from '../../item-types.js';
import type { Fields } from '../../json.js';
import type { StreamEvent } from '../../stream-types.js';
import { joinId, rangeUnder, splitId } from '../ids.js';
import type { Seq, Server } from '../server.js';
import { type Subject, keyOf } from './checkpoint.js';
import type { Feed, Page } from './progress.js';

/** A subject as it is now. */
export interface Current extends Subject {
  doc?: Document | Item;
  deleted?: true;
  purged?: true;
  events?: StreamEvent[];
}

export const ROWS_PER_PAGE = 100;
const RECORD_ID = /^~(?:[^:%]|%25|%3A)*(?::(?:[^:%]|%25|%3A)+){2}:(?:[0-9a-f]{32}|blob-[0-9a-f]{64})$/;

function subjectOf(documentId: string): Subject {
  if (!RECORD_ID.test(documentId)) return { id: documentId };
  const [scope, collection, id = ''] = splitId(documentId.slice(1));
  return { id, collection, scope };
}

export function stateOf(subject: Subject, doc: Current['doc']): Current {
  const { id, collection, scope } = subject;
  return {
    id,
    ...(collection !== undefined && { collection, scope }),
    ...(doc ? { doc } : { deleted: true }),
  };
}

async function readRecords(server: Server, items: Subject[], signal?: AbortSignal): Promise<Document[]> {
  const ranges = items.map(({ scope = '', collection = '', id }) =>
    rangeUnder(`~${joinId(scope, collection, id)}`),
  );
  const winners = (await server.ranges(ranges, signal)).flat();
  const losers = winners.flatMap(({ _id, _conflicts = [] }) => _conflicts.map((rev) => ({ id: _id, rev })));
  // The fold needs no files, and their stubs could not be stored.
  return [...winners, ...(await server.revisions(losers, signal))]
    .filter(({ _id }) => RECORD_ID.test(_id) && !/:blob-\w+$/.test(_id))
    .map((record) => ({ ...record, _attachments: undefined, _conflicts: undefined }));
}

/** The engine folds each item's records, in a database that lasts for this call. */
async function readItems(
  server: Server,
  items: Subject[],
  withEvents: boolean,
  signal?: AbortSignal,
): Promise<Current[]> {
  if (items.length === 0) return [];
  const records = await readRecords(server, items, signal);
  // By the package's name, which leads to the entry point that can load the engine on this platform.
  const scratch = await (await import('settee')).open('fold', { storage: 'memory' });
  try {
    await scratch.bulkDocs(records, { new_edits: false });
    const read = async (item: Subject) => {
      const { collection = '', id, scope } = item;
      const state = stateOf(item, await scratch.collection(collection).get(id, { scope }));
      return withEvents
        ? { ...state, events: await scratch.stream(collection, id, { scope }).events() }
        : state;
    };
    return await Promise.all(items.map(read));
  } finally {
    await scratch.close();
  }
}

export async function readCurrent(
  server: Server,
  subjects: Subject[],
  withEvents: boolean,
  signal?: AbortSignal,
): Promise<Current[]> {
  const isItem = (subject: Subject) => subject.collection !== undefined;
  const ids = subjects.filter((subject) => !isItem(subject)).map(({ id }) => id);
  const documents = (await server.read(ids, signal)).values();
  const items = (await readItems(server, subjects.filter(isItem), withEvents, signal)).values();
  return subjects.map((subject) =>
    isItem(subject) ? (items.next().value as Current) : stateOf(subject, documents.next().value),
  );
}

/** Names each wanted subject that has changed, once, at its first row. */
export async function listSubjects(
  server: Server,
  isWanted: (subject: Subject) => boolean,
  query: { since: Seq; wait: boolean },
  signal?: AbortSignal,
): Promise<Page<Subject>> {
  const { results, last_seq } = await server.changes({ ...query, limit: ROWS_PER_PAGE }, signal);
  const rows = new Map<string, Subject & { seq: Seq }>();
  for (const { id, seq, deleted } of results) {
    const subject = subjectOf(id);
    // A record's tombstone means nothing.
    if (deleted && subject.collection !== undefined) continue;
    if (isWanted(subject) && !rows.has(keyOf(subject))) rows.set(keyOf(subject), { ...subject, seq });
  }
  return { rows: [...rows.values()], lastSeq: last_seq, isEnd: results.length === 0 };
}

export function serverItemFeed(server: Server, collection: string, withEvents: boolean): Feed<Current> {
  const reread = (subjects: Subject[], signal?: AbortSignal) =>
    readItems(server, subjects, withEvents, signal);
  return {
    reread,
    async read(since, wait, signal) {
      const page = await listSubjects(
        server,
        (item) => item.collection === collection,
        { since, wait },
        signal,
      );
      const items = await reread(page.rows, signal);
      return { ...page, rows: page.rows.map((row, index) => ({ ...row, ...items[index] })) };
    },
  };
}

export function serverDocumentFeed(server: Server, selector: Fields | undefined): Feed<Current> {
  return {
    reread: (subjects, signal) => readCurrent(server, subjects, false, signal),
    async read(since, wait, signal) {
      const query = { since, wait, selector, limit: ROWS_PER_PAGE, include_docs: true };
      const { results, last_seq } = await server.changes(query, signal);
      const rows = results
        .filter(({ id }) => !RECORD_ID.test(id))
        .map(({ id, seq, deleted, doc }) => ({ ...stateOf({ id }, deleted ? undefined : doc), seq }));
      return { rows, lastSeq: last_seq, isEnd: results.length === 0 };
    },
  };
}
