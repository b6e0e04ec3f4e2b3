// The head row of an encrypted database. It begins with a header that holds the wrapped keys, so whatever changes those
// is a commit like any other: whole, and only on top of the head that it has read.
import { type Bytes, joinBytes, utf8 } from '../../common/bytes.js';
import { SetteeError } from '../../common/errors.js';
import { type Backend, HEAD_ROW, type RowCommit, type RowRange } from '../../storage/backend.js';
import { subtle, wrongKey } from '../cipher.js';
import type { Secret } from '../keys/secret.js';
import { type Keyring, type WrappedKeys, keyringOf, unwrapAs } from './keyring.js';
import { LAST_ROW, decryptRow, encryptRow, isSameRow } from './rows.js';

export interface Header extends WrappedKeys {
  /** Present while the database is being encrypted in place: the pages that may still be plain. */
  plain?: RowRange;
  /** Present if it was once plain: the first of the rows that keep a tab with no key from adding to the plain log. */
  fence?: number;
}

export interface Head {
  keyring: Keyring;
  header: Header;
  /** As the engine knows it. */
  row: Uint8Array;
  /** A commit must name the head as it is stored, which encrypting it again would not give. */
  stored: Uint8Array;
}

/** Every head begins with "settee" and its format. That of an encrypted one is 127, and the version of its form follows. */
const [NAME_BYTES, ENCRYPTED, VERSION] = [6, 127, 1];
const CHECKSUM_BYTES = 8;
/** The header's JSON follows the format, the version, its length in two bytes and its checksum. */
const JSON_START = NAME_BYTES + 4 + CHECKSUM_BYTES;

export const damagedHead = (): SetteeError =>
  new SetteeError('database_corrupt', 'The database is damaged: its head row cannot be read.');

/** It needs no key, and so tells a damaged header from a wrong passphrase. */
async function checksumOf(json: Bytes): Promise<Bytes> {
  return new Uint8Array(await subtle().digest('SHA-256', json), 0, CHECKSUM_BYTES);
}

export function isEncryptedHead(row: Uint8Array): boolean {
  return isSameRow(row.subarray(0, NAME_BYTES + 1), Uint8Array.of(...utf8('settee'), ENCRYPTED));
}

export async function encryptHead({ keyring, header, row }: Omit<Head, 'stored'>): Promise<Head> {
  const json = utf8(JSON.stringify(header));
  const start = Uint8Array.of(...utf8('settee'), ENCRYPTED, VERSION, json.length >> 8, json.length & 255);
  const stored = await encryptRow(
    keyring.rows,
    HEAD_ROW,
    row,
    joinBytes(start, await checksumOf(json), json),
  );
  return { keyring, header, row, stored };
}

async function readHeader(stored: Uint8Array): Promise<{ header: Header; end: number }> {
  const [version = 0, high = 0, low = 0] = stored.subarray(NAME_BYTES + 1);
  if (version > VERSION)
    throw new SetteeError('unsupported_format', 'A later version of Settee has encrypted the database.');
  const end = JSON_START + high * 256 + low;
  const json = stored.slice(JSON_START, end);
  if (!isSameRow(stored.subarray(JSON_START - CHECKSUM_BYTES, JSON_START), await checksumOf(json)))
    throw damagedHead();
  try {
    const header = JSON.parse(new TextDecoder().decode(json)) as Header;
    if (typeof header.key === 'string') return { header, end };
  } catch {
    // Damage that came with a checksum of its own.
  }
  throw damagedHead();
}

/** A connection that has the `known` keys needs no secret, and so carries on when another tab changes that. */
export async function decryptHead(stored: Uint8Array, secret: Secret, known?: Keyring): Promise<Head> {
  const { header, end } = await readHeader(stored);
  const tryKeys = async (keyring: Keyring) => {
    const row = await decryptRow(keyring.rows, stored, end);
    return row && { keyring, header, row, stored };
  };
  const head = known && (await tryKeys(known));
  if (head) return head;
  const root = await unwrapAs('root', secret, header.key);
  if (!root) {
    const needed = header.key.startsWith('passphrase') ? 'passphrase' : 'key';
    throw wrongKey(`The database is encrypted with a ${needed}, and this is not the one.`);
  }
  return (await tryKeys(await keyringOf(root))) ?? Promise.reject(damagedHead());
}

/** Stores another header, together with any other `changes`. Undefined if the head has moved on since it was read. */
export async function commitHeader(
  backend: Backend,
  head: Head,
  header: Header,
  changes: Partial<RowCommit> = {},
): Promise<Head | undefined> {
  const next = await encryptHead({ ...head, header });
  const isCommitted = await backend.commit({
    head: head.stored.slice(),
    // No row has such a number, so other commits do not get in the way. It tells one step from the next.
    logRow: LAST_ROW - (head.header.plain?.[0] ?? 0),
    manifestRow: HEAD_ROW,
    deletes: [],
    durability: 'strict',
    racesLost: 0,
    ...changes,
    puts: [...(changes.puts ?? []), [HEAD_ROW, next.stored.slice()]],
  });
  return isCommitted ? next : undefined;
}
