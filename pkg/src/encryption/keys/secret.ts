// A passphrase or a key, and the text that it wraps some bytes in. `docs/internals/storage.md` gives the form.
import { type Bytes, fromBase64, randomBytes, toBase64, utf8 } from '../../common/bytes.js';
import { badRequest } from '../../common/errors.js';
import { AES_GCM, checkAesKey, decrypt, encrypt, subtle } from '../cipher.js';

/** What opens something that is encrypted: a passphrase, or an AES-GCM key, which need not be extractable. */
export type SecretOptions = { passphrase: string; key?: never } | { key: CryptoKey; passphrase?: never };

/** OWASP's advice for PBKDF2 with SHA-256. Each wrapping states its own count, so this can rise. */
const ITERATIONS = 600_000;
/** A forged count must not keep the device busy for hours. */
const MAX_ITERATIONS = 10_000_000;
const SALT_BYTES = 16;
const LONGEST_PASSPHRASE = 1024;
const LONGEST_WRAPPING = 2048;
const DIGIT = '[A-Za-z0-9+/]';
const RECIPE = String.raw`key|passphrase\.[1-9]\d{0,9}\.${DIGIT}{22}==|member\.${DIGIT}{87}=`;
const WRAPPING = new RegExp(String.raw`^(${RECIPE})\.((?:${DIGIT}{4})+(?:${DIGIT}{3}=|${DIGIT}{2}==)?)$`);

/** @internal */
export interface Wrapping {
  /** The kind of secret, and what else it takes to make the key. */
  recipe: string;
  encrypted: Bytes;
}

/** @internal Undefined if the text is no wrapping. */
export function parseWrapping(text: string): Wrapping | undefined {
  const [, recipe, encrypted] = (text.length <= LONGEST_WRAPPING && WRAPPING.exec(text)) || [];
  if (!recipe || !encrypted) return undefined;
  const [kind, count] = recipe.split('.');
  if (kind === 'passphrase' && Number(count) > MAX_ITERATIONS) return undefined;
  return { recipe, encrypted: fromBase64(encrypted) };
}

/** @internal */
export interface Wrapper {
  newKey(): Promise<{ recipe: string; key: CryptoKey }>;
}

/** @internal */
export interface Unwrapper {
  /** Undefined if the recipe is for another kind of secret. */
  keyFor(recipe: string): Promise<CryptoKey | undefined>;
}

/** @internal */
export type Secret = Wrapper & Unwrapper;

/** @internal The bytes unwrap only for the same `purpose`. */
export async function wrap(secret: Wrapper, bytes: Bytes, purpose: string): Promise<string> {
  const { recipe, key } = await secret.newKey();
  return `${recipe}.${toBase64(await encrypt(key, bytes, utf8(`${recipe} ${purpose}`)))}`;
}

/** @internal Undefined if another secret wrapped them, or that was for another purpose. */
export async function unwrap(
  secret: Unwrapper,
  { recipe, encrypted }: Wrapping,
  purpose: string,
): Promise<Bytes | undefined> {
  const key = await secret.keyFor(recipe);
  return key && decrypt(key, encrypted, utf8(`${recipe} ${purpose}`));
}

function keySecret(key: CryptoKey): Secret {
  return {
    newKey: async () => ({ recipe: 'key', key }),
    keyFor: async (recipe) => (recipe === 'key' ? key : undefined),
  };
}

function passphraseSecret(passphrase: unknown): Secret {
  const isText = typeof passphrase === 'string' && passphrase.length <= LONGEST_PASSPHRASE;
  if (!isText || passphrase === '' || !passphrase.isWellFormed())
    throw badRequest(`The option \`passphrase\` must be text of 1 to ${LONGEST_PASSPHRASE} characters.`);
  // Keyboards differ in whether an accent is a character of its own.
  return stretched(subtle().importKey('raw', utf8(passphrase.normalize()), 'PBKDF2', false, ['deriveKey']));
}

/** Deriving is slow on purpose, so all that one secret wraps shares a salt, and the last key is kept. */
function stretched(passphrase: Promise<CryptoKey>): Secret {
  const own = `passphrase.${ITERATIONS}.${toBase64(randomBytes(SALT_BYTES))}`;
  let last: { recipe: string; key: Promise<CryptoKey> } | undefined;
  const derive = async (recipe: string) => {
    const [, count, salt = ''] = recipe.split('.');
    const terms = { name: 'PBKDF2', hash: 'SHA-256', iterations: Number(count), salt: fromBase64(salt) };
    return subtle().deriveKey(terms, await passphrase, AES_GCM, false, ['encrypt', 'decrypt']);
  };
  const keyOf = (recipe: string) =>
    (last = last?.recipe === recipe ? last : { recipe, key: derive(recipe) }).key;
  return {
    newKey: async () => ({ recipe: own, key: await keyOf(own) }),
    keyFor: async (recipe) => (recipe.startsWith('passphrase.') ? keyOf(recipe) : undefined),
  };
}

/** @internal `owner` begins the error's sentence. */
export function secretOf(
  { passphrase, key }: { passphrase?: unknown; key?: unknown },
  owner: string,
): Secret {
  if ((passphrase === undefined) === (key === undefined))
    throw badRequest(`${owner} needs either a \`passphrase\` or a \`key\`.`);
  return key === undefined ? passphraseSecret(passphrase) : keySecret(checkAesKey(key, 'The option `key`'));
}
