// Answers `_all_docs/queries`, by which the records of an item are read. The engine lists those only in its feed.
import type { Fields } from '../common/json.js';
import { type ReplicationBackend, jsonResponse } from '../couch/replication-api.js';
import type { Change } from '../types/documents.js';

interface Range {
  startkey?: string;
  endkey?: string;
  inclusive_end?: boolean;
  descending?: boolean;
  limit?: number;
}

type Row = Change & { bytes: Buffer };

function select(rows: Row[], { startkey, endkey, inclusive_end = true, descending, limit }: Range): Row[] {
  const [start, end] = [startkey, endkey].map((key) => (key === undefined ? key : Buffer.from(key)));
  const beyond = ({ bytes }: Row, key: Buffer) => (descending ? -1 : 1) * bytes.compare(key);
  const inside = rows.filter(
    (row) => (!start || beyond(row, start) >= 0) && (!end || beyond(row, end) < Number(inclusive_end)),
  );
  return (descending ? inside.reverse() : inside).slice(0, limit);
}

/** Each row has its document, with `_conflicts`. */
export async function answerRanges(backend: ReplicationBackend, request: Request): Promise<Response> {
  const { queries } = (await request.json()) as { queries: Range[] };
  const feed = JSON.parse((await backend.changes({ since: 0 })).json) as { results: Change[] };
  const rows = feed.results
    .filter(({ deleted, purged }) => !deleted && !purged)
    .map((row) => ({ ...row, bytes: Buffer.from(row.id) }))
    .sort((left, right) => left.bytes.compare(right.bytes));
  const read = async (range: Range) => {
    const docs = select(rows, range).map(({ id, changes }) => ({ id, rev: changes[0]?.rev }));
    const { results } = JSON.parse(await backend.bulkGet({ docs, conflicts: true })) as {
      results: { id: string; docs: { ok?: Fields }[] }[];
    };
    return {
      rows: results.map(({ id, docs: [leaf] }) => ({
        id,
        key: id,
        value: { rev: leaf?.ok?._rev },
        doc: leaf?.ok,
      })),
    };
  };
  return jsonResponse(JSON.stringify({ results: await Promise.all(queries.map(read)) }));
}
