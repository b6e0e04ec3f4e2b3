// Writes plain documents.
import { checkFlag } from '../common/checks.js';
import { SetteeError, badRequest } from '../common/errors.js';
import { type Fields, checkObject, checkText } from '../common/json.js';
import { knownOptions } from '../common/known-options.js';
import type { Connection } from '../runtime/connection.js';
import type { NotWritten, Written } from '../types/documents.js';
import { commit } from '../writes/commit.js';
import { rejectOptions } from './options.js';
import { getDocument } from './read.js';

export async function postDocument(connection: Connection, document: object): Promise<Written> {
  return (await commit(connection, { documents: [document] })).written[0] as Written;
}

export async function putDocument(connection: Connection, document: object): Promise<Written> {
  const fields = checkObject(document, 'document');
  if (fields._id === undefined || fields._id === null)
    throw new SetteeError('missing_id', '`put` needs an `_id`; `post` makes one.', { status: 412 });
  return postDocument(connection, fields);
}

/** It takes a document, or an id and then its revision. */
export async function removeDocument(
  connection: Connection,
  target: string | { _id: string; _rev: string },
  rest: unknown[],
): Promise<Written> {
  rejectOptions(rest.slice(typeof target === 'string' ? 1 : 0), '`remove`');
  const { _id, _rev } =
    typeof target === 'string' ? { _id: target, _rev: rest[0] } : checkObject(target, 'document');
  // With no revision it is a conflict if the document exists, and must not create a tombstone if not.
  if (_rev === undefined) await getDocument(connection, _id);
  return putDocument(connection, { _id, _rev, _deleted: true });
}

/** It takes an array of documents, or the body of CouchDB's request. */
export async function bulkDocs(
  connection: Connection,
  documents: unknown,
  options: { new_edits?: boolean } | undefined,
): Promise<(Written | NotWritten)[]> {
  const body: Fields = Array.isArray(documents) ? { docs: documents } : checkObject(documents, 'argument');
  if (!Array.isArray(body.docs)) throw badRequest('`bulkDocs` takes an array of documents.');
  const request = knownOptions<Fields>(body, { docs: true, new_edits: true }, '`bulkDocs`');
  const newEdits =
    knownOptions(options, { new_edits: true }, '`bulkDocs`').new_edits ?? request.new_edits ?? true;
  checkFlag(newEdits, 'new_edits');
  const { written } = await commit(connection, { documents: body.docs, newEdits, allOrNothing: false });
  return newEdits ? written : written.filter((result) => result instanceof Error);
}

/** Resolves to the revisions that were removed. */
export async function purge(connection: Connection, id: string, rev: string | undefined): Promise<string[]> {
  const removed = await connection.write((engine) =>
    engine.purge(checkText(id, 'id'), rev === undefined ? rev : checkText(rev, 'revision')),
  );
  return JSON.parse(removed) as string[];
}
