// A database's keys. All come from one random key, which is stored only as the app's secret wraps it.
import { type Bytes, fromBase64, randomBytes, toBase64 } from '../../common/bytes.js';
import { KEY_BYTES, deriveBytes, deriveKey } from '../cipher.js';
import { type Secret, parseWrapping, unwrap, wrap } from '../keys/secret.js';

export interface Keyring {
  root: Bytes;
  rows: CryptoKey;
  messages: CryptoKey;
  salt: string;
}

/** The key of some exports, as each of them holds it. */
export interface WrappedExportKey {
  /** Its database derives it from this and the root key, and so reads its exports whatever the secret is by then. */
  id: string;
  key: string;
}

/** What changes with the secret. */
export interface WrappedKeys {
  key: string;
  /** Exports travel, so their key opens nothing else. It is wrapped ahead, for tabs that were opened with an older secret. */
  exports: WrappedExportKey;
}

const PURPOSES = { root: 'database', exports: 'export' };

export async function keyringOf(root: Bytes): Promise<Keyring> {
  const [rows, messages, salt] = await Promise.all([
    deriveKey(root, 'settee rows'),
    deriveKey(root, 'settee messages'),
    deriveBytes(root, 'settee names'),
  ]);
  return { root, rows, messages, salt: toBase64(salt) };
}

export function exportKeyOf(root: Bytes, id: string): Promise<Bytes> {
  return deriveBytes(root, 'settee exports', fromBase64(id));
}

export async function wrapExportKey(secret: Secret, root: Bytes): Promise<WrappedExportKey> {
  const id = toBase64(randomBytes(KEY_BYTES));
  return { id, key: await wrap(secret, await exportKeyOf(root, id), PURPOSES.exports) };
}

export async function wrapKeys(secret: Secret, root: Bytes): Promise<WrappedKeys> {
  return { key: await wrap(secret, root, PURPOSES.root), exports: await wrapExportKey(secret, root) };
}

/** Undefined if the secret is another. */
export async function unwrapAs(
  purpose: keyof typeof PURPOSES,
  secret: Secret,
  wrapped: string,
): Promise<Bytes | undefined> {
  const wrapping = parseWrapping(wrapped);
  return wrapping && unwrap(secret, wrapping, PURPOSES[purpose]);
}
