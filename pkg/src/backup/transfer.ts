// Export and import.
import { utf8 } from '../common/bytes.js';
import { SetteeError, badRequest, hasName } from '../common/errors.js';
import { toJson } from '../common/json.js';
import { type Upload, addressOf } from '../generated/engine.js';
import type { Connection } from '../runtime/connection.js';
import { isEndToEnd } from '../runtime/end-to-end.js';
import type { ByteStream, ExportCipher } from '../runtime/database-cipher.js';
import { checkEncryption } from '../runtime/device-encryption.js';
import { type Spool, type Spools, withSpools } from '../runtime/spools.js';
import { planOnce } from '../sync/options.js';
import { type Peer, resolvePeer } from '../sync/peer.js';
import type { Encryption } from '../types/encryption.js';
import { noteOwnWrite } from '../writes/persistence.js';
import { type Entry, Splitter } from './entries.js';
import type { FilePiece } from './large-files.js';
import { bookkeepingTest } from './other-tools.js';
import { type ImportSource, openSource } from './source.js';

/** The options of `export`. */
export interface ExportOptions {
  /** Exports only what this peer has yet to take, or has refused. */
  unsent?: Peer;
  /** Encrypts the file with this passphrase or key, or with false leaves it plain. The default is the database's own. */
  encryption?: Encryption | false;
}

/** The options of `import`. */
export interface ImportOptions {
  /** The passphrase or key of an encrypted export. The default is the database's own. */
  encryption?: Encryption;
}

/** The result of `import`. */
export interface ImportResult {
  /** How many revisions of plain documents were read. */
  documents: number;
  /** How many change records and files of items were read. */
  records: number;
  /** The documents without a `_rev` that were left out, because their ids are taken. */
  skipped: { id: string; error: string; reason: string }[];
}

/** The first and last lines of an export. They show a file that was cut short for what it is. */
const [HEADER, FOOTER] = ['{"settee_export":1}', '{"settee_export":"end"}'];
/** @internal The first line of an encrypted one. */
export const ENCRYPTED_EXPORT = '{"settee_export":"encrypted"}';
const MARKER = /^\{\s*"settee_export"\s*:\s*("?\w+"?)\s*\}$/;
const BATCH_LENGTH = 512 * 1024;
const CONTEXT_NUMBERS = { top: 0, array: 1, docs: 1, rows: 2 };

/** @internal */
export function exportDatabase(connection: Connection, { unsent, encryption }: ExportOptions): ByteStream {
  if (encryption === false) return exportPlain(connection, unsent);
  const cipher = cipherFor(connection, encryption);
  const plain = exportPlain(connection, unsent);
  return cipher?.encryptExport(plain) ?? plain;
}

function cipherFor(connection: Connection, given: Encryption | undefined): ExportCipher | undefined {
  return given === undefined ? connection.cipher : checkEncryption(given);
}

function exportPlain(connection: Connection, unsent: Peer | undefined): ByteStream {
  const peer = unsent === undefined ? undefined : resolvePeer(connection, unsent, planOnce({}, 'push'));
  const reader = connection.use((engine) => engine.export());
  const line = (text: string) => utf8(`${text}\n`);
  return new ReadableStream({
    start: (stream) => stream.enqueue(line(HEADER)),
    async pull(stream) {
      const address = await peer?.address();
      for (;;) {
        const bytes = await connection.call(() => reader.next(address));
        if (bytes?.length === 0) continue;
        stream.enqueue(bytes ?? line(FOOTER));
        if (bytes) return;
        reader.free();
        return stream.close();
      }
    },
  });
}

type Text = Awaited<ReturnType<typeof openSource>>;

async function* entriesOf(file: Text): AsyncGenerator<Entry | FilePiece> {
  const [splitter, isBookkeeping] = [new Splitter(), bookkeepingTest()];
  for await (const chunk of file())
    yield* splitter.push(chunk).filter((entry) => 'bytes' in entry || !isBookkeeping(entry));
  splitter.end();
}

/** JSON may spell a lone surrogate, which CouchDB would refuse. */
function checkEscapes({ text, line }: Entry): void {
  if (!/\\ud[89a-f]/i.test(text)) return;
  try {
    toJson(JSON.parse(text), 'doc', Infinity);
  } catch (error) {
    // The engine says where any other fault lies.
    if (hasName(error, 'invalid_value')) throw badRequest(`Line ${line}: ${error.message}`);
  }
}

/** Checks the file, and works out its digest. Given that digest, it writes the file too. */
async function pass(
  connection: Connection,
  file: Text,
  spools: Spools,
  fileDigest?: string,
): Promise<[ImportResult, string]> {
  const [write, digests, fileDigests] = [fileDigest !== undefined, [] as string[], [] as string[]];
  const result: ImportResult = { documents: 0, records: 0, skipped: [] };
  let [batch, length, isInExport] = [[] as Entry[], 0, false];
  const uploads: Upload[] = [];
  let spool: Spool | undefined;
  const addPiece = async ({ attachment, bytes, isLast }: FilePiece) => {
    // The entry's text lacks the data, and must not pass for one with other data.
    if (!write) fileDigests.push(connection.use((engine) => engine.digest(bytes)));
    else await (spool ??= spools.open()).add(bytes);
    if (!spool || !isLast) return;
    uploads.push({ index: 0, name: attachment, type: '', bytes: await spool.finish(), isSpooled: true });
    spool = undefined;
  };
  const flush = async () => {
    const [texts, lines] = [batch.map(({ text }) => text), Uint32Array.from(batch, ({ line }) => line)];
    const contexts = Uint32Array.from(batch, ({ context }) => CONTEXT_NUMBERS[context]);
    [batch, length] = [[], 0];
    const idPrefix = `${fileDigest ?? ''}${digests.length.toString(16).padStart(6, '0')}`;
    const { documents, records, digest, skipped } = JSON.parse(
      await connection.write((engine) =>
        engine.import(texts, lines, contexts, uploads.splice(0), isInExport, write, idPrefix),
      ),
    ) as ImportResult & { digest: string };
    digests.push(digest);
    if (write) noteOwnWrite(connection);
    result.documents += documents;
    result.records += records;
    for (const { id, error, reason } of skipped) result.skipped.push({ id, error, reason });
  };
  for await (const entry of entriesOf(file)) {
    if ('bytes' in entry) {
      await addPiece(entry);
      // The engine gives the files to the last entry of a batch.
      length = Infinity;
      continue;
    }
    const marker = MARKER.exec(entry.text)?.[1];
    if (marker === undefined) {
      checkEscapes(entry);
      batch.push(entry);
      if ((length += entry.text.length) > BATCH_LENGTH) await flush();
    } else if (marker === (isInExport ? '"end"' : '1')) {
      await flush();
      isInExport = !isInExport;
    } else if (entry.text === ENCRYPTED_EXPORT) {
      const advice = 'Import it by itself, and give its passphrase or key as `encryption`.';
      throw new SetteeError('wrong_key', `Line ${entry.line}: The export is encrypted. ${advice}`);
    } else {
      throw badRequest(
        `Line ${entry.line}: The export is from a later version of Settee, or part of it is missing.`,
      );
    }
  }
  await flush();
  if (isInExport)
    throw badRequest(`The export was cut short. To import what there is, add the line ${FOOTER} at its end.`);
  return [result, addressOf([...digests, ...fileDigests].join()).slice(0, 18)];
}

/** @internal The file is read twice, so that a bad line is found before anything is written. */
export async function importFile(
  connection: Connection,
  source: ImportSource,
  { encryption }: ImportOptions,
): Promise<ImportResult> {
  const cipher = cipherFor(connection, encryption);
  const stored = await openSource(source);
  const file = () => cipher?.decryptExport(stored()) ?? stored();
  return withSpools(connection, async (spools) => {
    const [, digest] = await pass(connection, file, spools);
    const [result] = await pass(connection, file, spools, digest);
    // The file may hold records that its device had no key for. If the keys fail here, the next sync reports that.
    if (isEndToEnd(connection)) await connection.call((engine) => engine.unlock()).catch(() => {});
    return result;
  });
}
