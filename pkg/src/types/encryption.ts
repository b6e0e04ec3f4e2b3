// Encryption on the device. The work is in `settee/encryption`.

/** What `encrypted` from `settee/encryption` gives. It stands for a passphrase or a key, and shows neither. */
export interface Encryption {
  readonly kind: 'encrypted';
}
