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
export { endToEnd } from '../encryption/end-to-end/end-to-end.js';
export type { KeySource } from '../encryption/end-to-end/keyring.js';
export type { EndToEnd, ScopeKeys } from '../types/end-to-end.js';
export { type EncryptedOptions, encrypted } from '../encryption/device/encrypted.js';
export {
  type SignOutOptions,
  type SignOutResult,
  type UnsentWork,
  onSignOut,
  signOut,
} from '../encryption/sign-out.js';
export type { Encryption } from '../types/encryption.js';
