// Decrypts the records and blobs that a consumer or a publisher reads from a server.
import { fromBase64 } from '../../common/bytes.js';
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

const isErase = ({ settee, erase }: Fields) => settee === 1 && erase === true;

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

async function decrypt(cipher: RecordCipher | undefined, record: Document): Promise<Document | Fault> {
  const { _id, _rev, _deleted, encrypted } = record;
  if (_deleted) return record;
  if (typeof encrypted !== 'string') return cipher ? 'plain' : record;
  if (!cipher) return 'locked';
  const envelope = attempt(() => fromBase64(encrypted)) ?? new Uint8Array();
  const json = await cipher.decrypt('record', _id, envelope);
  if (typeof json === 'string') return json;
  const inside = attempt((): unknown =>
    JSON.parse(new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(json)),
  );
  // As in the engine. An erase that a validator could not see would get past its rule of who may erase.
  const isSound =
    isObject(inside) &&
    isErase(inside) === isErase(record) &&
    Object.keys(inside).every((name) => name !== 'encrypted' && !name.startsWith('_'));
  return isSound ? { ...inside, _id, _rev } : 'forged';
}

/** Without a cipher, plain records pass and encrypted ones are locked. With one, only what it decrypts passes. */
export async function readableOf(cipher: RecordCipher | undefined, held: Document[]): Promise<Readable> {
  const outcomes = await Promise.all(held.map((record) => decrypt(cipher, record)));
  const records = outcomes.filter((outcome) => typeof outcome !== 'string');
  // No other record of an erased item matters.
  if (records.length === held.length || records.some(isErase)) return { records };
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
