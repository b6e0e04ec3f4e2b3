// A backend whose rows are encrypted. The first read of the head unlocks the database, and encrypts one that is plain.
//
// Each row is encrypted once for a commit, above the backend. So IndexedDB, which compares stored rows to settle a commit
// in doubt, finds the very bytes that it was given.
import { randomBytes } from '../../common/bytes.js';
import { SetteeError, hasName } from '../../common/errors.js';
import {
  type Backend,
  HEAD_ROW,
  type RowCommit,
  type RowRange,
  type Sharing,
} from '../../storage/backend.js';
import { type CheckedBackend, ownBackends } from '../../storage/checked-backend.js';
import { KEY_BYTES } from '../cipher.js';
import type { Secret } from '../keys/secret.js';
import { type Head, commitHeader, damagedHead, decryptHead, encryptHead, isEncryptedHead } from './head.js';
import { continueEncrypting, startEncrypting } from './in-place.js';
import { keyringOf, wrapKeys } from './keyring.js';
import {
  PLAIN_LOG,
  RESERVE,
  decryptRow,
  encryptRow,
  isEncrypted,
  isSameRow,
  placeOf,
  placesOf,
} from './rows.js';

type Keys = Pick<Head, 'keyring' | 'header'>;

/** The engine finds that it fails its checksum. So a damaged row spoils only the reads that need it. */
const damagedRow = () => new Uint8Array(16);

async function decryptPage({ keyring, header }: Keys, stored: Uint8Array): Promise<Uint8Array> {
  if (!isEncrypted(stored)) return header.plain ? stored : damagedRow();
  return (await decryptRow(keyring.rows, stored)) ?? damagedRow();
}

/**
 * A tab that missed a flush while the database was plain can leave a row before the fence, which the next flush deletes.
 * The fence itself goes only with the head.
 */
function plainLeftovers({ puts, deletes }: RowCommit, { header: { fence } }: Keys): RowRange[] {
  if (deletes.some(([first]) => first === HEAD_ROW)) return [PLAIN_LOG];
  return fence && puts.some(([number]) => number === HEAD_ROW) ? [[PLAIN_LOG[0], fence - 1]] : [];
}

export class EncryptedBackend implements Backend {
  readonly #backend: CheckedBackend;
  readonly #mayStayPartial: boolean;
  #secret: Secret;
  /** The one that was last read or written. */
  #head: Head | undefined;
  #hasRunOutOfRoom = false;
  /** Gets the head that an earlier secret opens out of the browser's files. Only closing waits for it. */
  #tidying = Promise.resolve();
  /** The reads of pages that are under way, by their ranges. */
  readonly #reading = new Map<string, Promise<Uint8Array[]>>();

  constructor(backend: CheckedBackend, secret: Secret, mayStayPartial: boolean) {
    this.#backend = backend;
    this.#secret = secret;
    this.#mayStayPartial = mayStayPartial;
    ownBackends.add(this);
  }

  /** An open engine has read or written one. */
  get head(): Head {
    return this.#head as Head;
  }

  get secret(): Secret {
    return this.#secret;
  }

  get sharing(): Sharing | undefined {
    return this.#backend.sharing;
  }

  get estimate(): Backend['estimate'] {
    return this.#backend.estimate;
  }

  /** A page never changes, so calls that miss the same ones at once share the work of decrypting them. */
  read(ranges: RowRange[]): Promise<Uint8Array[]> {
    if (ranges.some(([first, last]) => first === HEAD_ROW || last >= RESERVE)) return this.#read(ranges);
    const key = ranges.join();
    const reading = this.#reading.get(key) ?? this.#read(ranges).finally(() => this.#reading.delete(key));
    this.#reading.set(key, reading);
    return reading;
  }

  async #read(ranges: RowRange[]): Promise<Uint8Array[]> {
    const wantsHead = ranges.some(([first]) => first === HEAD_ROW);
    for (;;) {
      // Taken first, since a page that is read plain may be encrypted by the time that it gets here.
      const before = this.#head;
      const stored = await this.#backend.read(placesOf(ranges));
      if (stored.length === 0) return stored;
      const place = wantsHead ? Math.max(stored.findIndex(isEncryptedHead), 0) : -1;
      const head =
        place < 0 ? (before ?? (await this.readHead())) : await this.#unlock(stored[place] as Uint8Array);
      if (head)
        return Promise.all(stored.map(async (row, at) => (at === place ? head.row : decryptPage(head, row))));
    }
  }

  async commit(changes: RowCommit): Promise<boolean> {
    const isKnown = () => !changes.head || isSameRow(this.#head?.row, changes.head);
    if (!isKnown()) await this.read([[HEAD_ROW, HEAD_ROW]]);
    if (!isKnown()) return false;
    const base = changes.head && this.#head;
    const keys = base ?? (await this.#keysForNewDatabase());
    let head: Head | undefined;
    const encryptPut = async ([number, row]: RowCommit['puts'][0]): Promise<RowCommit['puts'][0]> => {
      if (number !== HEAD_ROW) return [placeOf(number), await encryptRow(keys.keyring.rows, number, row)];
      head = await encryptHead({ ...keys, row });
      // A copy, since a backend may keep or transfer what it is given.
      return [HEAD_ROW, head.stored.slice()];
    };
    const puts = await Promise.all(changes.puts.map(encryptPut));
    const isCommitted = await this.#backend.commit({
      ...changes,
      head: base?.stored.slice(),
      logRow: placeOf(changes.logRow),
      manifestRow: placeOf(changes.manifestRow),
      deletes: [...placesOf(changes.deletes), ...plainLeftovers(changes, keys)],
      puts,
    });
    if (isCommitted && head) this.#head = head;
    return isCommitted;
  }

  /** The head as it is stored now. */
  async readHead(): Promise<Head> {
    const [row] = await this.read([[HEAD_ROW, HEAD_ROW]]);
    if (row) return this.head;
    throw new SetteeError('database_deleted', 'The database was deleted while it was open.');
  }

  /** Wraps the same keys with another secret, in one small commit. */
  async rekey(secret: Secret): Promise<void> {
    for (;;) {
      // The slow part comes before the read, so that other commits have little time to get in between.
      const { root } = this.head.keyring;
      const wrapped = await wrapKeys(secret, root);
      const head = await this.readHead();
      if (!isSameRow(head.keyring.root, root)) continue;
      const next = await commitHeader(this.#backend, head, { ...head.header, ...wrapped });
      if (!next) continue;
      [this.#head, this.#secret] = [next, secret];
      this.#tidying = this.#tidying.then(() => this.#backend.dropLeftovers(true));
      return;
    }
  }

  watch(listener: () => void): void {
    this.#backend.watch(listener);
  }

  recreate(): Promise<void> {
    return this.#backend.recreate();
  }

  destroy(): Promise<void> {
    return this.#tidying.then(() => this.#backend.destroy());
  }

  close(): Promise<void> {
    return this.#tidying.then(() => this.#backend.close());
  }

  /** After an eviction it keeps the keys that it has, which the latest secret wraps, even if this tab was never told that. */
  async #keysForNewDatabase(): Promise<Keys> {
    if (this.#head)
      return { keyring: this.#head.keyring, header: { ...this.#head.header, plain: undefined } };
    const root = randomBytes(KEY_BYTES);
    return { keyring: await keyringOf(root), header: await wrapKeys(this.#secret, root) };
  }

  /** Undefined if it has been encrypting rows, so that they must be read again. */
  async #unlock(stored: Uint8Array): Promise<Head | undefined> {
    if (isSameRow(this.#head?.stored, stored)) return this.#head;
    if (!isEncryptedHead(stored)) {
      if (isEncrypted(stored)) throw damagedHead();
      return void (await startEncrypting(this.#backend, stored, await this.#keysForNewDatabase()));
    }
    const head = await decryptHead(stored, this.#secret, this.#head?.keyring);
    if (!head.header.plain || this.#hasRunOutOfRoom) return (this.#head = head);
    try {
      await continueEncrypting(this.#backend, head);
    } catch (error) {
      if (!hasName(error, 'quota_exceeded')) throw error;
      this.#hasRunOutOfRoom = this.#mayStayPartial;
      if (!this.#mayStayPartial)
        throw new SetteeError(
          'quota_exceeded',
          'The storage is too full to finish encrypting the database. Nothing is lost. Make room and open it again, ' +
            'or give `encrypted` the option `partial: true`.',
        );
    }
    return undefined;
  }
}
