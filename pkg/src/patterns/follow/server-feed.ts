// A server's changes as documents and merged items.
import type { Fields } from '../../common/json.js';
import { parseRecordId } from '../../common/record-id.js';
import type { RemoteDatabase } from '../../couch/remote-database.js';
import type { Subject } from './checkpoint.js';
import type { Feed } from './progress.js';
import { SourceReader } from './source-reader.js';
import { type Details, type FindBookmarks, ROWS_PER_PAGE, type SubjectState, stateOf } from './subjects.js';

export function serverItemFeed(
  reader: SourceReader,
  collection: string,
  details: Details,
  findBookmarks: FindBookmarks,
): Feed<SubjectState> {
  const reread = async (subjects: Subject[], signal?: AbortSignal) => {
    const items = await findBookmarks(subjects, signal);
    const wanted = items.map(({ bookmark, ...item }) => ({
      ...item,
      version: bookmark?.handled,
      baselines: bookmark && [bookmark.handled],
    }));
    const states = await reader.read(wanted, details, signal);
    return states.map((state, index) => ({ ...state, bookmark: items[index]?.bookmark }));
  };
  return {
    reread,
    async read(since, wait, signal) {
      const page = await reader.list((item) => item.collection === collection, { since, wait }, signal);
      const items = await reread(page.rows, signal);
      return { ...page, rows: page.rows.map((row, index) => ({ ...row, ...items[index] })) };
    },
  };
}

export function serverDocumentFeed(server: RemoteDatabase, selector: Fields | undefined): Feed<SubjectState> {
  return {
    reread: (subjects, signal) => new SourceReader(server).read(subjects, {}, signal),
    async read(since, wait, signal) {
      const query = { since, wait, selector, limit: ROWS_PER_PAGE, include_docs: true };
      const { results, last_seq } = await server.changes(query, signal);
      const rows = results
        .filter(({ id }) => !parseRecordId(id))
        .map(({ id, seq, deleted, doc }) => ({ ...stateOf({ id }, deleted ? undefined : doc), seq }));
      return { rows, lastSeq: last_seq, isEnd: results.length === 0 };
    },
  };
}
