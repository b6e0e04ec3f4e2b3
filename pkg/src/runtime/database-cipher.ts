// What an encrypted database offers the rest of the core.
import type { Channel } from '../common/leader-election.js';
import type { Encryption } from '../types/encryption.js';

export type ByteStream = ReadableStream<Uint8Array<ArrayBuffer>>;
export type TextChunks = Iterable<string> | AsyncIterable<string>;

/** Encrypts exports, and decrypts them again. */
export interface ExportCipher {
  encryptExport(plain: ByteStream): ByteStream;
  /** A file that is not encrypted passes as it is. */
  decryptExport(file: TextChunks): TextChunks;
}

/** The keys of one open database. */
export interface DatabaseCipher extends ExportCipher {
  /** A secret that its tabs share. A name that is hashed with it cannot be guessed. */
  readonly salt: string;
  /** Whether some rows are plain, because there was no room to encrypt them. */
  readonly isPartial: boolean;
  /** Only tabs that have the key can read its messages. */
  openChannel(name: string): Channel;
  rekey(next: Encryption): Promise<void>;
}
