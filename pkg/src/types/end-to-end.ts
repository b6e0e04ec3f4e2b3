// End-to-end encryption. The work is in `settee/encryption`.

/** The keys of one scope, newest first: AES-GCM keys that may encrypt and decrypt. With none, the scope cannot be read. */
export type ScopeKeys = readonly CryptoKey[] | CryptoKey | null | undefined;

/** What `endToEnd` from `settee/encryption` gives. */
export interface EndToEnd {
  readonly kind: 'endToEnd';
  /**
   * Reads what was waiting for a key that the function has gained, in each database that is open with this. Opening
   * and syncing do that by themselves.
   */
  unlock(): Promise<void>;
}
