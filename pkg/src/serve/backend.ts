// An in-memory Settee database, as a source for the replication endpoints.
import type { ReplicationBackend } from '../couch/replication-api.js';
import { joinRows, parseReply } from '../runtime/chunked-reply.js';
import type { Connection } from '../runtime/connection.js';
import { readFile } from '../runtime/files.js';

/** Adds members to a JSON object, without parsing what it has. Later members override earlier ones. */
function extend(object: string, members: string): string {
  const start = object.trimEnd().slice(0, -1);
  return `${start}${start.trim() === '{' ? '' : ','}${members}}`;
}

export function backendOf(connection: Connection): ReplicationBackend {
  return {
    async changes(options) {
      const chunks = await connection.call((engine) => engine.changes(JSON.stringify(options)));
      const lastSeq = parseReply<{ last_seq: number }>(chunks).last_seq;
      return {
        json: `{"results":${joinRows(chunks)},"last_seq":${lastSeq}}`,
        isEmpty: chunks.length === 1,
        lastSeq,
      };
    },
    changed: (since, signal) =>
      new Promise((resolve, reject) => {
        const end = () => (unobserve(), signal.removeEventListener('abort', end), resolve());
        const unobserve = connection.observe({ changed: end, closing: end });
        signal.addEventListener('abort', end);
        connection
          .call((engine) => engine.info())
          .then(({ update_seq }) => update_seq > (since as number) && end(), reject);
      }),
    revsDiff: async (body) => (await connection.call((engine) => engine.revsDiff(body)))[0] as string,
    bulkGet: async (options) =>
      `{"results":${joinRows(await connection.call((engine) => engine.bulkGet(JSON.stringify(options))))}}`,
    bulkDocs: (body) => connection.call((engine) => engine.bulkDocs(body, false)),
    async allDocs(options) {
      const chunks = await connection.call((engine) => engine.allDocs(JSON.stringify(options), false));
      return extend(chunks[0] as string, `"rows":${joinRows(chunks)}`);
    },
    get: (id, options) => connection.call((engine) => engine.get(id, JSON.stringify(options))),
    async put(id, body, rev) {
      const document = extend(body, JSON.stringify({ _id: id, _rev: rev }).slice(1, -1));
      // CouchDB does not check the revision of a local document, and neither does an import.
      const request = `{"docs":[${document}],"new_edits":${!id.startsWith('_local/')}}`;
      return (await connection.call((engine) => engine.bulkDocs(request, true))).slice(1, -1);
    },
    getAttachment: (id, name, rev) => readFile(connection, { id, name, rev }),
  };
}
