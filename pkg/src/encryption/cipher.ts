// The calls to WebCrypto that all of encryption shares.
import { type Bytes, joinBytes, randomBytes, utf8 } from '../common/bytes.js';
import { SetteeError, badRequest } from '../common/errors.js';
import { typeName } from '../common/realms.js';

export const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** How much longer `encrypt` makes its input. */
const CIPHER_OVERHEAD = NONCE_BYTES + TAG_BYTES;
export const AES_GCM = { name: 'AES-GCM', length: KEY_BYTES * 8 };

export function subtle(): SubtleCrypto {
  const found = (globalThis.crypto as Partial<Crypto> | undefined)?.subtle;
  if (found) return found;
  throw new SetteeError(
    'unsupported_platform',
    'Encryption needs `crypto.subtle`, which a browser gives only to pages that come over HTTPS or from localhost.',
  );
}

export function wrongKey(message: string): SetteeError {
  return new SetteeError('wrong_key', message);
}

export function isCryptoKey(value: unknown): value is CryptoKey {
  return typeName(value) === 'CryptoKey';
}

/** `what` begins the error's sentence. */
export function checkAesKey(key: unknown, what: string): CryptoKey {
  const isUsable = (usage: KeyUsage) => isCryptoKey(key) && key.usages.includes(usage);
  if (isCryptoKey(key) && key.algorithm.name === 'AES-GCM' && isUsable('encrypt') && isUsable('decrypt'))
    return key;
  throw badRequest(`${what} must be an AES-GCM CryptoKey that may encrypt and decrypt.`);
}

/** Gives a random nonce, and then the ciphertext with its tag. It decrypts only with the same `context`. */
export async function encrypt(key: CryptoKey, plain: Bytes, context: Bytes): Promise<Bytes> {
  const iv = randomBytes(NONCE_BYTES);
  const ciphertext = await subtle().encrypt({ name: 'AES-GCM', iv, additionalData: context }, key, plain);
  return joinBytes(iv, new Uint8Array(ciphertext));
}

/** Undefined if the key or the context is another, or the bytes have been changed. */
export async function decrypt(key: CryptoKey, encrypted: Bytes, context: Bytes): Promise<Bytes | undefined> {
  if (encrypted.length < CIPHER_OVERHEAD) return undefined;
  const terms = { name: 'AES-GCM', iv: encrypted.subarray(0, NONCE_BYTES), additionalData: context };
  try {
    return new Uint8Array(await subtle().decrypt(terms, key, encrypted.subarray(NONCE_BYTES)));
  } catch (error) {
    if ((error as Error).name !== 'OperationError') throw error;
    return undefined;
  }
}

/** HKDF with SHA-256. The result for one `purpose` says nothing of the secret, or of that for another. */
export async function deriveBytes(secret: Bytes, purpose: string, salt: Bytes = utf8('')): Promise<Bytes> {
  const base = await subtle().importKey('raw', secret, 'HKDF', false, ['deriveBits']);
  const terms = { name: 'HKDF', hash: 'SHA-256', salt, info: utf8(purpose) };
  return new Uint8Array(await subtle().deriveBits(terms, base, KEY_BYTES * 8));
}

export function toAesKey(bytes: Bytes, isExtractable = false): Promise<CryptoKey> {
  return subtle().importKey('raw', bytes, 'AES-GCM', isExtractable, ['encrypt', 'decrypt']);
}

export async function deriveKey(secret: Bytes, purpose: string, salt?: Bytes): Promise<CryptoKey> {
  return toAesKey(await deriveBytes(secret, purpose, salt));
}
