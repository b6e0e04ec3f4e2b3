// A backend whose rows pass through a transform.
//
// Each row is encoded once for a commit, above the backend. So IndexedDB, which compares stored rows to settle a commit
// in doubt, finds the very bytes that it was given.
import { SetteeError } from '../common/errors.js';
import { type Backend, HEAD_ROW, type RowCommit, type RowRange, type RowTransform } from './backend.js';
import { type CheckedBackend, checkRow } from './checked-backend.js';

/** A stored row ends with its number, which a read does not give, and then with this where a plain row has its checksum. */
const MARK = 0x7365_7474_6565_5431n;
const TRAILER_BYTES = 16;

/** The engine finds that it fails its checksum. So a damaged row spoils only the reads that need it. */
const damagedRow = () => new Uint8Array(TRAILER_BYTES);

const trailerOf = (row: Uint8Array) => new DataView(row.buffer, row.byteOffset + row.length - TRAILER_BYTES);

function isSameRow(left: Uint8Array | undefined, right: Uint8Array): boolean {
  return left?.length === right.length && left.every((byte, index) => byte === right[index]);
}

export class TransformedBackend implements Backend {
  readonly #backend: CheckedBackend;
  readonly #transform: RowTransform;
  /** A commit must name the head as it is stored, which encoding it again might not give. */
  #head: { row: Uint8Array; stored: Uint8Array } | undefined;

  constructor(backend: CheckedBackend, transform: RowTransform) {
    this.#backend = backend;
    this.#transform = transform;
  }

  async read(ranges: RowRange[]): Promise<Uint8Array[]> {
    const stored = await this.#backend.read(ranges);
    const rows = await Promise.all(stored.map((row) => this.#decode(row)));
    if (ranges[0]?.[0] === HEAD_ROW && stored[0]) {
      if (!rows[0])
        throw new SetteeError('database_corrupt', 'The database is damaged, or was stored in another form.');
      this.#head = { row: rows[0], stored: stored[0] };
    }
    return rows.map((row) => row ?? damagedRow());
  }

  async commit(changes: RowCommit): Promise<boolean> {
    if (changes.head && !isSameRow(this.#head?.row, changes.head)) {
      await this.read([[HEAD_ROW, HEAD_ROW]]);
      if (!isSameRow(this.#head?.row, changes.head)) return false;
    }
    const head = changes.head && this.#head?.stored.slice();
    const puts: RowCommit['puts'] = await Promise.all(
      changes.puts.map(async ([number, row]) => [number, await this.#encode(row, number)]),
    );
    const place = puts.findIndex(([number]) => number === HEAD_ROW);
    const [row, stored] = [changes.puts[place]?.[1], puts[place]?.[1].slice()];
    const isCommitted = await this.#backend.commit({ ...changes, head, puts });
    if (isCommitted && row && stored) this.#head = { row, stored };
    return isCommitted;
  }

  watch(listener: () => void): void {
    this.#backend.watch(listener);
  }

  recreate(): Promise<void> {
    return this.#backend.recreate();
  }

  destroy(): Promise<void> {
    return this.#backend.destroy();
  }

  close(): Promise<void> {
    return this.#backend.close();
  }

  async #encode(row: Uint8Array, number: number): Promise<Uint8Array> {
    // A transform may work in place.
    const encoded = checkRow(await this.#transform.encode(row.slice(), number));
    const stored = new Uint8Array(encoded.length + TRAILER_BYTES);
    stored.set(encoded);
    trailerOf(stored).setBigUint64(0, BigInt(number));
    trailerOf(stored).setBigUint64(8, MARK);
    return stored;
  }

  /** Undefined if the row is damaged. */
  async #decode(stored: Uint8Array): Promise<Uint8Array | undefined> {
    if (stored.length < TRAILER_BYTES || trailerOf(stored).getBigUint64(8) !== MARK)
      return this.#transform.acceptsPlainRows ? stored : undefined;
    const number = Number(trailerOf(stored).getBigUint64(0));
    let decoded: unknown;
    try {
      decoded = await this.#transform.decode(stored.slice(0, -TRAILER_BYTES), number);
    } catch (error) {
      if (error instanceof SetteeError) throw error;
      return undefined;
    }
    return checkRow(decoded);
  }
}
