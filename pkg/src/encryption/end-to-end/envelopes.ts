// Makes and opens the envelopes of records and of their files, which `docs/internals/merge-format.md` states.
import { type Bytes, joinBytes } from '../../common/bytes.js';
import { splitId } from '../../common/ids.js';
import type { RecordCipher } from '../../generated/engine.js';
import { decrypt, encrypt, wrongKey } from '../cipher.js';
import { KEY_ID_BYTES, type Keyring } from './keyring.js';

type Part = 'record' | 'file';

const encoder = /* @__PURE__ */ new TextEncoder();

/** An envelope opens only in the place that it was made for. */
const placeOf = (part: Part, recordId: string) => encoder.encode(`settee ${part} ${recordId}`);

function scopeOf(recordId: string): string {
  return splitId(recordId.slice(1, recordId.indexOf(':')))[0] as string;
}

export class Envelopes implements RecordCipher {
  readonly #keyring: Keyring;

  constructor(keyring: Keyring) {
    this.#keyring = keyring;
  }

  async keyIds(scope: string): Promise<string[]> {
    return (await this.#keyring.keysOf(scope)).map(({ name }) => name);
  }

  async encrypt(part: Part, recordId: string, plain: Bytes): Promise<Bytes> {
    const scope = scopeOf(recordId);
    const [newest] = await this.#keyring.keysOf(scope);
    if (!newest) throw wrongKey(`This device has no key for the scope "${scope}".`);
    return joinBytes(newest.id, await encrypt(newest.key, plain, placeOf(part, recordId)));
  }

  async decrypt(part: Part, recordId: string, envelope: Bytes): Promise<Bytes | 'locked' | 'forged'> {
    if (envelope.length < KEY_ID_BYTES) return 'forged';
    const keys = await this.#keyring.keysOf(scopeOf(recordId));
    const found = keys.find(({ id }) => id.every((byte, index) => byte === envelope[index]));
    if (!found) return 'locked';
    return (await decrypt(found.key, envelope.subarray(KEY_ID_BYTES), placeOf(part, recordId))) ?? 'forged';
  }
}
