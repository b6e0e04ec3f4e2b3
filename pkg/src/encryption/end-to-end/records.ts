// The encrypted form of records and of their files, which `docs/merge-format.md` states.
import { fromBase64 } from '../../common/bytes.js';
import { type Fields, isObject, tryParse } from '../../common/json.js';
import { type ItemId, parseRecordId } from '../../common/record-id.js';
import type { RecordCipher } from '../../generated/engine.js';
import { type Bytes, decrypt, encrypt, joinBytes, toBase64, utf8, wrongKey } from '../cipher.js';
import { KEY_ID_BYTES, type Keyring } from './keyring.js';

/** Why something was not decrypted: its key is not here, or it is not what a holder of that key wrote in its place. */
type Undecrypted = 'locked' | 'forged';

type Part = 'record' | 'file';

/** Every validator lets it pass, and every reader waits for its parent for ever. */
const PLACEHOLDER = { settee: 1, changes: [{ id: 'encrypted', parents: ['key'], at: 0, ops: [] }] };
const ERASE = { settee: 1, erase: true };

const decoder = /* @__PURE__ */ new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

const isErase = ({ settee, erase }: Fields) => settee === 1 && erase === true;
const placeOf = (part: Part, recordId: string) => utf8(`settee ${part} ${recordId}`);
const subjectOf = (recordId: string) => parseRecordId(recordId) as ItemId & { isBlob: boolean };

function parseMembers(json: Bytes): Fields | undefined {
  try {
    const members = tryParse(decoder.decode(json));
    return isObject(members) ? members : undefined;
  } catch {
    return undefined;
  }
}

function parseBase64(text: unknown): Bytes | undefined {
  try {
    return fromBase64(text as string);
  } catch {
    return undefined;
  }
}

export class RecordCodec implements RecordCipher {
  readonly #keyring: Keyring;

  constructor(keyring: Keyring) {
    this.#keyring = keyring;
  }

  async keyIds(scope: string): Promise<string[]> {
    return (await this.#keyring.keysOf(scope)).map(({ name }) => name);
  }

  run(
    task: Parameters<RecordCipher['run']>[0],
    recordId: string,
    input: Bytes,
  ): Promise<Bytes | Undecrypted> {
    switch (task) {
      case 'encryptRecord':
        return this.#encryptRecord(recordId, input);
      case 'decryptRecord':
        return this.#decryptRecord(recordId, input);
      case 'encryptFile':
        return this.#encrypt('file', recordId, input);
      case 'decryptFile':
        return this.#decrypt('file', recordId, input);
    }
  }

  async #encryptRecord(recordId: string, json: Bytes): Promise<Bytes> {
    const members = parseMembers(json) ?? {};
    const { isBlob } = subjectOf(recordId);
    // The engine renames such a blob first. Its id would tell what it holds.
    if (isBlob && members.sha256 === undefined)
      throw wrongKey('A file was not sent, since its hash is its name.');
    const encrypted = toBase64(await this.#encrypt('record', recordId, json));
    return utf8(JSON.stringify({ encrypted, ...(isBlob ? {} : isErase(members) ? ERASE : PLACEHOLDER) }));
  }

  async #decryptRecord(recordId: string, input: Bytes): Promise<Bytes | Undecrypted> {
    const held = parseMembers(input) ?? {};
    const bytes = parseBase64(held.encrypted);
    const json = bytes ? await this.#decrypt('record', recordId, bytes) : 'forged';
    if (typeof json === 'string') return json;
    const members = parseMembers(json);
    // An erase that a validator could not see would get past its rule of who may erase.
    const isSound =
      members &&
      isErase(members) === isErase(held) &&
      Object.keys(members).every((name) => name !== 'encrypted' && !name.startsWith('_'));
    return isSound ? json : 'forged';
  }

  async #encrypt(part: Part, recordId: string, plain: Bytes): Promise<Bytes> {
    const { scope } = subjectOf(recordId);
    const [newest] = await this.#keyring.keysOf(scope);
    if (!newest) throw wrongKey(`This device has no key for the scope "${scope}".`);
    return joinBytes(newest.id, await encrypt(newest.key, plain, placeOf(part, recordId)));
  }

  async #decrypt(part: Part, recordId: string, bytes: Bytes): Promise<Bytes | Undecrypted> {
    if (bytes.length < KEY_ID_BYTES) return 'forged';
    const keys = await this.#keyring.keysOf(subjectOf(recordId).scope);
    const found = keys.find(({ id }) => id.every((byte, index) => byte === bytes[index]));
    if (!found) return 'locked';
    return (await decrypt(found.key, bytes.subarray(KEY_ID_BYTES), placeOf(part, recordId))) ?? 'forged';
  }
}
