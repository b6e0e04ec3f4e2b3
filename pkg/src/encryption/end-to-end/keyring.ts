// Asks the app for a scope's keys, and names each.
import { type Bytes, toBase64, utf8 } from '../../common/bytes.js';
import type { ScopeKeys } from '../../types/end-to-end.js';
import { checkAesKey, subtle, wrongKey } from '../cipher.js';

/** Gives the keys of a scope. */
export type KeySource = (scope: string) => ScopeKeys | Promise<ScopeKeys>;

export interface NamedKey {
  key: CryptoKey;
  id: Bytes;
  /** The id in base64, which is how an encrypted text starts. */
  name: string;
}

export const KEY_ID_BYTES = 6;

const named = new WeakMap<CryptoKey, Promise<NamedKey>>();

/** A key need not be extractable, so its id is the start of its tag for a fixed message. */
async function nameKey(key: CryptoKey): Promise<NamedKey> {
  const terms = { name: 'AES-GCM', iv: new Uint8Array(12), additionalData: utf8('settee key id') };
  const id = new Uint8Array(await subtle().encrypt(terms, key, new Uint8Array())).slice(0, KEY_ID_BYTES);
  return { key, id, name: toBase64(id) };
}

function listOf(scope: string, given: unknown): unknown[] {
  // Anyone who may write can make up a scope, and `keys[scope]` has something under `constructor`.
  const isInherited = given === (scope === '__proto__' ? Object.prototype : Reflect.get({}, scope));
  if (given === undefined || given === null || isInherited) return [];
  return Array.isArray(given) ? given : [given];
}

export class Keyring {
  readonly #source: KeySource;
  /** A batch shares one answer. Nothing is kept after it, so the app need not say when its keys change. */
  readonly #asking = new Map<string, { keys: Promise<NamedKey[]>; since: number }>();

  constructor(source: KeySource) {
    this.#source = source;
  }

  /** Newest first. It rejects as `wrong_key` if the app's function fails, or gives something that is no key. */
  keysOf(scope: string): Promise<NamedKey[]> {
    let asking = this.#asking.get(scope);
    if (!asking) {
      const keys = this.#ask(scope).finally(() => this.#asking.delete(scope));
      this.#asking.set(scope, (asking = { keys, since: performance.now() }));
    }
    return asking.keys;
  }

  hasWaited(milliseconds: number): boolean {
    return [...this.#asking.values()].some(({ since }) => performance.now() - since >= milliseconds);
  }

  async #ask(scope: string): Promise<NamedKey[]> {
    const failed = (error: unknown) => {
      // Only the kind of error is named, since its message could quote a key.
      const kind = error instanceof Error ? ` (${error.name})` : '';
      throw wrongKey(`The function that gives the keys failed for the scope "${scope}"${kind}.`);
    };
    // After a turn, so that the app's function is never called from inside the engine.
    const given = await Promise.resolve(scope).then(this.#source).catch(failed);
    let keys: CryptoKey[];
    try {
      keys = Array.from(listOf(scope, given), (key) => checkAesKey(key, `Each key of the scope "${scope}"`));
    } catch (error) {
      throw wrongKey((error as Error).message);
    }
    return Promise.all(
      keys.map((key) => named.get(key) ?? (named.set(key, nameKey(key)).get(key) as Promise<NamedKey>)),
    );
  }
}
