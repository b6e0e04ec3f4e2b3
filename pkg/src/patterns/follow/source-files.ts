// Reads the files of a server's items and plain documents.
import { type Bytes, fromBase64, toHex } from '../../common/bytes.js';
import { type Fields, isObject } from '../../common/json.js';
import { recordPrefix } from '../../common/record-id.js';
import type { RemoteDatabase } from '../../couch/remote-database.js';
import type { RecordCipher } from '../../generated/engine.js';
import type { Subject } from './checkpoint.js';
import { findBlobs } from './encrypted-records.js';
import type { SubjectState } from './subjects.js';

const MAX_PIECES = 365;

async function sha256(bytes: Bytes): Promise<string> {
  return toHex(new Uint8Array(await crypto.subtle.digest('SHA-256', bytes)));
}

/** Any live leaf will do, if it holds what its name says. */
async function readPiece(
  server: RemoteDatabase,
  cipher: RecordCipher | undefined,
  ids: string[],
  hash: string,
  signal?: AbortSignal,
): Promise<Blob | undefined> {
  for (const id of ids) {
    for (const data of await server.inlineAttachments({ id }, 'data', signal)) {
      const bytes = cipher ? await cipher.decrypt('file', id, fromBase64(data)) : fromBase64(data);
      if (typeof bytes !== 'string' && (await sha256(bytes)) === hash) return new Blob([bytes]);
    }
  }
  return undefined;
}

async function readItemFile(
  server: RemoteDatabase,
  cipher: RecordCipher | undefined,
  item: Subject,
  { blob, pieces = [blob], length }: Fields,
  signal?: AbortSignal,
): Promise<Blob | undefined> {
  if (!Array.isArray(pieces) || pieces.length > MAX_PIECES) return undefined;
  const idsOf = cipher
    ? await findBlobs(server, cipher, item, signal)
    : (hash: string) => [`${recordPrefix(item)}:blob-${hash}`];
  const parts: Blob[] = [];
  for (const hash of pieces) {
    const piece = typeof hash === 'string' && (await readPiece(server, cipher, idsOf(hash), hash, signal));
    if (!piece) return undefined;
    parts.push(piece);
  }
  const file = new Blob(parts);
  return file.size === length ? file : undefined;
}

/** The file that the subject lists under this name. Undefined if the server lacks it, or holds other bytes. */
export async function readSourceFile(
  server: RemoteDatabase,
  cipher: RecordCipher | undefined,
  subject: SubjectState,
  name: string,
  signal?: AbortSignal,
): Promise<Blob | undefined> {
  const { id, collection, doc } = subject;
  const entry = doc?._attachments?.[name];
  if (!isObject(entry)) return undefined;
  if (collection !== undefined) return readItemFile(server, cipher, subject, entry, signal);
  return server.attachment({ id, rev: doc?._rev as string }, name, signal);
}
