// Decrypts the records and blobs that a consumer or a publisher reads from a server.
import { type Fields, isObject } from '../../common/json.js';
import { parseRecordId, recordPrefix } from '../../common/record-id.js';
import type { RemoteDatabase } from '../../couch/remote-database.js';
import type { RecordCipher } from '../../generated/engine.js';
import type { Document } from '../../types/documents.js';
import type { StoredError } from '../failures.js';
import type { Subject } from './checkpoint.js';

type Fault = 'locked' | 'forged' | 'plain';

/** What could be read of an item's records. */
export interface Readable {
  records: Document[];
  /** Says why some were left out. */
  fault?: StoredError;
  /** Some need a key that is not here, so the item may be anything. */
  isLocked?: boolean;
}

const REASONS: Record<Fault, string> = {
  locked: 'is encrypted with a key that `endToEnd` does not give',
  forged: 'was forged, damaged or copied from elsewhere',
  plain: 'is not encrypted',
};

async function decrypt(cipher: RecordCipher | undefined, record: Document): Promise<Document | Fault> {
  const { _id, _rev, _deleted, encrypted } = record;
  if (_deleted) return record;
  if (typeof encrypted !== 'string') return cipher ? 'plain' : record;
  if (!cipher) return 'locked';
  const json = await cipher.run('decryptRecord', _id, new TextEncoder().encode(JSON.stringify(record)));
  return typeof json === 'string'
    ? json
    : { ...(JSON.parse(new TextDecoder().decode(json)) as Fields), _id, _rev };
}

/** Without a cipher, plain records pass and encrypted ones are locked. With one, only what it decrypts passes. */
export async function readableOf(cipher: RecordCipher | undefined, held: Document[]): Promise<Readable> {
  const outcomes = await Promise.all(held.map((record) => decrypt(cipher, record)));
  const records = outcomes.filter((outcome) => typeof outcome !== 'string');
  // No other record of an erased item matters.
  if (records.length === held.length || records.some(({ settee, erase }) => settee === 1 && erase === true))
    return { records };
  const isLocked = outcomes.includes('locked');
  const index = isLocked
    ? outcomes.indexOf('locked')
    : outcomes.findIndex((outcome) => typeof outcome === 'string');
  const message = `The record \`${held[index]?._id}\` ${REASONS[outcomes[index] as Fault]}.`;
  return { records, isLocked, fault: { name: 'wrong_key', message } };
}

/** An encrypted blob's name says nothing, so this gives the ids of an item's blobs by the hash that each holds. */
export async function findBlobs(
  server: RemoteDatabase,
  cipher: RecordCipher,
  item: Subject,
  signal?: AbortSignal,
): Promise<(hash: string) => string[]> {
  const start = `${recordPrefix(item)}:blob-`;
  const [listed = []] = await server.ranges([{ startkey: start, endkey: `${start}g` }], signal);
  const blobs = await Promise.all(
    listed.filter(({ _id }) => parseRecordId(_id)).map((blob) => decrypt(cipher, blob)),
  );
  return (hash) => blobs.flatMap((blob) => (isObject(blob) && blob.sha256 === hash ? blob._id : []));
}
