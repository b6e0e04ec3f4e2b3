// Members' key pairs, and the secret that two of them share.
import { type Bytes, fromBase64, joinBytes, toBase64 } from '../../common/bytes.js';
import { badRequest } from '../../common/errors.js';
import { KEY_BYTES, deriveKey, isCryptoKey, subtle } from '../cipher.js';
import type { Unwrapper, Wrapper } from './secret.js';

/** What `createKeyPair` gives. */
export interface KeyPair {
  /** Text that anyone may see. Others wrap keys for it. */
  publicKey: string;
  /** It stays with its member. `wrapKey` can put it under a passphrase. */
  privateKey: CryptoKey;
}

const CURVE = { name: 'ECDH', namedCurve: 'P-256' };
const PUBLIC_KEY_LENGTH = 88;

/** Makes a member's key pair, by which others can pass keys to that member alone. */
export async function createKeyPair(): Promise<KeyPair> {
  const { publicKey, privateKey } = await subtle().generateKey(CURVE, true, ['deriveBits']);
  return { publicKey: toBase64(new Uint8Array(await subtle().exportKey('raw', publicKey))), privateKey };
}

/** @internal */
export function isPrivateKey(key: unknown): key is CryptoKey {
  const isOnCurve = isCryptoKey(key) && (key.algorithm as EcKeyAlgorithm).namedCurve === CURVE.namedCurve;
  return isOnCurve && key.usages.includes('deriveBits');
}

/** @internal */
export function toPrivateKey(bytes: Bytes): Promise<CryptoKey> {
  return subtle().importKey('pkcs8', bytes, CURVE, true, ['deriveBits']);
}

/** Undefined if the text is no point of the curve. */
async function toPublicKey(text: unknown): Promise<CryptoKey | undefined> {
  const platform = subtle();
  if (typeof text !== 'string' || text.length !== PUBLIC_KEY_LENGTH) return undefined;
  try {
    return await platform.importKey('raw', fromBase64(text), CURVE, false, []);
  } catch {
    return undefined;
  }
}

async function checkPublicKey(text: unknown, option: string): Promise<CryptoKey> {
  const key = await toPublicKey(text);
  if (key) return key;
  throw badRequest(`The option \`${option}\` must be the \`publicKey\` of a key pair.`);
}

function checkPair(pair: unknown, option: string): KeyPair {
  const { publicKey, privateKey } = Object(pair) as Partial<KeyPair>;
  if (typeof publicKey === 'string' && isPrivateKey(privateKey)) return { publicKey, privateKey };
  throw badRequest(`The option \`${option}\` must be your own key pair, as \`createKeyPair\` gives it.`);
}

async function agree(privateKey: CryptoKey, publicKey: CryptoKey): Promise<Bytes> {
  const terms = { name: CURVE.name, public: publicKey };
  return new Uint8Array(await subtle().deriveBits(terms, privateKey, KEY_BYTES * 8));
}

/**
 * The key comes from two agreements with the recipient: that of a pair which is used once, and that of the sender's
 * own. Without the second, a server could wrap a key of its choosing for a member, and read what the member then wrote.
 */
async function sharedKey(agreements: Promise<Bytes>[], publicKeys: unknown[]): Promise<CryptoKey> {
  return deriveKey(joinBytes(...(await Promise.all(agreements))), `settee member ${publicKeys.join(' ')}`);
}

/** @internal */
export function asSender(from: unknown, to: unknown): Wrapper {
  const own = checkPair(from, 'from');
  return {
    async newKey() {
      const [recipient, once] = [await checkPublicKey(to, 'to'), await createKeyPair()];
      const agreements = [agree(once.privateKey, recipient), agree(own.privateKey, recipient)];
      const key = await sharedKey(agreements, [once.publicKey, own.publicKey, to]);
      return { recipe: `member.${once.publicKey}`, key };
    },
  };
}

/** @internal */
export function asRecipient(from: unknown, to: unknown): Unwrapper {
  const own = checkPair(to, 'to');
  return {
    async keyFor(recipe) {
      const [sender, [kind, text]] = [await checkPublicKey(from, 'from'), recipe.split('.')];
      const once = kind === 'member' ? await toPublicKey(text) : undefined;
      if (!once) return undefined;
      const agreements = [agree(own.privateKey, once), agree(own.privateKey, sender)];
      return sharedKey(agreements, [text, from, own.publicKey]);
    },
  };
}
