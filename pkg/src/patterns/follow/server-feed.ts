// A server's changes as documents and merged items.
import type { Fields } from '../../common/json.js';
import { parseRecordId } from '../../common/record-id.js';
import type { Server } from '../../couch/server.js';
import type { Feed } from './progress.js';
import { SourceReader } from './source-reader.js';
import { type Current, ROWS_PER_PAGE, stateOf } from './subjects.js';

export function serverItemFeed(server: Server, collection: string, withEvents: boolean): Feed<Current> {
  const reader = new SourceReader(server);
  return {
    reread: (subjects, signal) => reader.read(subjects, withEvents, signal),
    async read(since, wait, signal) {
      const page = await reader.list((item) => item.collection === collection, { since, wait }, signal);
      const items = await reader.read(page.rows, withEvents, signal);
      return { ...page, rows: page.rows.map((row, index) => ({ ...row, ...items[index] })) };
    },
  };
}

export function serverDocumentFeed(server: Server, selector: Fields | undefined): Feed<Current> {
  return {
    reread: (subjects, signal) => new SourceReader(server).read(subjects, false, signal),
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
