// Makes keys, and turns them into text that can be stored or sent.
import { badRequest } from '../../common/errors.js';
import { checkText } from '../../common/json.js';
import { knownOptions } from '../../common/known-options.js';
import { AES_GCM, KEY_BYTES, checkAesKey, subtle, toAesKey, wrongKey } from '../cipher.js';
import { type KeyPair, asRecipient, asSender, isPrivateKey, toPrivateKey } from './members.js';
import { type SecretOptions, parseWrapping, secretOf, unwrap, wrap } from './secret.js';

interface ScopeBinding {
  /** The scope that the key is for. It unwraps only under the same name, so nobody can pass it off as another scope's. */
  scope?: string;
}

/** The options of `wrapKey`: a passphrase, a key, or a member's public key together with the sender's own pair. */
export type WrapOptions = (SecretOptions | { to: string; from: KeyPair }) & ScopeBinding;

/** The options of `unwrapKey`: a passphrase, a key, or the member's own pair together with the sender's public key. */
export type UnwrapOptions = (SecretOptions | { to: KeyPair; from: string }) & ScopeBinding;

const OPTIONS = { passphrase: true, key: true, to: true, from: true, scope: true } as const;

function readOptions(given: object, owner: string) {
  const options = knownOptions<{ [Name in keyof typeof OPTIONS]?: unknown }>(given, OPTIONS, owner);
  const { passphrase, key, to, from, scope = '' } = options;
  const isForMember = to !== undefined || from !== undefined;
  if (isForMember === (passphrase !== undefined || key !== undefined))
    throw badRequest(`${owner} needs either a \`passphrase\`, a \`key\`, or \`to\` and \`from\`.`);
  const purpose = `scope ${checkText(scope, 'scope')}`;
  return { to, from, purpose, secret: isForMember ? undefined : secretOf(options, owner) };
}

/** Makes a random AES-GCM key of 256 bits, for a scope or for a device. It is extractable, so that it can be wrapped. */
export async function createKey(): Promise<CryptoKey> {
  return subtle().generateKey(AES_GCM, true, ['encrypt', 'decrypt']);
}

/** Encrypts a key, or the private key of a pair, as text that is safe to store or send. */
export async function wrapKey(key: CryptoKey, options: WrapOptions): Promise<string> {
  const { to, from, purpose, secret } = readOptions(options, '`wrapKey`');
  const format = isPrivateKey(key) ? 'pkcs8' : (checkAesKey(key, 'The key to wrap'), 'raw');
  if (!key.extractable) throw badRequest('The key to wrap must be extractable, as those of `createKey` are.');
  return wrap(secret ?? asSender(from, to), new Uint8Array(await subtle().exportKey(format, key)), purpose);
}

/** Gives back the key that `wrapKey` wrapped. It rejects as `wrong_key` if the secret, the sender or the scope is another. */
export async function unwrapKey(wrapped: string, options: UnwrapOptions): Promise<CryptoKey> {
  const { to, from, purpose, secret } = readOptions(options, '`unwrapKey`');
  const wrapping = typeof wrapped === 'string' && parseWrapping(wrapped);
  if (!wrapping)
    throw badRequest('`unwrapKey` takes the text that `wrapKey` gave, and this is not such text.');
  const bytes = await unwrap(secret ?? asRecipient(from, to), wrapping, purpose);
  if (!bytes)
    throw wrongKey('The key was wrapped with another secret, by another sender or for another scope.');
  try {
    return await (bytes.length > KEY_BYTES ? toPrivateKey(bytes) : toAesKey(bytes, true));
  } catch {
    throw badRequest('What was wrapped is no key.');
  }
}
