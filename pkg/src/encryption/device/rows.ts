// The stored form of an encrypted row, and its place. `docs/internals/storage.md` gives both.
import { type Bytes, joinBytes } from '../../common/bytes.js';
import type { RowRange } from '../../storage/backend.js';
import { decrypt, encrypt } from '../cipher.js';

/** As in `src/store/row.rs`. */
export const [FIRST_PAGE, RESERVE, MANIFEST, LOG] = [1, 2 ** 47 - 4, 2 ** 47, 2 ** 48];
export const LAST_ROW = 2 ** 53 - 1;

/**
 * Encrypted manifests and log rows lie this far past their numbers. A tab that still takes the database for plain adds
 * a log row without reading the head. It then finds no manifest, so that commit does not count, and nobody reads it.
 */
const SHIFT = 2 ** 52;
/** Where a plain database has its manifest and its log. */
export const PLAIN_LOG: RowRange = [MANIFEST, SHIFT - 1];

/** Every row ends with its number, which a read does not give. An encrypted one has this in place of a checksum. */
const MARK = 0x7365_7474_6565_4531n;
const TRAILER_BYTES = 16;

export function placeOf(number: number): number {
  return number < MANIFEST ? number : Math.min(number + SHIFT, LAST_ROW);
}

export function placesOf(ranges: RowRange[]): RowRange[] {
  return ranges
    .flatMap(([first, last]): RowRange[] =>
      first < MANIFEST && last >= MANIFEST
        ? [
            [first, MANIFEST - 1],
            [MANIFEST, last],
          ]
        : [[first, last]],
    )
    .map(([first, last]) => [placeOf(first), placeOf(last)]);
}

function trailerOf(row: Uint8Array): DataView | undefined {
  const start = row.length - TRAILER_BYTES;
  return start < 0 ? undefined : new DataView(row.buffer, row.byteOffset + start, TRAILER_BYTES);
}

/** The number that a plain or an encrypted row claims to have. */
export function numberOf(row: Uint8Array): number {
  return Number(trailerOf(row)?.getBigUint64(0));
}

/** From the plain manifest and log rows: the manifest's number, and the log row that the next commit would take. */
export function endOfLog(rows: Uint8Array[]): { manifestRow: number; logRow: number } {
  const numbers = rows.map(numberOf);
  const manifestRow = numbers.find((number) => number < LOG) ?? MANIFEST;
  const last = numbers.reduce((last, number) => Math.max(last, number), LOG + (manifestRow - MANIFEST));
  return { manifestRow, logRow: last + 1 };
}

export function isEncrypted(row: Uint8Array): boolean {
  return trailerOf(row)?.getBigUint64(8) === MARK;
}

/** The row decrypts only under its number, and with the same `header`. */
export async function encryptRow(
  key: CryptoKey,
  number: number,
  row: Uint8Array,
  header = new Uint8Array(),
): Promise<Bytes> {
  const trailer = new DataView(new ArrayBuffer(TRAILER_BYTES));
  trailer.setBigUint64(0, BigInt(number));
  trailer.setBigUint64(8, MARK);
  const end = new Uint8Array(trailer.buffer);
  return joinBytes(header, await encrypt(key, row as Bytes, joinBytes(header, end)), end);
}

/** Undefined if the row is damaged, or has another key. */
export function decryptRow(key: CryptoKey, stored: Uint8Array, headerBytes = 0): Promise<Bytes | undefined> {
  const context = joinBytes(stored.subarray(0, headerBytes), stored.subarray(-TRAILER_BYTES));
  return decrypt(key, stored.subarray(headerBytes, -TRAILER_BYTES) as Bytes, context);
}

export function isSameRow(left: Uint8Array | undefined, right: Uint8Array): boolean {
  return left?.length === right.length && left.every((byte, index) => byte === right[index]);
}
