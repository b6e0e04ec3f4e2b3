// Encrypted exports. They are JSON Lines too, so whatever carries a plain export carries them. `docs/internals/storage.md` gives the form.
import { ENCRYPTED_EXPORT } from '../../backup/transfer.js';
import { type Bytes, fromBase64, randomBytes, toBase64, utf8 } from '../../common/bytes.js';
import { badRequest } from '../../common/errors.js';
import { isObject, tryParse } from '../../common/json.js';
import type { ByteStream, TextChunks } from '../../runtime/database-cipher.js';
import { KEY_BYTES, decrypt, deriveKey, encrypt, wrongKey } from '../cipher.js';
import type { WrappedExportKey } from './keyring.js';

const VERSION = 1;
const PIECE_BYTES = 192 * 1024;
const LONGEST_LINE = PIECE_BYTES * 2;
const NOTHING = new Uint8Array();

type Kind = 'check' | 'data' | 'end';

/** The keys that may have encrypted an export, in the order in which they are worth trying. */
export type FindKeys = (wrapped: WrappedExportKey) => AsyncIterable<Bytes | undefined>;

/** Each line is bound to its place, and the last says that it is. So none can be moved, repeated or left out. */
const contextOf = (kind: Kind, index: number) => utf8(`${kind} ${index}`);
const fileKeyOf = (exportKey: Bytes, salt: Bytes) => deriveKey(exportKey, 'settee export', salt);

async function* encryptLines(
  plain: ReadableStreamDefaultReader<Bytes>,
  getKey: () => Promise<[Bytes, WrappedExportKey]>,
): AsyncGenerator<string> {
  const [[exportKey, wrapped], salt] = [await getKey(), randomBytes(KEY_BYTES)];
  const key = await fileKeyOf(exportKey, salt);
  let index = 0;
  const seal = async (kind: Kind, bytes: Bytes) =>
    toBase64(await encrypt(key, bytes, contextOf(kind, index++)));
  yield ENCRYPTED_EXPORT;
  yield JSON.stringify({
    version: VERSION,
    ...wrapped,
    salt: toBase64(salt),
    check: await seal('check', NOTHING),
  });
  for (let chunk; (chunk = (await plain.read()).value);)
    for (let start = 0; start < chunk.length; start += PIECE_BYTES)
      yield `{"data":"${await seal('data', chunk.subarray(start, start + PIECE_BYTES))}"}`;
  yield `{"end":"${await seal('end', NOTHING)}"}`;
}

export function encryptExport(
  plain: ByteStream,
  getKey: () => Promise<[Bytes, WrappedExportKey]>,
): ByteStream {
  const reader = plain.getReader();
  const lines = encryptLines(reader, getKey);
  return new ReadableStream({
    async pull(stream) {
      const line = await lines.next();
      if (line.done) stream.close();
      else stream.enqueue(utf8(`${line.value}\n`));
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

const damaged = (line: number) =>
  badRequest(`Line ${line}: The encrypted export is damaged, or part of it is missing.`);

async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<[text: string, number: number]> {
  let [rest, number] = ['', 0];
  for await (const chunk of chunks) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() as string;
    for (const line of lines) yield [line.trim(), ++number];
    if (rest.length > LONGEST_LINE) throw damaged(number + 1);
  }
  yield [rest.trim(), number + 1];
}

/** The members of a line, as the text that each must be. */
function membersOf(text: string, number: number) {
  const members = tryParse(text);
  if (!isObject(members)) throw damaged(number);
  const textOf = (name: string) => (typeof members[name] === 'string' ? members[name] : '');
  const bytesOf = (name: string) => {
    try {
      return fromBase64(textOf(name));
    } catch {
      throw damaged(number);
    }
  };
  return { members, textOf, bytesOf };
}

async function findFileKey(text: string, number: number, findKeys: FindKeys): Promise<CryptoKey> {
  const { members, textOf, bytesOf } = membersOf(text, number);
  if (Number(members.version) > VERSION)
    throw badRequest(`Line ${number}: The export is from a later version of Settee.`);
  const [salt, check] = [bytesOf('salt'), bytesOf('check')];
  if (bytesOf('id').length !== KEY_BYTES) throw damaged(number);
  for await (const exportKey of findKeys({ id: textOf('id'), key: textOf('key') })) {
    const key = exportKey && (await fileKeyOf(exportKey, salt));
    if (key && (await decrypt(key, check, contextOf('check', 0)))) return key;
  }
  throw wrongKey('The export has another passphrase or key. Give that to `import` as `encryption`.');
}

/** Exports that were joined together are read one after another. */
async function* decryptLines(chunks: AsyncIterable<string>, findKeys: FindKeys): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let [state, index]: ['between' | 'begun' | CryptoKey, number] = ['between', 0];
  for await (const [text, number] of linesOf(chunks)) {
    if (text === '') continue;
    if (state === 'between') {
      if (text !== ENCRYPTED_EXPORT)
        throw badRequest(`Line ${number}: Only another encrypted export may follow an encrypted one.`);
      state = 'begun';
    } else if (state === 'begun') {
      [state, index] = [await findFileKey(text, number, findKeys), 1];
    } else {
      const { members, bytesOf } = membersOf(text, number);
      const kind = 'end' in members ? 'end' : 'data';
      const bytes = await decrypt(state, bytesOf(kind), contextOf(kind, index++));
      if (!bytes) throw damaged(number);
      yield decoder.decode(bytes, { stream: true });
      if (kind === 'end') state = 'between';
    }
  }
  if (state !== 'between') throw badRequest('The encrypted export was cut short.');
}

export async function* decryptExport(file: TextChunks, findKeys: FindKeys): AsyncGenerator<string> {
  const rest = (async function* () {
    yield* file;
  })();
  // A file's chunks are long, so the first shows what it is.
  const first = (await rest.next()).value ?? '';
  const whole = (async function* () {
    yield first;
    yield* rest;
  })();
  yield* first.trimStart().startsWith(ENCRYPTED_EXPORT) ? decryptLines(whole, findKeys) : whole;
}
