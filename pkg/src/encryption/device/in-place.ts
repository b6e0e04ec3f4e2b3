// Encrypts a plain database where it lies. The first commit takes the head, the manifest and the log, and each later one
// takes some pages. The header says which are left, so any connection that has the key can carry on after a kill.
import { fromEngine, hasName } from '../../common/errors.js';
import { openEngine } from '../../generated/engine.js';
import { compileRegex } from '../../query/regex.js';
import { type Backend, HEAD_ROW, type RowCommit, type RowRange } from '../../storage/backend.js';
import { type Head, commitHeader } from './head.js';
import * as rows from './rows.js';

type Puts = RowCommit['puts'];

/** A row holds up to 60 kB, so a commit rewrites up to 4 MB. */
const ROWS_PER_COMMIT = 64;

/** The engine judges the rows, so that a damaged database or one of a later format is refused untouched. */
async function checkOpens(stored: Uint8Array[]): Promise<void> {
  const refuse = () => Promise.reject(new Error('The rows are only being checked.'));
  const within = ([first, last]: RowRange) =>
    stored.filter((row, index) => {
      const number = index === 0 ? HEAD_ROW : rows.numberOf(row);
      // A row with a damaged number is given to every read, and fails its checksum.
      const isSound = index === 0 || (number >= rows.MANIFEST && number <= rows.PLAIN_LOG[1]);
      return !isSound || (number >= first && number <= last);
    });
  const backend = {
    read: async (ranges: RowRange[]) => ranges.flatMap(within),
    commit: refuse,
    recreate: refuse,
  };
  try {
    const engine = await openEngine('', '{}', compileRegex, undefined, backend);
    await engine.close(false).finally(() => engine.free());
  } catch (thrown) {
    throw fromEngine(thrown);
  }
}

/** A manifest begins with the next free row, as a LEB128. */
function lastPageOf(manifest: Uint8Array): number {
  const digits = manifest.subarray(0, manifest.findIndex((byte) => byte < 128) + 1);
  return digits.reduceRight((number, byte) => number * 128 + (byte & 127), 0) - 1;
}

function encryptAll(key: CryptoKey, plain: Puts): Promise<Puts> {
  return Promise.all(
    plain.map(async ([number, row]): Promise<Puts[0]> => {
      return [rows.placeOf(number), await rows.encryptRow(key, number, row)];
    }),
  );
}

/** Makes the first commit, unless another connection commits first. `head` is the plain one that was read. */
export async function startEncrypting(
  backend: Backend,
  head: Uint8Array,
  { keyring, header }: Pick<Head, 'keyring' | 'header'>,
): Promise<void> {
  const [current, ...rest] = await backend.read([[HEAD_ROW, HEAD_ROW], rows.PLAIN_LOG]);
  if (!rows.isSameRow(current, head)) return;
  await checkOpens([head, ...rest]);
  const numbered = rest.map((row): Puts[0] => [rows.numberOf(row), row]);
  const { manifestRow, logRow } = rows.endOfLog(rest);
  const manifest = rest.find((row) => rows.numberOf(row) === manifestRow) as Uint8Array;
  const flushed = rows.LOG + (manifestRow - rows.MANIFEST);
  // Rows of one byte take the numbers at which a tab that has yet to hear of this would add plain text.
  const fences = Array.from({ length: logRow - flushed }, (_, n): Puts[0] => [logRow - n, new Uint8Array(1)]);
  await commitHeader(
    backend,
    { keyring, header, row: head, stored: head },
    { ...header, fence: flushed + 1, plain: [rows.FIRST_PAGE, lastPageOf(manifest)] },
    { logRow, deletes: [rows.PLAIN_LOG], puts: [...fences, ...(await encryptAll(keyring.rows, numbered))] },
  );
}

/** The plain rows in a range, by number. A damaged row may claim any, so the range is halved until that is certain. */
async function plainRowsIn(backend: Backend, [first, last]: RowRange): Promise<Puts> {
  const stored = await backend.read([[first, last]]);
  const numbers = stored.map((row) => (first === last ? first : rows.numberOf(row)));
  if (new Set(numbers.filter((number) => number >= first && number <= last)).size === stored.length)
    return stored.flatMap((row, index): Puts =>
      rows.isEncrypted(row) ? [] : [[Number(numbers[index]), row]],
    );
  const middle = Math.floor((first + last) / 2);
  return [
    ...(await plainRowsIn(backend, [first, middle])),
    ...(await plainRowsIn(backend, [middle + 1, last])),
  ];
}

/** Encrypts the pages that are left, and then the reserve. It stops early if another connection commits first. */
export async function continueEncrypting(backend: Backend, start: Head): Promise<void> {
  const { plain: [firstPage, lastPage] = [1, 0], ...finished } = start.header;
  let [head, next, count]: [Head | undefined, number, number] = [start, firstPage, ROWS_PER_COMMIT];
  while (head?.header.plain) {
    const isLast = next > lastPage;
    // Before the last commit, so that it is done again after a kill. The reserve is only padding.
    if (isLast) await backend.dropLeftovers?.(false);
    const range: RowRange = isLast
      ? [rows.RESERVE, rows.MANIFEST - 1]
      : [next, Math.min(next + count - 1, lastPage)];
    const puts = await encryptAll(start.keyring.rows, await plainRowsIn(backend, range));
    try {
      if (isLast) head = await commitHeader(backend, head, finished, { puts });
      else if (puts.length > 0) {
        const plain: RowRange = [range[1] + 1, lastPage];
        head = await commitHeader(backend, head, { ...finished, plain }, { puts, durability: 'relaxed' });
      }
      next = range[1] + 1;
    } catch (error) {
      // Until it has compacted its files, a browser charges for the old rows as well as the new.
      if (!hasName(error, 'quota_exceeded') || isLast || count === 1) throw error;
      count /= 4;
    }
  }
}
