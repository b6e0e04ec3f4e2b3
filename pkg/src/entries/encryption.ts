// Encryption on the device and end to end, the sharing of keys, and signing out.
export { type KeyPair, createKeyPair } from '../encryption/keys/members.js';
export type { SecretOptions } from '../encryption/keys/secret.js';
export {
  type UnwrapOptions,
  type WrapOptions,
  createKey,
  unwrapKey,
  wrapKey,
} from '../encryption/keys/sharing.js';
