// Commits documents and item edits.
import { badRequest, fromFailure } from '../common/errors.js';
import { encodeBatch, toJson } from '../common/json.js';
import type { Upload } from '../generated/engine.js';
import { parseReply, parseRows } from '../runtime/chunked-reply.js';
import type { Connection } from '../runtime/connection.js';
import { type PendingUpload, copyDocument } from '../runtime/files.js';
import { withSpools } from '../runtime/spools.js';
import type { NotWritten, Written } from '../types/documents.js';
import { withDefaultMeta } from './default-meta.js';
import type { Edit } from './edit.js';
import { noteOwnWrite } from './persistence.js';

/** An item or a plain document that a commit depends on. With no version or revision, it was absent. */
export type Read =
  { collection: string; scope?: string; id: string; version?: string[] } | { id: string; rev?: string };

export interface EditResult<T> {
  /** Null if the edit made no difference. */
  change: string | null;
  item: T | null;
  /** All that the saves of a form have said, if that is more than the value. */
  stated?: string;
}

export interface CommitRequest {
  documents?: readonly unknown[];
  edits?: Edit[];
  reads?: Read[];
  /** Gives the results of the edits, and stores nothing. */
  isDryRun?: boolean;
  /** Those of the edits that attach one. */
  files?: ReadonlyMap<Edit, Upload>;
  newEdits?: boolean;
  allOrNothing?: boolean;
}

type Outcome = Written | { id: string; error: string; reason: string; status: number };

function encodeDocuments(documents: readonly unknown[], uploads: PendingUpload[]): string {
  if (!Array.isArray(documents)) throw badRequest('The documents must be an array.');
  return encodeBatch(documents, (document, index) =>
    copyDocument(document, documents.length > 1 ? `docs[${index}]` : 'doc', index, uploads),
  );
}

function encodeEdits(edits: Edit[]): string {
  return encodeBatch(edits, (edit, index) => {
    if (edit.isCopy) return edit;
    const value = toJson(edit.value, edits.length > 1 ? `items[${index}]` : 'item');
    return Object.assign(toJson({ ...edit, value: undefined }, 'options'), { value });
  });
}

function toResult(outcome: Outcome): Written | NotWritten {
  if ('ok' in outcome) return outcome;
  const error = fromFailure({ name: outcome.error, message: outcome.reason, status: outcome.status });
  return Object.assign(error, { error: true as const, id: outcome.id });
}

/** The values are read before this first waits, so the caller may change them at once. */
export async function commit<T>(
  connection: Connection,
  request: CommitRequest,
): Promise<{ written: (Written | NotWritten)[]; edited: EditResult<T>[] }> {
  const uploads: PendingUpload[] = [];
  const [documents, edits] = [
    encodeDocuments(request.documents ?? [], uploads),
    encodeEdits(withDefaultMeta(connection, request.edits ?? [])),
  ];
  const editFiles = Array.from(request.files ?? [], ([edit, file]) => ({
    ...file,
    index: request.edits?.indexOf(edit) ?? -1,
  })).filter(({ index }) => index >= 0);
  const reads = request.reads?.length ? JSON.stringify(request.reads) : undefined;
  const { newEdits = true, allOrNothing = true } = request;
  const write = (files: Upload[]) =>
    connection.write((engine) =>
      engine.write(documents, edits, files, editFiles, newEdits, allOrNothing, reads),
    );
  const chunks = await (request.isDryRun
    ? connection.call((engine) => engine.tryEdits(edits, editFiles))
    : uploads.length === 0
      ? write([])
      : withSpools(connection, async (spools) =>
          write(await Promise.all(uploads.map((upload) => upload(spools)))),
        ));
  if (!request.isDryRun) noteOwnWrite(connection);
  return { written: parseReply<Outcome[]>(chunks).map(toResult), edited: parseRows(chunks) };
}
